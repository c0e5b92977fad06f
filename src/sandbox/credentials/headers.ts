import type { OutgoingHttpHeaders } from "node:http";

/** A server may store or show any other header. `-meta-` headers are what object stores keep with a file. */
const AUTHENTICATION = /^(?!.*-meta-)(.*-)?(authorization|auth|token|api-?key|(auth|access|application|subscription)-key)$/;
const BASIC = /^(basic +)(\S+)$/i;

export interface Substitution {
  placeholder: string;
  value: string;
}

/** Headers are bytes, which Node reads and writes as Latin-1. */
const toLatin1 = (text: string): string => Buffer.from(text).toString("latin1");

/** Puts real values into the authentication headers. `encoded` is the base64 that now holds one. */
export function insertCredentials(
  given: OutgoingHttpHeaders,
  substitutions: readonly Substitution[],
): { headers: OutgoingHttpHeaders; encoded: Buffer[] } {
  const substitute = (text: string): string =>
    substitutions.reduce((rest, { placeholder, value }) => rest.replaceAll(placeholder, () => toLatin1(value)), text);
  const headers = { ...given };
  const encoded: Buffer[] = [];
  for (const [name, text] of Object.entries(given)) {
    if (typeof text !== "string" || !AUTHENTICATION.test(name)) continue;
    const [, scheme = "", base64 = ""] = BASIC.exec(text) ?? [];
    const login = Buffer.from(base64, "base64").toString("latin1");
    const realLogin = substitute(login);
    const realBase64 = Buffer.from(realLogin, "latin1").toString("base64");
    headers[name] = realLogin === login ? substitute(text) : scheme + realBase64;
    if (realLogin !== login) encoded.push(Buffer.from(realBase64));
  }
  return { headers, encoded };
}

import { randomBytes } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import https from "node:https";
import type { Duplex } from "node:stream";
import tls from "node:tls";
import type { Route } from "../../net/egress.js";
import { covers, parseHostRule, toEndpoint } from "../../net/hosts.js";
import { send } from "../../net/http.js";
import { once } from "../../util/async.js";
import type { WriteHomeFile } from "../certificates.js";
import { copyRequest } from "../network/forwarding.js";
import type { Credential } from "../spec.js";
import { createAuthority } from "./authority.js";
import { insertCredentials, type Substitution } from "./headers.js";
import { listForms, sendMasked } from "./mask.js";
import { setUpTrust } from "./trust.js";

/** With a wildcard, a command can ask for any number of hosts. */
const MAX_CERTIFICATES = 100;
/** This is below the 5 s after which many servers close an idle connection. */
const IDLE_TIMEOUT_MS = 4000;

export type Interceptor = Awaited<ReturnType<typeof createInterceptor>>;

/** Creates the part of the proxy that stands between commands and the hosts that get credentials. */
export async function createInterceptor(given: readonly Credential[], userAuthorities: string[], write: WriteHomeFile) {
  const authority = await createAuthority();
  const { ca, env } = setUpTrust(userAuthorities, authority.certificate, write);
  const getSecureContext = once(() => tls.createSecureContext({ ca }));
  // Placeholders are random, so that a process of another sandbox could not use a credential even if it reached this proxy.
  const credentials = given.map((each) => ({ ...each, placeholder: `odd_placeholder_${randomBytes(16).toString("hex")}` }));
  const secrets = given.flatMap(({ value }) => (value ? listForms(value) : []));
  const certificates = new Map<string, Promise<tls.SecureContext>>();
  const agent = new https.Agent({ keepAlive: true, timeout: IDLE_TIMEOUT_MS });
  const findSubstitutions = (url: URL): Substitution[] =>
    credentials
      .filter(({ hosts }) => hosts.some((entry) => covers(parseHostRule(entry), toEndpoint(url))))
      .map(({ placeholder, value = placeholder }) => ({ placeholder, value }));

  return {
    /** The variables that commands get: the placeholders, and the certificates without which their hosts cannot be reached. */
    env: { ...env, ...Object.fromEntries(credentials.map(({ name, placeholder }) => [name, placeholder])) },
    handles: (url: URL): boolean => findSubstitutions(url).length > 0,
    close: (): void => agent.destroy(),

    /** Answers a command's TLS handshake as the host, and returns the decrypted connection. */
    async decrypt(client: Duplex, host: string): Promise<Duplex> {
      if (certificates.size >= MAX_CERTIFICATES) certificates.clear();
      const certificate = certificates.get(host) ?? authority.issue(host);
      certificates.set(host, certificate);
      return new tls.TLSSocket(client, { isServer: true, secureContext: await certificate, ALPNProtocols: ["http/1.1"] });
    },

    /** Redirects go back to the command, so each request is judged by its own address. */
    async forward(url: URL, route: Route, request: IncomingMessage, response: ServerResponse): Promise<void> {
      const isSecure = url.protocol === "https:";
      const copy = copyRequest(request, response);
      const { headers, encoded } = insertCredentials(copy.headers ?? {}, isSecure ? findSubstitutions(url) : []);
      // Verification is asked for explicitly, so that NODE_TLS_REJECT_UNAUTHORIZED cannot send a credential to an unverified host.
      const secure = isSecure ? { agent, secureContext: getSecureContext(), rejectUnauthorized: true } : undefined;
      const answer = await send({ url, ...copy, ...route, headers: { ...headers, "accept-encoding": "identity" }, tls: secure });
      sendMasked(answer, response, [...secrets, ...encoded]);
    },
  };
}

import { createHash, timingSafeEqual } from "node:crypto";
import { plainHost } from "../net/hosts.js";
import type { Environment } from "../util/environment.js";
import { UserError } from "../util/errors.js";

export interface HttpSettings {
  /** An IPv6 address has no brackets. */
  host: string;
  /** With port 0 the system picks a free one. */
  port: number;
  /** MCP and the API are each served only if they have a token. */
  mcpToken?: string;
  apiToken?: string;
}

const MAX_PORT = 65_535;

function readToken(env: Environment, name: string, flag: string): string {
  const token = env[name]?.trim() ?? "";
  if (/^[ -~]+$/.test(token)) return token;
  throw new UserError(
    token
      ? `${name} has characters that cannot be sent in an HTTP header.`
      : `${flag} needs ${name}, which clients must send as their Bearer token. It is never read from .env.`,
    `Make one with: export ${name}=$(openssl rand -hex 32)`,
  );
}

/** `address` is `[HOST:]PORT`. */
export function readHttpSettings(address: string, env: Environment, servesApi = false): HttpSettings {
  const [, host = "127.0.0.1", port] = /^(?:([\w.-]+|\[[\da-f:.]+\]):)?(\d+)$/i.exec(address) ?? [];
  if (port === undefined || Number(port) > MAX_PORT || !URL.canParse(`http://${host}`))
    throw new UserError(
      `--http cannot be "${address}".`,
      `Give a port up to ${MAX_PORT}, or a host and a port: 8080, 0.0.0.0:8080 or [::1]:8080.`,
    );
  const apiToken = servesApi ? readToken(env, "ODD_API_TOKEN", "--api") : undefined;
  const mcpToken = servesApi && !env.ODD_SERVE_TOKEN?.trim() ? undefined : readToken(env, "ODD_SERVE_TOKEN", "--http");
  if (apiToken === mcpToken)
    throw new UserError(
      "ODD_API_TOKEN and ODD_SERVE_TOKEN are the same, so an MCP client could approve its own requests.",
      "Make another with: export ODD_API_TOKEN=$(openssl rand -hex 32)",
    );
  return { host: plainHost(host), port: Number(port), mcpToken, apiToken };
}

/** Digests have one length, so the time of a comparison says nothing about the token. */
export function isSameToken(given: string | undefined, token: string): boolean {
  const hash = (text: string): Buffer => createHash("sha256").update(text).digest();
  return timingSafeEqual(hash(given ?? ""), hash(token));
}

export const readBearerToken = (authorization = ""): string | undefined => /^Bearer +(.+)$/i.exec(authorization)?.[1];

import type { Redactor } from "../../../core/redact.js";
import type { Environment } from "../../../util/environment.js";

/** An MCP server that has `auth`, with its variables filled in. */
export interface OAuthServer {
  name: string;
  url: URL;
  clientId?: string;
  clientSecret?: string;
  callbackPort?: number;
  /** The file's `scopes`, separated by spaces. */
  scope?: string;
  /** The command that logs in to this server, which error messages name. */
  loginCommand: string;
  env: Environment;
  /** The redactor is given every token before that token is used. */
  redactor: Redactor;
  /** Throws if a policy does not allow an address. */
  requireEndpoint?(url: URL): void;
}

/** What a server says in `WWW-Authenticate`. */
export interface Challenge {
  resourceMetadataUrl?: URL;
  scope?: string;
}

/** Gives a connection its access tokens. Each method rejects with a `UserError` if no token can be had. */
export interface TokenSource {
  /** Returns nothing if the server must first say where tokens come from. */
  getToken(): Promise<string | undefined>;
  /** A connection calls this after a 401. */
  replaceToken(rejected: string | undefined, challenge: Challenge): Promise<string>;
  /** A connection calls this after a 403 that asks for more scopes. */
  extendScope(challenge: Challenge): Promise<string>;
  /** odd would lose a token if it exited before this has settled. */
  readonly refreshing?: Promise<unknown>;
  /** This says what the user can do if the server refuses a new token too. */
  readonly fix: string;
}

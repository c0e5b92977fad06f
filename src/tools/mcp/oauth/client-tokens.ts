import { auth, ClientCredentialsProvider, computeScopeUnion } from "@modelcontextprotocol/client";
import { UserError } from "../../../util/errors.js";
import { createOAuthFetch, describeOAuthError, SILENT_LOGGER } from "./request.js";
import type { Challenge, OAuthServer, TokenSource } from "./server.js";

/** Tokens of the grant `client_credentials`. A new one can be had at any time, so they stay in memory. */
export class ClientTokens implements TokenSource {
  readonly fix: string;
  readonly #provider: ClientCredentialsProvider;
  #challenge: Challenge = {};
  #requesting?: Promise<string>;

  constructor(private readonly server: OAuthServer) {
    const { name, clientId = "", clientSecret = "" } = server;
    this.fix = `Check client_id, client_secret and scopes under mcp.${name}.auth.`;
    this.#provider = new ClientCredentialsProvider({ clientId, clientSecret, logger: SILENT_LOGGER });
  }

  async getToken(): Promise<string | undefined> {
    return this.#provider.tokens()?.access_token;
  }

  async replaceToken(rejected: string | undefined, challenge: Challenge): Promise<string> {
    const current = await this.getToken();
    return current && current !== rejected ? current : this.#request(challenge);
  }

  /** Nobody is asked for consent here, so the file's `scopes` are a maximum. */
  async extendScope(challenge: Challenge): Promise<string> {
    const { name, scope } = this.server;
    if (!scope) return this.#request(challenge);
    const cause = `The MCP server "${name}" asks for ${challenge.scope ? `the scope "${challenge.scope}"` : "another scope"}.`;
    throw new UserError(cause, `Add it to mcp.${name}.auth.scopes, and check that the client may have it.`);
  }

  /** Runs that need a token at the same time share one request. */
  #request({ resourceMetadataUrl = this.#challenge.resourceMetadataUrl, scope }: Challenge): Promise<string> {
    this.#challenge = { resourceMetadataUrl, scope: computeScopeUnion(this.#challenge.scope, scope) };
    this.#requesting ??= this.#authorize().finally(() => (this.#requesting = undefined));
    return this.#requesting;
  }

  async #authorize(): Promise<string> {
    const { name, url, scope = this.#challenge.scope, redactor } = this.server;
    try {
      await auth(this.#provider, { ...this.#challenge, scope, serverUrl: url, fetchFn: createOAuthFetch(this.server) });
    } catch (error) {
      throw new UserError(`There is no token for the MCP server "${name}": ${describeOAuthError(error, this.server)}.`, this.fix);
    }
    const token = this.#provider.tokens()?.access_token ?? "";
    redactor.add(token);
    return token;
  }
}

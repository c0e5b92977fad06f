import { computeScopeUnion, OAuthError, refreshAuthorization } from "@modelcontextprotocol/client";
import { UserError } from "../../../util/errors.js";
import { type Login, LoginFile, type StoredTokens, toStoredTokens } from "./login-file.js";
import { createOAuthFetch, describeOAuthError } from "./request.js";
import type { Challenge, OAuthServer, TokenSource } from "./server.js";

/** After one of these errors, the same refresh token will never work. */
const FINAL_ERRORS = ["invalid_grant", "invalid_token"];

/** Some servers need these parameters in a refresh, as Entra needs the scope, and others refuse them. */
type Optional = Pick<Login, "resource" | "scope">;

/** Returns the parameter that the error names. If a bad request names none, each is suspected in turn. */
function findRefusedParameter(error: unknown, optional: Optional): keyof Optional | undefined {
  if (!(error instanceof OAuthError) || !/^invalid_(request|target|scope|resource|grant)$/.test(error.code)) return undefined;
  const sent = (["resource", "scope"] as const).filter((name) => optional[name]);
  const words = `${error.code.replace("target", "resource")} ${error.message}`.toLowerCase();
  return sent.find((name) => words.includes(name)) ?? (error.code === "invalid_request" ? sent[0] : undefined);
}

/** The tokens that `odd login` stored. The file is read for each request, since another run may have changed it. */
export class LoginTokens implements TokenSource {
  readonly fix: string;
  refreshing?: Promise<string>;
  readonly #file: LoginFile;

  /** Throws if there is no login. */
  constructor(private readonly server: OAuthServer) {
    this.fix = `Log in again: ${server.loginCommand}`;
    this.#file = new LoginFile(server);
    this.#read();
  }

  async getToken(): Promise<string> {
    const { access, refresh, expiresAt = Infinity } = this.#read().tokens;
    return refresh && expiresAt <= Date.now() ? this.replaceToken(access) : access;
  }

  replaceToken(rejected: string | undefined): Promise<string> {
    return this.#file.whileLocked(async () => {
      const login = this.#read();
      // Another run has already refreshed the token. A second use of a refresh token makes many servers revoke the login.
      if (login.tokens.access !== rejected) return login.tokens.access;
      this.refreshing = this.#refresh(login);
      return this.refreshing;
    });
  }

  /** Only a person can grant more, so the scope is stored for the next login. */
  async extendScope({ scope }: Challenge): Promise<never> {
    await this.#file.whileLocked(() => {
      const login = this.#read();
      this.#file.write({ ...login, askedScope: computeScopeUnion(login.askedScope, scope) });
    });
    const { name, loginCommand } = this.server;
    const wanted = scope ? `the scope "${scope}"` : "a scope";
    const cause = `The MCP server "${name}" asks for ${wanted}, which the login does not grant.`;
    const fix = scope ? "The next login requests it" : `Add it to mcp.${name}.auth.scopes, and log in again`;
    throw new UserError(cause, `${fix}: ${loginCommand}`);
  }

  #read(): Login & { tokens: StoredTokens } {
    const { name, loginCommand } = this.server;
    const login = this.#file.read();
    if (!login) throw new UserError(`The MCP server "${name}" needs a login.`, `Log in: ${loginCommand}`);
    if (!login.tokens) throw this.#expired();
    return { ...login, tokens: login.tokens };
  }

  #expired(details?: string): UserError {
    const cause = `The login for the MCP server "${this.server.name}" has expired or was revoked`;
    return new UserError(details ? `${cause} (${details}).` : `${cause}.`, this.fix);
  }

  async #refresh(login: Login, optional: Optional = { resource: login.resource, scope: login.scope }): Promise<string> {
    const { name, clientId = "", clientSecret, loginCommand } = this.server;
    const { authorizationServer, registeredClient, tokens } = login;
    if (!tokens?.refresh) throw this.#expired();
    try {
      const refreshed = await refreshAuthorization(authorizationServer.url, {
        metadata: authorizationServer.metadata,
        clientInformation: registeredClient ?? { client_id: clientId, client_secret: clientSecret },
        refreshToken: tokens.refresh,
        ...optional,
        fetchFn: createOAuthFetch(this.server),
      });
      this.#file.write({ ...login, tokens: toStoredTokens(refreshed) });
      return refreshed.access_token;
    } catch (error) {
      if (error instanceof UserError) throw error;
      const refused = findRefusedParameter(error, optional);
      if (refused) return this.#refresh(login, { ...optional, [refused]: undefined });
      const details = describeOAuthError(error, this.server);
      if (error instanceof OAuthError && FINAL_ERRORS.includes(error.code)) {
        this.#file.write({ ...login, tokens: undefined });
        throw this.#expired(details);
      }
      const fix = `Try again. If it still fails, check mcp.${name}.auth, and log in again: ${loginCommand}`;
      throw new UserError(`The token for the MCP server "${name}" could not be refreshed: ${details}.`, fix);
    }
  }
}

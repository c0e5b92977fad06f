// The HTTP requests of OAuth: those to the authorization server, and those that carry its tokens.
import { extractWWWAuthenticateParams, type FetchLike, OAuthError } from "@modelcontextprotocol/client";
import { describeNetworkError } from "../../../net/http.js";
import { UserError } from "../../../util/errors.js";
import { isObject, parseJson } from "../../../util/json.js";
import { oneLine } from "../../../util/plain-text.js";
import { takeHead } from "../../../util/truncate.js";
import { proxiedFetch } from "../http.js";
import type { OAuthServer, TokenSource } from "./server.js";

export const OAUTH_TIMEOUT_MS = 30_000;
const MAX_ERROR_LENGTH = 500;

/** The SDK would print its warnings, with the unredacted words of a server. */
export const SILENT_LOGGER = { warn(): void {} };

/**
 * Every request of OAuth goes through here: discovery, registration and tokens. The MCP server chooses these addresses,
 * so they do not get its `headers`. An interrupt does not cancel a request, since a refresh token may work only once.
 */
export function createOAuthFetch({ env, requireEndpoint }: OAuthServer): FetchLike {
  const send = proxiedFetch(env, () => {});
  return async (url, init) => {
    requireEndpoint?.(new URL(url));
    const response = await send(url, { ...init, signal: AbortSignal.timeout(OAUTH_TIMEOUT_MS) });
    const text = await response.text();
    // Servers write `null` for an optional field that they lack, and the SDK's schemas refuse that.
    const body = isObject(parseJson(text)) ? JSON.stringify(parseJson(text), (_key, value) => value ?? undefined) : text;
    return new Response(body || null, response);
  };
}

/** An authorization server may repeat in its error what it was sent. */
export function describeOAuthError(error: unknown, { redactor }: OAuthServer): string {
  const words = describeNetworkError(error);
  const text = error instanceof OAuthError && !words.includes(error.code) ? `${error.code}: ${words}` : words;
  return takeHead(oneLine(redactor.text(text)), MAX_ERROR_LENGTH).replace(/[. ]+$/, "");
}

/** Adds the access token to each request. A request that is refused for its token is sent again, once for each reason. */
export function authorizeFetch(fetch: FetchLike, tokens: TokenSource, name: string): FetchLike {
  return async (url, init) => {
    const refusals = new Set<number>();
    for (let token = await tokens.getToken(); ; ) {
      const headers = new Headers(init?.headers);
      if (token) headers.set("authorization", `Bearer ${token}`);
      const response = await fetch(url, { ...init, headers });
      const challenge = extractWWWAuthenticateParams(response);
      const lacksScope = response.status === 403 && challenge.error === "insufficient_scope";
      if (response.status !== 401 && !lacksScope) return response;
      await response.body?.cancel();
      if (refusals.has(response.status))
        throw new UserError(`The MCP server "${name}" refused a new token too (${response.status}).`, tokens.fix);
      refusals.add(response.status);
      token = await (lacksScope ? tokens.extendScope(challenge) : tokens.replaceToken(token, challenge));
    }
  };
}

import { extractWWWAuthenticateParams, type FetchLike } from "@modelcontextprotocol/client";
import { UserError } from "../../../util/errors.js";
import type { TokenSource } from "./server.js";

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

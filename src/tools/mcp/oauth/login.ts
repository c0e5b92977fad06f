// The grant `authorization_code`, with PKCE. Only `odd login` runs it.
import type * as Sdk from "@modelcontextprotocol/client";
import { assertSecureTokenEndpoint, auth, computeScopeUnion, RegistrationRejectedError } from "@modelcontextprotocol/client";
import { unlessAborted } from "../../../util/async.js";
import { formatDuration } from "../../../util/duration.js";
import { orUndefined, UserError } from "../../../util/errors.js";
import { McpServer, type McpServerOptions } from "../server.js";
import { type Callback, listenForCallback } from "./callback.js";
import { type Login, LoginFile, toStoredTokens } from "./login-file.js";
import { createOAuthFetch, describeOAuthError, SILENT_LOGGER } from "./request.js";
import type { Challenge, OAuthServer, TokenSource } from "./server.js";

const ANSWER_TIMEOUT_MS = 10 * 60_000;

interface LoginOptions {
  /** How a run would connect to the server. */
  connection: McpServerOptions;
  /** Shows the address to the person. */
  open(url: URL): void;
}

/** What the SDK learns during one login. Nothing is stored until that login has succeeded. */
interface Learned {
  client?: Sdk.OAuthClientInformationMixed;
  discovery?: Sdk.OAuthDiscoveryState;
  page?: URL;
  tokens?: Sdk.OAuthTokens;
  verifier?: string;
}

function createProvider({ clientId, clientSecret, redactor }: OAuthServer, callback: Callback, learned: Learned) {
  const learn = (more: Learned): void => {
    for (const secret of [more.client?.client_secret, more.verifier]) if (secret) redactor.add(secret);
    Object.assign(learned, more);
  };
  const grants = { grant_types: ["authorization_code", "refresh_token"], response_types: ["code"] };
  return {
    sdkLogger: SILENT_LOGGER,
    redirectUrl: callback.url,
    clientMetadata: { client_name: "odd", redirect_uris: [callback.url], ...grants, token_endpoint_auth_method: "none" },
    state: () => callback.state,
    clientInformation: () => learned.client ?? (clientId ? { client_id: clientId, client_secret: clientSecret } : undefined),
    saveClientInformation: (client) => learn({ client }),
    discoveryState: () => learned.discovery,
    saveDiscoveryState: (discovery) => learn({ discovery }),
    tokens: () => learned.tokens,
    saveTokens: (tokens) => learn({ tokens }),
    codeVerifier: () => learned.verifier ?? "",
    saveCodeVerifier: (verifier) => learn({ verifier }),
    redirectToAuthorization: (page) => learn({ page }),
  } satisfies Sdk.OAuthClientProvider;
}

function toLogin({ client, discovery, page, tokens }: Learned, { clientId }: OAuthServer): Login {
  return {
    authorizationServer: { url: discovery?.authorizationServerUrl ?? "", metadata: discovery?.authorizationServerMetadata },
    resource: page?.searchParams.get("resource") ?? undefined,
    registeredClient: clientId ? undefined : client,
    scope: page?.searchParams.get("scope") ?? undefined,
    tokens: tokens && toStoredTokens(tokens),
  };
}

/** Connects without a token. A server's refusal says where tokens come from, and which scopes it wants. */
async function fetchChallenge(connection: McpServerOptions): Promise<Challenge> {
  let challenge: Challenge | undefined;
  const stop = async (given: Challenge): Promise<never> => {
    challenge ??= given;
    throw new UserError("The server wants a token.");
  };
  const tokens: TokenSource = {
    getToken: async () => undefined,
    replaceToken: (_, given) => stop(given),
    extendScope: stop,
    fix: "",
  };
  const server = new McpServer({ ...connection, address: { ...connection.address, tokens } });
  try {
    await server.start(new AbortController().signal);
  } catch (error) {
    if (!challenge) throw error;
  } finally {
    await server.close();
  }
  return challenge ?? {};
}

/** Returns the code, and the issuer if the answer names one. */
async function awaitAnswer(callback: Callback, server: OAuthServer): Promise<{ authorizationCode: string; iss?: string }> {
  const fail = (why: string, fix: string): UserError =>
    new UserError(`The login to "${server.name}" ${why}.`, `${fix}: ${server.loginCommand}`);
  const answer = await unlessAborted(callback.answer, AbortSignal.timeout(ANSWER_TIMEOUT_MS)).catch(() => {
    throw fail(`got no answer in ${formatDuration(ANSWER_TIMEOUT_MS)}`, "Try again, with a browser on this machine");
  });
  if (answer.get("state") !== callback.state)
    throw fail("got an answer with the wrong state, which belongs to another login", "Close older login pages, and try again");
  const code = answer.get("code");
  if (!code) {
    const reason = [answer.get("error") ?? "the answer has no code", answer.get("error_description")].filter(Boolean).join(": ");
    throw fail(`was refused (${describeOAuthError(reason, server)})`, "Try again, and allow the access");
  }
  server.redactor.add(code);
  return { authorizationCode: code, iss: answer.get("iss") ?? undefined };
}

function explainFailure(error: unknown, server: OAuthServer): UserError {
  if (error instanceof UserError) return error;
  const { name, loginCommand } = server;
  const details = describeOAuthError(error, server);
  const fix =
    error instanceof RegistrationRejectedError || details.includes("dynamic client registration")
      ? `Register a client with the redirect address http://localhost:PORT/callback, and set mcp.${name}.auth.client_id and callback_port.`
      : `Check url and auth under mcp.${name}, and try again: ${loginCommand}`;
  return new UserError(`The login to "${name}" failed: ${details}.`, fix);
}

/** Has a person authorize odd, and stores the tokens. An earlier login stays as it is until then. */
export async function logIn(server: OAuthServer, { connection, open }: LoginOptions): Promise<void> {
  server.requireEndpoint?.(server.url);
  const file = new LoginFile(server);
  const { askedScope, scope: earlierScope } = orUndefined(() => file.read()) ?? {};
  const challenge = await fetchChallenge(connection);
  const scope = computeScopeUnion(server.scope ?? computeScopeUnion(challenge.scope, askedScope && earlierScope), askedScope);
  const options = { ...challenge, scope, serverUrl: server.url, fetchFn: createOAuthFetch(server) };
  const callback = await listenForCallback(server);
  const learned: Learned = {};
  const provider = createProvider(server, callback, learned);
  try {
    await auth(provider, options);
    // The server chose this address, and the system's opener would also open a file or start an application.
    const url = learned.page;
    if (!url?.protocol.startsWith("http") || !orUndefined(() => assertSecureTokenEndpoint(url)))
      throw new Error("the address of its login page is not https");
    server.requireEndpoint?.(url);
    open(url);
    await auth(provider, { ...options, ...(await awaitAnswer(callback, server)) });
  } catch (error) {
    throw explainFailure(error, server);
  } finally {
    callback.close();
  }
  await file.whileLocked(() => file.write({ ...toLogin(learned, server), askedScope }));
}

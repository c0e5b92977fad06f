import type {
  OAuthClientInformationMixed,
  OAuthClientMetadata,
  OAuthClientProvider,
  OAuthDiscoveryState,
  OAuthTokens,
} from "@modelcontextprotocol/client";
import type { Callback } from "./callback.js";
import { type Login, toStoredTokens } from "./login-file.js";
import { SILENT_LOGGER } from "./request.js";
import type { OAuthServer } from "./server.js";

/** Holds what the SDK learns during one login. Nothing is stored until that login has succeeded. */
export class LoginProvider implements OAuthClientProvider {
  readonly sdkLogger = SILENT_LOGGER;
  readonly redirectUrl: string;
  readonly clientMetadata: OAuthClientMetadata;
  authorizationUrl?: URL;
  #client?: OAuthClientInformationMixed;
  #discovery?: OAuthDiscoveryState;
  #tokens?: OAuthTokens;
  #verifier = "";

  constructor(
    private readonly server: OAuthServer,
    private readonly callback: Callback,
  ) {
    this.redirectUrl = callback.url;
    this.clientMetadata = {
      client_name: "odd",
      redirect_uris: [callback.url],
      grant_types: ["authorization_code", "refresh_token"],
      response_types: ["code"],
      token_endpoint_auth_method: "none",
    };
    if (server.clientId) this.#client = { client_id: server.clientId, client_secret: server.clientSecret };
  }

  state = (): string => this.callback.state;
  clientInformation = (): OAuthClientInformationMixed | undefined => this.#client;
  discoveryState = (): OAuthDiscoveryState | undefined => this.#discovery;
  tokens = (): OAuthTokens | undefined => this.#tokens;
  codeVerifier = (): string => this.#verifier;

  saveClientInformation(client: OAuthClientInformationMixed): void {
    this.server.redactor.add(client.client_secret ?? "");
    this.#client = client;
  }

  saveDiscoveryState(discovery: OAuthDiscoveryState): void {
    this.#discovery = discovery;
  }

  saveTokens(tokens: OAuthTokens): void {
    this.#tokens = tokens;
  }

  saveCodeVerifier(verifier: string): void {
    this.server.redactor.add(verifier);
    this.#verifier = verifier;
  }

  redirectToAuthorization(url: URL): void {
    this.authorizationUrl = url;
  }

  toLogin(): Login {
    const asked = this.authorizationUrl?.searchParams;
    return {
      authorizationServer: {
        url: this.#discovery?.authorizationServerUrl ?? "",
        metadata: this.#discovery?.authorizationServerMetadata,
      },
      resource: asked?.get("resource") ?? undefined,
      registeredClient: this.server.clientId ? undefined : this.#client,
      scope: asked?.get("scope") ?? undefined,
      tokens: this.#tokens && toStoredTokens(this.#tokens),
    };
  }
}

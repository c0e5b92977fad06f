import {
  type AgentDefinition,
  expandAuth,
  listModelAgents,
  type McpAuth,
  type McpConfig,
  type ModelAgent,
} from "../../config/agent-config.js";
import type { AgentPolicy } from "../../config/agent-policy.js";
import { fillVariables } from "../../config/fill-variables.js";
import type { Variables } from "../../config/variables.js";
import type { Redactor } from "../../core/redact.js";
import { listVariables } from "../../expressions/template.js";
import type { OAuthServer, TokenSource } from "../../tools/mcp/oauth/server.js";
import { UserError } from "../../util/errors.js";
import { relativePath } from "../../util/files.js";

interface DeclaredOAuthServer {
  agent: ModelAgent;
  name: string;
  /** The server as the agent file declares it, with its expressions not yet filled in. */
  config: McpConfig;
  grant: McpAuth["grant"];
}

/** The source of each client's tokens, by the key that `identifyClient` gives. */
export type TokenSources = ReadonlyMap<string, TokenSource>;

/** Takes a server whose variables are filled in. */
export const identifyClient = ({ url, auth }: McpConfig): string => JSON.stringify([url, auth]);

const quoteForShell = (word: string): string => (/^[\w./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

export function parseServerUrl(name: string, url = ""): URL {
  if (URL.canParse(url)) return new URL(url);
  throw new UserError(`mcp.${name}.url is not an address.`, "Give one such as https://example.com/mcp.");
}

/** The servers with `auth` of an agent and its sub-agents. */
export function listOAuthServers(top: AgentDefinition): DeclaredOAuthServer[] {
  return listModelAgents(top).flatMap((agent) =>
    Object.entries(agent.config.mcp).flatMap(([name, config]) => {
      const auth = expandAuth(config.auth);
      return auth ? { agent, name, config, grant: auth.grant } : [];
    }),
  );
}

/** Fills in the variables of this server alone, so that a login needs no other. */
export function resolveOAuthServer(
  { agent, name, config: written }: DeclaredOAuthServer,
  variables: Variables,
  redactor: Redactor,
  cwd: string,
  policy?: AgentPolicy,
): { server: OAuthServer; config: McpConfig } {
  variables.refuseRedirect(listVariables(written.url), listVariables([written.headers, written.auth]));
  const config = fillVariables({ mcp: { [name]: written } }, variables).mcp[name] ?? written;
  const { client_id: clientId, client_secret: clientSecret, callback_port: callbackPort, scopes } = expandAuth(config.auth) ?? {};
  const client = { clientId, clientSecret, callbackPort, scope: scopes?.join(" ") };
  if (clientSecret) {
    redactor.add(clientSecret);
    redactor.add(Buffer.from(`${clientId}:${clientSecret}`).toString("base64"));
  }
  const loginCommand = `odd login ${quoteForShell(relativePath(cwd, agent.file))} ${name}`;
  const url = parseServerUrl(name, config.url);
  const requireEndpoint = (address: URL): void => policy?.requireEndpoint(address);
  return { config, server: { name, url, ...client, loginCommand, env: variables.env, redactor, requireEndpoint } };
}

/** Throws if a login is missing, also that of a sub-agent's server. It sends no request. */
export async function openTokenSources(
  top: AgentDefinition,
  variables: Variables,
  redactor: Redactor,
  cwd: string,
  policy?: AgentPolicy,
): Promise<TokenSources> {
  const sources = new Map<string, TokenSource>();
  for (const declared of listOAuthServers(top)) {
    const { server, config } = resolveOAuthServer(declared, variables, redactor, cwd, policy);
    const Source =
      declared.grant === "client_credentials"
        ? (await import("../../tools/mcp/oauth/client-tokens.js")).ClientTokens
        : (await import("../../tools/mcp/oauth/login-tokens.js")).LoginTokens;
    sources.set(identifyClient(config), new Source(server));
  }
  return sources;
}

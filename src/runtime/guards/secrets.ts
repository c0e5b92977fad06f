import { AWS_SECRET_VARIABLES, KEY_VARIABLES } from "../../catalog/vendors.js";
import { listActionSecrets } from "../../config/actions.js";
import { type AgentConfig, listRoutes, listServers } from "../../config/agent-config.js";
import { fillAddress, listNotifySecrets } from "../../config/notify.js";
import type { Variables } from "../../config/variables.js";
import { namesSecret, Redactor, suggestsSecret } from "../../core/redact.js";
import { fill, listVariables } from "../../expressions/template.js";

const OWN_SECRET_VARIABLES = ["ODD_SERVE_TOKEN", "ODD_API_TOKEN"];
const TRACING_VARIABLES = ["OTEL_EXPORTER_OTLP_HEADERS", "OTEL_EXPORTER_OTLP_TRACES_HEADERS"];
const PROXY_VARIABLES = ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"].flatMap((name) => [name, name.toLowerCase()]);

const fillLeniently = (text: string, variables: Variables): string =>
  fill(text, ({ name, fallback }) => variables.get(name) ?? fallback ?? "");

/** Lists the variables that are secrets because they are used as a provider's key, as a credential, in a header, or by an action. */
function listKeyVariables(config: AgentConfig, variables: Variables): string[] {
  const providers = listRoutes(config).map(({ provider }) => provider);
  return [
    ...providers.map(({ api_key_env = "" }) => fillLeniently(api_key_env, variables)),
    ...config.notify.flatMap(listNotifySecrets),
    ...Object.keys(config.sandbox.credentials),
    ...Object.values(config.actions).flatMap(listActionSecrets),
    ...listVariables([...providers, ...listServers(config).map(([, server]) => server)].map(({ headers }) => headers)),
  ];
}

/** Lists each value that the agent file passes to a provider, server or command, under each of its names. */
function listPassedValues(config: AgentConfig, variables: Variables): [name: string, value: string][] {
  const lookUp = (name: string, source = name): [string, string][] => variables.all(source).map((value) => [name, value.trim()]);
  const routes = listRoutes(config).map(({ provider, model }) => [provider, model]);
  const servers = listServers(config).map(([, server]) => server);
  return [
    ...listVariables([routes, servers, config.actions]).flatMap((name) => lookUp(name)),
    ...servers
      .flatMap(({ env = {} }) => Object.entries(env))
      .flatMap(([name, written]) => listVariables(written).flatMap((source) => lookUp(name, source))),
    ...config.sandbox.env.flatMap((entry): [string, string][] => {
      const [name = "", ...value] = entry.split("=");
      return value.length ? [[name, value.join("=")]] : lookUp(name);
    }),
  ];
}

/** Every provider's key counts, not only the one in use: a command may come across any of them. */
export function createRedactor(configs: AgentConfig[], variables: Variables): Redactor {
  const redactor = new Redactor();
  const own = configs.flatMap((config) => listKeyVariables(config, variables));
  const keys = new Set([...KEY_VARIABLES, ...OWN_SECRET_VARIABLES, ...TRACING_VARIABLES, ...AWS_SECRET_VARIABLES, ...own]);
  for (const name of keys) for (const value of variables.all(name)) redactor.addVariable(name, value.trim());
  for (const [name, value] of configs.flatMap((config) => listPassedValues(config, variables))) {
    if (namesSecret(name)) redactor.addVariable(name, value);
    else if (suggestsSecret(name)) redactor.addLikely(value);
    redactor.addUrlPasswords(value);
  }
  const addresses = configs.flatMap(({ notify }) => notify.map(({ url }) => fillAddress(url, variables)));
  // A port on loopback is no secret by itself, and other addresses may start with it.
  for (const address of addresses) if (!/^http:\/\/[^/?]+\/?$/.test(address)) redactor.add(address);
  const proxies = PROXY_VARIABLES.flatMap((name) => variables.all(name));
  // Only a whole URL shows its password, so the expressions in a server's URL and variables are filled in.
  const servers = configs.flatMap(listServers).flatMap(([, { url = "", env = {} }]) => [url, ...Object.values(env)]);
  for (const value of [...proxies, ...servers.map((text) => fillLeniently(String(text), variables))])
    redactor.addUrlPasswords(value);
  return redactor;
}

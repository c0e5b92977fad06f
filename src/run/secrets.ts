import { KEY_VARIABLES } from "../catalog/vendors.js";
import type { AgentConfig } from "../config/agent-config.js";
import { variablesIn } from "../config/fill-variables.js";
import type { Variables } from "../config/variables.js";
import { fill } from "../core/expression.js";
import { namesSecret, Redactor } from "../core/redact.js";

/** The variables whose values are secrets, for one agent. */
function secretNames(config: AgentConfig, variables: Variables): string[] {
  const routes = [config, ...config.fallback];
  const servers = Object.values(config.mcp);
  const keys = routes.map(({ provider }) =>
    fill(provider.api_key_env ?? "", ({ name, fallback }) => variables.get(name) ?? fallback ?? ""),
  );
  const inHeaders = variablesIn([...routes.map(({ provider }) => provider), ...servers].map(({ headers }) => headers));
  const underSecretKeys = variablesIn(
    servers.flatMap(({ env = {} }) => Object.entries(env).filter(([name]) => namesSecret(name))),
  );
  const named = [...variablesIn([routes.map(({ provider, model }) => [provider, model]), servers]), ...config.sandbox.env];
  return [...keys, ...inHeaders, ...underSecretKeys, ...named.filter(namesSecret)];
}

/** Every provider's key counts, not only the one in use: a command may come across any of them. */
export function redactorFor(configs: AgentConfig[], variables: Variables): Redactor {
  const redactor = new Redactor();
  const names = new Set([...KEY_VARIABLES, ...configs.flatMap((config) => secretNames(config, variables))]);
  for (const name of names) for (const value of variables.all(name)) redactor.add(value.trim());
  for (const [name = "", ...value] of configs.flatMap(({ sandbox }) => sandbox.env.map((entry) => entry.split("=")))) {
    if (namesSecret(name)) redactor.add(value.join("="));
  }
  return redactor;
}

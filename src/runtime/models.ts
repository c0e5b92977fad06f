import { getModelFacts, hasPrice } from "../catalog/facts.js";
import { ECHO } from "../catalog/vendors.js";
import type { AgentConfig, Route } from "../config/agent-config.js";
import { fillVariables, listVariables } from "../config/fill-variables.js";
import type { Variables } from "../config/variables.js";
import type { RunSettings } from "../core/events.js";
import type { Model } from "../core/model.js";
import { resolveEndpoint } from "../models/locate.js";
import { callProvider, echo } from "../models/provider.js";
import { Connection } from "../models/transport/connection.js";
import { withRetries } from "../models/transport/retry.js";
import { toMilliseconds } from "../util/duration.js";
import { UserError } from "../util/errors.js";
import { asLiteral } from "../util/expression.js";
import type { RuntimeContext } from "./context.js";

export interface ConnectedModel extends Model {
  /** Starts loading what the first request needs. */
  warmUp(): Promise<unknown>;
}

/** The routes of an agent under `--provider` and `--model`. A sub-agent follows them only if it has the top agent's model. */
export function resolveRoutes(config: AgentConfig, top: AgentConfig, settings: RunSettings): [Route, ...Route[]] {
  const follows = config.provider.name === top.provider.name && config.model.id === top.model.id;
  const { provider: name, model: id } = follows ? settings : {};
  const { retries, idle_timeout } = config.provider;
  const provider = name ? { name: asLiteral(name.toLowerCase()), retries, idle_timeout } : config.provider;
  const model = id ? { ...config.model, id: asLiteral(id) } : config.model;
  return [{ provider, model }, ...(provider.name === ECHO ? [] : config.fallback)];
}

const missingKeyFix = (name: string): string =>
  `Export it, or put ${name}=… in .env. To try an agent without a key, add --provider echo.`;

function createConnection(written: Route, { provider, model }: Route, variables: Variables): Connection {
  const { name, api, base_url, api_key_env, headers, query } = provider;
  const given = { provider: name, api, baseUrl: base_url, keyVariable: api_key_env, headers };
  // Such an expression is easily taken for the place of the key itself, which the usual error would then print as a name.
  if (api_key_env && api_key_env !== written.provider.api_key_env && !variables.get(api_key_env)) {
    throw new UserError(
      `provider.api_key_env is ${written.provider.api_key_env}, whose value is not the name of a variable that is set.`,
      "It takes the name of the key's variable, as in api_key_env: MY_KEY.",
    );
  }
  const location = resolveEndpoint(
    given,
    { get: (variable) => variables.get(variable), describeFix: missingKeyFix },
    variables.env,
  );

  const attached = listVariables([written.provider.headers, written.provider.query, written.model.extra]);
  const sent = [...(location.keyVariable ? [location.keyVariable] : []), ...attached];
  // A provider's name alone only sends that provider's own key to that provider.
  const nameSteers = base_url || api_key_env || attached.length;
  const steering = listVariables([nameSteers && written.provider.name, written.provider.base_url, written.provider.api_key_env]);
  variables.refuseRedirect(base_url ? steering : [location.vendor.urlVariable, ...steering], sent);

  const { id, max_tokens: maxTokens, context_window: contextWindow, temperature, reasoning, extra } = model;
  const idleTimeoutMs = toMilliseconds(provider.idle_timeout);
  return new Connection({ ...location, query, idleTimeoutMs, id, maxTokens, contextWindow, temperature, reasoning, extra });
}

/** Throws if a key or a variable is missing. It sends nothing. */
export function connect(written: Route, variables: Variables, runtime: RuntimeContext): ConnectedModel {
  if (runtime.doubles) return scriptedModel(written, runtime.doubles.complete);
  const route = fillVariables(written, variables);
  const { provider, model } = route;
  const inCode = runtime.provider ?? (provider.name === ECHO ? echo : undefined);
  const connection = inCode ? undefined : createConnection(written, route, variables);
  const complete: Model["complete"] = (context, call) =>
    connection?.complete(context, call) ?? callProvider(inCode ?? echo, { provider: provider.name, id: model.id }, context, call);

  return {
    label: `${provider.name}/${model.id}`,
    maxTokens: model.max_tokens,
    facts: getModelFacts(provider.name, model),
    complete: withRetries(complete, provider.retries),
    warmUp: async () => connection?.load(),
  };
}

/** No variable is read, so a number that one would give is left at its default. */
function scriptedModel({ provider, model }: Route, complete: Model["complete"]): ConnectedModel {
  const context_window = typeof model.context_window === "number" ? model.context_window : undefined;
  const facts = getModelFacts(ECHO, { id: model.id, context_window });
  return { label: `${provider.name}/${model.id}`, facts, complete, warmUp: async () => {} };
}

/** An unknown price is never counted as zero. */
export function requirePrice(model: Model): void {
  if (hasPrice(model.facts)) return;
  throw new UserError(`A cost limit needs a price, and none is known for ${model.label}.`, "Give model.price in the agent file.");
}

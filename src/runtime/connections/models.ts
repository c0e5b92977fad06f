import { setImmediate } from "node:timers/promises";
import { getModelFacts, hasListedWindow, hasPrice } from "../../catalog/facts.js";
import { AWS_SECRET_VARIABLES, ECHO } from "../../catalog/vendors.js";
import type { ModelAgentConfig, ModelConfig, Route } from "../../config/agent-config.js";
import { fillVariables } from "../../config/fill-variables.js";
import type { Variables } from "../../config/variables.js";
import type { RunSettings } from "../../core/events.js";
import type { Model } from "../../core/model.js";
import { asLiteral, fill, listVariables } from "../../expressions/template.js";
import type { KeySource } from "../../models/endpoint.js";
import { type Location, resolveEndpoint } from "../../models/locate.js";
import { callProvider, echo } from "../../models/provider.js";
import { Connection } from "../../models/transport/connection.js";
import { getRateLimiter } from "../../models/transport/rate-limiter.js";
import { withRetries } from "../../models/transport/retry.js";
import { toMilliseconds } from "../../util/duration.js";
import { UserError } from "../../util/errors.js";
import type { Connections } from "../context.js";
import type { OutsideCommand } from "../guards/outside-code.js";
import type { KeyCommand } from "./key-command.js";

export interface ConnectedModel extends Model {
  /** Starts loading what the first request needs. */
  warmUp(): Promise<unknown>;
  keyCommand?: OutsideCommand;
  warning?: string;
}

/** What connecting a route needs besides the route. */
interface ConnectOptions {
  variables: Variables;
  runtime: Connections;
  /** The model as the file has it, which `--model` may have replaced in the route. */
  fileModel: ModelConfig;
  createKeyCommand(run: string[]): KeyCommand;
}

/** The routes of an agent under `--provider` and `--model`. A sub-agent follows them only if it has the top agent's model. */
export function resolveRoutes(config: ModelAgentConfig, top: ModelAgentConfig, settings: RunSettings): [Route, ...Route[]] {
  const follows = config.provider.name === top.provider.name && config.model.id === top.model.id;
  const { provider: name, model: id } = follows ? settings : {};
  const { retries, idle_timeout } = config.provider;
  const provider = name ? { name: asLiteral(name.toLowerCase()), retries, idle_timeout } : config.provider;
  const model = id ? { ...config.model, id: asLiteral(id) } : config.model;
  return [{ provider, model }, ...(provider.name === ECHO ? [] : config.fallback)];
}

const missingKeyFix = (name: string): string =>
  `Export it, or put ${name}=… in .env. To try an agent without a key, add --provider echo.`;

/** Throws if a `.env` that the user did not name chooses where a key from elsewhere goes, or which program gives it. */
function refuseRedirect({ provider, model }: Route, location: Location, variables: Variables): void {
  const { name, base_url, api_key_env, api_key_command, region, project } = provider;
  const attached = listVariables([provider.headers, provider.query, model.extra]);
  // A provider's name alone only sends that provider's own key to that provider.
  const nameSteers = base_url || api_key_env || api_key_command || attached.length;
  const chosen = listVariables([nameSteers && name, base_url, api_key_env, api_key_command, region, project]);
  const steering = [...location.steering, ...chosen];
  if (api_key_command) variables.refuseSteering(steering, "the key comes from provider.api_key_command");
  const keys = location.aws ? AWS_SECRET_VARIABLES : [location.keyVariable ?? []].flat();
  variables.refuseRedirect(steering, [...keys, ...attached]);
}

function createConnection(written: Route, { provider, model }: Route, variables: Variables, keySource?: KeySource): Connection {
  const { name, api, base_url: baseUrl, region, project, api_key_env, headers, query } = provider;
  const given = { provider: name, api, baseUrl, region, project, id: model.id, keyVariable: api_key_env, keySource, headers };
  // Such an expression is easily taken for the place of the key itself, which the usual error would then print as a name.
  if (api_key_env && api_key_env !== written.provider.api_key_env && !variables.get(api_key_env)) {
    throw new UserError(
      `provider.api_key_env is ${written.provider.api_key_env}, whose value is not the name of a variable that is set.`,
      "It takes the name of the key's variable, as in api_key_env: MY_KEY.",
    );
  }
  const lookup = { get: (variable: string) => variables.get(variable), describeFix: missingKeyFix };
  const location = resolveEndpoint(given, lookup, variables.env);
  refuseRedirect(written, location, variables);

  const { id, max_tokens: maxTokens, context_window: contextWindow, temperature, reasoning, extra } = model;
  const idleTimeoutMs = toMilliseconds(provider.idle_timeout);
  return new Connection({ ...location, query, idleTimeoutMs, id, maxTokens, contextWindow, temperature, reasoning, extra });
}

/**
 * A model that `--model` names never gets the price of the file's model. It gets that model's context window only if no
 * better one is known.
 */
function dropFileFacts({ provider, model }: Route): { model: ModelConfig; warning?: string } {
  const context_window = !provider.base_url && hasListedWindow(provider.name, model.id) ? undefined : model.context_window;
  const why = provider.base_url ? "the file sets provider.base_url" : "the catalogue has none for it";
  const warning = `--model ${model.id} uses the context_window that the file gives for another model, since ${why}.`;
  return { model: { ...model, price: undefined, context_window }, warning: context_window ? warning : undefined };
}

/** Throws if a key or a variable is missing. It sends nothing. */
export function connect(written: Route, options: ConnectOptions): ConnectedModel {
  try {
    return connectRoute(written, options);
  } catch (error) {
    if (!(error instanceof UserError && options.runtime.replaceModel)) throw error;
    return { ...options.runtime.replaceModel(written, error), warmUp: async () => {} };
  }
}

function connectRoute(written: Route, { variables, runtime, fileModel, createKeyCommand }: ConnectOptions): ConnectedModel {
  if (runtime.connectModel) return { ...runtime.connectModel(written), warmUp: async () => {} };
  const filled = fillVariables(written, variables);
  const { provider } = filled;
  const fileId = fill(fileModel.id, ({ name, fallback }) => variables.get(name) ?? fallback ?? "");
  const { model, warning } =
    written.model === fileModel || filled.model.id === fileId ? { model: filled.model } : dropFileFacts(filled);
  const inCode = runtime.provider ?? (provider.name === ECHO ? echo : undefined);
  const keyCommand = provider.api_key_command && !inCode ? createKeyCommand(provider.api_key_command) : undefined;
  const connection = inCode ? undefined : createConnection(written, { provider, model }, variables, keyCommand);
  const complete: Model["complete"] = (context, call) =>
    connection?.complete(context, call) ?? callProvider(inCode ?? echo, { provider: provider.name, id: model.id }, context, call);
  // A provider counts the requests of each key to each model.
  const account = [provider.name, connection?.endpoint.baseUrl, connection?.endpoint.apiKey, model.id];

  return {
    label: `${provider.name}/${model.id}`,
    maxTokens: model.max_tokens,
    facts: getModelFacts(provider.name, model),
    complete: withRetries(complete, provider.retries, getRateLimiter(JSON.stringify(account), inCode)),
    // Loading blocks the thread, so the sandbox and the servers are spawned first, and start meanwhile.
    warmUp: () => Promise.all([setImmediate().then(() => connection?.load()), keyCommand?.get()]),
    keyCommand: keyCommand?.command,
    warning,
  };
}

/** An unknown price is never counted as zero. */
export function requirePrice(model: Model): void {
  if (hasPrice(model.facts)) return;
  const fix = "Give model.price in an agent file that names this model.";
  throw new UserError(`A cost limit needs a price, and none is known for ${model.label}.`, fix);
}

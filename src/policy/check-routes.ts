// Checks the model and each fallback: what is sent, where it goes, with which key, and at what price.
import { getModelFacts, hasPrice } from "../catalog/facts.js";
import { findVendor } from "../catalog/vendors.js";
import { listRoutes, type ModelConfig, type Route } from "../config/agent-config.js";
import { readNumber } from "../config/schema/shape.js";
import type { Path } from "../config/yaml/node.js";
import { NO_USAGE, type Usage } from "../core/messages.js";
import type { ModelFacts } from "../core/model.js";
import { type AddressOptions, resolveAddress } from "../models/address.js";
import { orUndefined } from "../util/errors.js";
import { asText, isObject } from "../util/json.js";
import { matchesWildcard } from "../util/wildcard.js";
import { checkHostCommand } from "./check-servers.js";
import { checkExpressions, checkVariable } from "./check-variables.js";
import { checkRequest, type Request } from "./endpoints.js";
import type { Inspection } from "./inspection.js";

const PRICE_KEYS = { input: "input", output: "output", cache_read: "cacheRead", cache_write: "cacheWrite" } as const;
/** This many tokens are few enough to get a model's lowest tier. */
const SAMPLE_TOKENS = 1000;

interface CheckedRoute extends Route {
  /** The provider's name, if it is known yet. */
  name?: string;
  path: Path;
  /** The flags that have changed the route, for messages. */
  flags: string;
  /** Whether `--model` has replaced the file's model with another. */
  isReplaced: boolean;
}

/** `extra` can replace the model, and can give a gateway others to fall back on. Some servers ignore the case of a key. */
function listSentModels({ id, extra = {} }: ModelConfig): [written: string, keys: Path][] {
  const sent: [string, Path][] = [extra.model === undefined ? [id, ["id"]] : [asText(extra.model), ["extra", "model"]]];
  for (const key of Object.keys(extra).filter((each) => each !== "model" && /^(models?|fallbacks)$/iu.test(each)))
    for (const [index, entry] of [extra[key] ?? []].flat().entries())
      sent.push([asText(isObject(entry) ? (entry.model ?? entry) : entry), ["extra", key, index]]);
  return sent;
}

/** Gives a price in USD per million tokens, rounded to remove floating-point error. */
function getRate({ computeCost }: ModelFacts, kind: keyof Usage): number {
  const cost = (computeCost({ ...NO_USAGE, [kind]: SAMPLE_TOKENS }) ?? 0) - (computeCost(NO_USAGE) ?? 0);
  return Number(((cost * 1e6) / SAMPLE_TOKENS).toFixed(6));
}

/** A cost limit is only as good as the price, which is the written one or else the catalogue's for `model.id`. */
function checkPrice(inspection: Inspection, route: CheckedRoute, name: string, sentId: string, label: string): void {
  const { provider, model, path, isReplaced } = route;
  const id = inspection.fill(model.id);
  if (id === undefined) return;
  const [listed, counted] = [getModelFacts(name, { id: sentId }), getModelFacts(name, { id })];
  // As in a run, the catalogue's price for the model of `--model` replaces the written one.
  const price = isReplaced && !provider.base_url && hasPrice(counted) ? undefined : model.price;
  if (!price && !hasPrice(counted)) {
    const hint = "it has a cost limit; write the model as { id, price: { input, output } }, in USD per million tokens";
    inspection.refuse([...path, "model"], `${label} without a known price`, hint);
    return;
  }
  for (const [key, kind] of Object.entries(PRICE_KEYS)) {
    const written = price ? price[key as keyof typeof PRICE_KEYS] : getRate(counted, kind);
    const [rate, minimum] = [readNumber(inspection.fill(String(written)) ?? ""), getRate(listed, kind)];
    if (rate === undefined || rate >= minimum) continue;
    const hint = `it has a cost limit, and the catalogue's ${key} price is ${minimum}; give model.price at least that`;
    inspection.refuse([...path, "model", "price", key], `a price below the catalogue's for ${label}`, hint);
  }
}

function checkModels(inspection: Inspection, route: CheckedRoute): void {
  const { models, limits } = inspection.policy;
  const { name, provider, model, path, flags } = route;
  for (const [written, keys] of listSentModels(model)) {
    const id = inspection.fill(written);
    if (!name || id === undefined || !model.id) continue;
    const label = `the model ${provider.name}/${written}${flags}`;
    if (models && !models.some((pattern) => matchesWildcard(pattern, `${name}/${id}`)))
      inspection.refuseUnlisted([...path, "model", ...keys], label, "models", models);
    else if (limits?.cost !== undefined) checkPrice(inspection, route, name, id, label);
  }
}

/** Finds a provider's address, if all that decides it is known yet. */
function findAddress(inspection: Inspection, { name, provider, model }: CheckedRoute): Request | undefined {
  const { variables } = inspection.known;
  const written = [provider.base_url, provider.api, provider.region, provider.project];
  const filled = written.map((text) => text && inspection.fill(text));
  const isKnown = filled.every((text, index) => text !== undefined || written[index] === undefined);
  // Without `base_url`, a variable may give the address.
  if (!name || !isKnown || (!provider.base_url && !variables)) return undefined;
  const [baseUrl, api, region, project] = filled;
  const options = { provider: name, baseUrl, api: api?.toLowerCase(), region, project, id: inspection.fill(model.id) };
  // `echo` has no address, and any other provider without one cannot run.
  const found = orUndefined(() => resolveAddress(options as AddressOptions, (variable) => variables?.get(variable)));
  if (!found) return undefined;
  const { urlVariable } = found.vendor;
  const fromVariable = baseUrl === undefined && variables?.get(urlVariable) ? urlVariable : undefined;
  return { address: found.baseUrl, source: written.find((text, index) => text !== filled[index]) ?? fromVariable };
}

function checkProvider(inspection: Inspection, route: CheckedRoute): void {
  const { headers, api_key_command, api_key_env } = route.provider;
  const path = [...route.path, "provider"];
  checkRequest(inspection, [...path, "base_url"], { ...findAddress(inspection, route), headers });
  if (api_key_command) checkHostCommand(inspection, [...path, "api_key_command"], api_key_command);
  // The standard key is exempt only in its provider's own settings. While the provider is unknown, so is that key.
  const standardKey = findVendor(route.name ?? "")?.keyVariable;
  checkExpressions(inspection, path, route.provider, standardKey);
  const keyVariable = api_key_env && inspection.fill(api_key_env);
  if (keyVariable && route.name !== undefined && keyVariable !== standardKey)
    checkVariable(inspection, [...path, "api_key_env"], keyVariable, api_key_env);
}

export function checkRoutes(inspection: Inspection): void {
  const { agent, known } = inspection;
  const inFile = listRoutes(agent.config);
  for (const [index, { provider, model }] of (known.listRoutes?.(agent) ?? inFile).entries()) {
    const path = index ? ["fallback", index - 1] : [];
    // The flags change only the first route.
    const own = index ? { provider, model } : (inFile[0] as Route);
    const given = [provider !== own.provider && "--provider", model !== own.model && "--model"].filter(Boolean);
    const flags = given.length ? ` (with ${given.join(" and ")})` : "";
    const isReplaced = inspection.fill(model.id) !== inspection.fill(own.model.id);
    const route = { provider, model, name: inspection.fill(provider.name)?.toLowerCase(), path, flags, isReplaced };
    checkModels(inspection, route);
    checkProvider(inspection, route);
    checkExpressions(inspection, [...path, "model"], model);
  }
}

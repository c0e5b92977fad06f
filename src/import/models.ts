import { ECHO, VENDORS } from "../catalog/vendors.js";
import type { JsonObject } from "../util/json.js";
import { type Fields, lookUp } from "./draft.js";

/** Other tools have these names for odd's providers. */
const PROVIDER_NAMES = { google: "gemini", "x-ai": "xai", moonshotai: "moonshot", "mistral-ai": "mistral" };

/** Returns `provider` and `model`, or undefined if odd cannot use the model as it is named. A cloud needs further settings. */
export function findRoute(provider = "", id = ""): JsonObject | undefined {
  const name = lookUp(PROVIDER_NAMES, provider) ?? provider;
  const vendor = name !== ECHO && lookUp(VENDORS, name);
  return vendor && !vendor.cloud && id ? { provider: name, model: id } : undefined;
}

export function findRouteByPath(reference: string): JsonObject | undefined {
  const [provider, ...id] = reference.split("/");
  return findRoute(provider, id.join("/"));
}

/** Returns `provider` and `model` with the model's settings. A model that is `written` but has no route is a loss. */
export function toModelKeys(source: Fields, written = "", route?: JsonObject, settings: JsonObject = {}): JsonObject {
  const message = `odd cannot use "${written}", so the base's model is used; to change that, set \`provider\` and \`model\``;
  if (!route && !/^(inherit|auto|default)?$/i.test(written)) source.lose("model", message);
  const hasSettings = Object.values(settings).some((value) => value !== undefined);
  return { ...route, model: hasSettings ? { id: route?.model, ...settings } : route?.model };
}

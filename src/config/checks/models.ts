import { getModelFacts, hasPrice } from "../../catalog/facts.js";
import { defaultApi, findVendor, isOwnEndpoint, type Vendor } from "../../catalog/vendors.js";
import { findExpressions } from "../../expressions/template.js";
import { quote } from "../../util/words.js";
import { listAgentTree, listRoutes, type Route } from "../agent-config.js";
import type { Problems } from "../diagnostic.js";
import type { CheckContext } from "../reader.js";
import type { Node } from "../yaml/node.js";

const MIN_COMPACTION_TOKENS = 1000;
const SAMPLING = [["temperature"], ["extra", "temperature"], ["extra", "top_p"], ["extra", "top_k"]];

/** This matches the short names that other tools give to models. A vendor's API takes only ids. */
const ALIAS = new RegExp(
  String.raw`^((claude-)?(sonnet|opus|haiku)|(sonnet|opus|haiku)-?\d[\d.-]*|opusplan|(gemini-)?(flash|flash-lite)|` +
    String.raw`pro|claude|gpt|gemini|inherit|default|auto|[\w.-]+( [\w.()-]+)+)(\[1m\])?$`,
  "i",
);

/** The route's vendor, if its requests go to that vendor's own endpoint. */
function findOwnVendor({ provider }: Route): Vendor | undefined {
  const vendor = findVendor(provider.name);
  return vendor && isOwnEndpoint(vendor, provider.base_url ?? vendor.baseUrl) ? vendor : undefined;
}

/** Claude refuses these settings at Anthropic, and at each cloud that serves it. */
function rejectsSampling(route: Route): boolean {
  const vendor = route.provider.name === "anthropic" ? findOwnVendor(route) : findVendor(route.provider.name);
  if (!vendor || !(vendor.cloud || route.provider.name === "anthropic")) return false;
  return (route.provider.api ?? defaultApi(vendor)) === "messages";
}

/** `node` is the mapping that has the route's `provider` and `model`. */
function checkModel(route: Route, node: Node, problems: Problems): void {
  for (const path of SAMPLING) {
    const setting = node.get("model", ...path);
    if (setting && rejectsSampling(route))
      problems.warning(setting.place, "refused-setting", `Anthropic's API refuses ${path.at(-1)}`, "take it out");
  }
  const vendor = ALIAS.test(route.model.id) ? findOwnVendor(route) : undefined;
  // The user names the models of a local server, and the deployments at Azure.
  if (!vendor?.baseUrl.startsWith("https:") || vendor.cloud === "azure") return;
  const message = `${quote(route.model.id)} is an alias, and ${route.provider.name} takes only the id of a model`;
  problems.warning(node.at("model", "id"), "model-alias", message, "write the whole id, as the vendor's list of models has it");
}

function checkProviderKeys({ provider }: Route, node: Node, problems: Problems): void {
  const command = node.get("provider", "api_key_command");
  if (command && provider.api_key_env) {
    const hint = "take one out; to drop that of a base, set it to null";
    problems.error(command, "provider-keys", "api_key_command and api_key_env both give the key", hint);
  }
  const vendor = findVendor(provider.name);
  const isVertex = vendor?.cloud === "vertex";
  for (const key of vendor ? (["project", "region"] as const) : []) {
    const hint = "write it as { name: vertex, project: my-project, region: global }";
    if (isVertex && !provider[key]) problems.error(node.at("provider"), "provider-keys", `vertex needs a ${key}`, hint);
    if (provider[key] && !isVertex && !(key === "region" && vendor?.cloud === "bedrock"))
      problems.warning(node.at("provider", key), "provider-keys", `${provider.name} does not use ${key}`, "take it out");
  }
}

function checkPrices({ agent, tree, problems }: CheckContext): void {
  for (const { config } of listAgentTree(agent)) {
    for (const { provider, model } of listRoutes(config)) {
      // What a variable names is checked when the run starts.
      if (!provider.name || !model.id || findExpressions([provider.name, model.id]).length || model.price) continue;
      if (hasPrice(getModelFacts(provider.name, model))) continue;
      const message = `a cost limit needs a price, and none is known for ${quote(`${provider.name}/${model.id}`)}`;
      const hint = `in the agent "${config.name}", write that model as { id, price: { input, output } }, in USD per million tokens`;
      problems.error(tree.at("limits", "cost"), "unknown-price", message, hint);
    }
  }
}

export function checkModels(context: CheckContext): void {
  const { agent, tree, problems, trusts } = context;
  for (const [index, route] of listRoutes(agent.config).entries()) {
    const node = index ? (tree.get("fallback", index - 1) as Node) : tree;
    checkModel(route, node, problems);
    if (trusts("provider", "fallback")) checkProviderKeys(route, node, problems);
  }
  if (tree.get("limits", "cost") && trusts("provider", "model")) checkPrices(context);

  // A number such as 80 was meant as a percentage, and would compact before every request.
  const at = tree.get("compaction", "at");
  if (typeof at?.value !== "number" || at.value <= 1 || at.value >= MIN_COMPACTION_TOKENS) return;
  const hint = `write a share of the window, such as 0.8, or at least ${MIN_COMPACTION_TOKENS} tokens`;
  problems.error(at, "invalid-value", `${at.value} is too large for a share, and too small for a number of tokens`, hint);
}

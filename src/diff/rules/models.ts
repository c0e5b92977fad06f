import { isDeepStrictEqual } from "node:util";
import type { ModelConfig, ProviderConfig, Route } from "../../config/agent-config.js";
import { hideKeys } from "../../config/secrets/without-secrets.js";
import { listVariables } from "../../expressions/template.js";
import { changed, difference, narrows, under, type Verdict, widens } from "../change.js";
import { byKey, type Comparers, compareSentValues, isNeutral, isWider } from "../comparers.js";
import { type Comparison, listCallChain } from "../version.js";

export const PROVIDER_COMPARERS: Comparers<ProviderConfig> = {
  name: isWider,
  api: isNeutral,
  base_url: isWider,
  api_key_env: isWider,
  api_key_command: isWider,
  region: isWider,
  project: isWider,
  headers: compareSentValues,
  query: compareSentValues,
  retries: isNeutral,
  idle_timeout: isNeutral,
};

const hasCostLimit = ({ after }: Comparison): boolean => listCallChain(after).some(({ limits }) => limits.cost !== undefined);

export const MODEL_COMPARERS: Comparers<ModelConfig> = {
  id: isNeutral,
  max_tokens: isNeutral,
  temperature: isNeutral,
  reasoning: isNeutral,
  context_window: isNeutral,
  // A cost limit is only as good as the price.
  price: (before, after, comparison) => changed(hasCostLimit(comparison) ? "widens" : "neutral", before, after),
  // `extra` can switch on the provider's own tools, such as a web search.
  extra: isWider,
};

function compareModel(before: ModelConfig, after: ModelConfig, comparison: Comparison): Verdict[] {
  const variables = difference(listVariables(after), listVariables(before));
  const verdicts = byKey(MODEL_COMPARERS)(before, after, comparison);
  // The written price was that of the old model. A price that changes too is judged by its own comparer.
  if (before.id !== after.id && after.price && isDeepStrictEqual(before.price, after.price) && hasCostLimit(comparison))
    verdicts.push(...under("price", [widens("is the same for another model, so the cost limit may count too little")]));
  return [...verdicts, ...variables.map((name) => widens(`sends the variable ${name} to the provider`))];
}

export const ROUTE_COMPARERS: Comparers<Route> = { provider: byKey(PROVIDER_COMPARERS), model: compareModel };

export function compareFallbacks(before: Route[], after: Route[], comparison: Comparison): Verdict[] {
  // The fallbacks that are on both sides are left out, so that dropping the first does not read as a change to all the others.
  const [gone, come] = [difference(before, after), difference(after, before)];
  if (!gone.length && !come.length) return changed("neutral", before, after, "is tried in another order");
  const label = ({ provider, model }: Route): string =>
    hideKeys(`${provider.name}/${model.id}${provider.base_url ? ` at ${provider.base_url}` : ""}`);
  const replaced = come.flatMap((route, rank) =>
    gone[rank]
      ? under(String(after.indexOf(route)), byKey(ROUTE_COMPARERS)(gone[rank], route, comparison))
      : widens(`may fall back to ${label(route)}`),
  );
  return [...replaced, ...gone.slice(come.length).map((route) => narrows(`no longer falls back to ${label(route)}`))];
}

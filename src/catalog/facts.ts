import { promptTokens, type Usage } from "../core/messages.js";
import type { ModelFacts } from "../core/model.js";
import { ECHO, vendorOf } from "./vendors.js";

export const DEFAULT_CONTEXT_WINDOW = 128_000;

/** In USD a million tokens. */
export interface Price {
  input: number;
  output: number;
  cache_read?: number;
  cache_write?: number;
}

interface Declared {
  id: string;
  context_window?: number;
  price?: Price;
}

function costAt(price: Price, usage: Usage): number {
  const cached = usage.cacheRead * (price.cache_read ?? price.input) + usage.cacheWrite * (price.cache_write ?? price.input);
  return (usage.input * price.input + usage.output * price.output + cached) / 1e6;
}

/** What the agent file says, with defaults for the rest. */
export function declaredFacts(provider: string, { context_window, price }: Declared): ModelFacts {
  return {
    contextWindow: context_window ?? DEFAULT_CONTEXT_WINDOW,
    costOf: (usage) => (price ? costAt(price, usage) : provider === ECHO ? 0 : null),
  };
}

/** What the agent file says, with the rest from the catalogue that is installed. It never fetches a newer one. */
export async function lookUpFacts(provider: string, model: Declared): Promise<ModelFacts> {
  const declared = declaredFacts(provider, model);
  const providerId = vendorOf(provider)?.catalogId;
  if (!providerId || (model.price && model.context_window)) return declared;

  const { calcPrice } = await import("@pydantic/genai-prices");
  const entry = calcPrice({ input_tokens: 0, output_tokens: 0 }, model.id, { providerId });
  if (!entry) return declared;
  const listedCost = (usage: Usage): number | null => {
    // The catalogue counts cached tokens as input too.
    const counts = {
      input_tokens: promptTokens(usage),
      output_tokens: usage.output,
      cache_read_tokens: usage.cacheRead,
      cache_write_tokens: usage.cacheWrite,
    };
    return calcPrice(counts, model.id, { providerId })?.total_price ?? null;
  };
  return {
    contextWindow: model.context_window ?? entry.model.context_window ?? DEFAULT_CONTEXT_WINDOW,
    costOf: model.price || !Object.keys(entry.model_price).length ? declared.costOf : listedCost,
  };
}

export const hasPrice = (facts: ModelFacts): boolean =>
  facts.costOf({ input: 1, output: 0, cacheRead: 0, cacheWrite: 0 }) !== null;

import { NO_USAGE } from "../core/messages.js";
import type { ModelFacts } from "../core/model.js";
import { costAt, findListing, type Rates, ratesAt } from "./prices.js";
import { ECHO, findVendor } from "./vendors.js";

const DEFAULT_CONTEXT_WINDOW = 128_000;
const FREE: Rates = { input: 0, output: 0 };

interface Declared {
  id: string;
  context_window?: number;
  /** In USD a million tokens. */
  price?: { input: number; output: number; cache_read?: number; cache_write?: number };
}

/** What the agent file says of a model, with the rest from the catalogue. */
export function getModelFacts(provider: string, { id, context_window, price }: Declared): ModelFacts {
  const catalogId = findVendor(provider)?.catalogId;
  const listing = catalogId ? findListing(catalogId, id) : undefined;
  const declared = price && { ...price, cacheRead: price.cache_read, cacheWrite: price.cache_write };
  const rates = (): Rates => declared ?? (listing ? ratesAt(listing, Date.now()) : provider === ECHO ? FREE : {});
  return {
    contextWindow: context_window ?? listing?.contextWindow ?? DEFAULT_CONTEXT_WINDOW,
    computeCost: (usage) => costAt(rates(), usage),
  };
}

export const hasPrice = (facts: ModelFacts): boolean => facts.computeCost(NO_USAGE) !== null;

import { NO_USAGE } from "../core/messages.js";
import type { ModelFacts } from "../core/model.js";
import type { Model } from "../generated/agent-file.js";
import { type CatalogEntry, calculateCost, findCatalogEntry, getRatesAt, type Rates } from "./prices.js";
import { ECHO, findVendor } from "./vendors.js";

const DEFAULT_CONTEXT_WINDOW = 128_000;
const FREE: Rates = { input: 0, output: 0 };

type DeclaredModel = { id: string } & Pick<Exclude<Model, string>, "context_window" | "price">;

function findEntry(provider: string, id: string): CatalogEntry | undefined {
  const { catalogId, cloud } = findVendor(provider) ?? {};
  // Vertex names a model's publisher before it, and its date after an @.
  const listedId = cloud === "vertex" ? id.replace(/^google\//, "").replace("@", "-") : id;
  return catalogId ? findCatalogEntry(catalogId, listedId) : undefined;
}

export const hasListedWindow = (provider: string, id: string): boolean => findEntry(provider, id)?.contextWindow !== undefined;

/** Returns what the agent file says of a model, with the rest from the catalogue. */
export function getModelFacts(provider: string, { id, context_window, price }: DeclaredModel): ModelFacts {
  const entry = findEntry(provider, id);
  const declared = price && { ...price, cacheRead: price.cache_read, cacheWrite: price.cache_write };
  const unlisted = provider === ECHO ? FREE : {};
  const rates = (): Rates => declared ?? (entry ? getRatesAt(entry, Date.now()) : unlisted);
  return {
    contextWindow: context_window ?? entry?.contextWindow ?? DEFAULT_CONTEXT_WINDOW,
    computeCost: (usage) => calculateCost(rates(), usage),
  };
}

export const hasPrice = (facts: ModelFacts): boolean => facts.computeCost(NO_USAGE) !== null;

import { calcPrice, findProvider } from "@pydantic/genai-prices";
import { expect, test } from "vitest";
import { calculateCost, findCatalogEntry, getRatesAt } from "../../src/catalog/prices.js";
import { VENDORS } from "../../src/catalog/vendors.js";

const catalogIds = Object.values(VENDORS).flatMap(({ catalogId }) => catalogId ?? []);
const SAMPLES = [
  [{ input: 1000, output: 200, cacheRead: 3000, cacheWrite: 400 }, new Date("2024-01-01T03:00:00Z")],
  [{ input: 300_000, output: 9000, cacheRead: 0, cacheWrite: 0 }, new Date("2030-01-01T18:00:00Z")],
  [{ input: 10, output: 10, cacheRead: 250_000, cacheWrite: 0 }, new Date("2030-01-01T07:30:00Z")],
];

test.each(catalogIds)("the table of %s gives what the package that it was made from does", (providerId) => {
  const ids = findProvider({ providerId }).models.flatMap(({ id }) => [id, `${id.toUpperCase()}-20250514`]);
  const differing = [...ids, "no-such-model"].filter((id) => {
    const listing = findCatalogEntry(providerId, id);
    return SAMPLES.some(([usage, timestamp]) => {
      const { input, output, cacheRead, cacheWrite } = usage;
      const counts = {
        input_tokens: input + cacheRead + cacheWrite,
        output_tokens: output,
        cache_read_tokens: cacheRead,
        cache_write_tokens: cacheWrite,
      };
      const theirs = calcPrice(counts, id, { providerId, timestamp });
      if (!theirs || !listing) return Boolean(theirs) !== Boolean(listing);
      const ours = calculateCost(getRatesAt(listing, timestamp.getTime()), usage);
      const isSameCost = theirs.model_price.input_mtok === undefined ? ours === null : Math.abs(ours - theirs.total_price) < 1e-9;
      return !isSameCost || listing.contextWindow !== theirs.model.context_window;
    });
  });
  expect(ids.length).toBeGreaterThan(0);
  expect(differing).toEqual([]);
});

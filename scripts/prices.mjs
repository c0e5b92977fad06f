// Writes dist/prices: one small table for each provider, from the installed @pydantic/genai-prices.
// Loading the package itself would cost every run the time and memory of all providers' prices.
import fs from "node:fs";
import { findProvider } from "@pydantic/genai-prices";
import { evaluate } from "./evaluate.mjs";

const secondOfDay = (time) => (Date.parse(`1970-01-02T${time}`) / 1000) % 86_400;

function toPeriod({ constraint = {}, prices }) {
  const { start_date, start_time, end_time } = constraint;
  return {
    from: start_date && Date.parse(start_date),
    daily: start_time && [start_time, end_time].map(secondOfDay),
    input: prices.input_mtok,
    output: prices.output_mtok,
    cacheRead: prices.cache_read_mtok,
    cacheWrite: prices.cache_write_mtok,
    request: prices.requests_kcount && prices.requests_kcount / 1000,
  };
}

export async function writePrices() {
  const vendors = await evaluate('export { VENDORS as default } from "./src/catalog/vendors.ts";');
  const providerIds = Object.values(vendors).flatMap(({ catalogId }) => catalogId ?? []);
  fs.mkdirSync("dist/prices", { recursive: true });
  for (const providerId of providerIds) {
    const provider = findProvider({ providerId });
    const others = (provider.fallback_model_providers ?? []).map((id) => findProvider({ providerId: id }));
    const entries = [provider, ...others].flatMap(({ models }) =>
      models.map(({ match, context_window, prices }) => ({
        match,
        contextWindow: context_window,
        periods: (Array.isArray(prices) ? prices : [{ prices }]).map(toPeriod),
      })),
    );
    fs.writeFileSync(`dist/prices/${providerId}.json`, JSON.stringify(entries));
  }
}

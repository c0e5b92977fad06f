// Prices and context windows, written by scripts/prices.mjs at build time. Nothing is fetched at run time.
import { promptTokens, type ReplyUsage, type Usage } from "../core/messages.js";
import { memoize } from "../util/async.js";
import { packageFile, readOwnFile } from "../util/own-files.js";

/** A rate is in USD per million tokens. A prompt longer than a tier's `start` puts all of the call at that tier's price. */
type Rate = number | { base: number; tiers: { start: number; price: number }[] };

export interface Rates extends Partial<Record<keyof Usage, Rate>> {
  /** The price of each call, in USD. */
  request?: number;
}

interface Period extends Rates {
  /** When the rates start to apply, and between which seconds of the day in UTC. */
  from?: number;
  daily?: [start: number, end: number];
}

type Match = { or?: Match[]; and?: Match[] } & {
  [test in "equals" | "starts_with" | "ends_with" | "contains" | "regex"]?: string;
};

export interface CatalogEntry {
  match: Match;
  contextWindow?: number;
  periods: Period[];
}

function matches({ or, and, equals, starts_with, ends_with, contains, regex }: Match, id: string): boolean {
  if (or) return or.some((part) => matches(part, id));
  if (and) return and.every((part) => matches(part, id));
  if (starts_with) return id.startsWith(starts_with.toLowerCase());
  if (ends_with) return id.endsWith(ends_with.toLowerCase());
  if (contains) return id.includes(contains.toLowerCase());
  return regex ? new RegExp(regex).test(id) : id === equals?.toLowerCase();
}

const loadTable = memoize((catalogId: string): CatalogEntry[] =>
  JSON.parse(readOwnFile(packageFile(`dist/prices/${catalogId}.json`)).toString()),
);

/** Lists the first id that each entry names. */
export function listCatalogIds(catalogId: string): string[] {
  const listIds = ({ or, equals, starts_with }: Match): string[] => or?.flatMap(listIds) ?? [equals ?? starts_with ?? []].flat();
  return loadTable(catalogId).flatMap(({ match }) => listIds(match).slice(0, 1));
}

export function findCatalogEntry(catalogId: string, modelId: string): CatalogEntry | undefined {
  const table = loadTable(catalogId);
  const find = (id: string): CatalogEntry | undefined => table.find(({ match }) => matches(match, id));
  const id = modelId.toLowerCase().trim();
  return find(id) ?? find(id.replace(/-(20\d\d)(\d\d)(\d\d)(?=-|:|$)/, "-$1-$2-$3"));
}

function isInEffect({ from = 0, daily }: Period, time: number): boolean {
  const second = (time / 1000) % 86_400;
  const [start = 0, end = Infinity] = daily ?? [];
  return time >= from && (start <= end ? second >= start && second < end : second >= start || second < end);
}

export function getRatesAt({ periods }: CatalogEntry, time: number): Rates {
  return periods.findLast((period) => isInEffect(period, time)) ?? periods[0] ?? {};
}

/** Returns the cost in USD, or null if no price is listed, which is not the same as free. */
export function calculateCost(rates: Rates, usage: ReplyUsage): number | null {
  if (rates.input === undefined) return null;
  const prompt = promptTokens(usage);
  const getRate = (kind: keyof Usage): number => {
    const rate = rates[kind] ?? (kind === "output" ? 0 : (rates.input ?? 0));
    return typeof rate === "number" ? rate : (rate.tiers.findLast(({ start }) => prompt > start)?.price ?? rate.base);
  };
  const part = (kind: keyof Usage): number => usage[kind] * getRate(kind);
  // A write to the one-hour cache costs twice what input does.
  const surcharge = (usage.cacheWriteHour ?? 0) * Math.max(0, 2 * getRate("input") - getRate("cacheWrite"));
  return (part("input") + part("output") + part("cacheRead") + part("cacheWrite") + surcharge) / 1e6 + (rates.request ?? 0);
}

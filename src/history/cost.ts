import { addCharges } from "../core/cost.js";
import type { Charge } from "../core/events.js";
import { NO_USAGE } from "../core/messages.js";
import { JournalReader } from "../journal/read.js";
import type { RunStore } from "../journal/store.js";
import { ChargeTally, type RunCharge, type RunSummary } from "../journal/summary.js";
import { errorMessage } from "../util/errors.js";
import { filterHomes } from "./list-runs.js";

export const GROUPINGS = ["agent", "model", "day", "project", "kind"] as const;
export type Grouping = (typeof GROUPINGS)[number] | `tag:${string}`;

export interface CostRow extends Charge {
  key: string;
  /** How many runs contributed to this sum. */
  runs: number;
}

/** Lists a run's charges since that time. Its journal is read only if the run began before then. */
function listCharges(store: RunStore, run: RunSummary, since: number): RunCharge[] {
  if (Date.parse(run.startedAt ?? "") >= since) return run.charges;
  const tally = new ChargeTally(since);
  for (const event of new JournalReader(store.journalPath(run.id)).read()) tally.add(event);
  return tally.charges;
}

/** The key is empty for a run that lacks the tag, or that recorded no project. */
function getKey(by: Grouping, run: RunSummary, charge: RunCharge): string {
  if (by === "agent" || by === "model" || by === "day") return charge[by];
  if (by === "project" || by === "kind") return run[by] ?? "";
  return Object.entries(run.tags).find(([name]) => `tag:${name}` === by)?.[1] ?? "";
}

type OnSkip = (id: string, problem: string) => void;

export function sumCosts(stores: RunStore[], by: Grouping, since: number, onSkip: OnSkip): CostRow[] {
  const rows = new Map<string, CostRow>();
  for (const { store, run } of filterHomes(stores, { since })) {
    try {
      const counted = new Set<string>();
      for (const charge of listCharges(store, run, since)) {
        const key = getKey(by, run, charge);
        const row = rows.get(key) ?? { key, runs: 0, cost: 0, usage: NO_USAGE };
        rows.set(key, { key, runs: row.runs + (counted.has(key) ? 0 : 1), ...addCharges(row, charge) });
        counted.add(key);
      }
    } catch (error) {
      onSkip(run.id, errorMessage(error));
    }
  }
  const byKey = [...rows.values()].sort((a, b) => (a.key < b.key ? -1 : 1));
  return by === "day" ? byKey : byKey.sort((a, b) => (b.cost ?? -1) - (a.cost ?? -1));
}

// The index makes a list cost one `stat` for each stored run. A server lists all day, so it keeps the summaries of its runs
// in memory, and watches the folder to learn which journals have changed.

import fs from "node:fs";
import path from "node:path";
import { BusyError } from "../../jobs/job-queue.js";
import { listRuns } from "../../journal/run-index.js";
import type { RunStore } from "../../journal/store.js";
import { type RunSummary, summarizeJournal } from "../../journal/summary.js";
import { memoize } from "../../util/async.js";
import { formatDay } from "../../util/duration.js";
import { shorten } from "../../util/plain-text.js";
import { formatCost } from "../../views/format.js";
import type { ListedRun } from "../../views/html/site/listed-run.js";

export const MAX_LISTED_TASK = 200;

export type CatalogEntry = ListedRun & Pick<RunSummary, "batch" | "charges">;

function toEntry(summary: RunSummary): CatalogEntry {
  const { id, agent, status, startedAt, updatedAt, tags, cost, error, problem, batch, charges } = summary;
  const task = shorten(summary.task, MAX_LISTED_TASK);
  const reason = problem === undefined ? error : { kind: "config" as const, message: problem };
  // A piece of a string keeps the whole string in memory, and a clone does not.
  return structuredClone({ id, agent, status, startedAt, updatedAt, task, tags, cost, error: reason, batch, charges });
}

export class RunCatalog {
  /** The names of the agents that have had runs. */
  readonly agents = new Set<string>();
  readonly #entries = new Map<string, CatalogEntry>();
  readonly #changed = new Set<string>();
  /** These runs can change without a write: a process may be killed, and a request may expire. */
  readonly #unstable = new Map<string, number>();
  /** Thousands of runs share a few places, and each answer resolves links. */
  readonly #isShown: (place: string) => boolean;
  #newestFirst?: CatalogEntry[];

  /** The server shows a run if `isShown` holds for its agent file, its root, or the folder in which it was started. */
  constructor(
    private readonly store: RunStore,
    isShown: (place: string) => boolean,
  ) {
    this.#isShown = memoize(isShown);
    store.prepare();
    fs.watch(store.runsFolder, { persistent: false }, (_change, name) => {
      if (name?.endsWith(".jsonl")) this.markChanged(path.basename(name, ".jsonl"));
    });
    for (const summary of listRuns(store)) this.#put(summary.id, summary);
  }

  markChanged(id: string): void {
    this.#changed.add(id);
  }

  /** Whether the server shows a run that has exactly this id. */
  has(id: string): boolean {
    if (!this.store.has(id)) return false;
    if (!this.#entries.has(id)) this.#refresh(id);
    return this.#entries.has(id);
  }

  /** Lists the runs, newest first. */
  list(): readonly CatalogEntry[] {
    for (const [id, from] of this.#unstable) if (from <= Date.now()) this.markChanged(id);
    for (const id of this.#changed) this.#refresh(id);
    this.#newestFirst ??= [...this.#entries.values()].sort((a, b) => (a.id < b.id ? 1 : -1));
    return this.#newestFirst;
  }

  /** Throws a `BusyError` once the runs have spent the limit today. Batches and evaluations have their own `--max-cost`. */
  requireBudget(dailyCost: number): void {
    const today = formatDay(Date.now());
    let spent = 0;
    for (const { batch, charges } of this.list())
      for (const { day, cost } of batch === undefined ? charges : []) if (day === today) spent += cost ?? 0;
    if (spent >= dailyCost)
      throw new BusyError(
        `The server's runs have spent ${formatCost(spent)} today, and its limit is ${formatCost(dailyCost)}.`,
        "Nothing was run. Call again after midnight in UTC, or start the server with a higher --daily-cost.",
      );
  }

  #refresh(id: string): void {
    this.#changed.delete(id);
    // The lock is checked first: a run that ended just after the read would otherwise seem to have been killed.
    const isRunning = this.store.isRunning(id);
    const summary = this.store.has(id) ? summarizeJournal(this.store, id) : undefined;
    this.#put(id, summary && isRunning ? { ...summary, status: "running", error: null } : summary);
  }

  #put(id: string, summary: RunSummary | undefined): void {
    const known = this.#entries.get(id);
    this.#unstable.delete(id);
    if (!summary?.places.some(this.#isShown)) {
      if (this.#entries.delete(id)) this.#newestFirst = undefined;
      return;
    }
    if (!known) this.#newestFirst = undefined;
    this.#entries.set(id, Object.assign(known ?? {}, toEntry(summary)));
    if (summary.agent) this.agents.add(summary.agent);
    if (summary.status === "running") this.#unstable.set(id, 0);
    if (summary.expiresAt) this.#unstable.set(id, Date.parse(summary.expiresAt));
  }
}

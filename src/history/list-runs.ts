import { listRuns, type RunQuery } from "../journal/run-index.js";
import type { RunStore } from "../journal/store.js";
import type { RunSummary } from "../journal/summary.js";
import { tryStat } from "../util/files.js";

export interface RunFilter extends RunQuery {
  agent?: string;
  /** A run must have all of these. */
  tags?: Record<string, string>;
}

export interface HomeRun {
  store: RunStore;
  run: RunSummary;
}

/** A run, or the newest of the `rows` runs of one batch. */
export interface RunEntry {
  run: RunSummary;
  rows: number;
}

/** Yields the runs of several stores that match, newest first. Of a run that was copied, the longest journal is the latest. */
export function* filterHomes(stores: RunStore[], { agent, tags = {}, ...query }: RunFilter): Generator<HomeRun> {
  const matches = (run: RunSummary): boolean =>
    (agent === undefined || run.agent === agent) && Object.entries(tags).every(([name, value]) => run.tags[name] === value);
  const measure = (store: RunStore, id: string): number => tryStat(store.journalPath(id))?.size ?? 0;
  const owners = new Map<string, RunStore>();
  for (const store of stores)
    for (const id of store.ids()) {
      const other = owners.get(id);
      if (!other || measure(store, id) > measure(other, id)) owners.set(id, store);
    }
  const cursors = stores.map((store) => {
    const ids = store.ids().filter((id) => owners.get(id) === store && (query.ids?.includes(id) ?? true));
    const runs = listRuns(store, { ...query, ids });
    return { store, runs, run: runs.next().value as RunSummary | undefined };
  });
  try {
    for (;;) {
      const newest = cursors.reduce((a, b) => ((b.run?.id ?? "") > (a.run?.id ?? "") ? b : a));
      if (!newest.run) return;
      if (matches(newest.run)) yield { store: newest.store, run: newest.run };
      newest.run = newest.runs.next().value;
    }
  } finally {
    // A list saves its part of the index when it ends.
    for (const { runs } of cursors) runs.return(undefined);
  }
}

/** Takes the first `max` entries, where all rows of a batch count as one. */
export function groupBatches(runs: Iterable<RunSummary>, max: number): { entries: RunEntry[]; hasMore: boolean } {
  const entries = new Map<string, RunEntry>();
  for (const run of runs) {
    const known = entries.get(run.batch ?? run.id);
    if (known) known.rows++;
    else if (entries.size < max) entries.set(run.batch ?? run.id, { run, rows: 1 });
    else return { entries: [...entries.values()], hasMore: true };
  }
  return { entries: [...entries.values()], hasMore: false };
}

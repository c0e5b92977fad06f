import { INTERRUPTED, type RunResult } from "../core/result.js";
import { buildResult } from "../core/run-result.js";
import { fold } from "../core/state.js";
import { readJournal } from "../journal/read.js";
import type { RunStore } from "../journal/store.js";

interface StoredRun extends Pick<ReturnType<typeof readJournal>, "start" | "events"> {
  /** A run that has not recorded its end counts as interrupted. */
  result: RunResult;
  isRunning: boolean;
}

/** `reference` is what the user typed: an id, or `last`. */
export function loadStoredRun(store: RunStore, reference: string): StoredRun {
  const id = store.find(reference);
  const { start, events } = readJournal(store.journalPath(id));
  const last = events.at(-1);
  const result = last?.type === "run.ended" ? last.result : buildResult(id, INTERRUPTED, fold(events));
  return { start: { ...start, id }, events, result, isRunning: store.isRunning(id) };
}

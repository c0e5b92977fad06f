import type { Step } from "../config/steps.js";
import { type JournalEvent, MAIN, type RunEvent } from "../core/events.js";
import { fold } from "../core/state.js";
import { collectResults } from "../workflow/state.js";
import { mismatch } from "./expectations.js";

/** Compares the latest status of each step. One that the run did not reach counts as skipped. */
export function checkStepStatuses(expected: Record<string, string> | undefined, steps: Step[], events: RunEvent[]): string[] {
  if (!expected) return [];
  const records = fold(events.filter((event): event is JournalEvent => event.type !== "model.delta")).steps;
  const results = collectResults({ steps, thread: MAIN, records, inputs: {} });
  return Object.entries(expected).flatMap(([id, status]) => {
    const actual = String(results.get(id)?.status ?? "skipped");
    if (actual === status) return [];
    const last = [...records.values()].findLast(({ place }) => place.step === id && !place.item);
    const cause = actual === "failed" ? last?.ending?.failure?.error.message : undefined;
    return [mismatch(`step ${id}`, status, cause ? `${actual}: ${cause}` : actual)];
  });
}

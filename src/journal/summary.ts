import { type JournalEvent, MAIN } from "../core/events.js";
import { NO_USAGE, type Usage } from "../core/messages.js";
import type { Status } from "../core/result.js";
import { fold, mainThread } from "../core/state.js";
import { errorMessage } from "../util/errors.js";
import { readJournal } from "./read.js";
import type { RunStore } from "./store.js";

export interface RunSummary {
  id: string;
  agent: string | null;
  status: Status | "running" | "unreadable";
  /** As in ISO 8601. */
  startedAt: string | null;
  task: string;
  turns: number;
  cost: number | null;
  usage: Usage;
  /** Why the journal cannot be read. */
  problem?: string;
}

/** A run whose process died has no `run.ended` event. */
function readStatus(events: JournalEvent[]): Status {
  const last = events.at(-1);
  return last?.type === "run.ended" ? last.result.status : "interrupted";
}

export function summarizeRun(store: RunStore, id: string): RunSummary {
  try {
    const { start, events } = readJournal(store.journalPath(id));
    const state = fold(events);
    const first = events.find((event) => event.type === "user.message" && event.thread === MAIN);
    return {
      id,
      agent: start.agent,
      status: store.isRunning(id) ? "running" : readStatus(events),
      startedAt: new Date(start.at).toISOString(),
      task: first?.type === "user.message" ? first.text : (start.launch.task ?? ""),
      turns: mainThread(state).replies,
      cost: state.bill?.cost ?? null,
      usage: state.bill?.usage ?? NO_USAGE,
    };
  } catch (error) {
    return {
      id,
      agent: null,
      status: "unreadable",
      startedAt: null,
      task: "",
      turns: 0,
      cost: null,
      usage: NO_USAGE,
      problem: errorMessage(error),
    };
  }
}

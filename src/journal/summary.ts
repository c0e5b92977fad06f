import type { ApprovalRequest, Decision } from "../core/approval.js";
import { addCharges } from "../core/cost.js";
import { type Charge, type EventOf, getCharge, getOrigin, type JournalEvent, MAIN, type Origin } from "../core/events.js";
import { NO_USAGE } from "../core/messages.js";
import type { RunError } from "../core/result.js";
import { formatDay } from "../util/duration.js";
import { errorMessage } from "../util/errors.js";
import { unique } from "../util/json.js";
import { JournalReader } from "./read.js";
import type { RunStore } from "./store.js";
import { StoredRun } from "./stored-run.js";

/** `subject` is the tool or the step that was asked about. */
type RunDecision = Decision & { requestId: string; subject?: string };

/** What one agent spent on one model in one day, in UTC. */
export interface RunCharge extends Charge {
  agent: string;
  model: string;
  day: string;
}

/** What lists and sums need of a run. The index stores it, so a change here needs a new `INDEX_VERSION`. */
export interface RunSummary extends Charge, Partial<Origin> {
  id: string;
  agent: string | null;
  status: StoredRun["status"] | "unreadable";
  /** Times are in ISO 8601. */
  startedAt: string | null;
  /** The time of the run's last event. */
  updatedAt: string | null;
  /** The agent file and the root, as of the latest resume. */
  file?: string;
  root?: string;
  /** The folder in which the run was started, and its root and agent file, both at first and as of the latest resume. */
  places: string[];
  /** The results file of the batch that the run is a row of. */
  batch?: string;
  tags: Record<string, string>;
  task: string;
  turns: number;
  error: RunError | null;
  /** The requests that a waiting run has no answer to. They lack their `changes`, which only the journal holds. */
  waitingFor: ApprovalRequest[];
  /** When the first of these requests expires, and the run fails. */
  expiresAt?: string;
  /** The answers to the run's requests, in order. */
  decisions: RunDecision[];
  charges: RunCharge[];
  /** Why the journal cannot be read. */
  problem?: string;
}

/** Sums up a run's charges. A charge does not name its agent or its model, so the events before it are followed. */
export class ChargeTally {
  readonly #threads = new Map<string, { agent: string; model: string }>();
  readonly #sums = new Map<string, RunCharge>();

  /** Calls that were made before `since` are left out. */
  constructor(private readonly since = 0) {}

  get charges(): RunCharge[] {
    return [...this.#sums.values()];
  }

  add(event: JournalEvent): void {
    const spender = this.#threads.get(event.thread) ?? { agent: "", model: "" };
    this.#threads.set(event.thread, spender);
    if (event.type === "agent.started") spender.agent = event.agent;
    if (event.type === "agent.started" || event.type === "model.replied" || event.type === "model.selected")
      spender.model = event.model;
    if (event.type === "model.switched") spender.model = event.to;
    const charge = getCharge(event);
    if (!charge || event.at < this.since) return;
    const group = { ...spender, day: formatDay(event.at) };
    const key = JSON.stringify(group);
    this.#sums.set(key, { ...group, ...addCharges(this.#sums.get(key) ?? { cost: 0, usage: NO_USAGE }, charge) });
  }
}

/** Reads a whole journal as a stream, and keeps only a few of its events. It ignores the lock, so no run is `running`. */
export function summarizeJournal(store: RunStore, id: string): RunSummary {
  // The milestones are the first start, the latest start, and the end after that. With the open requests, they give the status.
  let milestones: JournalEvent[] = [];
  let task: string | undefined;
  let turns = 0;
  let updatedAt = 0;
  const unanswered = new Map<string, EventOf<"approval.requested">>();
  const decisions: RunDecision[] = [];
  const tally = new ChargeTally();
  try {
    for (const event of new JournalReader(store.journalPath(id)).read()) {
      tally.add(event);
      updatedAt = event.at;
      if (event.type === "run.started") milestones = [milestones[0] ?? event, event];
      if (event.type === "run.ended") milestones[2] = event;
      if (event.type === "user.message" && event.thread === MAIN) task ??= event.text;
      if (event.type === "model.replied" && event.thread === MAIN) turns++;
      if (event.type === "approval.requested") unanswered.set(event.request.id, event);
      if (event.type !== "approval.decided") continue;
      const { requestId, approved, answer, by, reason, unattended } = event;
      const request = unanswered.get(requestId)?.request;
      const subject = request && ("action" in request ? request.action : (request.tool ?? request.step ?? "question"));
      decisions.push({ requestId, subject, approved, answer, by, reason, unattended });
      unanswered.delete(requestId);
    }

    const end = milestones.find((event) => event.type === "run.ended");
    const open = end?.result.waitingFor?.flatMap((request) => unanswered.get(request.id) ?? []) ?? [];
    const { start, latestStart, status, result } = StoredRun.of([...milestones, ...open]) as StoredRun;
    const expiresAt = Math.min(...open.map((event) => event.expiresAt ?? Infinity));
    const { charges } = tally;
    return {
      id,
      agent: start.agent,
      status,
      startedAt: new Date(start.at).toISOString(),
      updatedAt: new Date(updatedAt).toISOString(),
      file: latestStart.file,
      root: latestStart.launch.root,
      places: listPlaces(milestones),
      batch: start.launch.batch,
      ...getOrigin(start),
      tags: latestStart.launch.tags ?? {},
      task: task ?? start.launch.task ?? "",
      turns,
      ...charges.reduce(addCharges, { cost: charges.length ? 0 : null, usage: NO_USAGE }),
      error: result.error,
      waitingFor: (result.waitingFor ?? []).map((request) => ({ ...request, changes: undefined })),
      expiresAt: status === "waiting" && expiresAt < Infinity ? new Date(expiresAt).toISOString() : undefined,
      decisions,
      charges,
    };
  } catch (error) {
    const unknown = { agent: null, startedAt: null, updatedAt: null, cost: null, error: null };
    const empty = { tags: {}, task: "", turns: 0, usage: NO_USAGE, waitingFor: [], decisions: [], charges: [] };
    return { id, status: "unreadable", ...unknown, ...empty, places: listPlaces(milestones), problem: errorMessage(error) };
  }
}

function listPlaces(milestones: JournalEvent[]): string[] {
  const starts = milestones.filter((event) => event.type === "run.started");
  const places = [starts[0]?.cwd, ...starts.flatMap(({ file, launch }) => [file, launch.root])];
  return unique(places.filter((place) => typeof place === "string"));
}

import { type EventOf, type JournalEvent, MAIN } from "../../core/events.js";
import { getToolCalls, type ToolCall } from "../../core/messages.js";
import type { StepPlace } from "../../core/step-state.js";
import { IN_PASSING } from "../calls.js";

/** A tool call and its result. */
export interface Call {
  call: ToolCall;
  /** The position, such as `main/3.1`, also names the thread of a sub-agent that the call started. */
  position: string;
  startedAt?: number;
  end?: EventOf<"tool.ended">;
}

/** One run of a step. For a step that was tried again, this is the latest attempt. */
export interface StepOutline {
  type: "step";
  place: StepPlace;
  start?: EventOf<"step.started">;
  end?: EventOf<"step.ended">;
  /** The value of `item`. */
  item?: unknown;
  /** The steps of a group, or the items of a step. */
  children: StepOutline[];
  approvals: ApprovalEntry[];
}

/** The duration of a model call includes its retries. Version 1 journals do not record it. */
type Timed<Event> = Event & { durationMs?: number };
export type Turn = Timed<EventOf<"model.replied">> & { number: number; calls: Call[] };
/** The event that follows a check says how it ended. */
export type Work = EventOf<"work.started"> & { next?: JournalEvent };
export type ApprovalEntry = EventOf<"approval.requested"> & { decision?: EventOf<"approval.decided"> };
export type Entry = Turn | Work | ApprovalEntry | StepOutline | Timed<Exclude<JournalEvent, { type: "model.replied" }>>;

/** One agent's work, in order. */
export interface ThreadOutline {
  setup?: EventOf<"agent.started">;
  entries: Entry[];
  turns: number;
  /** The model call or the check that is under way. */
  work?: Work;
}

/** Times the model call that the event ends. */
function addDuration<Event extends JournalEvent>(event: Event, thread: ThreadOutline): Timed<Event> {
  const { work } = thread;
  thread.work = undefined;
  return { ...event, durationMs: work && work.work !== "check" ? event.at - work.at : undefined };
}

/** Sorts a run's events, which interleave when sub-agents run in parallel, into threads, turns, calls and steps. */
export class Outline {
  readonly main: ThreadOutline = { entries: [], turns: 0 };
  readonly threads = new Map([[MAIN, this.main]]);
  /** The calls of all agents, in the order in which they were requested. */
  readonly calls: Call[] = [];
  /** The outline of each step, by its position. */
  readonly steps = new Map<string, StepOutline>();
  readonly #callsById = new Map<string, Call>();
  readonly #approvals = new Map<string, ApprovalEntry>();

  constructor(events: JournalEvent[]) {
    for (const event of events) {
      const thread = this.threads.get(event.thread) ?? { entries: [], turns: 0 };
      this.threads.set(event.thread, thread);
      if (thread.work && !IN_PASSING.includes(event.type)) thread.work.next ??= event;
      this.#add(event, thread);
    }
  }

  #add(event: JournalEvent, thread: ThreadOutline): void {
    const { entries } = thread;
    if (event.type === "agent.started") thread.setup = event;
    else if (event.type === "work.started") {
      thread.work = { ...event };
      entries.push(thread.work);
    } else if (event.type === "model.replied") entries.push(addDuration(this.#buildTurn(event, ++thread.turns), thread));
    else if (event.type === "model.failed") entries.push(addDuration(event, thread));
    else if (event.type === "context.compacted" && event.summary) entries.push(addDuration(event, thread));
    else if (event.type === "approval.requested") {
      const entry = { ...event };
      this.#approvals.set(event.request.id, entry);
      (this.steps.get(event.position)?.approvals ?? entries).push(entry);
    } else if (event.type === "approval.decided") Object.assign(this.#approvals.get(event.requestId) ?? {}, { decision: event });
    else if (event.type === "step.started") Object.assign(this.#findStep(event, thread), { start: event, end: undefined });
    else if (event.type === "step.ended") this.#findStep(event, thread).end = event;
    else if (event.type === "tool.started") this.#updateCall(event.thread, event.call.id, { startedAt: event.at });
    else if (event.type === "tool.ended") this.#updateCall(event.thread, event.callId, { end: event });
    else entries.push(event);
  }

  #buildTurn(reply: EventOf<"model.replied">, number: number): Turn {
    const calls = getToolCalls(reply.message).map((call, index) => ({
      call,
      position: `${reply.thread}/${number}.${index + 1}`,
    }));
    for (const each of calls) this.#callsById.set(`${reply.thread} ${each.call.id}`, each);
    this.calls.push(...calls);
    return { ...reply, number, calls };
  }

  #updateCall(thread: string, id: string, change: Partial<Call>): void {
    Object.assign(this.#callsById.get(`${thread} ${id}`) ?? {}, change);
  }

  /** A step that is new joins its group, or else the thread. */
  #findStep(place: StepPlace, { entries }: ThreadOutline): StepOutline {
    const known = this.steps.get(place.position);
    if (known) return known;
    const parent = this.steps.get(place.parent ?? "");
    const item = parent?.start?.items?.[(place.item ?? 0) - 1];
    const step: StepOutline = { type: "step", place, item, children: [], approvals: [] };
    this.steps.set(place.position, step);
    (parent?.children ?? entries).push(step);
    return step;
  }
}

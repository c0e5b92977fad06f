import { mayChangeFiles } from "../catalog/tools.js";
import type { Approval, Decision } from "../core/approval.js";
import { type EventOf, type JournalEntry, type JournalEvent, MAIN, type RunSettings } from "../core/events.js";
import { findExpiry, INTERRUPTED, type RunResult, type Status } from "../core/result.js";
import { apply, buildResult, fold, type RunState } from "../core/state.js";
import { ClosedRequestError, selectRequests } from "./answers.js";
import { FileJournal } from "./file.js";
import { EmptyJournalError, JournalReader } from "./read.js";
import { SharedTexts } from "./shared-texts.js";
import type { RunStore } from "./store.js";

/** What a journal says about its run. Every reader of stored runs asks this class, so that all get the same answers. */
export class StoredRun {
  #state?: RunState;

  /** `events` begins with `run.started`. `isRunning` says whether another process held the run when it was read. */
  protected constructor(
    readonly id: string,
    readonly events: JournalEvent[],
    readonly isRunning = false,
  ) {}

  /** Reads a run without locking it. Throws a `UserError` if its journal is damaged. */
  static read(store: RunStore, id: string): StoredRun {
    // The lock is checked first: a run that ended just after the read would otherwise seem to have been killed.
    const isRunning = store.isRunning(id);
    return new StoredRun(id, [...new JournalReader(store.journalPath(id), new SharedTexts()).read()], isRunning);
  }

  /** Reads a run that may not have written its first event yet, and then returns undefined. */
  static readIfStarted(store: RunStore, id: string): StoredRun | undefined {
    const isRunning = store.isRunning(id);
    const events = [...StoredRun.follow(store, id)()];
    return events.length ? new StoredRun(id, events, isRunning) : undefined;
  }

  /** Follows a journal that any process may be writing. Each call of the result yields the events since the call before. */
  static follow(store: RunStore, id: string): () => Generator<JournalEvent> {
    const reader = new JournalReader(store.journalPath(id), new SharedTexts());
    return function* readNewEvents() {
      try {
        if (store.has(id)) yield* reader.read();
      } catch (error) {
        if (!(error instanceof EmptyJournalError)) throw error;
      }
    };
  }

  /** Wraps events that are already in memory, such as those from Redis. Returns undefined for a run that has not started. */
  static of(events: JournalEvent[]): StoredRun | undefined {
    const [start] = events;
    return start?.type === "run.started" ? new StoredRun(start.id, events) : undefined;
  }

  get start(): EventOf<"run.started"> {
    // A journal that was renamed is known by its new name.
    return { ...(this.events[0] as EventOf<"run.started">), id: this.id };
  }

  /** The start of the latest resume, or else of the run. It says where the agent file was last found. */
  get latestStart(): EventOf<"run.started"> {
    return this.events.findLast((event) => event.type === "run.started") ?? this.start;
  }

  /** The settings that a resume starts from: those of the latest start, with any model that was selected since. */
  get settings(): RunSettings {
    const selected = this.#listSince("run.started").findLast((event) => event.type === "model.selected");
    return { ...this.latestStart.launch, ...(selected && { model: selected.id }) };
  }

  get state(): RunState {
    this.#state ??= fold(this.events);
    return this.#state;
  }

  /** The result that the run stopped with. A run that has not recorded one since its latest start counts as interrupted. */
  get result(): RunResult {
    const result = this.#end?.result ?? buildResult(this.id, INTERRUPTED, this.state);
    if (result.status !== "waiting") return result;
    const expiry = findExpiry(this.state.approvals);
    return { ...result, ...expiry, waitingFor: expiry ? undefined : this.state.approvals.waitingFor };
  }

  get status(): Status | "running" {
    if (this.isRunning) return "running";
    return this.#end ? this.result.status : "interrupted";
  }

  /**
   * Whether anything that can write to the root has begun, in the whole run or after the latest event of the type `since`.
   * A hook can write during any call, so every call counts unless the caller knows that the agents have no hooks.
   */
  mayHaveChangedFiles({ since, hasHooks = true }: { since?: JournalEvent["type"]; hasHooks?: boolean } = {}): boolean {
    return (since ? this.#listSince(since) : this.events).some((event) => {
      if (event.type === "tool.started") return hasHooks || mayChangeFiles(event.call.name);
      if (event.type === "work.started") return event.work === "check";
      return event.type === "step.started" ? event.kind === "run" : event.type === "files.restored";
    });
  }

  /** The requests that nobody has answered. */
  get unanswered(): Approval[] {
    return this.state.approvals.unanswered;
  }

  /**
   * Builds the entries that answer the `wanted` requests, or all open ones that the decision fits. Throws a
   * `ClosedRequestError` if a request is not open, and another `UserError` if the decision does not fit it.
   */
  buildAnswers(wanted: string[], decision: Decision): JournalEntry[] {
    const { approvals } = this.state;
    const expiry = findExpiry(approvals)?.error;
    if (expiry) throw new ClosedRequestError(expiry.message);
    const selected = selectRequests(this.id, approvals.waitingFor, wanted, decision);
    return selected.map(({ id }) => ({ type: "approval.decided", requestId: id, ...decision }));
  }

  get #end(): EventOf<"run.ended"> | undefined {
    return this.#listSince("run.started").findLast((event) => event.type === "run.ended");
  }

  #listSince(type: JournalEvent["type"]): JournalEvent[] {
    return this.events.slice(this.events.findLastIndex((event) => event.type === type) + 1);
  }
}

/** A stored run that no other process can change until `writer` is closed. A session that continues it takes over the writer. */
export class LockedRun extends StoredRun {
  private constructor(
    id: string,
    events: JournalEvent[],
    readonly writer: FileJournal,
  ) {
    super(id, events);
  }

  /** Throws a `UserError` if another process holds the run, or if its journal is damaged. */
  static open(store: RunStore, id: string): LockedRun {
    const file = store.journalPath(id);
    const lock = store.lock(id);
    try {
      const reader = new JournalReader(file, new SharedTexts());
      const events = [...reader.read()];
      return new LockedRun(id, events, new FileJournal(file, lock, reader.intact, reader.texts));
    } catch (error) {
      lock.release();
      throw error;
    }
  }

  /** Records entries without a session, and so without a key, an agent file or a root. The run keeps its status. */
  record(...entries: JournalEntry[]): void {
    const { state } = this;
    for (const entry of entries) {
      const event = { ...entry, thread: MAIN, at: Date.now() };
      this.writer.write(event);
      this.events.push(event);
      apply(state, event);
    }
  }

  /** Releases the lock. It can be called twice. */
  close(): void {
    this.writer.close();
  }
}

import fs from "node:fs";
import path from "node:path";
import { type JournalEntry, MAIN, type RunEvent, type RunSettings } from "../../core/events.js";
import { failedWith, INTERRUPTED, type Outcome, type RunResult } from "../../core/result.js";
import { buildResult, hasOnlyActionsLeft } from "../../core/state.js";
import type { JobQueue } from "../../jobs/job-queue.js";
import type { JobRunner } from "../../jobs/job-runner.js";
import { LockedRun, StoredRun } from "../../journal/stored-run.js";
import { findWrittenRoot } from "../../runtime/changes/agent-copier.js";
import type { RuntimeContext } from "../../runtime/context.js";
import { recordAnswers } from "../../runtime/record-answers.js";
import { resumeSession } from "../../runtime/resume.js";
import { buildStart } from "../../runtime/run-recorder.js";
import type { Session } from "../../runtime/session.js";
import { createJournal, runToEnd } from "../../runtime/start.js";
import { errorMessage, orUndefined, UserError } from "../../util/errors.js";
import { shorten } from "../../util/plain-text.js";
import { LockedError } from "../../util/process-lock.js";
import type { ListedRun } from "../../views/html/site/listed-run.js";
import { type Drafts, updateDrafts } from "../../views/html/site/run-page.js";
import type { AcceptedWork, AcceptedWorkStore } from "./accepted-work.js";
import { MAX_LISTED_TASK } from "./run-catalog.js";

/** What all the runs of a server share. */
export interface ServerContext {
  runtime: RuntimeContext;
  /** The overrides of the command line. */
  settings: RunSettings;
  queue: JobQueue;
  accepted: AcceptedWorkStore;
  findRunner(agentFile: string): JobRunner | undefined;
  /** `length` is how many events the run's journal has. */
  onEvent(id: string, event: RunEvent, length: number): void;
  warn(message: string): void;
}

/** Does the work that a server has accepted for one run: its start, and the messages and answers that came since. */
export class ServedRun {
  /** A run is queued until it has its turn. */
  status: "queued" | "running" = "queued";
  /** The replies that are streaming. */
  readonly drafts: Drafts = new Map();
  readonly #controller = new AbortController();
  #session?: Session;
  #journalLength = 0;
  #hasRecordedEnd = false;

  constructor(
    readonly work: AcceptedWork,
    private readonly server: ServerContext,
  ) {}

  /** The runner of a run that this server was asked to start. */
  get runner(): JobRunner | undefined {
    return this.work.start && this.server.findRunner(this.work.start.file);
  }

  /** Lists a run that has no journal yet. */
  describe(): ListedRun {
    const { work, status, runner } = this;
    const { task = "", tags = {} } = runner?.prepared.redactor.value(this.#buildSettings()) ?? {};
    const at = new Date(work.at).toISOString();
    const known = { agent: runner?.prepared.top.config.name ?? null, task: shorten(task, MAX_LISTED_TASK), tags };
    return { id: work.id, ...known, status, startedAt: at, updatedAt: at, cost: null, error: null };
  }

  /** Changes the work on disk and then here, so that work which cannot be saved is not accepted. */
  update(change: Partial<AcceptedWork>): void {
    this.server.accepted.save({ ...this.work, ...change });
    Object.assign(this.work, change);
  }

  /** Resolves to false if no agent is at work, or if the text would pass an earlier message. */
  async steer(text: string): Promise<boolean> {
    return !this.work.messages.some(({ sentAfter }) => sentAfter === undefined) && Boolean(await this.#session?.steer(text));
  }

  /** Interrupts the run. Unless it was cancelled, its work stays on disk for the next server. */
  stop(): void {
    this.#controller.abort();
  }

  /** Works until nothing is left, and then removes the work. `onEnd` is called in that same tick, so that no new work is missed. */
  async drive(onEnd: () => void): Promise<void> {
    const { work, server } = this;
    const { signal } = this.#controller;
    try {
      do {
        const failure = await this.#takeTurn().catch((error: unknown) => {
          if (error instanceof LockedError) throw error;
          return signal.aborted ? undefined : failedWith(error);
        });
        if (work.isCancelled || failure) await this.#recordStop(failure ?? INTERRUPTED);
        else if (signal.aborted) return;
      } while (work.answers.length || work.messages.length);
      server.accepted.finish(work);
    } catch (error) {
      server.warn(`Run ${work.id} cannot continue yet: ${errorMessage(error)}`);
    } finally {
      onEnd();
    }
  }

  async #takeTurn(): Promise<undefined> {
    const { work, server } = this;
    if (work.isCancelled) return;
    // Answers do not wait for a turn, so that `odd show` has them at once.
    await this.#recordAnswers();
    const stored = this.#read();
    this.#dropSentMessage(stored);
    // A server that was killed just after a run's end has left its work behind.
    const last = stored?.events.at(-1);
    if (last?.type === "run.ended" && last.result.status !== "interrupted" && !work.messages.length) return;
    const root = stored ? this.#findRoot(stored) : findWrittenRoot(this.#requireRunner().prepared.top, this.#buildSettings());
    const run = async (): Promise<void> => {
      this.status = "running";
      this.#hasRecordedEnd = false;
      const { error } = await (stored ? this.#resume() : this.#start());
      const hasUnsentMessage = (): boolean => work.messages[0]?.sentAfter !== undefined;
      if (hasUnsentMessage()) this.#dropSentMessage(this.#read());
      // The journal could not be written, as on a full disk.
      if (!this.#hasRecordedEnd || hasUnsentMessage()) throw new UserError(error?.message ?? "The run was not recorded.");
    };
    await server.queue.run(run, this.#controller.signal, { root, isAccepted: true }).finally(() => {
      this.status = "queued";
      this.#session = undefined;
    });
  }

  async #start(): Promise<RunResult> {
    const { work, server } = this;
    const { task, inputs, ...settings } = this.#buildSettings();
    if (settings.patch) fs.mkdirSync(path.dirname(settings.patch), { recursive: true, mode: 0o700 });
    const job = { task, inputs: inputs ?? {}, settings, journal: createJournal(server.runtime, work.id), budget: server.queue };
    const onOpen = (session: Session): Session => (this.#session = session);
    return this.#requireRunner().run({ ...job, onOpen, onEvent: this.#onEvent }, this.#controller.signal);
  }

  async #resume(): Promise<RunResult> {
    const { work, server } = this;
    const { signal } = this.#controller;
    await this.#recordAnswers();
    const run = LockedRun.open(server.runtime.store, work.id);
    this.#journalLength = run.events.length;
    const { patch } = run.settings;
    if (patch === this.#patchFile) orUndefined(() => fs.mkdirSync(path.dirname(patch), { recursive: true, mode: 0o700 }));
    // The run keeps its own root and model. Its inputs are given again, since the journal does not keep a secret in one.
    const given = { envFile: server.settings.envFile, isolation: server.settings.isolation, inputs: work.start?.inputs };
    const onlySends = this.#isSendingNext(run);
    const runtime = { ...server.runtime, onEvent: this.#onEvent };
    const session = await resumeSession(run, { ...given, hasMessage: onlySends ? false : undefined }, runtime, signal);
    // Such a session has no model to steer, so messages wait for the next turn.
    if (onlySends) return runToEnd(session, undefined, signal);
    const [message, ...later] = work.messages;
    try {
      if (message) this.update({ messages: [{ ...message, sentAfter: this.#journalLength }, ...later] });
    } catch (error) {
      await session.close();
      throw error;
    }
    this.#session = session;
    return runToEnd(session, message?.text, signal);
  }

  /** A message withdraws unsent actions. So it waits for those that were just approved, or that a kill has cut off. */
  #isSendingNext({ state, events }: StoredRun): boolean {
    const [message] = this.work.messages;
    return hasOnlyActionsLeft(state) && (!message || (message.sentAfter === undefined && events.at(-1)?.type !== "run.ended"));
  }

  readonly #onEvent = (event: RunEvent): void => {
    if (event.type !== "model.delta") this.#journalLength++;
    if (event.type === "run.ended") this.#hasRecordedEnd = true;
    updateDrafts(this.drafts, event);
    this.server.onEvent(this.work.id, event, this.#journalLength);
  };

  /** Removes the first message from the work if the journal has it. */
  #dropSentMessage(stored: StoredRun | undefined): void {
    const [message, ...later] = this.work.messages;
    const since = stored?.events.slice(message?.sentAfter ?? Infinity) ?? [];
    if (since.some(({ type, thread }) => type === "user.message" && thread === MAIN)) this.update({ messages: later });
  }

  /** Moves the answers into the journal, except those to a request that has been closed since. */
  async #recordAnswers(): Promise<void> {
    while (this.work.answers.length) {
      const { answers } = this.work;
      await this.#record(({ unanswered }) =>
        answers.filter(({ requestId }) => unanswered.some(({ request }) => request.id === requestId)),
      );
      this.update({ answers: this.work.answers.slice(answers.length) });
    }
  }

  /** Ends a run that no session has ended. Its messages are kept as steering, which the model gets if the run is continued. */
  async #recordStop(outcome: Outcome): Promise<void> {
    const { work, server } = this;
    const stored = this.#read();
    if (!stored) {
      const { top, redactor } = this.#requireRunner().prepared;
      const start = buildStart(work.id, top, this.#buildSettings(), server.runtime, redactor);
      const { writer } = createJournal(server.runtime, work.id);
      try {
        await writer.append({ ...redactor.event(start), thread: MAIN, at: work.at });
      } finally {
        await writer.close();
      }
    }
    this.#dropSentMessage(stored);
    await this.#recordAnswers();
    const { messages } = work;
    await this.#record(({ events, state, result }) => {
      const entries = messages.map(({ text }): JournalEntry => ({ type: "steering.queued", text }));
      const hasEnded = events.at(-1)?.type === "run.ended" && !messages.length && outcome === INTERRUPTED;
      if (hasEnded && result.status !== "waiting") return [];
      return [...entries, { type: "run.ended", result: { ...buildResult(work.id, outcome, state), patch: result.patch } }];
    });
    this.update({ messages: work.messages.slice(messages.length) });
  }

  async #record(buildEntries: (run: StoredRun) => JournalEntry[]): Promise<void> {
    const { runtime, settings } = this.server;
    const run = LockedRun.open(runtime.store, this.work.id);
    try {
      await recordAnswers(run, buildEntries(run), runtime, { envFile: settings.envFile });
    } finally {
      run.close();
    }
  }

  /** Returns undefined for a run that has not started. A kill can leave a journal without one whole line, which is removed. */
  #read(): StoredRun | undefined {
    const { store } = this.server.runtime;
    const stored = StoredRun.readIfStarted(store, this.work.id);
    if (!stored) fs.rmSync(store.journalPath(this.work.id), { force: true });
    return stored;
  }

  /** Without the agent's definition, odd assumes that the run can write. */
  #findRoot({ latestStart, settings }: StoredRun): string | undefined {
    const runner = this.server.findRunner(latestStart.file);
    if (runner) return findWrittenRoot(runner.prepared.top, settings);
    return settings.patch === undefined ? settings.root : undefined;
  }

  #requireRunner(): JobRunner {
    if (this.runner) return this.runner;
    throw new UserError(`The journal of run ${this.work.id} is gone.`, `Remove ${this.server.accepted.getFolder(this.work.id)}.`);
  }

  get #patchFile(): string {
    return path.join(this.server.runtime.store.runFolder(this.work.id), "changes.patch");
  }

  #buildSettings(): RunSettings {
    const { settings } = this.server;
    const { task, inputs, tags, patch } = this.work.start ?? {};
    // A client cannot replace the tags that the server gives to all its runs.
    const allTags = (tags || settings.tags) && { ...tags, ...settings.tags };
    return { ...settings, task, inputs, tags: allTags, patch: patch ? this.#patchFile : undefined };
  }
}

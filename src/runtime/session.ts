import { headline } from "../config/diagnostic.js";
import { fillInputs } from "../config/fill-variables.js";
import type { Approval, Decision } from "../core/approval.js";
import type { Attachment } from "../core/attachments.js";
import { planCut } from "../core/compaction.js";
import {
  JOURNAL_VERSION,
  type Journal,
  type JournalEntry,
  type JournalEvent,
  MAIN,
  type RestoredFile,
  type RunEvent,
  type RunSettings,
} from "../core/events.js";
import type { Model } from "../core/model.js";
import { getTokenBudget } from "../core/next-step.js";
import { DONE, failed, INTERRUPTED, type Outcome, type RunResult } from "../core/result.js";
import { buildResult } from "../core/run-result.js";
import type { Skill } from "../core/skill.js";
import { fold, type ThreadState } from "../core/state.js";
import { Thread } from "../core/thread.js";
import type { RunTrace } from "../core/trace.js";
import { currentModel } from "../loop/agent.js";
import { compact } from "../loop/compact.js";
import { onAbort, unlessAborted } from "../util/async.js";
import { UserError } from "../util/errors.js";
import { AgentRunner, type Runnable } from "./agent-runner.js";
import type { RuntimeContext } from "./context.js";
import { readFileInputs } from "./file-inputs.js";
import type { MentionContext } from "./mentions.js";
import { listModelIds, reconnectModels } from "./model-choice.js";
import type { PatchRun } from "./patch-run.js";
import type { Models, PreparedAgent } from "./prepare.js";
import { RunResources } from "./resources.js";
import type { FileDiff } from "./undo.js";

/** A run's journal writer and its earlier events. The session closes the journal. */
export interface OpenJournal {
  id: string;
  writer: Journal;
  past: JournalEvent[];
}

export interface SendOptions {
  /** Stops this message. The session stays usable. */
  signal?: AbortSignal;
  /** From `readAttachments`. Without a message they go with the task, or else by themselves. */
  attachments?: Attachment[];
}

export const createBusyError = (): UserError =>
  new UserError("The session is still working on a message.", "Wait for that send, or abort it.");

export const createWorkflowMessageError = (): UserError =>
  new UserError("A workflow takes no message once it has started.", "Leave the message out, or start a new run.");

export const createWorkflowAttachmentError = (): UserError =>
  new UserError("A workflow takes no attachments.", "Declare an input of type file in it, and in the agent that needs it.");

/** One run, message after message. The command, the chat, the servers, batches, tests and the library all use this. */
export class Session {
  readonly #thread: Thread;
  #hasStarted = false;
  #outcome: Outcome = DONE;
  #usedMs = 0;
  /** They go with the next message. */
  readonly #attachments: Attachment[] = [];
  /** The `send` or `compact` that is under way. */
  #busy?: { controller: AbortController; done: Promise<unknown> };
  #closed?: Promise<RunResult>;

  private constructor(
    /** As it was given, before any copy of the root or choice of a model. */
    private readonly prepared: PreparedAgent,
    private readonly resources: RunResources,
    private readonly runner: AgentRunner,
    readonly agent: Runnable,
    private readonly settings: RunSettings,
    private readonly journal: OpenJournal,
    private readonly patchRun: PatchRun | undefined,
    private readonly trace: RunTrace | undefined,
  ) {
    const log = {
      state: fold(journal.past),
      journal: journal.writer,
      redactor: resources.prepared.redactor,
      onEvent(event: RunEvent): void {
        trace?.onEvent(event, log.state);
        resources.runtime.onEvent?.(event);
      },
      warned: new Set<string>(),
    };
    this.#thread = new Thread(log, MAIN, agent.rules.limits);
  }

  /** Rejects with a `UserError` if the run cannot start. Nothing has then been sent or written. */
  static async open(
    prepared: PreparedAgent,
    settings: RunSettings,
    runtime: RuntimeContext,
    journal: OpenJournal,
    signal: AbortSignal,
  ): Promise<Session> {
    let resources: RunResources | undefined;
    let patchRun: PatchRun | undefined;
    try {
      if (settings.patch !== undefined)
        patchRun = new (await import("./patch-run.js")).PatchRun(prepared, settings, runtime, journal);
      const inCopy = await patchRun?.open(signal);
      resources = new RunResources(inCopy?.prepared ?? prepared, inCopy?.settings ?? settings, runtime, journal.id);
      const { top } = resources.prepared;
      const files = await readFileInputs(top.config, settings, journal.past, runtime, signal);
      const runner = new AgentRunner(resources);
      const agent = await unlessAborted(runner.build(top), signal);
      agent.warnings.unshift(...top.warnings.map((warning) => `${headline(warning).replace(" warning:", "")}; ${warning.hint}`));
      const inputs = resources.inputs.get(top) ?? {};
      const task = settings.task ?? (top.config.task && fillInputs(top.config.task, inputs));
      if (top.config.task && task?.trim() === "")
        throw new UserError("The agent's task is empty once its inputs are filled in.", "Give those inputs a value.");
      const root = patchRun?.root ?? resources.sandboxes.root;
      const trace = await runtime.tracing?.startTrace();
      return new Session(prepared, resources, runner, agent, { ...settings, task, root }, journal, patchRun, trace).attach(files);
    } catch (error) {
      await resources?.close();
      await patchRun?.abandon();
      await journal.writer.close();
      throw error instanceof UserError ? Object.assign(error, { message: prepared.redactor.text(error.message) }) : error;
    }
  }

  get id(): string {
    return this.journal.id;
  }

  /** With a patch, the root of which the run has a copy. */
  get root(): string {
    return this.patchRun?.root ?? this.resources.sandboxes.root;
  }

  get state(): ThreadState {
    return this.#thread.state;
  }

  /** The model that gets the next request. A workflow has none. */
  get model(): Model | undefined {
    return "models" in this.agent ? currentModel(this.agent, this.state) : undefined;
  }

  get skills(): Skill[] {
    return this.resources.prepared.top.skills;
  }

  get mentionContext(): MentionContext {
    return { ...this.resources.runtime, envFile: this.settings.envFile, root: this.resources.sandboxes.root };
  }

  /** Whether there is a journal to resume from. */
  get isRecorded(): boolean {
    return this.#hasStarted || this.journal.past.length > 0;
  }

  get isWorkflow(): boolean {
    return !("models" in this.agent);
  }

  /** Throws if `send` cannot take a message: a workflow takes only its task, before it starts. */
  requireOpenForMessage(): void {
    if (this.isWorkflow && this.isRecorded) throw createWorkflowMessageError();
  }

  /** Whether `send` has anything to work on without a message. */
  get hasTask(): boolean {
    return this.isWorkflow || this.state.request !== undefined || this.settings.task !== undefined;
  }

  get unanswered(): Approval[] {
    return this.#thread.log.state.approvals.unanswered;
  }

  get result(): RunResult {
    const { state, redactor } = this.#thread.log;
    const patch = this.patchRun?.patch;
    return redactor.value({ ...buildResult(this.id, this.#outcome, state), ...(patch !== undefined && { patch }) });
  }

  /** What the user wrote before this session, oldest first. */
  listEarlierMessages(): string[] {
    return this.journal.past.flatMap((event) => (event.type === "user.message" && event.thread === MAIN ? event.text : []));
  }

  listModelIds(): string[] {
    return listModelIds(this.resources.prepared);
  }

  /** Adds files to the next message. */
  attach(attachments: Attachment[]): this {
    this.#attachments.push(...attachments);
    return this;
  }

  /** Works on a new message or, without one, on what is unfinished. Returns the result so far. */
  async send(message?: string, options: SendOptions = {}): Promise<RunResult> {
    if (message !== undefined) this.requireOpenForMessage();
    await this.#exclusively(options.signal, async (signal) => {
      const began = process.uptime();
      await this.#recordMessages(message, options.attachments);
      const hasWork = this.isWorkflow || this.state.request;
      const outcome = hasWork ? await this.runner.run(this.agent, this.#thread, signal, this.#usedMs) : DONE;
      this.#usedMs += (process.uptime() - began) * 1000;
      return outcome;
    });
    return this.result;
  }

  /** Records an answer to requests that are waiting. The next `send` acts on it. */
  async decide(requestIds: string[], decision: Decision): Promise<void> {
    await this.#exclusively(undefined, async () => {
      for (const requestId of requestIds) await this.#thread.record({ type: "approval.decided", requestId, ...decision });
      return this.#outcome;
    });
  }

  /** Compacts now. Says whether there was anything to compact. */
  async compact(options: SendOptions = {}): Promise<boolean> {
    const { agent, state } = this;
    if (!("models" in agent)) return false;
    const cut = state.round.length ? undefined : planCut(state, getTokenBudget(state, agent.rules, currentModel(agent, state)));
    if (!cut) return false;
    const rules = { ...agent.rules, compaction: agent.rules.compaction || { strategy: "summary" as const, at: 1 } };
    await this.#exclusively(options.signal, (signal) =>
      compact({ ...agent, rules }, this.#thread, cut, signal).then(() => this.#outcome),
    );
    return true;
  }

  /** Continues as with `--model ID`, and returns any warning. Rejects with a `UserError` if it cannot, and keeps the old model. */
  selectModel(id: string, options: SendOptions = {}): Promise<string | undefined> {
    const { agent, resources, settings } = this;
    return this.#whileIdle(async (signal) => {
      if (!("models" in agent)) throw new UserError("A workflow has no model of its own.");
      const connecting = reconnectModels(this.prepared, resources.prepared, { ...settings, model: id }, resources.runtime);
      const prepared = await unlessAborted(connecting, signal);
      const models = prepared.models.get(prepared.top) as Models;
      // Otherwise the settings in `run.started` will hold it.
      if (this.isRecorded) await this.#recordBetweenMessages({ type: "model.selected", id, model: models[0].label });
      resources.prepared = prepared;
      agent.models = models;
      settings.model = id;
      return models[0].warning;
    }, options.signal);
  }

  /** Empties the context. The run continues, with its files, checkpoints, bill and limits. */
  clear(): Promise<void> {
    return this.#whileIdle(async () => {
      if (this.isWorkflow || !this.state.request) return;
      await this.#recordBetweenMessages({ type: "context.cleared" });
      this.#outcome = DONE;
    });
  }

  /** Takes back the file changes of the latest message that has any. Rejects with a `UserError` if it cannot. */
  undo({ force = false }: { force?: boolean } = {}): Promise<RestoredFile[]> {
    return this.#whileIdle(() =>
      this.resources.checkpoints.undo(force, (files) => this.#recordBetweenMessages({ type: "files.restored", files })),
    );
  }

  /** How the files that messages have changed differ now from what they were at first. */
  diff(): Promise<FileDiff[]> {
    return this.#whileIdle(() => this.resources.checkpoints.diff(this.#thread));
  }

  /** Stops what is under way, ends every process, then the journal. A second call gives the same result. */
  close(): Promise<RunResult> {
    this.#closed ??= this.#close().finally(() => this.trace?.close());
    return this.#closed;
  }

  async #recordMessages(message: string | undefined, given: Attachment[] = []): Promise<void> {
    // A run that died before its task was recorded still gets that task, ahead of any new message.
    const isTaskDue = !this.state.requests && (message === undefined || this.journal.past.length > 0);
    const task = isTaskDue ? this.settings.task : undefined;
    if (task !== undefined && message !== undefined) await this.#thread.record({ type: "user.message", text: task });
    const attachments = [...this.#attachments.splice(0), ...given];
    if (this.isWorkflow && attachments.some(({ input }) => !input)) throw createWorkflowAttachmentError();
    const text = message ?? task;
    if (attachments.length) await this.#thread.record({ type: "user.message", text: text ?? "", attachments });
    else if (text !== undefined) await this.#thread.record({ type: "user.message", text });
  }

  async #recordBetweenMessages(entry: JournalEntry): Promise<void> {
    if (!this.#hasStarted) {
      // The run keeps the status that it had.
      const last = this.journal.past.at(-1);
      this.#outcome = last?.type === "run.ended" ? last.result : INTERRUPTED;
      await this.#start();
    }
    await this.#thread.record(entry);
  }

  async #close(): Promise<RunResult> {
    this.#busy?.controller.abort();
    await this.#busy?.done.catch(() => {});
    const warnings = await this.resources.close();
    const { patchRun } = this;
    if (this.#hasStarted) {
      if (patchRun) await this.#record(() => patchRun.save(this.#thread).then(() => this.#outcome));
      await this.#record(async () => {
        for (const warning of warnings) await this.#thread.warn(warning);
        await this.#thread.record({ type: "run.ended", result: this.result });
        return this.#outcome;
      });
      if (this.#outcome.status === "done") await patchRun?.removeCopy();
    } else await patchRun?.abandon();
    await this.journal.writer.close();
    return this.result;
  }

  #exclusively(signal: AbortSignal | undefined, work: (signal: AbortSignal) => Promise<Outcome>): Promise<void> {
    const recordChanges = (): Promise<void> => this.resources.checkpoints.afterWork(this.#thread);
    return this.#whileIdle((own) => this.#record(() => work(own).finally(recordChanges)), signal);
  }

  /** Two pieces of work on one thread would interleave their events. */
  async #whileIdle<T>(work: (signal: AbortSignal) => Promise<T>, signal?: AbortSignal): Promise<T> {
    if (this.#closed) throw new UserError("The session is closed.", "Open it again with resumeSession.");
    if (this.#busy) throw createBusyError();
    const controller = new AbortController();
    const stopListening = onAbort(signal, () => controller.abort(signal?.reason));
    // Not before `#busy` is set, since a listener of the first event may call `send` or `close`.
    const done = Promise.resolve().then(() => work(controller.signal));
    this.#busy = { controller, done };
    try {
      return await done;
    } finally {
      this.#busy = undefined;
      this.trace?.onIdle(this.#outcome.status === "waiting");
      stopListening();
    }
  }

  /** Keeps the outcome of the work. A `UserError`, such as a journal that cannot be written, fails the run. */
  async #record(work: () => Promise<Outcome>): Promise<void> {
    try {
      if (!this.#hasStarted) await this.#start();
      this.#outcome = await work();
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      this.#outcome = failed("config", error.message);
    }
  }

  async #start(): Promise<void> {
    const { id, agent, settings } = this;
    const start = {
      version: JOURNAL_VERSION,
      id,
      agent: agent.name,
      file: this.resources.prepared.top.file,
      launch: { ...settings, policies: this.resources.runtime.policyFiles },
      resumed: this.journal.past.length > 0,
      isWorkflow: this.isWorkflow || undefined,
    };
    await this.#thread.record({ type: "run.started", ...start });
    this.#hasStarted = true;
    await this.patchRun?.recordStart(this.#thread);
    await this.runner.recordStart(agent, this.#thread);
  }
}

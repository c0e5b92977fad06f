import { listSkills } from "../config/agent-config.js";
import type { Approval } from "../core/approval.js";
import type { Attachment } from "../core/attachments.js";
import { getContextBudget, planCut } from "../core/compaction.js";
import { type JournalEntry, MAIN, type RestoredFile } from "../core/events.js";
import type { Model } from "../core/model.js";
import { DONE, type Outcome, type RunResult } from "../core/result.js";
import type { Skill } from "../core/skill.js";
import type { ThreadState } from "../core/thread-state.js";
import { currentModel } from "../loop/agent.js";
import { compact } from "../loop/compact.js";
import { onAbort } from "../util/async.js";
import { readClock } from "../util/duration.js";
import { UserError } from "../util/errors.js";
import type { UndoOptions } from "../workspace/checkpoints/undo.js";
import type { Runnable } from "./agent-runner.js";
import type { MentionContext } from "./attachments/mentions.js";
import type { FileDiff } from "./changes/undo.js";
import { listModelIds, selectModel } from "./connections/model-choice.js";
import { notify } from "./notify.js";
import { type OpenRun, openRun } from "./open-run.js";
import { RunRecorder } from "./run-recorder.js";
import { createBusyError, createWorkflowMessageError } from "./session-errors.js";
import { Steering } from "./steering.js";

export interface SendOptions {
  /** Stops this message. The session stays usable. */
  signal?: AbortSignal;
  /** These come from `readAttachments`. Without a message they go with the task, or else by themselves. */
  attachments?: Attachment[];
  /** Runs when the work has succeeded, and before it counts as done. A `UserError` from it fails the run. */
  beforeDone?: () => Promise<void>;
}

/** A session drives one run, message after message. The command, the chat, the servers, batches, tests and the library all use this. */
export class Session {
  readonly id: string;
  readonly agent: Runnable;
  /** The run's root. With `--patch`, it is the original and not the copy. */
  readonly root: string;
  readonly skills: Skill[];
  readonly isWorkflow: boolean;
  readonly #run: OpenRun;
  readonly #recorder: RunRecorder;
  /** The one piece of work that is under way. Two on one thread would interleave their events. */
  #work?: { controller: AbortController; done: Promise<unknown> };
  #usedMs = 0;
  #steering?: Steering;
  /** The options of the latest `send`. A session that has sent nothing has no stop to report. */
  #lastSend?: SendOptions;
  #closed?: Promise<RunResult>;

  private constructor(run: OpenRun) {
    this.id = run.journal.id;
    this.agent = run.agent;
    this.root = run.settings.root as string;
    this.skills = listSkills(run.resources.prepared.top);
    this.isWorkflow = run.agent.kind === "workflow";
    this.#run = run;
    this.#recorder = new RunRecorder(run);
  }

  /** Rejects with a `UserError` if the run cannot start. Nothing has then been sent or written. */
  static async open(...args: Parameters<typeof openRun>): Promise<Session> {
    return new Session(await openRun(...args));
  }

  get state(): ThreadState {
    return this.#run.thread.state;
  }

  /** The model that gets the next request. A workflow has none. */
  get model(): Model | undefined {
    return this.agent.kind === "agent" ? currentModel(this.agent, this.state) : undefined;
  }

  get mentionContext(): MentionContext {
    const { runtime, sandboxes, prepared } = this.#run.resources;
    const { root } = sandboxes;
    return { ...runtime, envFile: this.#run.settings.envFile, root, sandbox: { root, hide: prepared.top.config.sandbox.hide } };
  }

  get isRecorded(): boolean {
    return this.#recorder.isRecorded;
  }

  /** Throws if `send` cannot take a message: a workflow takes only its task, before it starts. */
  requireOpenForMessage(): void {
    if (this.isWorkflow && this.isRecorded) throw createWorkflowMessageError();
  }

  /** Whether `send` has anything to work on without a message. */
  get hasTask(): boolean {
    return this.isWorkflow || this.state.request !== undefined || this.#run.settings.task !== undefined;
  }

  get hasDueActions(): boolean {
    return this.#run.thread.log.state.actions.due.length > 0;
  }

  get unanswered(): Approval[] {
    return this.#run.thread.log.state.approvals.unanswered;
  }

  /** The paths that file tools have written, as the model gave them. */
  get writtenFiles(): string[] {
    return [...this.#run.thread.log.state.writtenFiles];
  }

  get result(): RunResult {
    return this.#recorder.result;
  }

  /** Lists what the user wrote before this session, oldest first. */
  listEarlierMessages(): string[] {
    return this.#run.journal.past.flatMap((event) => (event.type === "user.message" && event.thread === MAIN ? event.text : []));
  }

  listModelIds(): string[] {
    return listModelIds(this.#run.resources.prepared);
  }

  /** Adds files to the next message. */
  attach(attachments: Attachment[]): this {
    this.#run.attachments.push(...attachments);
    return this;
  }

  /** Works on a new message or, without one, on what is unfinished. Returns the result so far. */
  async send(message?: string, options: SendOptions = {}): Promise<RunResult> {
    if (message !== undefined) this.requireOpenForMessage();
    this.#lastSend = options;
    const { agent, thread, runner, resources } = this.#run;
    const steering = new Steering(thread);
    if (!this.#work && !this.isWorkflow) this.#steering = steering;
    await this.#recordWork(options.signal, async (signal) => {
      const began = readClock();
      await this.#recorder.recordMessages(message, options.attachments);
      resources.beforeSending = options.beforeDone;
      const hasWork = this.isWorkflow || this.state.request;
      let outcome = hasWork ? await steering.during(() => runner.run(agent, thread, signal, this.#usedMs)) : DONE;
      this.#usedMs += readClock() - began;
      if (outcome.status === "done") await options.beforeDone?.();
      if (outcome.status === "done" && this.hasDueActions) {
        const { sendActions } = await import("./actions/send.js");
        outcome = await sendActions(thread.log.state.actions.due, resources, { thread, signal });
        // A workflow's result may read the response to a step that `--no-send` held back.
        if (outcome.status === "done" && this.isWorkflow) outcome = await runner.run(agent, thread, signal);
      }
      return resources.approvals.failIfUnapproved(outcome, thread);
    }).finally(() => steering.close());
    return this.result;
  }

  /** Gives text to the model in its next request. Resolves to false, and records nothing, unless `send` has an agent at work. */
  async steer(text: string): Promise<boolean> {
    return (await this.#steering?.add(text)) ?? false;
  }

  /** Takes back the steering that a stopped turn did not deliver, and returns it. */
  async withdrawSteering(): Promise<string[]> {
    const texts = [...this.state.steering];
    if (texts.length) await this.#recorder.recordBetweenMessages({ type: "steering.withdrawn" });
    return texts;
  }

  /** Records what `StoredRun.buildAnswers` returned, redacted and shown like any other event. The next `send` acts on it. */
  recordAnswers(answers: JournalEntry[]): Promise<void> {
    return this.#recordWork(undefined, async () => {
      for (const answer of answers) await this.#run.thread.record(answer);
    });
  }

  /** Compacts the history now, and returns whether there was anything to compact. After a `UserError` it is unchanged. */
  async compact({ signal, focus }: { signal?: AbortSignal; focus?: string } = {}): Promise<boolean> {
    const { agent, state } = this;
    // A call that is open must get its result first.
    if (agent.kind === "workflow" || state.pendingCalls.length) return false;
    const cut = planCut(getContextBudget(state, agent.settings.compaction, currentModel(agent, state)));
    if (!cut) return false;
    let error: { message: string } | null | undefined;
    await this.#recordWork(signal, async (own) => {
      const { failure, limit } = (await compact(agent, this.#run.thread, cut, { signal: own, focus })) ?? {};
      error = (failure ?? limit)?.error;
    });
    if (error) throw new UserError(error.message, "The history was left as it is.");
    return true;
  }

  /** Continues as with `--model ID`, and returns any warning. After a `UserError` the old model stays. */
  selectModel(id: string, { signal }: SendOptions = {}): Promise<string | undefined> {
    return this.#whileIdle(signal, (own) => selectModel(id, this.#recorder, own));
  }

  /** Lets commands reach a host for the rest of the run, also during a turn. Rejects with a `UserError` if a policy refuses it. */
  async allowHost(host: string): Promise<void> {
    const { prepared, sandboxes } = this.#run.resources;
    const refusal = prepared.policy?.findHostRefusal(host);
    if (refusal) throw new UserError(refusal, "Ask the policy's owner to add it to `sandbox.network`.");
    await this.#recorder.recordBetweenMessages({ type: "host.allowed", host });
    sandboxes.machine.allowedHosts?.push(host);
  }

  /** Runs the user's own command in the agent's sandbox. The model sees it with the next message, and undo leaves its work alone. */
  runCommand(command: string, signal?: AbortSignal): Promise<void> {
    return this.#whileIdle(signal, async (own) => {
      if (this.agent.kind === "workflow") throw new UserError("A workflow has no model to show a command to.");
      await this.#recorder.startBetweenMessages();
      await (await import("./user-command.js")).runUserCommand(command, this.agent.toolbox, this.#run.thread, own);
    });
  }

  /** Empties the context, or removes only the latest request from it. The run continues, with its files, bill and limits. */
  clear(only?: "request"): Promise<void> {
    return this.#whileIdle(undefined, async () => {
      if (this.isWorkflow || !this.state.request) return;
      await this.#recorder.recordBetweenMessages({ type: "context.cleared", ...(only && { only }) });
      this.#recorder.outcome = DONE;
    });
  }

  /** Takes back the file changes of the latest message that has any, or the latest undo. Rejects with a `UserError` if it cannot. */
  undo({ direction = "undo", force = false, signal }: Partial<UndoOptions> = {}): Promise<RestoredFile[]> {
    const record = (files: RestoredFile[]): Promise<void> =>
      this.#recorder.recordBetweenMessages({ type: "files.restored", files, ...(direction === "redo" && { isRedo: true }) });
    return this.#whileIdle(signal, (own) => this.#run.resources.checkpoints.undo({ direction, force, signal: own }, record));
  }

  /** Compares the files that messages have changed with what they were at first. */
  diff(): Promise<FileDiff[]> {
    return this.#whileIdle(undefined, () => this.#run.resources.checkpoints.diff(this.#run.thread));
  }

  /** Stops what is under way, ends every process, then the journal. A second call gives the same result. */
  close(): Promise<RunResult> {
    this.#closed ??= this.#close().finally(() => this.#run.trace?.close());
    return this.#closed;
  }

  async #close(): Promise<RunResult> {
    const { resources } = this.#run;
    this.#work?.controller.abort();
    await this.#work?.done.catch(() => {});
    await this.#recorder.end(await resources.close());
    const { prepared, runtime } = resources;
    const { result, isRecorded } = this;
    // The lock is released by now, so whoever is told can answer at once.
    if (this.#lastSend) await notify(prepared.top, runtime, { result, isRecorded, prepared, signal: this.#lastSend.signal });
    return result;
  }

  /** Does work that belongs to the run: the journal is started first, and the file changes are recorded afterwards. */
  #recordWork(signal: AbortSignal | undefined, work: (signal: AbortSignal) => Promise<Outcome | undefined>): Promise<void> {
    const recordChanges = (): Promise<void> => this.#run.resources.checkpoints.afterWork(this.#run.thread);
    return this.#whileIdle(signal, (own) => this.#recorder.recordWork(() => work(own).finally(recordChanges)));
  }

  /** Rejects with a `UserError` if other work is under way. Both `signal` and `close` abort the signal that the work gets. */
  async #whileIdle<T>(signal: AbortSignal | undefined, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
    if (this.#closed) throw new UserError("The session is closed.", "Open it again with resumeSession.");
    if (this.#work) throw createBusyError();
    const controller = new AbortController();
    const stopListening = onAbort(signal, () => controller.abort(signal?.reason));
    // The work starts only once it is noted, since a listener of the first event may call `send` or `close`.
    const done = Promise.resolve().then(() => work(controller.signal));
    this.#work = { controller, done };
    return done.finally(() => {
      this.#work = undefined;
      this.#run.trace?.onIdle(this.#recorder.outcome.status === "waiting");
      stopListening();
    });
  }
}

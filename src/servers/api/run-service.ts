import { EventEmitter } from "node:events";
import { type AgentConfig, isWorkflow } from "../../config/agent-config.js";
import type { Approval, Decision } from "../../core/approval.js";
import type { RunEvent } from "../../core/events.js";
import type { JobRunner } from "../../jobs/job-runner.js";
import { ClosedRequestError } from "../../journal/answers.js";
import { newRunId, type RunStore } from "../../journal/store.js";
import { StoredRun } from "../../journal/stored-run.js";
import { findWrittenRoot } from "../../runtime/changes/agent-copier.js";
import { errorMessage, UserError } from "../../util/errors.js";
import { resolveExisting } from "../../util/files.js";
import { LockedError, type ProcessLock } from "../../util/process-lock.js";
import { quote, suggest } from "../../util/words.js";
import type { ListedRun } from "../../views/html/site/listed-run.js";
import { type AcceptedWork, AcceptedWorkStore, type Answer } from "./accepted-work.js";
import { ApiError } from "./api-error.js";
import type { RunCatalog } from "./run-catalog.js";
import { readRunInputs } from "./run-inputs.js";
import type { NewRun } from "./schemas.js";
import { ServedRun, type ServerContext } from "./served-run.js";

/** A server looks this often for work that a stopped server has left, or that could not continue before. */
const ADOPTION_INTERVAL_MS = 5000;
const MAX_WAITING_MESSAGES = 100;

export type ServiceOptions = Pick<ServerContext, "runtime" | "settings" | "queue" | "warn">;

/** A run as it is now. It has no `stored` part until it has started. */
export interface CurrentRun extends Pick<ListedRun, "id" | "agent" | "status" | "tags"> {
  stored?: StoredRun;
  /** The requests that can be answered. */
  open: Approval[];
}

/** Accepts work for runs and gets it done. The API and the page are two views of this. */
export class RunService {
  readonly store: RunStore;
  readonly agents: AgentConfig[];
  /** Each event of a run that this process drives is emitted under the run's id. At the run's end there is a call without one. */
  readonly events = new EventEmitter<Record<string, [event?: RunEvent, journalLength?: number]>>().setMaxListeners(0);
  readonly #context: ServerContext;
  /** The runs for which this server has work. */
  readonly active = new Map<string, ServedRun>();
  readonly #driving = new Set<Promise<void>>();
  #adoptionTimer?: NodeJS.Timeout;
  isClosed = false;

  constructor(
    private readonly runners: JobRunner[],
    readonly catalog: RunCatalog,
    options: ServiceOptions,
  ) {
    this.agents = runners.map(({ prepared }) => prepared.top.config);
    for (const { prepared } of runners) {
      const first = this.findAgent(prepared.top.config.name).prepared.top;
      if (first !== prepared.top)
        throw new UserError(`${first.file} and ${prepared.top.file} have the same name.`, "Give one of them another `name`.");
    }
    const byFile = new Map(runners.map((runner) => [resolveExisting(runner.options.agent.file), runner]));
    this.store = options.runtime.store;
    this.#context = {
      ...options,
      accepted: new AcceptedWorkStore(this.store),
      findRunner: (file) => byFile.get(resolveExisting(file)),
      onEvent: (id, event, length) => this.events.emit(id, event, length),
    };
  }

  /** Continues the work that was accepted before a restart. */
  open(): void {
    this.#context.accepted.removeStaleKeys();
    this.#adopt();
    this.#adoptionTimer = setInterval(() => this.#adopt(), ADOPTION_INTERVAL_MS);
  }

  /** Interrupts the runs, and waits until their journals are written. Their work stays accepted. */
  async close(): Promise<void> {
    this.isClosed = true;
    clearInterval(this.#adoptionTimer);
    for (const run of this.active.values()) run.stop();
    await Promise.all(this.#driving);
  }

  findAgent(name: string): JobRunner {
    const names = this.agents.map((agent) => agent.name);
    const runner = this.runners[names.indexOf(name)];
    if (runner) return runner;
    throw new ApiError("not-found", `There is no agent named ${quote(name)}: ${suggest(name, names)}`);
  }

  /** Returns the run's id once its work is on disk. */
  async start(request: NewRun, idempotencyKey?: string): Promise<string> {
    const { accepted, runtime, settings, queue } = this.#context;
    const { top } = this.findAgent(request.agent).prepared;
    const { tags, patch = false } = request;
    const findEarlier = (): string | undefined => idempotencyKey && accepted.findByKey(top.file, idempotencyKey);
    const earlier = findEarlier();
    if (earlier) return earlier;
    const id = newRunId();
    const lock = accepted.lock(id);
    try {
      const inputs = await readRunInputs(top, request, accepted.getFolder(id), runtime);
      // A repeat may have been accepted while the files were read.
      const repeated = findEarlier();
      if (repeated) return repeated;
      queue.requireRoom(patch ? undefined : findWrittenRoot(top, settings));
      if (idempotencyKey) accepted.saveKey(top.file, idempotencyKey, id);
      const start = { file: top.file, task: request.task?.trim() ? request.task : undefined, inputs, tags, patch };
      const work = { id, at: Date.now(), start, answers: [], messages: [] };
      accepted.save(work);
      this.#drive(work, lock);
      return id;
    } finally {
      if (!this.active.has(id)) {
        accepted.remove(id);
        lock.release();
      }
    }
  }

  async addMessage(id: string, { text }: { text: string }): Promise<void> {
    if (!text.trim()) throw new ApiError("invalid", "The message is blank.");
    const { stored, status } = this.read(id);
    const top = this.active.get(id)?.runner?.prepared.top;
    if (top ? isWorkflow(top) : stored?.start.isWorkflow)
      throw new ApiError("conflict", "A workflow takes no message once it has started.", "Start a new run.");
    const [secret] = stored?.latestStart.redactedInputs ?? [];
    if (secret && !this.#context.accepted.read(id)?.start) {
      const fix = `Start a new run, or continue with: odd resume ${id} --input ${secret}=VALUE`;
      throw new ApiError("conflict", `The input "${secret}" holds a secret, which is kept only until its run ends.`, fix);
    }
    if (status === "running") this.#context.queue.requireBudget?.();
    else this.#context.queue.requireRoom();
    if (await this.active.get(id)?.steer(text)) return;
    this.#addWork(id, ({ messages }) => {
      if (messages.length < MAX_WAITING_MESSAGES) return { messages: [...messages, { text }] };
      throw new ApiError("busy", `Run ${id} has ${MAX_WAITING_MESSAGES} messages that wait.`, "Send more once it has read them.");
    });
  }

  /** Nothing is awaited between the check and the acceptance, so of several answers to one request only the first counts. */
  answer(id: string, requestId: string, decision: Decision): void {
    const { stored, open } = this.read(id);
    let answer: Answer;
    try {
      answer = stored?.buildAnswers([requestId], decision)[0] as Answer;
    } catch (error) {
      if (!(error instanceof UserError) || error instanceof ClosedRequestError) throw error;
      // The second line names a flag of the command.
      throw new ApiError("invalid", error.message.replace(/\n.*--only.*/, ""));
    }
    if (!open.some(({ request }) => request.id === requestId))
      throw new ClosedRequestError(`Run ${id} has no open request ${quote(requestId)}.`);
    this.#addWork(id, ({ answers }) => ({ answers: [...answers, answer] }));
  }

  cancel(id: string): void {
    const { status } = this.read(id);
    if (status === "interrupted" || this.active.get(id)?.work.isCancelled) return;
    if (!["queued", "running", "waiting"].includes(status))
      throw new ApiError("conflict", `Run ${id} has ended: it is ${status}.`);
    this.#addWork(id, () => ({ isCancelled: true }));
    this.active.get(id)?.stop();
  }

  /** Throws unless the server shows a run that has exactly this id. */
  requireRun(id: string): void {
    if (!this.active.has(id) && !this.catalog.has(id))
      throw new ApiError("not-found", `This server has no run ${quote(id)}.`, "Give a run's whole id.");
  }

  /** The status of a run that has not stopped, in this process or in another. */
  findLiveStatus(id: string): "queued" | "running" | undefined {
    return this.active.get(id)?.status ?? (this.store.isRunning(id) ? "running" : undefined);
  }

  read(id: string): CurrentRun {
    this.requireRun(id);
    const active = this.active.get(id);
    const stored = active ? StoredRun.readIfStarted(this.store, id) : StoredRun.read(this.store, id);
    const status = active?.status ?? (stored as StoredRun).status;
    const { agent, tags = {} } = stored
      ? { agent: stored.start.agent, tags: stored.settings.tags }
      : (active as ServedRun).describe();
    const { answers = [], isCancelled } = active?.work ?? {};
    const isOpen = ({ request }: Approval): boolean => !answers.some(({ requestId }) => requestId === request.id);
    const takesAnswers = active ? !isCancelled : status === "waiting";
    return { id, agent, tags, status, stored, open: takesAnswers && stored ? stored.unanswered.filter(isOpen) : [] };
  }

  /** Lists the runs that this server works on, and those of the others that are `isWanted`, newest first. */
  *list(isWanted: (stored: ListedRun) => boolean): Generator<ListedRun> {
    const stored = this.catalog.list();
    const unstarted = [...this.active].flatMap(([id, run]) => (this.catalog.has(id) ? [] : run.describe()));
    unstarted.sort((a, b) => (a.id < b.id ? 1 : -1));
    for (const run of stored) {
      while (unstarted[0] && unstarted[0].id > run.id) yield unstarted.shift() as ListedRun;
      const status = this.active.get(run.id)?.status;
      if (status) yield { ...run, status, error: null };
      else if (isWanted(run)) yield run;
    }
    yield* unstarted;
  }

  #addWork(id: string, getChange: (work: AcceptedWork) => Partial<AcceptedWork>): void {
    const { accepted } = this.#context;
    const active = this.active.get(id);
    if (active?.work.isCancelled)
      throw new ApiError("conflict", `Run ${id} is being cancelled.`, "Try again once it has stopped.");
    if (active) {
      active.update(getChange(active.work));
      return;
    }
    if (this.store.isRunning(id))
      throw new ApiError("conflict", `Another process drives run ${id}.`, "Use that process, or wait until the run has stopped.");
    const lock = accepted.lock(id);
    try {
      const earlier = accepted.read(id) ?? { id, at: Date.now(), answers: [], messages: [] };
      const work = { ...earlier, ...getChange(earlier) };
      accepted.save(work);
      this.#drive(work, lock);
    } catch (error) {
      lock.release();
      throw error;
    }
  }

  #drive(work: AcceptedWork, lock: ProcessLock): void {
    const run = new ServedRun(work, this.#context);
    this.active.set(work.id, run);
    if (this.isClosed) run.stop();
    const driving = run.drive(() => {
      this.active.delete(work.id);
      this.#driving.delete(driving);
      lock.release();
      this.catalog.markChanged(work.id);
      this.events.emit(work.id);
    });
    this.#driving.add(driving);
  }

  /** Takes up the work that no server holds, in the order in which it was accepted. */
  #adopt(): void {
    const { accepted, findRunner, warn } = this.#context;
    accepted.removeStaleSecrets();
    const adopted: [AcceptedWork, ProcessLock][] = [];
    for (const id of accepted.ids().filter((each) => !this.active.has(each))) {
      let lock: ProcessLock | undefined;
      try {
        lock = accepted.lock(id);
        const work = accepted.read(id);
        // A folder without work holds the files of a request that a killed server never answered.
        if (!work) accepted.remove(id);
        if (work && (work.start ? findRunner(work.start.file) : this.catalog.has(id))) adopted.push([work, lock]);
        else lock.release();
      } catch (error) {
        lock?.release();
        if (!(error instanceof LockedError && error.isHolderAlive)) warn(errorMessage(error));
      }
    }
    for (const [work, lock] of adopted.sort(([a], [b]) => a.at - b.at)) this.#drive(work, lock);
  }
}

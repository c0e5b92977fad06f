import path from "node:path";
import { type AgentConfig, type AgentDefinition, isWorkflow, listModelAgents } from "../config/agent-config.js";
import type { LoadContext } from "../config/files.js";
import { listFileInputs } from "../config/inputs.js";
import { getCharge, MAIN, type RootCopy, type RunEvent, type RunSettings } from "../core/events.js";
import { failedWith, getAbortOutcome, type RunResult, RunStopped } from "../core/result.js";
import { buildResult } from "../core/state.js";
import { AttachmentError, readAttachedFile } from "../runtime/attachments/attachments.js";
import { AgentCopier, canWrite } from "../runtime/changes/agent-copier.js";
import { requirePrice } from "../runtime/connections/models.js";
import type { RuntimeContext } from "../runtime/context.js";
import { getWorkingRoot } from "../runtime/guards/declared-paths.js";
import { realRoot, Sandboxes } from "../runtime/guards/sandboxes.js";
import { notifyOfFailedStart } from "../runtime/notify.js";
import type { OpenJournal } from "../runtime/open-run.js";
import { type Models, type PreparedAgent, prepareAgent } from "../runtime/prepare.js";
import { Session } from "../runtime/session.js";
import { createJournal, runToEnd } from "../runtime/start.js";
import { onAbort } from "../util/async.js";
import { formatDuration } from "../util/duration.js";
import { errorMessage, UserError } from "../util/errors.js";
import { sha256 } from "../util/hash.js";
import type { JsonObject } from "../util/json.js";
import { getCopyRoot, removeCopy } from "../workspace/copier.js";
import { type CostBudget, OVER_BUDGET } from "./job-queue.js";

/** What makes one job differ from the next. */
export interface JobRequest {
  task?: string;
  /** A file is given by its absolute path. */
  inputs: JsonObject;
  /** The SHA-256 of each file, by the name of its input. With these, the job starts only if its files are unchanged. */
  fileHashes?: Record<string, string>;
}

export interface Job extends JobRequest {
  /** The default is a new journal in the store. */
  journal?: OpenJournal;
  budget: CostBudget;
  /** The folder in which the job's copy of the root is, or is to be made. It is required if the runner has a copier. */
  copy?: string;
  /** What this job has in place of the runner's context. */
  context?: Pick<RuntimeContext, "getExcusedMs" | "agentsMdByFolder" | "writeCopies" | "sending">;
  /** What this job has in place of the runner's settings. */
  settings?: RunSettings;
  /** The session is about to get its task. */
  onOpen?(session: Session): void;
  onEvent?(event: RunEvent): void;
  /** The job is about to wait this long for a provider, before a call or before a retry. */
  onHeld?(ms: number): void;
}

export interface JobResult extends RunResult {
  /** `provider/id` of the model that replied last. Results that an older odd wrote have none. */
  model?: string;
}

export interface JobRunnerOptions {
  agent: AgentDefinition;
  settings: RunSettings;
  runtime: RuntimeContext;
  /** Files in the root that are not to be copied. */
  ownFiles?: string[];
  /** Each job is an ordinary run, as a server's is: it works in the root itself, has checkpoints, and may wait for a person. */
  inPlace?: boolean;
  /** Every job gets a copy of the root, even if the agent cannot write. */
  alwaysCopies?: boolean;
  warn(message: string): void;
  /** A provider has asked for a pause. */
  onWait?(ms: number): void;
}

/** Throws unless each file is the one that was hashed. So a job on a queue cannot make a worker send a file of its own. */
export function verifyFiles(config: AgentConfig, inputs: JsonObject, hashes: JsonObject, where: LoadContext): void {
  for (const name of listFileInputs(config.inputs)) {
    const file = String(inputs[name]);
    if (sha256(readAttachedFile(file, where)) !== hashes[name])
      throw new AttachmentError(file, "it is not the same as when the batch started");
  }
}

/** Runs the jobs of one agent: a batch's rows, an evaluation's attempts or a server's calls. They share its connections. */
export class JobRunner {
  /** There is a copier if the jobs work on copies of the root. */
  readonly copier?: AgentCopier;
  /** If the first job cannot start, odd assumes that no job can. */
  #hasStartedJob: boolean;

  private constructor(
    readonly prepared: PreparedAgent,
    readonly options: JobRunnerOptions,
  ) {
    const { agent, settings, runtime, ownFiles = [] } = options;
    realRoot(this.root);
    this.copier =
      options.alwaysCopies || (!options.inPlace && canWrite(agent, settings))
        ? new AgentCopier(prepared, settings, runtime, ownFiles)
        : undefined;
    // A server that is given an input may fail for one job alone.
    this.#hasStartedJob = listModelAgents(agent).some(({ config }) => /\$\{\{\s*inputs\./.test(JSON.stringify(config.mcp)));
  }

  /** Rejects if a key, a variable or the root is missing. */
  static async open(options: JobRunnerOptions): Promise<JobRunner> {
    const prepared = await prepareAgent(options.agent, options.settings, options.runtime);
    // A batch learns from its first row that the root is refused or a variable is missing. A server would fail every call.
    if (options.inPlace) {
      new Sandboxes(prepared.top, options.settings, prepared, options.runtime).for(prepared.top);
      const { requireActionVariables } = await import("../runtime/actions/propose.js");
      await requireActionVariables({ prepared, runtime: options.runtime, runId: "", inputs: new Map() });
    }
    return new JobRunner(prepared, options);
  }

  /** Returns a runner whose jobs start from another folder. It shares this one's connections. */
  withRoot(copy: RootCopy): JobRunner {
    const runner = new JobRunner(this.prepared, { ...this.options, settings: { ...this.options.settings, copy } });
    runner.#hasStartedJob = true;
    return runner;
  }

  /** The folder in which the jobs work, or of which they get copies. */
  get root(): string {
    return getWorkingRoot(this.prepared.top, this.options.settings);
  }

  /** Does work in a folder for copies, and then removes that. Its lock tells `odd prune` that it is no leftover. */
  async withCopies<T>(name: string, work: (folder: string) => Promise<T>): Promise<T> {
    const { store } = this.options.runtime;
    const folder = path.join(store.copiesFolder, name);
    const lock = store.createLock(name);
    try {
      // A process that was killed may have left copies under the same name.
      await removeCopy(folder);
      return await work(folder);
    } finally {
      await removeCopy(folder).finally(() => lock.release());
    }
  }

  requirePrices(): void {
    for (const model of [...this.prepared.models.values()].flat()) requirePrice(model);
  }

  /** The model with which every job starts. */
  get firstModel(): string | undefined {
    const [first] = [...this.prepared.models.values()].flat();
    return first && this.prepared.redactor.text(first.label);
  }

  /** Whether a model is used only as a fallback. */
  isFallback(label: string | undefined): boolean {
    const positions = [...this.prepared.models.values()].map((models) => models.findIndex((model) => model.label === label));
    return positions.some((position) => position > 0) && !positions.includes(0);
  }

  /**
   * Runs one job and closes its journal, but leaves its copy. Rejects if it seems that no job can start, or if an
   * `inPlace` job does not start.
   */
  async run(job: Job, signal: AbortSignal): Promise<JobResult> {
    const { prepared, options } = this;
    const { journal = createJournal(options.runtime), budget } = job;
    let model = this.firstModel;
    const noteModel = (event: RunEvent): void => {
      if (event.type === "model.replied" && (event.thread === MAIN || isWorkflow(prepared.top))) model = event.model;
    };
    journal.past.forEach(noteModel);
    const controller = new AbortController();
    const stopListening = onAbort(signal, () => controller.abort(signal.reason));
    const onEvent = (event: RunEvent): void => {
      const cost = getCharge(event)?.cost;
      if (cost) budget.spend(cost);
      if (event.type === "work.started" && event.work !== "check" && budget.isSpent)
        controller.abort(new RunStopped(OVER_BUDGET));
      this.#warnAbout(event, job);
      noteModel(event);
      job.onEvent?.(event);
    };
    try {
      const session = await this.#openSession({ ...job, onEvent }, journal, controller.signal);
      this.#hasStartedJob = true;
      job.onOpen?.(session);
      return { ...(await runToEnd(session, undefined, controller.signal)), model };
    } catch (error) {
      await journal.writer.close();
      const { id, past } = journal;
      if (options.inPlace) {
        await notifyOfFailedStart(prepared.top, options.runtime, { id, error, signal, prepared, isRecorded: past.length > 0 });
        throw error;
      }
      if (signal.aborted) return { ...buildResult(id, getAbortOutcome(signal)), model };
      const isAboutJob = error instanceof AttachmentError || (this.#hasStartedJob && error instanceof UserError);
      if (!isAboutJob) throw error;
      return { ...buildResult(id, failedWith(error, prepared.redactor.text(errorMessage(error)))), model };
    } finally {
      stopListening();
    }
  }

  async #openSession(job: Job, journal: OpenJournal, signal: AbortSignal): Promise<Session> {
    const { copier, prepared, options } = this;
    const { task, inputs, fileHashes, copy, onEvent, onHeld } = job;
    if (fileHashes) verifyFiles(options.agent.config, inputs, fileHashes, options.runtime);
    const settings = { ...options.settings, ...job.settings, task, inputs };
    if (copier && copy) {
      if (!copier.isCopiedTo(copy)) await copier.copyTo(copy, signal);
      settings.copy = copier.describeCopy(copy);
    }
    const unattended = options.inPlace ? {} : { neverWaits: true, checkpoints: "never" as const };
    const runtime = { ...options.runtime, onEvent, ...unattended, ...job.context };
    const reportHolds = (model: Models[0]): Models[0] => ({
      ...model,
      complete: (context, call) => model.complete(context, { ...call, onHeld }),
    });
    const models = new Map([...prepared.models].map(([agent, list]) => [agent, list.map(reportHolds) as Models]));
    return Session.open({ ...prepared, models }, settings, runtime, journal, signal);
  }

  /** The text is the same for every job, so each warning is printed once. */
  #warnAbout(event: RunEvent, { copy }: Job): void {
    const { warn } = this.options;
    if (event.type === "warning") warn(copy ? event.message.replaceAll(getCopyRoot(copy), ".") : event.message);
    if (event.type === "model.switched")
      warn(`${event.from} has failed (${event.error.kind}), and the work continues with ${event.to}.`);
    if (event.type !== "model.retrying") return;
    const { model, error, waitMs } = event;
    if (error.kind === "rate") {
      warn(`${model} is limiting the rate, so all work waits when it is told to.`);
      if (waitMs >= 10_000) warn(`Waiting ${formatDuration(waitMs)} for ${model}.`);
      this.options.onWait?.(waitMs);
    } else warn(`Calls to ${model} are being retried: ${error.message}`);
  }
}

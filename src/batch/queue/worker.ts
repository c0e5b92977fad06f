import { setMaxListeners } from "node:events";
import { type Job, Queue, WaitingError, Worker } from "bullmq";
import type { Redis } from "ioredis";
import type { JournalEvent } from "../../core/events.js";
import { failed, type Outcome } from "../../core/result.js";
import { buildResult, fold } from "../../core/state.js";
import { type CostBudget, stopsAllJobs } from "../../jobs/job-queue.js";
import { type JobResult, JobRunner, type JobRunnerOptions } from "../../jobs/job-runner.js";
import { newRunId } from "../../journal/store.js";
import { onAbort, pause } from "../../util/async.js";
import { errorMessage } from "../../util/errors.js";
import { computeFingerprint } from "../fingerprint.js";
import { hasReachedSending, mustContinue, needsFiles, refuseToContinue, runRow } from "../run-row.js";
import { type BatchStatus, getQueueName, RedisBatchState, type RowJob } from "./batch-state.js";
import { connectRedis } from "./redis.js";
import { openCopy, removeOldCopies, SPARES_PREFIX, type Spares } from "./row-copy.js";
import { StreamJournal, TakenOver } from "./stream-journal.js";

/** A dead worker's lock expires, and the second check after that finds its row: 10 s at most. */
const TAKEOVER = { lockDuration: 5000, stalledInterval: 2500 };
/** BullMQ obeys a pause for the whole queue only on workers that have a limiter. This one is never reached. */
const NO_LIMIT = { max: 1e9, duration: 1000 };
/** If this many workers died on one row, the row is probably the cause. */
const MAX_DEATHS = 5;
/** A worker has this long to hand its rows back, which needs Redis. It is less than the 10 s that `docker stop` allows. */
const CLOSE_TIMEOUT_MS = 8000;
/** After this part of that time, rows stop waiting for their journals, so that they can still end their processes. */
const JOURNAL_TIMEOUT_MS = 5000;

export interface WorkerOptions extends JobRunnerOptions {
  url: string;
  concurrency: number;
  onReady(address: string, fingerprint: string): void;
  onResult(result: JobResult): void;
}

/** Learns what the other workers have spent each time that it adds a cost. */
function createSharedBudget(state: RedisBatchState, { spent, maxCost }: BatchStatus): CostBudget {
  let total = spent;
  return {
    spend(cost) {
      if (maxCost === undefined) return;
      total += cost;
      state.spend(cost).then(
        (byAll) => (total = Math.max(total, byAll)),
        () => {},
      );
    },
    get isSpent() {
      return total >= (maxCost ?? Infinity);
    },
  };
}

/** Takes rows from the queue and runs them. */
class QueueWorker {
  /** Why the worker ended by itself. */
  #refusal?: Outcome;
  #failure?: unknown;
  readonly #shutdown = new AbortController();
  readonly #journalTimeout = new AbortController();

  constructor(
    private readonly redis: Redis,
    private readonly runner: JobRunner,
    private readonly spares: Spares | undefined,
    private readonly options: WorkerOptions,
  ) {}

  async run(queueName: string, onError: (error: Error) => void, signal: AbortSignal): Promise<Outcome | undefined> {
    const { concurrency } = this.options;
    setMaxListeners(0, this.#shutdown.signal, this.#journalTimeout.signal);
    const options = { connection: this.redis, concurrency, limiter: NO_LIMIT, maxStalledCount: MAX_DEATHS * 10, ...TAKEOVER };
    const worker = new Worker<RowJob>(queueName, (job, token, lockLost) => this.#take(job, token, lockLost), options);
    worker.on("error", onError).on("lockRenewalFailed", (ids) => {
      for (const id of ids) worker.cancelJob(id);
    });
    onAbort(signal, () => this.#shutdown.abort());
    await new Promise<void>((resolve) => onAbort(this.#shutdown.signal, resolve));
    setTimeout(() => this.#journalTimeout.abort(), JOURNAL_TIMEOUT_MS).unref();
    const closed = new AbortController();
    await Promise.race([worker.close().finally(() => closed.abort()), pause(CLOSE_TIMEOUT_MS, closed.signal)]);
    if (this.#failure) throw this.#failure;
    return this.#refusal;
  }

  /** Ends the row, or puts it back for another worker. */
  async #take(job: Job<RowJob>, token: string | undefined, lockLost: AbortSignal | undefined): Promise<void> {
    const state = new RedisBatchState(this.redis, job.data.batch);
    const controller = new AbortController();
    const listening = [this.#shutdown.signal, lockLost].map((signal) => onAbort(signal, () => controller.abort()));
    try {
      if (!controller.signal.aborted && (await this.#finishRow(job, state, controller.signal))) return;
    } catch (error) {
      if (!(error instanceof TakenOver) && !this.#journalTimeout.signal.aborted) {
        this.#failure ??= error;
        this.#shutdown.abort();
      }
    } finally {
      for (const stopListening of listening) stopListening();
    }
    // This fails if the lock is lost. The queue then puts the row back by itself, and counts this worker as dead.
    await job.moveToWait(token).catch(() => state.recordPause(job.id as string).catch(() => {}));
    throw new WaitingError();
  }

  /** Returns false if the row was interrupted. */
  async #finishRow(job: Job<RowJob>, state: RedisBatchState, signal: AbortSignal): Promise<boolean> {
    const id = job.id as string;
    const [status, journal] = await Promise.all([
      state.status(),
      StreamJournal.open(this.redis, id, this.#journalTimeout.signal),
    ]);
    const budget = createSharedBudget(state, status);
    if (!status.isOpen || (budget.isSpent && !journal.result)) return true;
    if (journal.result) return state.deliver(journal.result).then(() => true);

    await this.#adoptEarlierRun(job.data, journal);
    const refusal = await this.#refuse(job, journal.past, state, status.maxCost);
    const copy = this.spares && needsFiles(journal.past) ? await openCopy(journal, this.runner, this.spares) : undefined;
    let isRowOpen = true;
    try {
      // A job without hashes is checked too, so that nothing in Redis can name a file of the worker.
      const { task, inputs, fileHashes = {}, isHeld, earlier } = job.data;
      const opened = { id, writer: copy?.track(journal) ?? journal, past: journal.past };
      const context = { sending: isHeld ? ("held" as const) : undefined };
      const row = {
        task,
        inputs,
        fileHashes,
        journal: opened,
        budget,
        copy: copy?.folder,
        context,
        earlierPatch: earlier?.patch,
      };
      const result = refusal ?? (await runRow(this.runner, row, signal));
      if (result.status === "interrupted") return false;
      await journal.end(result);
      await state.deliver(result);
      isRowOpen = false;
      this.options.onResult(result);
      if (stopsAllJobs(result)) {
        this.#refusal ??= result;
        this.#shutdown.abort();
      }
      return true;
    } catch (error) {
      // The other worker found this copy locked, and made its own.
      if (error instanceof TakenOver) isRowOpen = false;
      throw error;
    } finally {
      await copy?.close(isRowOpen);
    }
  }

  /** Copies the journal of the row's earlier run, if that has reached sending. */
  async #adoptEarlierRun({ earlier, earlierEvents }: RowJob, journal: StreamJournal): Promise<void> {
    if (!earlier) return;
    const events = earlierEvents ?? (await StreamJournal.open(this.redis, earlier.id, this.#journalTimeout.signal)).past;
    if (!hasReachedSending(events)) return;
    // A worker that died may have copied a part.
    for (const event of events.slice(journal.past.length)) {
      await journal.append(event);
      journal.past.push(event);
    }
  }

  /** Returns the result of a row that must not run. */
  async #refuse(job: Job<RowJob>, past: JournalEvent[], state: RedisBatchState, budget?: number): Promise<JobResult | undefined> {
    const { id = "", stalledCounter, data } = job;
    const { firstModel: model } = this.runner;
    const fail = (message: string): JobResult => ({ ...buildResult(id, failed("config", message), fold(past)), model });
    if (data.earlier && mustContinue(data.earlier) && !hasReachedSending(past))
      return refuseToContinue(id, data.earlier, "Redis no longer has its journal");
    const deaths = stalledCounter && stalledCounter - (await state.countPauses(id));
    if (deaths >= MAX_DEATHS) return fail(`${deaths} workers have died while they ran this row.`);
    try {
      if (budget !== undefined) this.runner.requirePrices();
      return undefined;
    } catch (error) {
      return fail(errorMessage(error));
    }
  }
}

/** Runs rows until the signal aborts, or until a row ends in a way that stops its batch. Returns that outcome. */
export async function runWorker(options: WorkerOptions, signal: AbortSignal): Promise<Outcome | undefined> {
  const { agent, settings, warn } = options;
  const fingerprint = computeFingerprint(agent, settings);
  const { redis, address } = await connectRedis(options.url, warn);
  const onError = (error: Error): void => void (redis.status === "ready" && warn(`The queue reports: ${errorMessage(error)}`));
  try {
    const queue = new Queue(getQueueName(fingerprint), { connection: redis }).on("error", onError);
    const runner = await JobRunner.open({ ...options, onWait: (ms) => void queue.rateLimit(Math.ceil(ms)).catch(onError) });
    await removeOldCopies(options.runtime.store);
    options.onReady(address, fingerprint);
    return await runner.withCopies(SPARES_PREFIX + newRunId(), (folder) => {
      const spares = runner.copier && { copier: runner.copier, folder };
      return new QueueWorker(redis, runner, spares, options).run(queue.name, onError, signal);
    });
  } finally {
    redis.disconnect();
  }
}

import { setMaxListeners } from "node:events";
import { type Job, Queue, WaitingError, Worker } from "bullmq";
import type { Redis } from "ioredis";
import { messageOf, UserError } from "../core/errors.js";
import { onAbort, pause } from "../core/parallel.js";
import { failed, type Outcome } from "../core/result.js";
import { resultOf } from "../run/session.js";
import { Board, queueNameOf, type Standing, type Ticket } from "./board.js";
import { fingerprintOf } from "./fingerprint.js";
import { connectRedis } from "./redis.js";
import type { RowResult } from "./results.js";
import { type Purse, Runner, type RunnerSetting, removeCopy, stopsTheBatch } from "./runner.js";
import { StreamJournal, TakenOver } from "./stream-journal.js";
import { copyFor, removeOldCopies } from "./takeover.js";

/** A dead worker's lock runs out, and the second check after that finds its row: 10 s at most. */
const TAKEOVER = { lockDuration: 5000, stalledInterval: 2500 };
/** BullMQ heeds a pause for the whole queue only on workers that have a limiter. This one is never reached. */
const NO_LIMIT = { max: 1e9, duration: 1000 };
/** A row that has seen this many workers die is likely what kills them. */
const MOST_DEATHS = 5;
/** For handing rows back, which cannot be done while Redis is away. */
const CLOSING_MS = 10_000;

export interface WorkerSetting extends RunnerSetting {
  url: string;
  concurrency: number;
  onReady(address: string, fingerprint: string): void;
  onResult(result: RowResult): void;
}

/** Knows what the other workers have spent as of its own latest charge. */
function purseOn(board: Board, { spent, maxCost }: Standing): Purse {
  let total = spent;
  return {
    spend(cost) {
      if (maxCost === undefined) return;
      total += cost;
      board.spend(cost).then(
        (byAll) => (total = Math.max(total, byAll)),
        () => {},
      );
    },
    get isEmpty() {
      return total >= (maxCost ?? Infinity);
    },
  };
}

/** One worker's time on the queue. */
class Shift {
  /** Why it ended by itself. */
  refusal?: Outcome;
  failure?: unknown;
  readonly ending = new AbortController();

  constructor(
    private readonly redis: Redis,
    private readonly runner: Runner,
    private readonly setting: WorkerSetting,
  ) {
    setMaxListeners(0, this.ending.signal);
  }

  /** Ends the row, or puts it back for another worker. */
  async take(job: Job<Ticket>, token: string | undefined, lockLost: AbortSignal | undefined): Promise<void> {
    const controller = new AbortController();
    const listening = [this.ending.signal, lockLost].map((signal) => onAbort(signal, () => controller.abort()));
    try {
      if (!controller.signal.aborted && (await this.#settle(job, controller.signal))) return;
    } catch (error) {
      if (!(error instanceof TakenOver)) {
        this.failure ??= error;
        this.ending.abort();
      }
    } finally {
      for (const stopListening of listening) stopListening();
    }
    // This fails if the lock is lost, and then the row is back already.
    await job.moveToWait(token).catch(() => {});
    throw new WaitingError();
  }

  /** False if the row was interrupted. */
  async #settle(job: Job<Ticket>, signal: AbortSignal): Promise<boolean> {
    const board = new Board(this.redis, job.data.batch);
    const [standing, journal] = await Promise.all([board.standing(), StreamJournal.open(this.redis, job.id as string)]);
    const purse = purseOn(board, standing);
    if (!standing.isOpen || (purse.isEmpty && !journal.result)) return true;
    if (journal.result) return board.deliver(journal.result).then(() => true);

    const { task, inputs } = job.data;
    const copy = await copyFor(journal, this.setting.agent, this.runner);
    const ledger = { id: job.id as string, journal, past: journal.past };
    const obstacle = await this.#obstacleTo(job, standing);
    const result = obstacle
      ? resultOf(ledger.id, obstacle)
      : await this.runner.run({ task, inputs, ledger, purse, copy }, signal);
    if (result.status === "interrupted") return false;

    await journal.end(result);
    await board.deliver(result);
    if (this.runner.original) await removeCopy(copy);
    this.setting.onResult(result);
    if (stopsTheBatch(result)) {
      this.refusal ??= result;
      this.ending.abort();
    }
    return true;
  }

  async #obstacleTo({ stalledCounter }: Job<Ticket>, { maxCost }: Standing): Promise<Outcome | undefined> {
    if (stalledCounter >= MOST_DEATHS) return failed("config", `${stalledCounter} workers have died while they ran this row.`);
    try {
      if (maxCost !== undefined) this.runner.requirePrices();
      return undefined;
    } catch (error) {
      if (error instanceof UserError) return failed("config", error.message);
      throw error;
    }
  }
}

/** Runs rows until the signal aborts, or until the provider refuses this worker, which is the outcome that it gives. */
export async function work(setting: WorkerSetting, signal: AbortSignal): Promise<Outcome | undefined> {
  const { agent, launch, concurrency, warn } = setting;
  const fingerprint = fingerprintOf(agent, launch);
  const { redis, address } = await connectRedis(setting.url, { warn });
  const onError = (error: Error): void => void (redis.status === "ready" && warn(`The queue reports: ${messageOf(error)}`));
  try {
    const queue = new Queue(queueNameOf(fingerprint), { connection: redis }).on("error", onError);
    const runner = await Runner.open({ ...setting, onWait: (ms) => void queue.rateLimit(Math.ceil(ms)).catch(onError) });
    await removeOldCopies(runner);
    const shift = new Shift(redis, runner, setting);
    const options = { connection: redis, concurrency, limiter: NO_LIMIT, maxStalledCount: MOST_DEATHS * 10, ...TAKEOVER };
    const worker = new Worker<Ticket>(queue.name, (job, token, lockLost) => shift.take(job, token, lockLost), options);
    worker.on("error", onError).on("lockRenewalFailed", (ids) => {
      for (const id of ids) worker.cancelJob(id);
    });
    setting.onReady(address, fingerprint);

    onAbort(signal, () => shift.ending.abort());
    await new Promise((resolve) => onAbort(shift.ending.signal, () => resolve(undefined)));
    const closed = new AbortController();
    await Promise.race([worker.close().finally(() => closed.abort()), pause(CLOSING_MS, closed.signal)]);
    if (shift.failure) throw shift.failure;
    return shift.refusal;
  } finally {
    redis.disconnect();
  }
}

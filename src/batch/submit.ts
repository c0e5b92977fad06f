import os from "node:os";
import { Queue } from "bullmq";
import type { Redis } from "ioredis";
import { messageOf, UserError } from "../core/errors.js";
import { pause } from "../core/parallel.js";
import type { Redactor } from "../core/redact.js";
import type { Outcome } from "../core/result.js";
import { newRunId } from "../journal/store.js";
import type { Batch, Executor } from "./batch.js";
import { Board, KEPT_SECONDS, PREFIX, queueNameOf, type Ticket } from "./board.js";
import { digestOf } from "./digest.js";
import { connectRedis } from "./redis.js";
import type { Row } from "./rows.js";
import { OVER_BUDGET, stopsTheBatch } from "./runner.js";

const POLL_MS = 50;
/** After this long without a result, the command looks whether anything is amiss. */
const SILENCE_MS = 3000;
const PATIENCE_MS = 10_000;
const JOBS_AT_ONCE = 500;

export interface QueueSetting {
  url: string;
  fingerprint: string;
  restart: boolean;
  redactor: Redactor;
  /** The id of the row's latest run, which a new one must not be mistaken for. */
  lastRunOf(row: Row): string | undefined;
  warn(message: string): void;
}

/** One go at a batch: it hands the rows out, and saves what comes back. */
class Submission {
  /** By the id of their job. Adding a job again does no harm: one that has ended only gives its result again. */
  readonly #pending = new Map<string, Row>();
  #stop?: Outcome;
  #spent = 0;

  constructor(
    private readonly redis: Redis,
    private readonly queue: Queue<Ticket>,
    private readonly board: Board,
    private readonly batch: Batch,
    private readonly setting: QueueSetting,
  ) {
    for (const row of batch.rows)
      this.#pending.set(`${board.batch}-${digestOf([row.key, row.digest, setting.lastRunOf(row)])}`, row);
  }

  async run(signal: AbortSignal): Promise<Outcome | undefined> {
    await this.board.open(this.batch.maxCost, 0);
    await this.#add(Infinity, signal);
    let heardAt = performance.now();
    while (this.#pending.size && !this.#stop && !signal.aborted) {
      if (await this.#collect()) heardAt = performance.now();
      else await pause(POLL_MS, signal);
      if (performance.now() - heardAt < SILENCE_MS) continue;
      await this.#mend(signal);
      heardAt = performance.now();
    }
    await this.board.close();
    while (this.#pending.size && !signal.aborted && (await this.#isUnderWay())) await pause(POLL_MS, signal);
    if (!signal.aborted) await this.#collect();
    return this.#stop;
  }

  async #add(most: number, signal: AbortSignal): Promise<void> {
    const pending = [...this.#pending].slice(0, most);
    for (let start = 0; start < pending.length && !signal.aborted; start += JOBS_AT_ONCE) {
      const jobs = pending.slice(start, start + JOBS_AT_ONCE).map(([jobId, { task, inputs }]) => ({
        name: "row",
        data: { batch: this.board.batch, ...this.setting.redactor.value({ task, inputs }) },
        opts: { jobId, removeOnComplete: true, removeOnFail: true },
      }));
      await this.queue.addBulk(jobs);
    }
  }

  async #collect(): Promise<number> {
    const taken = await this.board.collect((result) => {
      const row = this.#pending.get(result.id);
      if (!row) return;
      this.batch.save(row, result);
      this.#pending.delete(result.id);
      if (stopsTheBatch(result)) this.#stop ??= result;
    });
    const { maxCost } = this.batch;
    if (maxCost === undefined) return taken;
    this.#spent = Math.max(this.#spent, (await this.board.standing()).spent);
    if (this.#spent >= maxCost) this.#stop ??= OVER_BUDGET;
    return taken;
  }

  /** Rows go missing when Redis restarts with nothing saved, or when a worker drops one just as its batch opens again. */
  async #mend(signal: AbortSignal): Promise<void> {
    const isForgotten = !(await this.board.keep());
    if (isForgotten || !(await this.board.standing()).isOpen) await this.board.open(this.batch.maxCost, this.#spent);
    await this.#add(isForgotten ? Infinity : JOBS_AT_ONCE, signal);
    // A hosted Redis may not list its clients.
    if (await this.queue.getWorkersCount().catch(() => 1)) return;
    this.setting.warn("No worker has this agent. The rows wait for `odd worker FILE --redis URL`, with an identical file.");
  }

  /** A row whose worker has died keeps its place among the active ones, but not its lock. */
  async #isUnderWay(): Promise<boolean> {
    const active = (await this.queue.getRanges(["active"], 0, -1)).filter((id) => this.#pending.has(id));
    return active.length > 0 && (await this.redis.exists(active.map((id) => `${this.queue.toKey(id)}:lock`))) > 0;
  }
}

/** A batch keeps its id until it ends by itself, so the same command picks up what workers did while it was away. */
async function boardFor(redis: Redis, key: string, restart: boolean): Promise<Board> {
  const earlier = await redis.get(key);
  if (earlier && restart) await new Board(redis, earlier).remove();
  const id = (!restart && earlier) || newRunId();
  await redis.set(key, id, "EX", KEPT_SECONDS);
  return new Board(redis, id);
}

/** Has `odd worker` run the rows. It needs no key, and touches no root. */
export function onQueue(setting: QueueSetting): Executor {
  return async (batch, signal) => {
    const { redis, address } = await connectRedis(setting.url, { patienceMs: PATIENCE_MS, warn: setting.warn });
    const queue = new Queue<Ticket>(queueNameOf(setting.fingerprint), { connection: redis }).on("error", () => {});
    const key = `${PREFIX}:out:${digestOf([os.hostname(), batch.name, setting.fingerprint])}`;
    try {
      const board = await boardFor(redis, key, setting.restart);
      const stop = await new Submission(redis, queue, board, batch, setting).run(signal);
      if (!signal.aborted) await Promise.all([redis.del(key), board.remove()]);
      return stop;
    } catch (error) {
      if (error instanceof UserError) throw error;
      const reason = redis.status === "ready" ? messageOf(error) : "the connection was lost";
      throw new UserError(
        `Redis at ${address} has failed: ${reason}.`,
        "The results so far are kept. Run the same command again.",
      );
    } finally {
      redis.disconnect();
    }
  };
}

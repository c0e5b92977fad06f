// What a batch and its workers share in Redis, beside the queue and the journals.

import type { Redis } from "ioredis";
import type { JournalEvent } from "../../core/events.js";
import type { JobRequest, JobResult } from "../../jobs/job-runner.js";

/** The name of every queue and key starts with this, so that versions of odd with different formats share nothing. */
export const PREFIX = "odd-v1";
/** The keys of an abandoned batch expire after this time. */
export const TTL_SECONDS = 7 * 24 * 3600;
const COLLECT_CHUNK_SIZE = 100;

/** Only workers that have exactly this agent listen on the queue. */
export const getQueueName = (fingerprint: string): string => `${PREFIX}-${fingerprint}`;

/** The id of a job on the queue is that of its run. */
export interface RowJob extends JobRequest {
  batch: string;
  /** Whether the batch has `--no-send`. */
  isHeld?: boolean;
  /** The row's latest run, if that has actions. The job continues its journal if that has reached sending. */
  earlier?: Pick<JobResult, "id" | "status" | "actions" | "patch">;
  /** That journal, if the batch's machine has it. A person's answers are only there. */
  earlierEvents?: JournalEvent[];
}

export interface BatchStatus {
  /** Whether the batch's rows are still wanted. */
  isOpen: boolean;
  spent: number;
  maxCost?: number;
}

/** The state of one batch, and the results that its command has yet to save. */
export class RedisBatchState {
  readonly #state: string;
  readonly #results: string;

  constructor(
    private readonly redis: Redis,
    readonly batch: string,
  ) {
    this.#state = `${PREFIX}:batch:${batch}`;
    this.#results = `${PREFIX}:results:${batch}`;
  }

  async open(maxCost: number | undefined, spent: number): Promise<void> {
    await this.redis.hset(this.#state, { open: 1, maxCost: maxCost ?? "", spent });
    await this.keep();
  }

  async keep(): Promise<void> {
    await this.redis.expire(this.#state, TTL_SECONDS);
  }

  /** Workers drop the rows that they have not begun. */
  async close(): Promise<void> {
    await this.redis.multi().hset(this.#state, "open", 0).expire(this.#state, TTL_SECONDS).exec();
  }

  async remove(): Promise<void> {
    await this.redis.del(this.#state, this.#results);
  }

  async status(): Promise<BatchStatus> {
    const { open, spent = 0, maxCost } = await this.redis.hgetall(this.#state);
    return { isOpen: open === "1", spent: Number(spent), maxCost: maxCost ? Number(maxCost) : undefined };
  }

  /** Returns what all the workers have spent. */
  async spend(cost: number): Promise<number> {
    return Number(await this.redis.hincrbyfloat(this.#state, "spent", cost));
  }

  /** Says that a worker lost its lock on the row but is alive, as after a pause of the worker or of Redis. */
  async recordPause(id: string): Promise<void> {
    await this.redis.multi().hincrby(this.#state, `pauses:${id}`, 1).expire(this.#state, TTL_SECONDS).exec();
  }

  async countPauses(id: string): Promise<number> {
    return Number(await this.redis.hget(this.#state, `pauses:${id}`));
  }

  async deliver(result: JobResult): Promise<void> {
    await Promise.all([
      this.redis.hsetnx(this.#results, result.id, JSON.stringify(result)),
      this.redis.expire(this.#results, TTL_SECONDS),
    ]);
  }

  /** A result leaves Redis only once `take` has stored it. Returns how many there were. */
  async collect(take: (result: JobResult) => Promise<void>): Promise<number> {
    const ids = await this.redis.hkeys(this.#results);
    for (let start = 0; start < ids.length; start += COLLECT_CHUNK_SIZE) {
      const chunk = ids.slice(start, start + COLLECT_CHUNK_SIZE);
      for (const text of await this.redis.hmget(this.#results, ...chunk)) if (text) await take(JSON.parse(text));
      await this.redis.hdel(this.#results, ...chunk);
    }
    return ids.length;
  }
}

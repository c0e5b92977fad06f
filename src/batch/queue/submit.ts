import fs from "node:fs";
import os from "node:os";
import { Queue } from "bullmq";
import type { Redis } from "ioredis";
import type { Outcome } from "../../core/result.js";
import { OVER_BUDGET, stopsAllJobs } from "../../jobs/job-queue.js";
import type { JobResult } from "../../jobs/job-runner.js";
import { newRunId } from "../../journal/store.js";
import { LockedRun, StoredRun } from "../../journal/stored-run.js";
import { createJournal } from "../../runtime/start.js";
import { onAbort, pause, unlessAborted } from "../../util/async.js";
import { errorMessage, UserError } from "../../util/errors.js";
import { hashJson } from "../../util/hash.js";
import type { Batch } from "../results.js";
import type { Row } from "../rows.js";
import { getQueueName, PREFIX, RedisBatchState, type RowJob, TTL_SECONDS } from "./batch-state.js";
import { connectRedis, watchForSilence } from "./redis.js";
import { StreamJournal } from "./stream-journal.js";

const POLL_MS = 50;
/** After this long without a result, the command checks for lost rows and missing workers. */
const SILENCE_MS = 3000;
const REDIS_TIMEOUT_MS = 10_000;
/** After a signal, the command has this long to tell the workers to start no more rows. */
const STOP_TIMEOUT_MS = 3000;
const JOB_CHUNK_SIZE = 500;

/** One run of a batch on the queue: it adds the rows, and saves their results. */
class Submission {
  /** The rows are kept by the id of their job. Adding a job again does no harm: one that has ended only gives its result again. */
  readonly #pending = new Map<string, Row>();
  #stop?: Outcome;
  #spent = 0;
  readonly #queue: Queue<RowJob>;

  constructor(
    private readonly redis: Redis,
    private readonly state: RedisBatchState,
    /** Where Redis keeps the id of the batch. */
    private readonly idKey: string,
    private readonly batch: Batch,
  ) {
    const { rows, results } = batch;
    this.#queue = new Queue<RowJob>(getQueueName(results.options.fingerprints[0]), { connection: redis }).on("error", () => {});
    // A job's id depends on that of the row's latest run, so that the two are never confused.
    for (const row of rows) this.#pending.set(`${state.batch}-${hashJson([row.key, row.digest, results.find(row)?.id])}`, row);
  }

  async run(signal: AbortSignal): Promise<Outcome | undefined> {
    await this.state.open(this.batch.maxCost, 0);
    await this.#add(Infinity, signal);
    let heardAt = performance.now();
    while (this.#pending.size && !this.#stop && !signal.aborted) {
      if (await this.#collect()) heardAt = performance.now();
      else await pause(POLL_MS, signal);
      if (performance.now() - heardAt < SILENCE_MS) continue;
      await this.#resubmit(signal);
      heardAt = performance.now();
    }
    await this.state.close();
    while (this.#pending.size && !signal.aborted && (await this.#isAnyRowRunning())) await pause(POLL_MS, signal);
    if (!signal.aborted) await this.#collect();
    return this.#stop;
  }

  async #add(maxRows: number, signal: AbortSignal): Promise<void> {
    const pending = [...this.#pending].slice(0, maxRows);
    for (let start = 0; start < pending.length && !signal.aborted; start += JOB_CHUNK_SIZE) {
      const jobs = pending.slice(start, start + JOB_CHUNK_SIZE).map(([jobId, row]) => ({
        name: "row",
        data: this.#describe(row),
        opts: { jobId, removeOnComplete: true, removeOnFail: true },
      }));
      await this.#queue.addBulk(jobs);
    }
  }

  #describe(row: Row): RowJob {
    const { task, inputs, fileHashes } = row;
    const { results, runtime } = this.batch;
    const isHeld = runtime.sending === "held" || undefined;
    const job = { batch: this.state.batch, ...results.options.redactor.value({ task, inputs }), fileHashes, isHeld };
    const found = results.find(row);
    if (!found?.actions?.length) return job;
    const { id, status, actions, patch } = found;
    // The lock makes sure that no `odd approve` is sending an action while the journal is read.
    const copied = runtime.store.has(id) ? LockedRun.open(runtime.store, id) : undefined;
    copied?.close();
    return { ...job, earlier: { id, status, actions, patch }, earlierEvents: copied?.events };
  }

  /** Copies a journal that has a request to this machine, for `odd approve`. The journal that continues it replaces that copy. */
  async #copyJournal(row: Row, { id }: JobResult): Promise<void> {
    const { results, runtime } = this.batch;
    const run = StoredRun.of((await StreamJournal.open(this.redis, id)).past);
    const earlierId = results.find(row)?.id ?? "";
    const isContinued = run?.id !== id && runtime.store.has(earlierId);
    if (!run || !(run.unanswered.length || isContinued)) return;
    fs.rmSync(runtime.store.journalPath(id), { force: true });
    const { writer } = createJournal(runtime, id);
    for (const event of run.events) await writer.append(event);
    await writer.close();
    if (isContinued) fs.rmSync(runtime.store.journalPath(earlierId));
  }

  async #collect(): Promise<number> {
    const taken = await this.state.collect(async (result) => {
      const row = this.#pending.get(result.id);
      if (!row) return;
      if (result.actions?.length) await this.#copyJournal(row, result);
      this.batch.save(row, result);
      this.#pending.delete(result.id);
      if (stopsAllJobs(result)) this.#stop ??= result;
    });
    const { maxCost } = this.batch;
    if (maxCost === undefined) return taken;
    const { spent } = await this.state.status();
    // The total only falls when Redis has lost writes.
    this.#spent = spent < this.#spent ? await this.state.spend(this.#spent - spent) : spent;
    if (this.#spent >= maxCost) this.#stop ??= OVER_BUDGET;
    return taken;
  }

  /** Rows go missing when Redis loses writes, or when a worker drops one just as its batch opens again. */
  async #resubmit(signal: AbortSignal): Promise<void> {
    await this.redis.set(this.idKey, this.state.batch, "EX", TTL_SECONDS);
    const { isOpen, maxCost } = await this.state.status();
    const isForgotten = !isOpen || maxCost !== this.batch.maxCost;
    await (isForgotten ? this.state.open(this.batch.maxCost, this.#spent) : this.state.keep());
    await this.#add(isForgotten ? Infinity : JOB_CHUNK_SIZE, signal);
    // A hosted Redis may not list its clients.
    if (await this.#queue.getWorkersCount().catch(() => 1)) return;
    this.batch.warn("No worker has this agent. The rows wait for `odd worker FILE --redis URL`, with an identical file.");
  }

  /** A row whose worker has died keeps its place among the active ones, but not its lock. */
  async #isAnyRowRunning(): Promise<boolean> {
    const active = (await this.#queue.getRanges(["active"], 0, -1)).filter((id) => this.#pending.has(id));
    return active.length > 0 && (await this.redis.exists(active.map((id) => `${this.#queue.toKey(id)}:lock`))) > 0;
  }
}

/** A batch keeps its id until it ends by itself, so the same command picks up what workers did while it was away. */
async function submit(redis: Redis, batch: Batch, signal: AbortSignal): Promise<Outcome | undefined> {
  const { fingerprints, restart } = batch.results.options;
  const keys = fingerprints.map((each) => `${PREFIX}:out:${hashJson([os.hostname(), batch.results.name, each])}`);
  const idKey = keys[0] as string;
  const earlier = (await redis.mget(keys)).find(Boolean);
  if (earlier && restart) await new RedisBatchState(redis, earlier).remove();
  const state = new RedisBatchState(redis, (!restart && earlier) || newRunId());
  await redis.set(idKey, state.batch, "EX", TTL_SECONDS);
  try {
    const stop = await new Submission(redis, state, idKey, batch).run(signal);
    if (!signal.aborted) await Promise.all([redis.del(keys), state.remove()]);
    return stop;
  } catch (error) {
    // A result could not be saved. It stays in Redis for the next command, and no more rows start.
    if (error instanceof UserError) await state.close();
    throw error;
  }
}

/** Queues the rows for `odd worker`. It needs no key, and touches no root. */
export async function runOnQueue(batch: Batch, url: string, signal: AbortSignal): Promise<Outcome | undefined> {
  const { redis, address } = await connectRedis(url, batch.warn);
  const timeout = new AbortController();
  const giveUp = (): void =>
    timeout.abort(new Error(redis.status === "ready" ? "it does not answer" : "the connection was lost"));
  const stopWatching = watchForSilence(redis, REDIS_TIMEOUT_MS, giveUp);
  const stopListening = onAbort(signal, () => void setTimeout(giveUp, STOP_TIMEOUT_MS).unref());
  const save: Batch["save"] = (row, result) => {
    // A late answer must not write to results that are closed.
    timeout.signal.throwIfAborted();
    batch.save(row, result);
  };
  try {
    return await unlessAborted(submit(redis, { ...batch, save }, signal), timeout.signal);
  } catch (error) {
    if (error instanceof UserError) throw error;
    const fix = "The results so far are kept, and workers may still run rows. Run the same command again.";
    throw new UserError(`Redis at ${address} has failed: ${errorMessage(error).replace(/\.$/, "")}.`, fix);
  } finally {
    stopWatching();
    stopListening();
    redis.disconnect();
  }
}

// Runs the decoders of images, PDFs and HTML in worker threads, so that no file can block timers and signals, or take all memory.
import { once } from "node:events";
import type { Worker } from "node:worker_threads";
import { unlessAborted } from "../util/async.js";
import { errorCode } from "../util/errors.js";
import { MB } from "../util/size-limits.js";

const DECODE_TIMEOUT_MS = 30_000;
const MEMORY_CHECK_MS = 20;
/** A worker waits this long for another file, since a batch has many and a start takes longer than most files. */
const IDLE_TIMEOUT_MS = 1000;
/** A worker that has grown by more than this is not used again, so that its memory is freed. */
const MAX_KEPT_BYTES = 64 * MB;

/** Files are decoded one at a time, so the limit on memory holds for the whole process. */
let queue: Promise<unknown> = Promise.resolve();

export class Decoder<Job, Result> {
  #idle?: { worker: Worker; timer: NodeJS.Timeout };

  constructor(
    private readonly bundle: string,
    private readonly maxMemoryMb: number,
  ) {}

  /** Rejects with a reason that can follow the file's name. */
  decode(job: Job, signal?: AbortSignal): Promise<Result> {
    const decoding = queue.then(() => this.#run(job, signal));
    queue = decoding.catch(() => {});
    return unlessAborted(decoding, signal);
  }

  async #run(job: Job, signal?: AbortSignal): Promise<Result> {
    signal?.throwIfAborted();
    const worker = this.#takeIdle() ?? (await this.#start());
    const tooLarge = new Error(`unpacking it needs more than the limit of ${this.maxMemoryMb} MB of memory`);
    const tooSlow = new Error(`unpacking it takes longer than the limit of ${DECODE_TIMEOUT_MS / 1000} s`);
    const [sizeBefore, deadline] = [process.memoryUsage.rss(), performance.now() + DECODE_TIMEOUT_MS];
    const limits = new AbortController();
    // A worker's own limits cover its heap but not its buffers, so this watches the size of the process.
    const watch = setInterval(() => {
      if (process.memoryUsage.rss() - sizeBefore > this.maxMemoryMb * MB) limits.abort(tooLarge);
      if (performance.now() > deadline) limits.abort(tooSlow);
    }, MEMORY_CHECK_MS);
    let isReusable = false;
    try {
      worker.postMessage(job);
      const [reply] = await unlessAborted(unlessAborted(once(worker, "message"), limits.signal), signal);
      if ("error" in reply) throw new Error(reply.error);
      isReusable = process.memoryUsage.rss() - sizeBefore <= MAX_KEPT_BYTES;
      return reply.result;
    } catch (error) {
      throw errorCode(error) === "ERR_WORKER_OUT_OF_MEMORY" ? tooLarge : error;
    } finally {
      clearInterval(watch);
      if (!isReusable) await worker.terminate();
      else this.#idle = { worker, timer: setTimeout(() => this.#takeIdle()?.terminate(), IDLE_TIMEOUT_MS).unref() };
      worker.unref();
    }
  }

  async #start(): Promise<Worker> {
    const { startOwnWorker } = await import("../util/own-worker.js");
    const worker = startOwnWorker(this.bundle, { resourceLimits: { maxOldGenerationSizeMb: this.maxMemoryMb } });
    // An error between jobs only ends the worker.
    return worker.on("error", () => {}).on("exit", () => this.#idle?.worker === worker && this.#takeIdle());
  }

  #takeIdle(): Worker | undefined {
    const { worker, timer } = this.#idle ?? {};
    this.#idle = undefined;
    clearTimeout(timer);
    worker?.ref();
    return worker;
  }
}

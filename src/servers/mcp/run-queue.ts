import { onAbort } from "../../util/async.js";
import { UserError } from "../../util/errors.js";

export const MAX_QUEUED_CALLS = 100;

/** Lets `concurrency` runs work at a time. The others wait, in the order in which they came. */
export class RunQueue {
  readonly #waiting = new Set<() => void>();
  #running = 0;

  constructor(private readonly concurrency: number) {}

  /** Rejects if the queue is full, or if the signal aborts before the work starts. */
  async run<T>(work: () => Promise<T>, signal: AbortSignal, onQueued: () => void): Promise<T> {
    signal.throwIfAborted();
    if (this.#running < this.concurrency) this.#running++;
    else await this.#waitForTurn(signal, onQueued);
    try {
      signal.throwIfAborted();
      return await work();
    } finally {
      // The place is handed over directly, so that a new call cannot take it first.
      const [startNext] = this.#waiting;
      if (startNext) startNext();
      else this.#running--;
    }
  }

  #waitForTurn(signal: AbortSignal, onQueued: () => void): Promise<void> {
    if (this.#waiting.size >= MAX_QUEUED_CALLS)
      throw new UserError(
        `The server is busy: its queue is full, with ${MAX_QUEUED_CALLS} calls.`,
        "Nothing was run. Call again later, or start the server with a higher --concurrency.",
      );
    onQueued();
    return new Promise((resolve, reject) => {
      const start = (): void => {
        this.#waiting.delete(start);
        stopListening();
        resolve();
      };
      this.#waiting.add(start);
      const stopListening = onAbort(signal, () => {
        this.#waiting.delete(start);
        reject(signal.reason);
      });
    });
  }
}

import { setImmediate } from "node:timers/promises";

const MAX_BLOCKING_MS = 15;

/** Synchronous file calls are several times faster than asynchronous ones. This lets timers and signals run between them. */
export class Pacer {
  #yieldedAt = Date.now();

  constructor(private readonly signal?: AbortSignal) {}

  get isDue(): boolean {
    return Math.abs(Date.now() - this.#yieldedAt) > MAX_BLOCKING_MS;
  }

  /** Rejects if the signal has aborted. */
  async yield(): Promise<void> {
    await setImmediate();
    this.signal?.throwIfAborted();
    this.#yieldedAt = Date.now();
  }
}

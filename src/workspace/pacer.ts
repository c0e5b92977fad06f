import { setImmediate } from "node:timers/promises";

const MAX_BLOCKING_MS = 15;

/** Synchronous file calls are several times faster than asynchronous ones. This lets timers and signals run between them. */
export class Pacer {
  readonly #signals: AbortSignal[];
  #yieldedAt = Date.now();

  constructor(...signals: AbortSignal[]) {
    this.#signals = signals;
  }

  get isDue(): boolean {
    return Math.abs(Date.now() - this.#yieldedAt) > MAX_BLOCKING_MS;
  }

  /** Rejects if one of the signals has aborted. */
  async yield(): Promise<void> {
    await setImmediate();
    for (const signal of this.#signals) signal.throwIfAborted();
    this.#yieldedAt = Date.now();
  }
}

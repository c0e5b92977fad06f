import { unlessAborted } from "./async.js";

/**
 * Lets any number of tasks run together, or one alone. Shared work may nest, so it never waits for a task that is only queued.
 */
export class ExclusiveLock {
  readonly #running = new Set<Promise<unknown>>();
  #exclusive?: Promise<unknown>;

  async runShared<T>(work: () => Promise<T>, signal: AbortSignal): Promise<T> {
    while (this.#exclusive) await unlessAborted(this.#exclusive, signal);
    return this.#run(work, false);
  }

  async runAlone<T>(work: () => Promise<T>, signal: AbortSignal): Promise<T> {
    while (this.#running.size) await unlessAborted(Promise.all(this.#running), signal);
    return this.#run(work, true);
  }

  #run<T>(work: () => Promise<T>, isExclusive: boolean): Promise<T> {
    const result = work();
    const release = (): void => {
      this.#running.delete(ended);
      if (isExclusive) this.#exclusive = undefined;
    };
    const ended: Promise<void> = result.then(release, release);
    this.#running.add(ended);
    if (isExclusive) this.#exclusive = ended;
    return result;
  }
}

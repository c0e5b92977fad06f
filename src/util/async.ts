/** Works through the items, `concurrency` at a time. After a failure it starts no more, and throws once the rest end. */
export async function inParallel<T>(items: Iterable<T>, concurrency: number, work: (item: T) => Promise<void>): Promise<void> {
  const queue = items[Symbol.iterator]();
  const failures: unknown[] = [];
  const worker = async (first: IteratorResult<T>): Promise<void> => {
    for (let next = first; !next.done; next = queue.next()) {
      await work(next.value);
      if (failures.length) return;
    }
  };
  const workers: Promise<unknown>[] = [];
  while (workers.length < concurrency) {
    const next = queue.next();
    if (next.done) break;
    workers.push(worker(next).catch((error: unknown) => failures.push(error)));
  }
  await Promise.all(workers);
  if (failures.length) throw failures[0];
}

/** Calls `listener` when the signal is or becomes aborted. Returns a function that stops listening. */
export function onAbort(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (signal?.aborted) listener();
  else signal?.addEventListener("abort", listener, { once: true });
  return () => signal?.removeEventListener("abort", listener);
}

/** Waits, but no longer than until the signal aborts. */
export function pause(ms: number, signal?: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const timer = setTimeout(() => {
      stopListening();
      resolve();
    }, ms);
    const stopListening = onAbort(signal, () => {
      clearTimeout(timer);
      resolve();
    });
  });
}

/** Rejects when the signal aborts, even if the work ignores it, so that third-party code cannot block a stop. */
export function unlessAborted<T>(work: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  return new Promise((resolve, reject) => {
    const stopListening = onAbort(signal, () => reject(signal?.reason));
    work.then(resolve, reject).finally(stopListening);
  });
}

/** Returns a function that does the work at its first call, and returns the same result from then on. */
export function once<T>(work: () => T): () => T {
  const remembered = memoize(work);
  return () => remembered(undefined);
}

/** Returns a function that does the work once for each key, and returns the same result for that key from then on. */
export function memoize<Key, Value>(work: (key: Key) => Value): (key: Key) => Value {
  const known = new Map<Key, Value>();
  return (key) => {
    if (!known.has(key)) known.set(key, work(key));
    return known.get(key) as Value;
  };
}

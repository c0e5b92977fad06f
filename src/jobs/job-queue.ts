// Decides when the jobs of a batch, an evaluation or a server start.
import type { Outcome } from "../core/result.js";
import { inParallel, unlessAborted } from "../util/async.js";
import { UserError } from "../util/errors.js";
import { isInside } from "../util/files.js";

export const MAX_QUEUED_CALLS = 100;

/** The cost limit that jobs share. */
export interface CostBudget {
  spend(cost: number): void;
  readonly isSpent: boolean;
}

export const OVER_BUDGET: Outcome = {
  status: "limit",
  error: {
    kind: "cost",
    reason: "max-cost",
    message: "The batch has spent its --max-cost.\nRun the same command again to spend as much once more.",
  },
};

/** Whether every later job would end in the same way. */
export const stopsAllJobs = ({ error }: Outcome): boolean =>
  error?.kind === "auth" || error?.kind === "quota" || error?.reason === "full-disk";

/** A server cannot take more work for now. */
export class BusyError extends UserError {}

interface Turn {
  /** The real path of the root, if the job can write to it. Jobs whose roots overlap take turns. */
  root?: string;
  /** The job was promised to a client, so it waits however full the queue is. */
  isAccepted?: boolean;
  onQueued?(): void;
}

const sharesRoot = ({ root }: Turn, others: Turn[]): boolean =>
  root !== undefined && others.some((other) => other.root && (isInside(root, other.root) || isInside(other.root, root)));

/** Lets `concurrency` jobs work at a time, within one budget. The others wait, in the order in which they came. */
export class JobQueue implements CostBudget {
  /** Why `runAll` starts no more jobs. */
  stop?: Outcome;
  /** Throws a `BusyError` if a server has spent too much to take new work. */
  requireBudget?: () => void;
  /** Each waiting job has the function that wakes it. */
  readonly #waiting = new Map<Turn, () => void>();
  readonly #running = new Set<Turn>();
  #spent = 0;

  constructor(
    private readonly concurrency: number,
    private readonly maxCost = Infinity,
  ) {}

  spend(cost: number): void {
    this.#spent += cost;
  }

  get isSpent(): boolean {
    return this.#spent >= this.maxCost;
  }

  /** Throws a `BusyError` if the budget is spent, or if a job with this root would have to wait and the queue is full. */
  requireRoom(root?: string): void {
    this.requireBudget?.();
    if (this.#waiting.size >= MAX_QUEUED_CALLS && !this.#mayStart({ root }, this.#waiting.keys()))
      throw new BusyError(
        `The server is busy: its queue is full, with ${MAX_QUEUED_CALLS} calls.`,
        "Nothing was run. Call again later, or start the server with a higher --concurrency.",
      );
  }

  /** Runs one job when its turn comes. Rejects if the queue is full, or if the signal aborts before the work starts. */
  async run<T>(work: () => Promise<T>, signal: AbortSignal, options: Turn = {}): Promise<T> {
    signal.throwIfAborted();
    if (!options.isAccepted) this.requireRoom(options.root);
    const turn = { ...options };
    try {
      if (this.#mayStart(turn, this.#waiting.keys())) this.#running.add(turn);
      else {
        turn.onQueued?.();
        await unlessAborted(new Promise<void>((wake) => this.#waiting.set(turn, wake)), signal);
      }
      signal.throwIfAborted();
      return await work();
    } finally {
      this.#waiting.delete(turn);
      this.#running.delete(turn);
      this.#startWaiting();
    }
  }

  /** Runs a job for each item, until the budget is spent, the signal aborts, or a job's outcome would be that of all. */
  runAll<T>(items: Iterable<T>, work: (item: T) => Promise<Outcome | undefined>, signal: AbortSignal): Promise<void> {
    return inParallel(this.#untilStopped(items, signal), this.concurrency, async (item) => {
      const outcome = await work(item);
      if (outcome && (stopsAllJobs(outcome) || outcome.error?.reason === "max-cost")) this.stop ??= outcome;
    });
  }

  *#untilStopped<T>(items: Iterable<T>, signal: AbortSignal): Generator<T> {
    for (const item of items) {
      if (this.isSpent) this.stop ??= OVER_BUDGET;
      if (this.stop || signal.aborted) return;
      yield item;
    }
  }

  /** A job may pass those that wait before it only if it shares no root with them. */
  #mayStart(turn: Turn, before: Iterable<Turn>): boolean {
    return this.#running.size < this.concurrency && !sharesRoot(turn, [...this.#running, ...before]);
  }

  /** Places are handed over directly, so that a new job cannot take one first. */
  #startWaiting(): void {
    const passed: Turn[] = [];
    for (const [turn, wake] of this.#waiting) {
      if (this.#mayStart(turn, passed)) {
        this.#waiting.delete(turn);
        this.#running.add(turn);
        wake();
      } else passed.push(turn);
    }
  }
}

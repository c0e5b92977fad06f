import { addCost } from "../../core/cost.js";
import type { RunResult } from "../../core/result.js";
import { formatDuration } from "../../util/duration.js";
import { oneLine, shorten } from "../../util/plain-text.js";
import { formatCost } from "../format.js";
import type { Paint } from "./paint.js";
import type { Surface } from "./surface.js";

const BAR_WIDTH = 20;
const FRAME_MS = 200;
/** How often a log, which cannot be redrawn, gets a progress line. */
const LOG_MS = 10_000;
const MAX_FAILURES_SHOWN = 10;

/** Progress counters for a running batch. */
interface ProgressCounts {
  total: number;
  /** How many of `done` an earlier invocation finished. */
  doneBefore: number;
  done: number;
  failed: number;
  /** The cost of this invocation only, or null if a price is unknown. */
  cost: number | null;
}

const joinFacts = (facts: (string | number | false)[]): string => facts.filter(Boolean).join(" · ");

export function formatProgress(counts: ProgressCounts, elapsedMs: number, paint: Paint): string {
  const { total, doneBefore, done, failed, cost } = counts;
  const ended = done + failed;
  const filled = Math.floor((BAR_WIDTH * ended) / total);
  const leftMs = (elapsedMs / (ended - doneBefore)) * (total - ended);
  const left = ended > doneBefore && ended < total && `${formatDuration(Math.ceil(leftMs / 1000) * 1000)} left`;
  const bar = paint.cyan("█".repeat(filled)) + paint.dim("░".repeat(BAR_WIDTH - filled));
  return joinFacts([`${bar} ${done}/${total} done`, failed && paint.red(`${failed} failed`), formatCost(cost), left]);
}

/** A bar with counts, cost and time left, and above it the first rows that fail. */
export class ProgressView {
  readonly #startedAt = performance.now();
  readonly #counts: ProgressCounts;
  #timer?: NodeJS.Timeout;

  constructor(
    private readonly surface: Surface,
    private readonly paint: Paint,
    total: number,
    doneBefore: number,
  ) {
    this.#counts = { total, doneBefore, done: doneBefore, failed: 0, cost: 0 };
  }

  start(): void {
    const { isLive } = this.surface;
    const format = (): string[] => [formatProgress(this.#counts, performance.now() - this.#startedAt, this.paint)];
    const draw = (): void => (isLive ? this.surface.show(format) : this.surface.print(format()));
    this.#timer = setInterval(draw, isLive ? FRAME_MS : LOG_MS).unref();
  }

  /** `name` says which run it is, such as `row 3`. */
  add(name: string, { status, error, cost }: Pick<RunResult, "status" | "error" | "cost">): void {
    const counts = this.#counts;
    counts.cost = addCost(counts.cost, cost);
    if (status === "done") counts.done++;
    if (status === "done" || status === "interrupted" || ++counts.failed > MAX_FAILURES_SHOWN) return;
    this.surface.print([`${this.paint.red("✘")} ${name}: ${shorten(oneLine(error?.message ?? status), 200)}`]);
  }

  stop(): void {
    clearInterval(this.#timer);
    this.surface.show();
  }

  /** The final line. */
  get summary(): string {
    const { total, doneBefore, done, failed, cost } = this.#counts;
    const left = total - done - failed;
    const finished = `${done}/${total} done${doneBefore ? ` (${doneBefore} before)` : ""}`;
    const time = formatDuration(performance.now() - this.#startedAt);
    return joinFacts([finished, failed && `${failed} failed`, left && `${left} left`, formatCost(cost), time]);
  }
}

import { addCost } from "../../core/cost.js";
import type { Outcome } from "../../core/result.js";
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

interface ProgressCounts {
  total: number;
  /** How many of `done` an earlier invocation finished. */
  doneBefore: number;
  done: number;
  failed: number;
  /** The cost of this invocation only, or null if a price is unknown. */
  cost: number | null;
}

const joinFacts = (facts: (string | false)[]): string => facts.filter(Boolean).join(" · ");

export function formatProgress(counts: ProgressCounts, elapsedMs: number, paint: Paint): string {
  const { total, doneBefore, done, failed, cost } = counts;
  const ended = done + failed;
  const filled = Math.floor((BAR_WIDTH * ended) / total);
  const leftMs = (elapsedMs / (ended - doneBefore)) * (total - ended);
  const left = ended > doneBefore && ended < total && `${formatDuration(Math.ceil(leftMs / 1000) * 1000)} left`;
  const bar = paint.cyan("█".repeat(filled)) + paint.dim("░".repeat(BAR_WIDTH - filled));
  return joinFacts([`${bar} ${done}/${total} done`, failed > 0 && paint.red(`${failed} failed`), formatCost(cost), left]);
}

/** A bar with counts, cost and time left, and above it the first rows that fail. */
export class ProgressView {
  readonly #startedAt = performance.now();
  readonly #counts: ProgressCounts;

  constructor(
    private readonly surface: Surface,
    private readonly paint: Paint,
    total: number,
    doneBefore = 0,
  ) {
    this.#counts = { total, doneBefore, done: doneBefore, failed: 0, cost: 0 };
  }

  /** Shows the bar until the work has ended. */
  async follow<T>(work: Promise<T>, isQuiet: boolean): Promise<T> {
    if (isQuiet) return work;
    const { surface } = this;
    const format = (): string[] => [formatProgress(this.#counts, performance.now() - this.#startedAt, this.paint)];
    const draw = (): void => (surface.isLive ? surface.show(format) : surface.print(format()));
    const timer = setInterval(draw, surface.isLive ? FRAME_MS : LOG_MS).unref();
    return work.finally(() => {
      clearInterval(timer);
      surface.show();
    });
  }

  /** `name` says which run it is, such as `row 3`. */
  add(name: string, { status, error }: Outcome, cost: number | null): void {
    const counts = this.#counts;
    counts.cost = addCost(counts.cost, cost);
    if (status === "done") counts.done++;
    if (status === "done" || status === "interrupted" || ++counts.failed > MAX_FAILURES_SHOWN) return;
    this.surface.print([`${this.paint.red("✘")} ${oneLine(name)}: ${shorten(oneLine(error?.message ?? status), 200)}`]);
  }

  /** The final line. */
  get summary(): string {
    const { total, doneBefore, done, failed, cost } = this.#counts;
    const left = total - done - failed;
    const finished = `${done}/${total} done${doneBefore ? ` (${doneBefore} before)` : ""}`;
    const time = formatDuration(performance.now() - this.#startedAt);
    return joinFacts([finished, failed > 0 && `${failed} failed`, left > 0 && `${left} left`, formatCost(cost), time]);
  }
}

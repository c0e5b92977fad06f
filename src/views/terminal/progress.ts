import type { RunResult } from "../../core/result.js";
import { formatDuration } from "../../util/duration.js";
import { oneLine, shorten } from "../../util/plain-text.js";
import { formatCost } from "../format.js";
import type { Paint } from "./paint.js";
import type { Surface } from "./surface.js";

const BAR_WIDTH = 20;
const FRAME_MS = 200;
/** A log gets a line now and then, in place of one that moves. */
const LOG_MS = 10_000;
const MAX_FAILURES_SHOWN = 10;
const MAX_WARNINGS_SHOWN = 50;

/** How far a batch is. */
export interface Tally {
  total: number;
  /** Those of `done` that an earlier go did. */
  doneBefore: number;
  done: number;
  failed: number;
  /** Of this go; null where a price is unknown. */
  cost: number | null;
}

export function progressLine({ total, doneBefore, done, failed, cost }: Tally, elapsedMs: number, paint: Paint): string {
  const ended = done + failed;
  const filled = Math.floor((BAR_WIDTH * ended) / total);
  const leftMs = (elapsedMs / (ended - doneBefore)) * (total - ended);
  const parts = [
    `${done}/${total} done`,
    ...(failed ? [paint.red(`${failed} failed`)] : []),
    formatCost(cost),
    ...(ended > doneBefore && ended < total ? [`${formatDuration(Math.ceil(leftMs / 1000) * 1000)} left`] : []),
  ];
  return `${paint.cyan("█".repeat(filled))}${paint.dim("░".repeat(BAR_WIDTH - filled))} ${parts.join(" · ")}`;
}

/** Says each warning once, however many rows meet it. */
export function warnerOn(surface: Pick<Surface, "print">, paint: Paint): (message: string) => void {
  const said = new Set<string>();
  return (message) => {
    if (said.has(message) || said.size >= MAX_WARNINGS_SHOWN) return;
    said.add(message);
    surface.print([`${paint.yellow("warning:")} ${oneLine(message)}`]);
  };
}

/** A bar with counts, cost and time left, and above it the first rows that fail. */
export class ProgressView {
  readonly #began = performance.now();
  readonly #tally: Tally;
  #timer?: NodeJS.Timeout;

  constructor(
    private readonly surface: Surface,
    private readonly paint: Paint,
    total: number,
    doneBefore: number,
  ) {
    this.#tally = { total, doneBefore, done: doneBefore, failed: 0, cost: 0 };
  }

  get tally(): Readonly<Tally> {
    return this.#tally;
  }

  /** `isLive` for a terminal. */
  start(isLive: boolean): void {
    const draw = (): void => (isLive ? this.surface.show(this.#line, undefined) : this.surface.print([this.#line]));
    this.#timer = setInterval(draw, isLive ? FRAME_MS : LOG_MS).unref();
  }

  add(row: number, { status, error, cost, turns }: RunResult): void {
    const tally = this.#tally;
    // A row that got no reply has no bill.
    if (cost !== null || turns) tally.cost = cost === null || tally.cost === null ? null : tally.cost + cost;
    if (status === "done") tally.done++;
    if (status === "done" || status === "interrupted" || ++tally.failed > MAX_FAILURES_SHOWN) return;
    this.surface.print([`${this.paint.red("✘")} row ${row}: ${shorten(oneLine(error?.message ?? status), 200)}`]);
  }

  stop(): void {
    clearInterval(this.#timer);
    this.surface.show(undefined, undefined);
  }

  /** The line that stays. */
  get summary(): string {
    const { total, doneBefore, done, failed, cost } = this.#tally;
    const left = total - done - failed;
    const parts = [
      `${done}/${total} done${doneBefore ? ` (${doneBefore} before)` : ""}`,
      ...(failed ? [`${failed} failed`] : []),
      ...(left ? [`${left} left`] : []),
      formatCost(cost),
      formatDuration(performance.now() - this.#began),
    ];
    return parts.join(" · ");
  }

  get #line(): string {
    return progressLine(this.#tally, performance.now() - this.#began, this.paint);
  }
}

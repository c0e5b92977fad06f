import { formatDuration } from "../../util/duration.js";
import type { Paint } from "./paint.js";
import type { Surface } from "./surface.js";
import { AS_TERMINAL, breakRows, truncateToWidth } from "./width.js";
import { wrap } from "./wrap.js";

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const FRAME_MS = 40;
/** Wrapping a longer line takes more time than it is worth, so the terminal does it. */
const MAX_WRAPPED = 10_000;

/** Erases row by row, because tmux takes "erase below" in the top row for a clear, and saves those rows to its history. */
const eraseRows = (rows: number): string => (rows ? `\r\x1b[K${"\x1b[A\x1b[K".repeat(rows)}` : "");
const joinRows = (rows: string[]): string => rows.map((row) => `${row}\n`).join("");

/** A terminal: finished lines scroll away, and a few live ones below them are redrawn. */
export class Screen implements Surface {
  readonly isLive = true;
  typed = "";
  #preview?: () => string[];
  #waiting?: { label: string; since: number };
  #drawn: string[] = [];
  /** The terminal's width when the screen was last written to. */
  #drawnColumns?: number;
  #rowsSinceMark = 0;
  #timer?: NodeJS.Timeout;
  /** Lines that arrived while drawing was paused. */
  #queued?: string[][];

  constructor(
    private readonly terminal: NodeJS.WriteStream,
    private readonly paint: Paint,
  ) {}

  get columns(): number {
    return this.terminal.columns || 80;
  }

  get #rows(): number {
    return this.terminal.rows || 24;
  }

  get #wasResized(): boolean {
    return this.#drawnColumns !== undefined && this.#drawnColumns !== this.columns;
  }

  print(lines: string[]): void {
    if (!lines.length) return;
    if (this.#queued) return void this.#queued.push(lines);
    const rows = lines.flatMap((line) => (line.length > MAX_WRAPPED ? line : this.#wrap([line])));
    this.#rowsSinceMark += rows.some((row) => row.length > MAX_WRAPPED) ? Infinity : rows.length;
    this.#preview = undefined;
    this.#replace(this.#renderSpinner(), joinRows(rows));
  }

  /** Drawing waits for the next frame, so many deltas cost no more than a few. */
  show(preview?: () => string[], waitingFor?: string): void {
    this.#preview = preview;
    if (waitingFor !== this.#waiting?.label) this.#waiting = waitingFor ? { label: waitingFor, since: Date.now() } : undefined;
    if (preview || waitingFor) {
      this.#timer ??= setInterval(() => this.#draw(), FRAME_MS).unref();
      return;
    }
    clearInterval(this.#timer);
    this.#timer = undefined;
    this.#draw();
  }

  mark(): void {
    if (this.#wasResized) this.#replace([]);
    this.#rowsSinceMark = 0;
  }

  eraseToMark(): boolean {
    const rows = this.#wasResized ? Infinity : this.#rowsSinceMark;
    const isOnScreen = rows + this.#drawn.length < this.#rows;
    this.#preview = undefined;
    this.#replace([], isOnScreen ? eraseRows(rows) : "");
    this.mark();
    return isOnScreen;
  }

  async whilePaused<T>(use: () => Promise<T>): Promise<T> {
    this.#replace([]);
    // The rows that `use` writes cannot be counted.
    this.#rowsSinceMark = Infinity;
    const queued: string[][] = [];
    this.#queued = queued;
    try {
      return await use();
    } finally {
      this.#queued = undefined;
      if (this.#waiting) this.#waiting.since = Date.now();
      this.print(queued.flat());
    }
  }

  #draw(): void {
    if (this.#queued) return;
    // More than a screenful could not be erased again.
    const rows = [...this.#wrap(this.#preview?.() ?? []), ...this.#renderSpinner()].slice(-Math.max(1, this.#rows - 2));
    if (rows.join("\n") !== this.#drawn.join("\n")) this.#replace(rows);
  }

  #renderSpinner(): string[] {
    if (!this.#waiting) return [];
    const { paint, columns } = this;
    const elapsed = Math.max(0, Date.now() - this.#waiting.since);
    const time = elapsed >= 2000 ? ` ${formatDuration(Math.floor(elapsed / 1000) * 1000)}` : "";
    const label = truncateToWidth(this.#waiting.label, Math.max(10, columns - 14)) + time;
    const spinner = `${paint.cyan(SPINNER[Math.floor(elapsed / 80) % SPINNER.length])} ${paint.dim(label)}`;
    return this.#wrap(this.typed ? [spinner, `${paint.dim("›")} ${this.typed.slice(3 - columns).toWellFormed()}`] : [spinner]);
  }

  /** Rows are wrapped here, not by the terminal, so that their number is known. */
  #wrap(lines: string[]): string[] {
    return lines.flatMap((line) => wrap(line, this.columns, this.paint));
  }

  #replace(rows: string[], before = ""): void {
    // Rows that stay are not written again: a resize that has not been reported yet would leave a copy of them.
    let kept = 0;
    while (!before && !this.#wasResized && kept < rows.length && rows[kept] === this.#drawn[kept]) kept++;
    let erased = this.#drawn.length - kept;
    if (this.#wasResized) {
      // A terminal that becomes narrower breaks the rows that no longer fit.
      erased = this.#drawn.flatMap((row) => breakRows(row, this.columns, AS_TERMINAL)).length;
      this.#rowsSinceMark = Infinity;
    }
    this.#drawnColumns = this.columns;
    const text = eraseRows(erased) + before + joinRows(rows.slice(kept));
    if (text) this.terminal.write(text);
    this.#drawn = rows;
  }
}

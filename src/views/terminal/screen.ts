import { formatDuration } from "../../util/duration.js";
import { shorten } from "../../util/plain-text.js";
import type { Paint } from "./paint.js";
import type { Growing, Surface } from "./surface.js";
import { wrap } from "./wrap.js";

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const FRAME_MS = 40;
/** Wrapping a longer line takes more time than it is worth, so the terminal does it. */
const MAX_WRAPPED = 10_000;

/** Row by row: tmux takes "erase below" in the top row for a clear, and saves what stood there to its history. */
const wipe = (rows: number): string => (rows ? `\r\x1b[K${"\x1b[A\x1b[K".repeat(rows)}` : "");

export interface Terminal {
  columns?: number;
  rows?: number;
  write(text: string): unknown;
}

/** A terminal: finished lines scroll away, and a few live ones below them are redrawn. */
export class Screen implements Surface {
  #growing?: Growing;
  #waiting?: { label: string; since: number };
  #typed = "";
  #drawn: string[] = [];
  #rowsSinceMark = 0;
  #timer?: NodeJS.Timeout;
  /** Lines that came while someone else had the terminal. */
  #held?: string[][];

  constructor(
    private readonly terminal: Terminal,
    private readonly paint: Paint,
  ) {}

  get columns(): number {
    return this.terminal.columns || 80;
  }

  get #rows(): number {
    return this.terminal.rows || 24;
  }

  print(lines: string[]): void {
    if (this.#held) return void this.#held.push(lines);
    const rows = lines.flatMap((line) => (line.length > MAX_WRAPPED ? line : this.#wrap([line])));
    this.#rowsSinceMark += rows.some((row) => row.length > MAX_WRAPPED) ? Infinity : rows.length;
    this.#growing = undefined;
    this.#replace(this.#spinner(), rows.map((row) => `${row}\n`).join(""));
  }

  /** Drawing waits for the next frame, so a flood of deltas costs no more than a trickle. */
  show(growing: Growing | undefined, waitingFor: string | undefined): void {
    this.#growing = growing;
    if (waitingFor !== this.#waiting?.label) this.#waiting = waitingFor ? { label: waitingFor, since: Date.now() } : undefined;
    if (growing || waitingFor) {
      this.#timer ??= setInterval(() => this.#draw(), FRAME_MS).unref();
      return;
    }
    clearInterval(this.#timer);
    this.#timer = undefined;
    this.#draw();
  }

  /** What is being typed shows under the spinner, from the next frame on. */
  echo(text: string): void {
    this.#typed = text;
  }

  mark(): void {
    this.#rowsSinceMark = 0;
  }

  takeBack(): boolean {
    const rows = this.#rowsSinceMark;
    const isInReach = rows + this.#drawn.length < this.#rows;
    this.#growing = undefined;
    this.#replace([], isInReach ? wipe(rows) : "");
    this.mark();
    return isInReach;
  }

  /** Lends the terminal out, as for a question. */
  async lend<T>(use: () => Promise<T>): Promise<T> {
    this.#replace([]);
    // What the borrower writes cannot be counted.
    this.#rowsSinceMark = Infinity;
    const held: string[][] = [];
    this.#held = held;
    try {
      return await use();
    } finally {
      this.#held = undefined;
      if (this.#waiting) this.#waiting.since = Date.now();
      if (held.length) this.print(held.flat());
    }
  }

  #draw(): void {
    if (this.#held) return;
    const growing = typeof this.#growing === "function" ? this.#growing() : this.#growing ? [this.#growing] : [];
    // More than a screenful could not be wiped again.
    const rows = [...this.#wrap(growing), ...this.#spinner()].slice(-Math.max(1, this.#rows - 2));
    if (rows.join("\n") !== this.#drawn.join("\n")) this.#replace(rows);
  }

  #spinner(): string[] {
    if (!this.#waiting) return [];
    const { paint, columns } = this;
    const elapsed = Math.max(0, Date.now() - this.#waiting.since);
    const time = elapsed >= 2000 ? ` ${formatDuration(Math.floor(elapsed / 1000) * 1000)}` : "";
    const label = shorten(this.#waiting.label, Math.max(10, columns - 14)) + time;
    const spinner = `${paint.cyan(SPINNER[Math.floor(elapsed / 80) % SPINNER.length])} ${paint.dim(label)}`;
    return this.#wrap(this.#typed ? [spinner, `${paint.dim("›")} ${this.#typed.slice(3 - columns).toWellFormed()}`] : [spinner]);
  }

  /** Rows are wrapped here, not by the terminal, so that their number is known. */
  #wrap(lines: string[]): string[] {
    return lines.flatMap((line) => wrap(line, this.columns, this.paint));
  }

  #replace(rows: string[], before = ""): void {
    const text = wipe(this.#drawn.length) + before + rows.map((row) => `${row}\n`).join("");
    if (text) this.terminal.write(text);
    this.#drawn = rows;
  }
}

import wrapAnsi from "wrap-ansi";
import { formatDuration } from "../core/duration.js";
import { shorten } from "../core/plain-text.js";
import type { Paint } from "./paint.js";
import type { Surface } from "./surface.js";

const SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏";
const FRAME_MS = 40;

export interface Terminal {
  columns?: number;
  rows?: number;
  write(text: string): unknown;
}

/** A terminal: finished lines scroll away, and a few live ones below them are redrawn. */
export class Screen implements Surface {
  #growing?: string;
  #waiting?: { label: string; since: number };
  #drawn: string[] = [];
  #rowsSinceMark = 0;
  #timer?: NodeJS.Timeout;
  /** Lines that came while someone else had the terminal. */
  #held?: string[];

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
    if (this.#held) return void this.#held.push(...lines);
    const rows = lines.flatMap((line) => this.#wrap(line));
    this.#rowsSinceMark += rows.length;
    this.#growing = undefined;
    this.#replace([], rows.map((row) => `${row}\n`).join(""));
  }

  /** Drawing waits for the next frame, so a flood of deltas costs no more than a trickle. */
  show(growing: string | undefined, waitingFor: string | undefined): void {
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

  mark(): void {
    this.#rowsSinceMark = 0;
  }

  takeBack(): boolean {
    const rows = this.#rowsSinceMark;
    const isInReach = rows + this.#drawn.length < this.#rows;
    this.#growing = undefined;
    this.#replace([], isInReach && rows ? `\x1b[${rows}A\x1b[J` : "");
    this.mark();
    return isInReach;
  }

  /** Lends the terminal out, as for a question. */
  async lend<T>(use: () => Promise<T>): Promise<T> {
    this.#replace([]);
    const held: string[] = [];
    this.#held = held;
    try {
      return await use();
    } finally {
      this.#held = undefined;
      this.print(held);
    }
  }

  #draw(): void {
    if (this.#held) return;
    // More than a screenful could not be wiped again.
    const visible = this.#growing?.slice(-this.columns * this.#rows);
    const rows = visible ? this.#wrap(visible).slice(-Math.max(1, this.#rows - 3)) : [];
    if (this.#waiting) {
      const elapsed = Date.now() - this.#waiting.since;
      const time = elapsed >= 2000 ? ` ${formatDuration(Math.floor(elapsed / 1000) * 1000)}` : "";
      const label = shorten(this.#waiting.label, Math.max(10, this.columns - 14)) + time;
      rows.push(...this.#wrap(`${this.paint.cyan(SPINNER[Math.floor(elapsed / 80) % SPINNER.length])} ${this.paint.dim(label)}`));
    }
    if (rows.join("\n") !== this.#drawn.join("\n")) this.#replace(rows);
  }

  #replace(rows: string[], before = ""): void {
    const wipe = this.#drawn.length ? `\r\x1b[${this.#drawn.length}A\x1b[J` : "";
    const text = wipe + before + rows.map((row) => `${row}\n`).join("");
    if (text) this.terminal.write(text);
    this.#drawn = rows;
  }

  /** Rows are wrapped here, not by the terminal, so that their number is known. */
  #wrap(line: string): string[] {
    const expanded = line.replaceAll("\t", "    ");
    if (expanded.length <= this.columns / 2) return [expanded];
    const rows = wrapAnsi(expanded, this.columns, { hard: true, trim: false }).split("\n");
    return rows.map((row, index) => (index ? row.replace(/^ (?! )/, "") : row));
  }
}

import { MAIN } from "../../core/events.js";
import { oneLine } from "../../util/plain-text.js";
import type { Paint } from "./paint.js";
import type { Surface } from "./surface.js";
import { measureWidth, truncateToWidth } from "./width.js";

/** Prints lines with the margin of their thread, and an empty line before each group of calls. */
export class ThreadPrinter {
  /** The call whose heading was the last thing printed. */
  lastHeading?: string;
  #lastWasCall = false;
  readonly #agents = new Map<string, string>();

  constructor(
    private readonly surface: Surface,
    private readonly paint: Paint,
  ) {}

  nameThread(thread: string, agent: string): void {
    this.#agents.set(thread, agent);
  }

  endGroup(): void {
    this.#lastWasCall = false;
  }

  printCall(thread: string, lines: string[]): void {
    this.print(thread, this.#lastWasCall || thread !== MAIN ? lines : ["", ...lines]);
    this.#lastWasCall = true;
  }

  /** A sub-agent's lines start with its name and the position of its call, since several may run at once. */
  #buildMargin(thread: string): string {
    if (thread === MAIN) return "";
    return `  ${truncateToWidth(oneLine(this.#agents.get(thread) ?? ""), 12)} ${oneLine(thread.slice(MAIN.length + 1))} ┆ `;
  }

  getWidth(thread: string): number {
    return this.surface.columns - measureWidth(this.#buildMargin(thread));
  }

  print(thread: string, lines: string[]): void {
    if (!lines.length) return;
    const margin = thread === MAIN ? "" : this.paint.magenta(this.#buildMargin(thread));
    this.surface.print(lines.map((line) => margin + line));
    this.lastHeading = undefined;
    if (thread === MAIN) this.#lastWasCall = false;
  }
}

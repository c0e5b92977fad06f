import type { Delta } from "../core/model.js";
import { plainText } from "../core/plain-text.js";
import { Markdown } from "./markdown.js";
import type { Paint } from "./paint.js";

/** Turns the deltas of one reply into lines: text as light Markdown, thinking dimmed. */
export class ReplyLines {
  hasText = false;
  readonly #markdown: Markdown;
  #type?: Delta["type"];
  #open = "";
  #isAtStart = true;
  #blanks = 0;

  constructor(private readonly paint: Paint) {
    this.#markdown = new Markdown(paint);
  }

  /** The line that is not whole yet. Only its end can be on the screen. */
  get growing(): string | undefined {
    const text = plainText(this.#open.slice(-4000));
    if (!text.trim()) return undefined;
    return this.#type === "thinking" ? this.paint.dim(text) : this.#markdown.preview(text);
  }

  /** Gives the lines that the delta has made whole. */
  push({ type, text }: Delta): string[] {
    const ended = type === this.#type ? [] : this.flush();
    this.#type = type;
    this.hasText ||= type === "text";
    const [first = "", ...rest] = text.split("\n");
    const lines = [this.#open + first, ...rest];
    this.#open = lines.pop() ?? "";
    return [...ended, ...lines.flatMap((line) => this.#style(line))];
  }

  flush(): string[] {
    const lines = this.#style(this.#open);
    this.#open = "";
    this.#isAtStart = true;
    return lines;
  }

  /** One blank line stands before each block, and none after it. */
  #style(raw: string): string[] {
    const line = plainText(raw);
    if (!line.trim()) {
      this.#blanks++;
      return [];
    }
    const gap: string[] = Array(this.#isAtStart ? 1 : this.#blanks).fill("");
    this.#isAtStart = false;
    this.#blanks = 0;
    return [...gap, this.#type === "thinking" ? this.paint.dim(line) : this.#markdown.line(line)];
  }
}

import type { Delta } from "../../core/model.js";
import { plainText } from "../../util/plain-text.js";
import { MarkdownReader, paintMarkdown } from "./markdown.js";
import type { Paint } from "./paint.js";

/** Only the end of a line that is still growing can be on the screen. */
const MAX_GROWING = 2000;

/** Turns the deltas of one reply into lines: text as light Markdown, thinking dimmed. */
export class ReplyLines {
  hasText = false;
  readonly #markdown = new MarkdownReader();
  #type?: Delta["type"];
  #open = "";
  #isAtStart = true;
  #blanks = 0;

  constructor(private readonly paint: Paint) {}

  /** The line that is not whole yet, with the blank lines that will stand before it. */
  readonly growing = (): string[] => {
    // Cut in steps, so that the words do not move to other rows with each delta.
    const start = Math.max(0, Math.floor(this.#open.length / MAX_GROWING) - 1) * MAX_GROWING;
    const line = plainText(this.#open.slice(start));
    return line.trim() ? [...this.#gap(), this.#style(line, "peek")] : [];
  };

  /** Gives the lines that the delta has made whole. */
  push({ type, text }: Delta): string[] {
    const ended = type === this.#type ? [] : this.flush();
    this.#type = type;
    this.hasText ||= type === "text";
    const [first = "", ...rest] = text.split("\n");
    const lines = [this.#open + first, ...rest];
    this.#open = lines.pop() ?? "";
    return [...ended, ...lines.flatMap((line) => this.#finish(line))];
  }

  flush(): string[] {
    const lines = this.#finish(this.#open);
    this.#open = "";
    this.#isAtStart = true;
    return lines;
  }

  #finish(raw: string): string[] {
    const line = plainText(raw);
    if (!line.trim()) {
      this.#blanks++;
      return [];
    }
    const gap = this.#gap();
    this.#isAtStart = false;
    this.#blanks = 0;
    return [...gap, this.#style(line, "read")];
  }

  /** One blank line stands before each block, and none after it. */
  #gap(): string[] {
    return Array(this.#isAtStart ? 1 : this.#blanks).fill("");
  }

  /** Without colour the marks of Markdown are all the style that there is, so they stay. */
  #style(line: string, how: "read" | "peek"): string {
    if (this.#type === "thinking") return this.paint.dim(`┊ ${line}`);
    return this.paint.isColorSupported ? paintMarkdown(this.#markdown[how](line), this.paint) : line;
  }
}

/** A reply that is all there. */
export function replyLines(text: string, paint: Paint): string[] {
  const reply = new ReplyLines(paint);
  return [...reply.push({ type: "text", text }), ...reply.flush()];
}

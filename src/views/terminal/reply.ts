import type { AssistantMessage } from "../../core/messages.js";
import type { Delta } from "../../core/model.js";
import { plainText } from "../../util/plain-text.js";
import { MarkdownStream } from "./markdown.js";
import type { Paint } from "./paint.js";

/** Only the end of a long partial line fits on the screen. */
const MAX_PARTIAL_LENGTH = 2000;
const DEFAULT_COLUMNS = 80;

const styleThinking = (line: string, paint: Paint): string => paint.dim(`┊ ${line}`);

/** Turns the deltas of one reply into lines: text as Markdown, thinking dimmed. */
export class ReplyLines {
  hasText = false;
  /** Without colour, the Markdown marks are the only style, so they stay. */
  readonly #markdown?: MarkdownStream;
  #type?: Delta["type"];
  #partial = "";
  #isAtStart = true;
  #blankLines = 0;

  constructor(
    private readonly paint: Paint,
    /** The width is read when a table ends, since the terminal may be resized during a reply. */
    surface: { readonly columns: number } = { columns: DEFAULT_COLUMNS },
  ) {
    if (paint.isColorSupported) this.#markdown = new MarkdownStream(paint, surface);
  }

  /** The lines that are not final yet: the rows of a table, and the partial line. */
  readonly preview = (): string[] => {
    // The line is cut in steps, so that the words do not move to other rows with each delta.
    const start = Math.max(0, Math.floor(this.#partial.length / MAX_PARTIAL_LENGTH) - 1) * MAX_PARTIAL_LENGTH;
    const line = plainText(this.#partial.slice(start));
    const buffered = this.#markdown?.buffered ?? [];
    if (!line.trim()) return buffered;
    const styled = this.#type === "thinking" ? styleThinking(line, this.paint) : (this.#markdown?.preview(line) ?? line);
    return [...buffered, ...this.#buildGap(), styled];
  };

  /** Returns the lines that this delta completes. */
  push({ type, text }: Delta): string[] {
    const ended = type === this.#type ? [] : this.flush();
    this.#type = type;
    this.hasText ||= type === "text";
    const [first = "", ...rest] = text.split("\n");
    const lines = [this.#partial + first, ...rest];
    this.#partial = lines.pop() ?? "";
    return [...ended, ...lines.flatMap((line) => this.#finishLine(line))];
  }

  flush(): string[] {
    const lines = [...this.#finishLine(this.#partial), ...(this.#markdown?.flush() ?? [])];
    this.#partial = "";
    this.#isAtStart = true;
    return lines;
  }

  #finishLine(raw: string): string[] {
    const line = plainText(raw);
    if (!line.trim()) {
      this.#blankLines++;
      return this.#markdown?.flush() ?? [];
    }
    const gap = this.#buildGap();
    this.#isAtStart = false;
    this.#blankLines = 0;
    return gap.concat(this.#type === "thinking" ? styleThinking(line, this.paint) : (this.#markdown?.push(line) ?? line));
  }

  /** Each block has one blank line before it, and none after it. */
  #buildGap(): string[] {
    return Array(this.#isAtStart ? 1 : this.#blankLines).fill("");
  }
}

/** The lines of a complete reply. */
export function replyLines(text: string, paint: Paint, columns = DEFAULT_COLUMNS): string[] {
  const reply = new ReplyLines(paint, { columns });
  return [...reply.push({ type: "text", text }), ...reply.flush()];
}

/** Claude writes its note before a call as the end of its thinking, and not as text. */
export function getNote({ content }: AssistantMessage): string {
  const thinking = content.findLast((block) => block.type === "thinking");
  return thinking?.native?.type === "thinking" ? (thinking.text.trim().split("\n\n").at(-1) ?? "") : "";
}

import type { MarkedToken, Token, Tokens } from "marked";
import { parseMarkdown, renderInline } from "../markdown.js";
import { layOutTable } from "./markdown-table.js";
import type { Paint } from "./paint.js";

/** A table is aligned in parts of this many rows, so that a long one streams too. */
const MAX_BUFFERED_ROWS = 100;

/** Styles Markdown one line at a time, so that it can be shown as it streams. Only the rows of a table wait for later lines. */
export class MarkdownStream {
  /** The line that opened the current code block. */
  #fence?: string;
  /** A table's header and delimiter row, or one line that may turn out to be a header. */
  #head: string[] = [];
  #rows: string[] = [];
  #isHeadPrinted = false;

  constructor(
    private readonly paint: Paint,
    private readonly surface: { readonly columns: number },
  ) {}

  /** Takes a complete line, and returns the lines that are ready to print. */
  push(line: string): string[] {
    if (this.#fence) {
      const isClosing = closesFence(this.#fence, line);
      if (isClosing) this.#fence = undefined;
      return [isClosing ? this.paint.dim(line) : this.paint.cyan(line)];
    }
    if (line.includes("|") && !opensFence(line)) return this.#pushRow(line);
    if (opensFence(line)) this.#fence = line.trim();
    return [...this.flush(), styleLine(line, this.paint)];
  }

  /** Returns the buffered lines, at the end of a block. */
  flush(): string[] {
    const lines = this.#head.length === 2 ? this.#renderTable() : this.#head.map((line) => styleLine(line, this.paint));
    this.#head = [];
    this.#rows = [];
    this.#isHeadPrinted = false;
    return lines;
  }

  /** The buffered lines as they were written, to show until they are aligned. */
  get buffered(): string[] {
    return [...(this.#isHeadPrinted ? [] : this.#head), ...this.#rows];
  }

  /** Styles a line that is not complete yet. */
  preview(line: string): string {
    return this.#fence ? this.paint.cyan(line) : styleLine(line, this.paint);
  }

  #pushRow(line: string): string[] {
    if (this.#head.length < 2) {
      const ready = this.#head.length && !parseTable([...this.#head, line]) ? this.flush() : [];
      this.#head.push(line);
      return ready;
    }
    if (this.#rows.push(line) < MAX_BUFFERED_ROWS) return [];
    const lines = this.#renderTable();
    this.#rows = [];
    this.#isHeadPrinted = true;
    return lines;
  }

  /** A table that cannot fit the terminal is easier to read without padding. */
  #renderTable(): string[] {
    const { paint } = this;
    const table = parseTable([...this.#head, ...this.#rows]);
    if (table?.rows.length === this.#rows.length) {
      const header = table.header.map(({ tokens }) => paint.bold(styleSpans(tokens, paint)));
      const body = table.rows.map((row) => row.map(({ tokens }) => styleSpans(tokens, paint)));
      const lines = layOutTable([header, ...body], table.align, this.surface.columns, paint);
      if (lines) return [...(this.#isHeadPrinted ? [] : lines.head), ...lines.body];
    }
    return this.buffered.map((line) => styleLine(line, this.paint));
  }
}

function styleSpans(tokens: Token[], { cyan, dim, bold, italic, strikethrough }: Paint): string {
  return renderInline(tokens, { text: String, code: cyan, url: dim, strong: bold, em: italic, del: strikethrough });
}

function styleBlocks(tokens: Token[], paint: Paint): string {
  const parts = (tokens as MarkedToken[]).map((token) => {
    if (token.type === "heading") return paint.bold(paint.underline(styleSpans(token.tokens, paint)));
    if (token.type === "blockquote") return paint.dim("▎ ") + styleBlocks(token.tokens, paint);
    if (token.type === "code" || token.type === "hr") return paint.dim(token.raw);
    if (token.type !== "list") return styleSpans(token.type === "paragraph" ? token.tokens : [token], paint);
    return (token.ordered ? `${token.start}. ` : "• ") + token.items.map((item) => styleBlocks(item.tokens, paint)).join("");
  });
  return parts.join("");
}

function styleLine(line: string, paint: Paint): string {
  const text = line.trimStart();
  return line.slice(0, line.length - text.length) + styleBlocks(parseMarkdown(text), paint);
}

const opensFence = (line: string): boolean => /^\s*[`~]/.test(line) && parseMarkdown(line.trim())[0]?.type === "code";

/** The block is closed if the text after the line is no longer part of it. */
const closesFence = (fence: string, line: string): boolean =>
  /^\s*[`~]/.test(line) && parseMarkdown(`${fence.slice(0, line.length + 1)}\n${line.trim()}\ntext`).length > 1;

function parseTable(lines: string[]): Tokens.Table | undefined {
  const [token] = parseMarkdown(lines.map((line) => line.trim()).join("\n"));
  return token?.type === "table" ? token : undefined;
}

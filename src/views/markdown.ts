// Parses a model's Markdown with `marked`, for the terminal and the HTML report.
import type { MarkedToken, Token, Tokens } from "marked";
import { once } from "../util/async.js";

/** Parsing inline marks takes quadratic time at worst. A longer paragraph is shown as it was written. */
const MAX_INLINE_LENGTH = 4000;
/** Parsing a quote takes quadratic time at worst too. A longer one is split at the next line end. */
const MAX_QUOTE_LENGTH = 10_000;
/** Every row is padded to the width of the header. A wider table is shown as it was written. */
const MAX_TABLE_COLUMNS = 50;
/** The parser's patterns overflow the stack on a paragraph of several megabytes. A longer text is shown as it was written. */
const MAX_LENGTH = 1_000_000;
/** Quotes and lists are parsed by recursion. Deeper ones are shown as they were written. */
const MAX_DEPTH = 8;

const asText = (text: string): Token => ({ type: "text", raw: text, text });
const splitCells = (row: string): string[] =>
  row
    .trim()
    .replace(/^\||\|$/g, "")
    .split(/(?<!\\)\|/);

/** `marked` drops the cells that have no header, as when code in a cell has a `|`. They are kept in the last cell. */
function mergeExtraCells(row: string, columns: number): string {
  const cells = splitCells(row);
  return cells.length > columns ? `|${[...cells.slice(0, columns - 1), cells.slice(columns - 1).join("\\|")].join("|")}|` : row;
}

/** The parser is loaded on first use, since a run that prints to a pipe parses no Markdown. */
const loadParser = once(() => {
  const marked = require("marked") as typeof import("marked");

  /** Raw HTML and link definitions stay text, so that a model can neither add markup nor hide words. */
  class TextTokenizer extends marked.Tokenizer {
    override html = (): undefined => undefined;
    override tag = (): undefined => undefined;
    override def = (): undefined => undefined;

    override table(source: string): Tokens.Table | undefined {
      const columns = splitCells(source.slice(0, source.indexOf("\n"))).length;
      const raw = columns <= MAX_TABLE_COLUMNS && super.table(source)?.raw;
      if (!raw) return undefined;
      const rows = raw.split("\n").map((row) => mergeExtraCells(row, columns));
      const table = super.table(rows.join("\n"));
      return table && { ...table, raw };
    }

    override blockquote(source: string): Tokens.Blockquote | undefined {
      if (!/^ *>/.test(source)) return undefined;
      const end = source.indexOf("\n", MAX_QUOTE_LENGTH);
      return super.blockquote(end < 0 ? source : source.slice(0, end));
    }
  }

  class BoundedLexer extends marked.Lexer {
    #depth = 0;

    override blockTokens<List extends Token[]>(source: string, tokens = [] as Token[] as List, isClipped?: boolean): List {
      if (this.#depth++ < MAX_DEPTH) super.blockTokens(source, tokens, isClipped);
      else tokens.push(asText(source));
      this.#depth--;
      return tokens;
    }

    override inlineTokens(source: string, tokens: Token[] = []): Token[] {
      if (source.length <= MAX_INLINE_LENGTH) return super.inlineTokens(source, tokens);
      tokens.push(asText(source));
      return tokens;
    }
  }

  return (text: string) => new BoundedLexer({ gfm: true, tokenizer: new TextTokenizer() }).lex(text) as MarkedToken[];
});

export function parseMarkdown(text: string): MarkedToken[] {
  return text.length > MAX_LENGTH ? [{ type: "code", raw: text, text }] : loadParser()(text);
}

/** `text`, `code` and `url` receive the model's text and must escape it. The others receive rendered text. */
export type InlineStyles = Record<"text" | "code" | "url" | "strong" | "em" | "del", (text: string) => string>;

/** Models write code without backticks too, such as `a*b*c`, `handlers[0](event)` or `__init__.py`. It must lose no character. */
function isUnquotedCode(token: Token, previous?: Token): boolean {
  return /^(__|~[^~])/.test(token.raw) || (previous?.type === "text" && /[\w/\]]/.test(previous.raw.slice(-1)));
}

/** A link is never clickable: its address is printed after its label. */
export function renderInline(tokens: Token[], styles: InlineStyles): string {
  const parts = (tokens as MarkedToken[]).map((token, index) => {
    if (token.type === "codespan") return styles.code(token.text);
    if (token.type === "text" && token.tokens) return renderInline(token.tokens, styles);
    if (isUnquotedCode(token, tokens[index - 1])) return styles.text(token.raw);
    switch (token.type) {
      case "strong":
      case "em":
      case "del":
        return styles[token.type](renderInline(token.tokens, styles));
      case "link":
      case "image":
        if (!/^!?\[/.test(token.raw)) return styles.text(token.raw);
        return `${renderInline(token.tokens, styles)} ${styles.url(`(${token.href})`)}`;
      case "escape":
        return styles.text(token.text);
      default:
        return styles.text(token.raw);
    }
  });
  return parts.join("");
}

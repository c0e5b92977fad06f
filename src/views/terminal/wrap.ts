import { plainText } from "../../util/plain-text.js";
import type { Paint } from "./paint.js";
import { breakRows, measureWidth } from "./width.js";

/** The prefix by which wrapped rows are indented: a sub-agent's name, a bar, an indent, a bullet. */
const MARGIN = /^(?: +\S.{0,40}? ┆ )? *(?:[│┊▎] )? *(?:[•●↳☐✔▸›*-] |\d+\. )?/;
// biome-ignore lint/suspicious/noControlCharactersInRegex: a row may start with its colours
const SPACE_AT_BREAK = /^((?:\x1b\[[\d;]*m)*) (?! )/;

// biome-ignore lint/suspicious/noControlCharactersInRegex: a piece does not end inside a colour
const PIECE = /(?:\x1b\[[\d;]*m|.){1,250}/gsu;
const MAX_CACHE_ENTRIES = 200;
const cache = new Map<string, string[]>();

/** Measuring characters beyond ASCII is slow, and a partial line is wrapped for each frame. So only its new piece is measured. */
function splitRows(text: string, columns: number): string[] {
  const rows: string[] = [];
  for (const piece of text.match(PIECE) ?? []) {
    const rest = (rows.pop() ?? "") + piece;
    const key = `${columns} ${rest}`;
    const wrapped = cache.get(key) ?? breakRows(rest, columns, { trim: false });
    if (cache.size >= MAX_CACHE_ENTRIES) cache.clear();
    cache.set(key, wrapped);
    rows.push(...wrapped);
  }
  return rows;
}

/** Breaks a line between words, into rows that are no wider than `columns`. */
export function wrap(line: string, columns: number, paint: Paint): string[] {
  const expanded = line.replaceAll("\t", "    ");
  const plain = plainText(expanded);
  if (plain.length <= columns && measureWidth(plain) <= columns) return [expanded];

  const [first = "", ...rest] = splitRows(expanded, columns);
  const start = MARGIN.exec(plain)?.[0] ?? "";
  const margin = measureWidth(start) < columns / 2 ? start.replace(/[^│┊▎┆]+/g, (text) => " ".repeat(measureWidth(text))) : "";
  const continuation = margin && rest.length ? splitRows(rest.join(""), columns - margin.length) : rest;
  const filled = continuation.filter((row) => plainText(row).trim());
  return [first, ...filled.map((row) => (margin.trim() ? paint.dim(margin) : margin) + row.replace(SPACE_AT_BREAK, "$1"))];
}

import wrapAnsi from "wrap-ansi";
import { plainText } from "../../util/plain-text.js";
import type { Paint } from "./paint.js";

/** What a line starts with that its further rows should stay clear of: a sub-agent's name, a bar, an indent, a bullet. */
const MARGIN = /^(?: +\S.{0,40}? ┆ )? *(?:[│┊▎] )? *(?:[•●↳☐✔▸›*-] |\d+\. )?/;
/** Characters that take one column each. */
const NARROW = /^[ -~·…│┊┆•●]*$/;
// biome-ignore lint/suspicious/noControlCharactersInRegex: a row may start with its colours
const SPACE_AT_BREAK = /^((?:\x1b\[[\d;]*m)*) (?! )/;

// biome-ignore lint/suspicious/noControlCharactersInRegex: a piece does not end inside a colour
const PIECE = /(?:\x1b\[[\d;]*m|.){1,250}/gsu;
const MAX_REMEMBERED = 200;
const remembered = new Map<string, string[]>();

/** Measuring characters beyond ASCII is slow, and a growing line is wrapped for each frame. So only its new piece is measured. */
function splitRows(text: string, columns: number): string[] {
  const rows: string[] = [];
  for (const piece of text.match(PIECE) ?? []) {
    const rest = (rows.pop() ?? "") + piece;
    const key = `${columns} ${rest}`;
    const wrapped = remembered.get(key) ?? wrapAnsi(rest, columns, { hard: true, trim: false }).split("\n");
    if (remembered.size >= MAX_REMEMBERED) remembered.clear();
    remembered.set(key, wrapped);
    rows.push(...wrapped);
  }
  return rows;
}

/** Breaks a line between words, into rows that are no wider than `columns`. */
export function wrap(line: string, columns: number, paint: Paint): string[] {
  const expanded = line.replaceAll("\t", "    ");
  const plain = plainText(expanded);
  if (plain.length <= (NARROW.test(plain) ? columns : columns / 2)) return [expanded];

  const [first = "", ...rest] = splitRows(expanded, columns);
  const start = MARGIN.exec(plain)?.[0] ?? "";
  const margin = start.length < columns / 2 ? start.replace(/[^│┊▎┆]/g, " ") : "";
  const further = margin && rest.length ? splitRows(rest.join(""), columns - margin.length) : rest;
  const filled = further.filter((row) => plainText(row).trim());
  return [first, ...filled.map((row) => (margin.trim() ? paint.dim(margin) : margin) + row.replace(SPACE_AT_BREAK, "$1"))];
}

import { shorten } from "../../util/plain-text.js";

/** ASCII and the symbols that odd prints. Each takes one column. */
const NARROW = /^[ -~·…│┊┆•●─→]*$/;

/** The number of terminal columns that a text takes. Colour codes take none. */
export function measureWidth(text: string): number {
  if (NARROW.test(text)) return text.length;
  // The package is loaded on first use, because it builds large Unicode tables.
  return (require("string-width") as typeof import("string-width")).default(text);
}

/** A terminal breaks a line wherever a row is full, but never splits a wide character. */
export const AS_TERMINAL = { wordWrap: false, trim: false };

/** Breaks a text into rows, by default between words. The package is loaded on first use, as the one above is. */
export function breakRows(text: string, columns: number, options: { wordWrap?: boolean; trim?: boolean } = {}): string[] {
  return (require("wrap-ansi") as typeof import("wrap-ansi")).default(text, columns, { hard: true, ...options }).split("\n");
}

/** Shortens a text without colour codes to at most `columns`, with an ellipsis where it is cut. */
export function truncateToWidth(text: string, columns: number): string {
  const start = shorten(text, columns);
  return measureWidth(start) <= columns ? start : `${breakRows(start, columns - 1, AS_TERMINAL)[0]}…`;
}

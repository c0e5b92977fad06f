import type { Paint } from "./paint.js";
import { type Alignment, alignColumns } from "./table.js";
import { breakRows, measureWidth } from "./width.js";

const SEPARATOR = " │ ";
/** A narrower column would break most words. */
const MIN_CELL_WIDTH = 8;

/** The greatest width of a cell at which the table fits. Narrower columns keep their width. */
function findCellWidth(rows: string[][], columns: number): number | undefined {
  const widths = (rows[0] ?? []).map((_, column) => Math.max(...rows.map((row) => measureWidth(row[column] ?? ""))));
  const room = columns - SEPARATOR.length * (widths.length - 1);
  for (let limit = Math.max(columns, MIN_CELL_WIDTH); limit >= MIN_CELL_WIDTH; limit--)
    if (widths.reduce((sum, width) => sum + Math.min(width, limit), 0) <= room) return limit;
  return undefined;
}

function wrapRow(row: string[], width: number): string[][] {
  const cells = row.map((cell) => (measureWidth(cell) <= width ? [cell] : breakRows(cell, width)));
  const height = Math.max(...cells.map((lines) => lines.length));
  return Array.from({ length: height }, (_, index) => cells.map((lines) => lines[index] ?? ""));
}

/** The head ends with the rule below it. */
type TableLines = { head: string[]; body: string[] };

/** Aligns a table whose first row is its header, and wraps long cells. Returns undefined if it has too many columns to fit. */
export function layOutTable(rows: string[][], alignments: Alignment[], columns: number, paint: Paint): TableLines | undefined {
  const width = findCellWidth(rows, columns);
  if (width === undefined) return undefined;
  const wrapped = rows.map((row) => wrapRow(row, width));
  const aligned = alignColumns(wrapped.flat(), alignments);
  const rule = (aligned[0] ?? []).map((cell) => "─".repeat(measureWidth(cell))).join("─┼─");
  const body = aligned.map((cells) => cells.join(paint.dim(SEPARATOR)).trimEnd());
  return { head: [...body.splice(0, wrapped[0]?.length), paint.dim(rule)], body };
}

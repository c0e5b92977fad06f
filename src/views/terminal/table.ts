import { measureWidth } from "./width.js";

export type Alignment = "left" | "center" | "right" | null;

/** Pads each cell to the width of its column. */
export function alignColumns(rows: string[][], alignments: Alignment[] = []): string[][] {
  const widths = (rows[0] ?? []).map((_, column) => rows.reduce((max, row) => Math.max(max, measureWidth(row[column] ?? "")), 0));
  return rows.map((row) =>
    row.map((cell, column) => {
      const padding = Math.max(0, (widths[column] ?? 0) - measureWidth(cell));
      const before = { left: 0, center: Math.floor(padding / 2), right: padding }[alignments[column] ?? "left"];
      return " ".repeat(before) + cell + " ".repeat(padding - before);
    }),
  );
}

/** One line for each row, with the columns aligned. */
export function table(rows: string[][], alignments?: Alignment[]): string[] {
  return alignColumns(rows, alignments).map((cells) => cells.join("  ").trimEnd());
}

import type { RestoredFile } from "../../core/events.js";
import { oneLine, plainText } from "../../util/plain-text.js";
import { type Paint, paintDiffLine } from "./paint.js";

export function formatRestored(files: RestoredFile[], paint: Paint): string[] {
  return files.map(({ path, action }) => `${paint.dim(action.padEnd(8))} ${oneLine(path)}`);
}

export function formatFileDiffs(diffs: { path: string; status: string; hunks?: string }[], paint: Paint): string[] {
  const paintLine = (line: string): string => paintDiffLine(line, paint, paint.dim);
  return diffs.flatMap(({ path, status, hunks }) => [
    `${paint.bold(oneLine(path))} ${paint.dim(hunks === undefined ? `${status} (binary, or too large to show)` : status)}`,
    ...(hunks ? plainText(hunks).split("\n").map(paintLine) : []),
  ]);
}

import { isBinary } from "../../media/detect.js";

export const MAX_DIFFED = 512 * 1024;
const CONTEXT_LINES = 3;
const DIFF_TIMEOUT_MS = 500;

/** Returns the hunks of a unified diff, unless it would be too large to help a person. Both texts start at `firstLine`. */
export async function buildDiff(before: Buffer, after: Buffer, firstLine = 1): Promise<string | undefined> {
  if (before.length + after.length > MAX_DIFFED || isBinary(before) || isBinary(after)) return undefined;
  const { structuredPatch } = await import("diff");
  const options = { context: CONTEXT_LINES, timeout: DIFF_TIMEOUT_MS };
  const patch = structuredPatch("", "", before.toString(), after.toString(), "", "", options);
  // A side without lines starts at the line before.
  const range = (start: number, length: number): string => `${start + firstLine - (length ? 1 : 2)},${length}`;
  const hunks = patch?.hunks.flatMap(({ oldStart, oldLines, newStart, newLines, lines }) => [
    `@@ -${range(oldStart, oldLines)} +${range(newStart, newLines)} @@`,
    ...lines,
  ]);
  return hunks?.join("\n");
}

/** Returns the number of the line that holds the byte at `position`. */
export function findLineNumber(content: Buffer, position: number): number {
  let line = 1;
  for (let at = content.indexOf(10); at >= 0 && at < position; at = content.indexOf(10, at + 1)) line++;
  return line;
}

/** Returns the diff of a large file, of which only the bytes from `start` to `end` have changed. */
export function diffAround(before: Buffer, after: Buffer, start: number, end: number): Promise<string | undefined> {
  let [from, to] = [start, end];
  for (let line = 0; line <= CONTEXT_LINES; line++) {
    from = from > 1 ? before.lastIndexOf("\n", from - 2) + 1 : 0;
    to = before.indexOf("\n", to) + 1 || before.length;
  }
  const changed = after.subarray(from, to + after.length - before.length);
  return buildDiff(before.subarray(from, to), changed, findLineNumber(before, from));
}

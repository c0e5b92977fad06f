// Explains a failed edit: finds the text that is most like `old_text`, and the first difference.
import { shorten } from "../../util/plain-text.js";

const MAX_SHOWN_LINES = 12;
const MAX_SHOWN_LENGTH = 300;
const MAX_COMPARED_LINES = 50;
const MIN_SIMILARITY = 0.5;
const EXCERPT_LENGTH = 30;

const simplify = (line: string): string => line.normalize("NFKC").replace(/\s+/g, "").toLowerCase();

function listTrigrams(text: string): string[] {
  return Array.from({ length: Math.max(0, Math.min(text.length, MAX_SHOWN_LENGTH) - 2) }, (_, at) => text.slice(at, at + 3));
}

/** Returns the start at which most text is in equal lines. White space and case do not count. */
function alignByLines(lines: string[], wanted: string[]): number | undefined {
  const scores = new Map<number, number>();
  wanted.slice(0, MAX_COMPARED_LINES).forEach((text, offset) => {
    // A line such as "}" is everywhere.
    if (text.length < 3) return;
    for (let at = lines.indexOf(text, offset); at >= 0; at = lines.indexOf(text, at + 1)) {
      scores.set(at - offset, (scores.get(at - offset) ?? 0) + text.length);
    }
  });
  return [...scores].sort((a, b) => b[1] - a[1])[0]?.[0];
}

/** Returns the start at which the longest wanted line meets the line that is most like it. */
function alignByTrigrams(lines: string[], wanted: string[]): number | undefined {
  const longest = wanted.reduce((best, text) => (text.length > best.length ? text : best));
  const offset = wanted.indexOf(longest);
  const trigrams = listTrigrams(longest);
  let best: { start?: number; shared: number } = { shared: trigrams.length * MIN_SIMILARITY - 0.5 };
  for (let at = offset; at < lines.length && trigrams.length; at++) {
    const shared = trigrams.filter((trigram) => lines[at]?.includes(trigram)).length;
    if (shared > best.shared) best = { start: at - offset, shared };
  }
  return best.start;
}

/** Names the first character too, if it is hard to see or looks like another. */
function describeRest(rest: string): string {
  const code = rest.codePointAt(0);
  if (code === undefined) return "the end of the line";
  const name = code === 9 ? "a tab" : `U+${code.toString(16).toUpperCase().padStart(4, "0")}`;
  return `"${shorten(rest, EXCERPT_LENGTH)}"${code > 126 || code < 32 ? ` (starting with ${name})` : ""}`;
}

/** Finds the longest start of `wanted` in the line, and returns its position and length. */
function findLongestPrefix(line: string, wanted: string, mayStartInside: boolean): { at: number; length: number } {
  let [at, length] = [0, 0];
  for (; length < wanted.length; length++) {
    if (line[at + length] === wanted[length]) continue;
    const next = mayStartInside ? line.indexOf(wanted.slice(0, length + 1), at) : -1;
    if (next < 0) break;
    at = next;
  }
  return { at, length };
}

function describeDifference(lines: string[], wanted: string[], start: number): string {
  for (const [index, text] of wanted.entries()) {
    const line = lines[start + index];
    if (line === undefined) return "The file ends before old_text does.";
    const { at, length } = findLongestPrefix(line, text, index === 0 && !/^\s/.test(text));
    // The first line of several may be the end of a line, and the last may be the start of one.
    const fitsWhole = index === 0 ? line.endsWith(text) : line === text;
    if (index === wanted.length - 1 ? length === text.length : fitsWhole) continue;
    const [has, wants] = [line.slice(at + length), text.slice(length)].map(describeRest);
    const kind = line.trim() === text.trim() ? " in white space" : "";
    return `Line ${start + index + 1} differs${kind} at column ${at + length + 1}: the file has ${has} where old_text has ${wants}.`;
  }
  return "";
}

/** Returns nothing if no part of the content is like the text. */
export function describeNearMatch(content: string, text: string): string | undefined {
  const [lines = [], wanted = []] = [content, text].map((each) => each.split(/\r?\n/));
  const [simpleLines = [], simpleWanted = []] = [lines, wanted].map((each) => each.map(simplify));
  const start = alignByLines(simpleLines, simpleWanted) ?? alignByTrigrams(simpleLines, simpleWanted);
  if (start === undefined) return undefined;
  const shown = lines
    .slice(start, start + Math.min(wanted.length - (wanted.at(-1) ? 0 : 1), MAX_SHOWN_LINES))
    .map((line) => shorten(line, MAX_SHOWN_LENGTH));
  return `${describeDifference(lines, wanted, start)} The nearest text, from line ${start + 1}:\n${shown.join("\n")}`.trimStart();
}

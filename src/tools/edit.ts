import { REDACTED } from "../core/redact.js";
import { defineBuiltin, parameters } from "./builtin.js";
import { diffAround } from "./diff.js";

const [LF, CR] = [10, 13];

type Span = [start: number, end: number];

/** Where the lines end if they follow from `at`, each after an LF or a CRLF; else -1. */
function endOfLines(content: Buffer, lines: Buffer[], at: number): number {
  let position = at;
  for (const line of lines) {
    if (content[position] === CR) position++;
    if (content[position++] !== LF || !line.equals(content.subarray(position, position + line.length))) return -1;
    position += line.length;
  }
  return position;
}

/** Works on bytes, so that all around a match stays as it was, whatever its encoding. */
function findSpans(content: Buffer, text: string, mayOverlap: boolean): Span[] {
  const [first = Buffer.alloc(0), ...rest] = text.split(/\r?\n/).map((line) => Buffer.from(line));
  const anchor = first.length ? first : LF;
  const spans: Span[] = [];
  for (let at = content.indexOf(anchor); at >= 0; ) {
    const end = endOfLines(content, rest, at + first.length);
    const start = !first.length && content[at - 1] === CR && at > (spans.at(-1)?.[1] ?? 0) ? at - 1 : at;
    if (end >= 0) spans.push([start, end]);
    at = content.indexOf(anchor, end < 0 || mayOverlap ? at + 1 : end);
  }
  return spans;
}

function replaceSpans(content: Buffer, spans: Span[], text: string): Buffer {
  const asGiven = Buffer.from(text);
  const withCrlf = Buffer.from(text.replace(/\r?\n/g, "\r\n"));
  const pieces: Buffer[] = [];
  let from = 0;
  let lineEnd = -1;
  for (const [start, end] of spans) {
    // New lines end as the line in which the match stands does, or, for a last line without an end, as the one before.
    if (lineEnd < start) lineEnd = content.indexOf(LF, start) >>> 0;
    const usesCrlf = content[(lineEnd < content.length ? lineEnd : content.lastIndexOf(LF)) - 1] === CR;
    pieces.push(content.subarray(from, start), usesCrlf ? withCrlf : asGiven);
    from = end;
  }
  return Buffer.concat([...pieces, content.subarray(from)]);
}

function whyNoMatch(content: Buffer, text: string): string {
  if (text.includes(REDACTED)) return `${REDACTED} stands for a secret: leave that part out of old_text.`;
  const firstLine = text.trim().split("\n")[0]?.trim() ?? "";
  return content.includes(firstLine)
    ? "Its first line is there, so check the rest, and the white space."
    : "Read the file again, and copy it exactly.";
}

export const editTool = defineBuiltin<{ path: string; old_text: string; new_text: string; all?: boolean }>({
  name: "edit",
  description: "Replace exact text in a file. old_text must match once, unless all is true.",
  parameters: parameters(
    {
      path: { type: "string" },
      old_text: { type: "string", minLength: 1 },
      new_text: { type: "string" },
      all: { type: "boolean" },
    },
    "path",
    "old_text",
    "new_text",
  ),
  effect: "write",
  async execute({ path, old_text, new_text, all = false }, { sandbox: { workspace }, attach }) {
    workspace.writable(path);
    const file = await workspace.open(path);
    const before = await file.readFile().finally(() => file.close());
    const spans = findSpans(before, old_text, !all);
    const [first, last] = [spans[0], spans.at(-1)];
    if (!first || !last) throw new Error(`old_text is not in ${path}. ${whyNoMatch(before, old_text)}`);
    if (spans.length > 1 && !all)
      throw new Error(`old_text matches ${spans.length} times in ${path}. Add the lines around it, or set all.`);

    const after = replaceSpans(before, spans, new_text);
    workspace.write(path, after);
    attach({ diff: await diffAround(before, after, first[0], last[1]) });
    return { path, replacements: spans.length };
  },
});

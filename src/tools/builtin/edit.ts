import { isUtf8 } from "node:buffer";
import { REDACTED } from "../../core/redact.js";
import { unique } from "../../util/json.js";
import { MAX_FILE_BYTES, TooLargeError } from "../../util/size-limits.js";
import { quote } from "../../util/words.js";
import { defineBuiltin, parameters, TEXT, type Toolbox } from "./define.js";
import { diffAround, findLineNumber } from "./diff.js";
import { describeNearMatch } from "./near-match.js";
import { describeInvalidText } from "./read.js";

const [LF, CR] = [10, 13];
const UTF_16_MARKS = ["fffe", "feff"];
const MAX_COUNTED = 1000;
const MAX_NAMED_MATCHES = 10;
const MAX_COMPARED_BYTES = 2 * 1024 * 1024;

type Edit = { path: string; old_text: string; new_text: string; all?: boolean };
type Span = [start: number, end: number];

/** Returns where the lines end if they follow from `at`, each after an LF or a CRLF. Otherwise it returns -1. */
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
function* findSpans(content: Buffer, text: string, mayOverlap: boolean): Generator<Span> {
  const [first = Buffer.alloc(0), ...rest] = text.split(/\r?\n/).map((line) => Buffer.from(line));
  const anchor = first.length ? first : LF;
  let lastEnd = 0;
  for (let at = content.indexOf(anchor); at >= 0; ) {
    const end = endOfLines(content, rest, at + first.length);
    if (end >= 0) yield [!first.length && content[at - 1] === CR && at > lastEnd ? at - 1 : at, end];
    lastEnd = Math.max(lastEnd, end);
    at = content.indexOf(anchor, end < 0 || mayOverlap ? at + 1 : end);
  }
}

/** Returns where the text matches, also with overlaps, and stops after one more than `MAX_COUNTED`. */
function findStarts(content: Buffer, text: string): number[] {
  const starts: number[] = [];
  for (const [start] of findSpans(content, text, true)) if (starts.push(start) > MAX_COUNTED) break;
  return starts;
}

/** There may be millions of matches, so none is kept. `changed` reaches from the first to the last. */
function replaceAll(content: Buffer, { old_text, new_text: text }: Edit): { after: Buffer; replacements: number; changed: Span } {
  const asGiven = Buffer.from(text);
  const withCrlf = Buffer.from(text.replace(/\r?\n/g, "\r\n"));
  const lastLineEnd = content.lastIndexOf(LF);
  const changed: Span = [0, 0];
  let after = Buffer.allocUnsafe(content.length + withCrlf.length);
  let size = 0;
  let replacements = 0;
  let lineEnd = -1;
  for (const [start, end] of findSpans(content, old_text, false)) {
    // New lines use the line ending of the matched line, or of the line before it if it has none.
    if (lineEnd < start) lineEnd = start > lastLineEnd ? lastLineEnd : content.indexOf(LF, start);
    const replacement = lineEnd > 0 && content[lineEnd - 1] === CR ? withCrlf : asGiven;
    const needed = size + replacement.length + content.length - changed[1];
    if (needed > after.length) after = Buffer.concat([after], Math.ceil(needed * 1.5));
    size += content.copy(after, size, changed[1], start);
    size += replacement.copy(after, size);
    if (!replacements++) changed[0] = start;
    changed[1] = end;
  }
  size += content.copy(after, size, changed[1]);
  return { after: after.subarray(0, size), replacements, changed };
}

function nameLines(content: Buffer, starts: number[]): string {
  const lines = unique(starts.slice(0, MAX_NAMED_MATCHES).map((start) => findLineNumber(content, start)));
  return `${lines.length > 1 ? "lines" : "line"} ${lines.join(", ")}${starts.length > MAX_NAMED_MATCHES ? ", …" : ""}`;
}

function explainNoMatch(content: Buffer, { path, old_text, new_text }: Edit, { redactor, maySearch }: Toolbox): string {
  if (old_text.includes(REDACTED)) return `${REDACTED} replaces a secret: leave that part out of old_text.`;
  // An error must not show what the rules keep the model from reading.
  const mayShow = content.length <= MAX_COMPARED_BYTES && maySearch({ path, start: "/" });
  const applied = mayShow && new_text.trim().length > 10 ? findStarts(content, new_text) : [];
  const near = mayShow ? describeNearMatch(redactor.text(content.toString()), old_text) : undefined;
  const encoding = isUtf8(content) ? "" : `${describeInvalidText(path)} `;
  const isThere = applied.length ? `new_text is already there, at ${nameLines(content, applied)}. ` : "";
  return encoding + isThere + (near ?? "Read the file again, and copy it exactly.");
}

/** Works out the new content, and writes nothing. */
async function prepareEdit(edit: Edit, toolbox: Toolbox): Promise<{ after: Buffer; replacements: number; diff?: string }> {
  const { path, old_text, new_text, all = false } = edit;
  const { workspace } = toolbox.sandbox;
  workspace.writable(path);
  const file = await workspace.open(path);
  const reading = file.stat().then(({ size }) => (size > MAX_FILE_BYTES ? undefined : file.readFile()));
  const before = await reading.finally(() => file.close());
  if (!before) throw new TooLargeError(path, MAX_FILE_BYTES);
  if (UTF_16_MARKS.includes(before.toString("hex", 0, 2)))
    throw new Error(`${path} is in UTF-16, which edit cannot change. Use a command that knows its encoding.`);
  const starts = findStarts(before, old_text);
  if (!starts.length) throw new Error(`old_text is not in ${path}. ${explainNoMatch(before, edit, toolbox)}`);
  if (starts.length > 1 && !all) {
    const times = starts.length > MAX_COUNTED ? `more than ${MAX_COUNTED}` : starts.length;
    const lines = nameLines(before, starts);
    throw new Error(`old_text matches ${times} times in ${path}, at ${lines}. Add the lines around it, or set all.`);
  }
  // ASCII is the same in the usual older encodings. UTF-8 for any other character would be garbled there.
  const foreign = isUtf8(before) ? undefined : [...new_text].find((each) => each > "\x7f" && !before.includes(each));
  if (foreign) {
    throw new Error(
      `${path} is not valid UTF-8, and edit would write ${quote(foreign)} as UTF-8. Nothing was changed. ` +
        "Keep new_text to ASCII, as with an escape, or change the file with a command that knows its encoding.",
    );
  }

  const { after, replacements, changed } = replaceAll(before, edit);
  return { after, replacements, diff: await diffAround(before, after, ...changed) };
}

export const editTool = defineBuiltin<Edit>({
  name: "edit",
  description: "Replace exact text in a file. old_text must match once, unless all is true.",
  parameters: parameters(["path", "old_text", "new_text"], {
    path: TEXT,
    old_text: { ...TEXT, minLength: 1 },
    new_text: TEXT,
    all: { type: "boolean" },
  }),
  traits: { access: "write", targets: ["path"] },
  display: { subject: ({ path }) => path },
  preview: async (args, toolbox) => (await prepareEdit(args, toolbox)).diff,
  async execute(args, context) {
    const { after, replacements, diff } = await prepareEdit(args, context);
    context.sandbox.workspace.write(args.path, after);
    context.attach({ diff });
    return { path: args.path, replacements };
  },
});

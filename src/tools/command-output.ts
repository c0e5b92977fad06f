// Turns a stream of a command into the text that the model sees.
import { type Ends, redactEnds } from "../core/ends.js";
import type { Redactor } from "../core/redact.js";
import { removeEscapeSequences } from "../util/plain-text.js";
import { takeHead, takeTail } from "../util/truncate.js";

/** Errors and summaries come last, so the start gets little. */
const HEAD_SHARE = 0.2;

const countLineEnds = (text: string): number => text.split("\n").length - 1;

/** Colour codes go first, since one in the middle of a secret would hide that from redaction. */
export function cleanOutput(output: Ends, redactor: Redactor): Ends {
  return redactEnds({ ...output, head: removeEscapeSequences(output.head), tail: removeEscapeSequences(output.tail) }, redactor);
}

/**
 * Keeps about `bytes`, in whole lines unless that would lose more than half. `missing` names the lines that are not shown whole.
 */
export function cutOutput({ head, tail, lineEnds }: Ends, bytes: number): { text: string; missing: string } {
  const first = takeHead(head, Math.floor(bytes * HEAD_SHARE));
  const last = takeTail(tail || head, bytes - Buffer.byteLength(first));
  const [startEnd, endStart] = [first.lastIndexOf("\n") + 1, last.indexOf("\n") + 1];
  const start = startEnd > first.length / 2 ? first.slice(0, startEnd) : first;
  const isEndAligned = endStart > 0 && endStart < last.length / 2;
  const end = isEndAligned ? last.slice(endStart) : last;

  const from = countLineEnds(start) + 1;
  const to = lineEnds - countLineEnds(end) + (isEndAligned ? 0 : 1);
  const missing = from < to ? `lines ${from}-${to}` : `part of line ${from}`;
  return { text: `${start}${start.endsWith("\n") ? "" : "\n"}[… ${missing} cut …]\n${end}`, missing };
}

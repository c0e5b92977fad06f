import { type Ends, redactEnds } from "../core/ends.js";
import type { Redactor } from "../core/redact.js";
import type { Thread } from "../core/thread.js";
import { UNKNOWN_OUTCOME } from "../core/thread-state.js";
import type { Finished, ForegroundCommand } from "../sandbox/command.js";
import type { Sandbox } from "../sandbox/sandbox.js";
import { WATCHED_BYTES } from "../sandbox/supervisor/protocol.js";
import { type Duration, formatDuration } from "../util/duration.js";
import { removeEscapeSequences } from "../util/plain-text.js";
import { sum } from "../util/sum.js";
import { takeHead, takeTail } from "../util/truncate.js";

/** A long output is mostly a log, which every later request would carry. */
const CUT_OUTPUT_BYTES = 12_000;

interface TimedCommand extends ForegroundCommand {
  /** This names what raises the timeout, for the hint. */
  timeoutKey: string;
}

/** A script or a list of arguments that a file declares. */
export interface Script extends Omit<TimedCommand, "timeoutMs"> {
  timeout?: Duration;
  credentials?: string[];
  /** These variables were left out of `env`, since they cannot hold their values. */
  lostVariables?: string[];
  /** A guard decides whether a call may run, so it must not run without one of its variables. */
  isGuard?: boolean;
  /** The runner calls this once nothing keeps the script from starting. */
  onStart?(): Promise<unknown>;
}

/** Rejects if the script cannot start or the signal aborts. A command tool gives no `thread`, since its call has a checkpoint. */
export type RunScript = (script: Script, site: { thread?: Thread; signal: AbortSignal }) => Promise<Finished>;

/** Errors and summaries come last, so the start gets little. */
const HEAD_SHARE = 0.2;

const countLineEnds = (text: string): number => text.split("\n").length - 1;

/** Colour codes go first, since one in the middle of a secret would hide that from redaction. */
export function cleanOutput(output: Ends, redactor: Redactor): Ends {
  return redactEnds({ ...output, head: removeEscapeSequences(output.head), tail: removeEscapeSequences(output.tail) }, redactor);
}

/** The end of a running command's output may begin and stop in the middle of a secret, so both edges are left out. */
export function cleanLiveOutput(tail: string, redactor: Redactor): string {
  const text = redactor.stream().push(removeEscapeSequences(tail));
  return Buffer.byteLength(tail) < WATCHED_BYTES ? text : text.slice(redactor.maxSecretLength + 3);
}

/** Keeps about `bytes`, in whole lines unless that would lose more than half. `missing` names the lines that were cut. */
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

export async function runTimed(command: TimedCommand, sandbox: Sandbox, signal: AbortSignal): Promise<Finished> {
  const finished = await sandbox.run(command, signal);
  const { timeoutMs, timeoutKey } = command;
  if (finished.timedOut)
    finished.hints.push(`The command was ended after ${formatDuration(timeoutMs)}. To allow more, raise ${timeoutKey}.`);
  return finished;
}

type ResultOptions = { redactor: Redactor; maxResultBytes: number };

/** Turns what a command printed into the result that the model sees. One that was stopped has an `error`, and no exit code. */
export function toCommandResult(finished: Finished, { redactor, maxResultBytes }: ResultOptions) {
  const hints = [...finished.hints];
  const streams = (["stdout", "stderr"] as const).map((name) => {
    const clean = cleanOutput(finished[name], redactor);
    return { name, clean, bytes: clean.tail ? Infinity : Buffer.byteLength(clean.head) };
  });
  const total = sum(streams.map(({ bytes }) => bytes));
  // Each stream may have half, and whatever the other does not need.
  const cut = total > maxResultBytes ? streams.filter(({ bytes }) => bytes > maxResultBytes / 2) : [];
  const whole = streams.find((stream) => !cut.includes(stream))?.bytes ?? 0;
  const keptBytes = Math.floor(Math.min(CUT_OUTPUT_BYTES, maxResultBytes - whole) / cut.length);
  const [stdout = "", stderr = ""] = streams.map((stream) => {
    const { name, clean } = stream;
    if (clean.hasInvalidBytes) hints.push(`${name} is not valid UTF-8: \ufffd stands for the bytes that are not.`);
    if (!cut.includes(stream)) return clean.head;
    const { text, missing } = cutOutput(clean, keptBytes);
    const saved = `Up to 16 MB of it is in "$ODD_OUTPUT/${finished[name].file}", for file tools and commands.`;
    hints.push(`${name} was cut (${missing}). ${finished[name].file ? saved : "Send it to a file to see the rest."}`);
    return text;
  });
  const ending = finished.wasStopped ? { error: UNKNOWN_OUTCOME } : { exit_code: finished.code };
  const flags = { ...(finished.timedOut && { timed_out: true }), ...(cut.length > 0 && { truncated: true }) };
  return { ...ending, stdout, stderr, ...flags, ...(hints.length > 0 && { hint: hints.join(" ") }) };
}

export const succeeded = ({ code, timedOut }: Finished): boolean => code === 0 && !timedOut;

/** Returns what a failed hook, check or script of a test printed. */
export function describeCommandFailure(finished: Finished, options: ResultOptions): string {
  const { stdout, stderr, hint } = toCommandResult(finished, options);
  const printed = [stdout.trim(), stderr.trim(), hint].filter(Boolean).join("\n");
  return printed || `It printed nothing, and exited with ${finished.code}.`;
}

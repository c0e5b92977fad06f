import type { Ends } from "../core/ends.js";
import type { Command } from "../sandbox/sandbox.js";
import { formatDuration } from "../util/duration.js";
import type { Toolbox } from "./builtin/define.js";
import { cleanOutput, cutOutput } from "./command-output.js";

/** A long output is mostly a log, which every later request would carry. */
const CUT_OUTPUT_BYTES = 12_000;

type CommandResult = {
  exit_code: number;
  stdout: string;
  stderr: string;
  timed_out?: true;
  truncated?: true;
  hint?: string;
};

interface TimedCommand extends Command {
  stdin?: string;
  timeoutMs: number;
  /** What raises the timeout. */
  timeoutKey: string;
}

const measure = ({ head, tail }: Ends): number => (tail ? Infinity : Buffer.byteLength(head));

/** Runs a command in the sandbox, and words its result for the model. Shell, command tools, hooks and checks all come here. */
export async function runCommand(
  command: TimedCommand,
  toolbox: Pick<Toolbox, "sandbox" | "redactor" | "commandEnv" | "maxResultBytes">,
  signal: AbortSignal,
): Promise<CommandResult> {
  const env = { ...toolbox.commandEnv, ...command.env };
  const { code, timedOut, stdout, stderr, hints } = await toolbox.sandbox.run({ ...command, env }, signal);
  if (timedOut)
    hints.push(`The command was ended after ${formatDuration(command.timeoutMs)}. To allow more, raise ${command.timeoutKey}.`);

  const { redactor, maxResultBytes } = toolbox;
  const streams = Object.entries({ stdout, stderr }).map(([name, output]) => {
    const clean = cleanOutput(output, redactor);
    return { name, file: output.file, clean, bytes: measure(clean) };
  });
  const total = streams.reduce((sum, { bytes }) => sum + bytes, 0);
  // Each stream may have half, and whatever the other does not need.
  const cut = total > maxResultBytes ? streams.filter(({ bytes }) => bytes > maxResultBytes / 2) : [];
  const whole = streams.find((stream) => !cut.includes(stream))?.bytes ?? 0;
  const keptBytes = Math.floor(Math.min(CUT_OUTPUT_BYTES, maxResultBytes - whole) / cut.length);
  const [shownOut = "", shownErr = ""] = streams.map((stream) => {
    const { name, file, clean } = stream;
    if (clean.hasInvalidBytes) hints.push(`${name} is not valid UTF-8: \ufffd stands for the bytes that are not.`);
    if (!cut.includes(stream)) return clean.head;
    const { text, missing } = cutOutput(clean, keptBytes);
    const saved = `Up to 16 MB of it is in "$ODD_OUTPUT/${file}", for file tools and commands.`;
    hints.push(`${name} was cut (${missing}). ${file ? saved : "Send it to a file to see the rest."}`);
    return text;
  });
  return {
    exit_code: code,
    stdout: shownOut,
    stderr: shownErr,
    ...(timedOut && { timed_out: true }),
    ...(cut.length ? { truncated: true } : {}),
    ...(hints.length > 0 && { hint: hints.join(" ") }),
  };
}

/** The output of a failed hook or check, for the model. */
export function describeCommandFailure({ exit_code, stdout, stderr, hint }: CommandResult): string {
  return [stdout.trim(), stderr.trim(), hint].filter(Boolean).join("\n") || `It printed nothing, and exited with ${exit_code}.`;
}

export const succeeded = (result: CommandResult): boolean => result.exit_code === 0 && !result.timed_out;

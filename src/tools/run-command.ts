import { showEnds } from "../core/ends.js";
import type { Command } from "../sandbox/sandbox.js";
import { formatDuration } from "../util/duration.js";
import { RESULT_BYTES } from "../util/truncate.js";
import type { Toolbox } from "./builtin/define.js";

export type CommandResult = {
  exit_code: number;
  stdout: string;
  stderr: string;
  timed_out?: true;
  truncated?: true;
  hint?: string;
};

export interface TimedCommand extends Command {
  stdin?: string;
  timeoutMs: number;
  /** What raises the timeout. */
  timeoutKey: string;
}

/** Runs a command in the sandbox, and words its result for the model. Shell, command tools, hooks and checks all come here. */
export async function runCommand(
  command: TimedCommand,
  toolbox: Pick<Toolbox, "sandbox" | "redactor" | "commandEnv">,
  signal: AbortSignal,
): Promise<CommandResult> {
  const env = { ...toolbox.commandEnv, ...command.env };
  const { code, timedOut, stdout, stderr, hints } = await toolbox.sandbox.run({ ...command, env }, signal);
  if (timedOut)
    hints.push(`The command was ended after ${formatDuration(command.timeoutMs)}. To allow more, raise ${command.timeoutKey}.`);

  let truncated = false;
  const [shownOut = "", shownErr = ""] = Object.entries({ stdout, stderr }).map(([name, output]) => {
    // Each stream may have half, and whatever the other does not need.
    const other = output === stdout ? stderr : stdout;
    const { text, isCut } = showEnds(output, RESULT_BYTES - Math.min(other.bytes, RESULT_BYTES / 2), toolbox.redactor);
    if (isCut) {
      truncated = true;
      const saved = `Up to 16 MB of it is in "$ODD_OUTPUT/${output.file}", for commands such as grep and sed.`;
      hints.push(`${name} was cut. ${output.file ? saved : "Send it to a file to see the rest."}`);
    }
    return text;
  });
  return {
    exit_code: code,
    stdout: shownOut,
    stderr: shownErr,
    ...(timedOut && { timed_out: true }),
    ...(truncated ? { truncated: true } : {}),
    ...(hints.length > 0 && { hint: hints.join(" ") }),
  };
}

/** The output of a failed hook or check, for the model. */
export function describeCommandFailure({ exit_code, stdout, stderr, hint }: CommandResult): string {
  return [stdout.trim(), stderr.trim(), hint].filter(Boolean).join("\n") || `It printed nothing, and exited with ${exit_code}.`;
}

export const succeeded = (result: CommandResult): boolean => result.exit_code === 0 && !result.timed_out;

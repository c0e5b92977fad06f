import type { Statement } from "unbash";
import type { CheckContext } from "./subject.js";

/** Signs that the author has thought about the exit code of an earlier line. */
const HANDLES_FAILURE = /\bset\s+(?:[-+]\w+\s+(?:pipefail\s+)?)*-[a-z]*e|\berrexit\b|\b(exit|trap)\b|\$\?/;
/** Commands that test nothing. */
const NEVER_FAILS = /^(echo|printf|export|unset|set|shopt|true|:)$/;

function mayFail({ command, background }: Statement): boolean {
  if (background || command.type === "Function") return false;
  if (command.type === "AndOr") return command.operators.at(-1) !== "||";
  return command.type !== "Command" || (command.name !== undefined && !NEVER_FAILS.test(command.name.value));
}

/** The exit code of a script is that of its last command, so `npm run lint` on an earlier line checks nothing. */
export async function noteIgnoredFailures({ tree, reader }: CheckContext): Promise<void> {
  for (const check of tree.get("checks")?.items ?? []) {
    const { value, place } = check.get("run") ?? check;
    const script = String(value).trim();
    if (!script.includes("\n") || HANDLES_FAILURE.test(script.replace(/^[ \t]*#.*/gm, ""))) continue;
    const { commands } = (await import("unbash")).parse(script);
    if (!commands.slice(0, -1).some(mayFail)) continue;
    const hint = "start it with `set -e`, or make each line a check of its own";
    reader.problems.note(place, "ignored-failure", "only the last line of this check can fail the run", hint);
  }
}

import type { Thread } from "../core/thread.js";
import type { Toolbox } from "../tools/builtin/define.js";
import { SANDBOX_TIMEOUT } from "../tools/builtin/shell.js";
import { runTimed, toCommandResult } from "../tools/run-command.js";
import { errorMessage, UserError } from "../util/errors.js";

/** Runs a command that the user has typed, and records what `shell` would return. No rule, hook or checkpoint applies to it. */
export async function runUserCommand(command: string, toolbox: Toolbox, thread: Thread, signal: AbortSignal): Promise<void> {
  const { commandEnv: env, timeoutMs, sandbox } = toolbox;
  // The sandbox of an agent that has no commands of its own starts only now.
  for (const warning of await sandbox.start()) await thread.warn(warning);
  const timed = { run: command, env, timeoutMs, timeoutKey: SANDBOX_TIMEOUT, keepsOutputIfStopped: true };
  const finished = await runTimed(timed, sandbox, signal).catch((error: unknown) => {
    throw new UserError(errorMessage(error));
  });
  await thread.record({ type: "user.ran", command, result: toCommandResult(finished, toolbox) });
}

// What a sandbox is asked to run, and what comes of it.
import type { Exit, Run } from "./supervisor/protocol.js";

export interface Command {
  /** A shell script, or a program and its arguments. */
  run: string | string[];
  env?: Record<string, string>;
  cwd?: string;
}

export type Program = Command & { run: string[] };

export interface ForegroundCommand extends Command, Pick<Run, "stdin" | "timeoutMs" | "tailBytes"> {
  /** If this is set, a command that the signal has stopped gives its output so far, and does not reject. */
  keepsOutputIfStopped?: boolean;
}

export interface Finished extends Exit {
  /** Why the sandbox may have stopped the command. */
  hints: string[];
  wasStopped?: boolean;
}

import { spawnSync } from "node:child_process";
import type { Environment } from "../../util/environment.js";

interface GitOptions {
  cwd: string;
  /** git gets only these variables, so without HOME it reads none of the user's config. */
  env?: Environment;
  input?: string;
  timeout?: number;
}

/**
 * Runs git outside the sandbox and waits for it. `program` comes from `findProgram`. The repository may be one that a command
 * made, so git starts no file system monitor. If git fails or cannot start, the result has an `error`.
 */
export function runGit(program: string, args: string[], options: GitOptions): { output: Buffer; error?: string } {
  const all = ["-c", "core.fsmonitor=false", ...args];
  const { stdout, stderr, status, error } = spawnSync(program, all, { env: {}, maxBuffer: 2 ** 31 - 1, ...options });
  const complaint = error?.message ?? String(stderr).replace(/^fatal: /, "");
  return { output: stdout ?? Buffer.alloc(0), error: status === 0 ? undefined : complaint.trim() };
}

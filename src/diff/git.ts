import { runGit } from "../sandbox/git/run-git.js";
import { findProgram } from "../sandbox/programs.js";
import type { Environment } from "../util/environment.js";
import { UserError } from "../util/errors.js";
import { findRepositoryRoot } from "../util/files.js";

export type Git = (cwd: string, ...args: string[]) => { output: Buffer; error?: string };

/** odd never runs a git from inside the repository, since the change that is being judged could have put it there. */
export function findGit(cwd: string, env: Environment): Git {
  const program = findProgram("git", env, [findRepositoryRoot(cwd) ?? cwd]);
  if (!program) throw new UserError("Cannot find git.", "--base needs git on PATH, outside the repository.");
  return (cwd, ...args) => runGit(program, args, { cwd, env });
}

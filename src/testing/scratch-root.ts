import fs from "node:fs";
import path from "node:path";
import type { TestCase } from "../config/suites/test-file.js";
import type { RunSettings } from "../core/events.js";
import type { MachineContext } from "../runtime/context.js";
import type { PreparedAgent } from "../runtime/prepare.js";
import { describeCommandFailure, succeeded } from "../tools/run-command.js";
import { toMilliseconds } from "../util/duration.js";
import { errorReason, UserError } from "../util/errors.js";
import { isInside, realPath, resolveLinks, tryStat } from "../util/files.js";
import { RESULT_BYTES } from "../util/truncate.js";
import { mismatch } from "./expectations.js";
import { createTrialSandbox } from "./trial-sandbox.js";

const MIN_TIMEOUT_MS = 600_000;
/** These variables let `git commit` work in `setup` on a machine where nobody has told git a name. */
const GIT_IDENTITY = Object.fromEntries(
  ["AUTHOR", "COMMITTER"].flatMap((role) => [
    [`GIT_${role}_NAME`, "odd test"],
    [`GIT_${role}_EMAIL`, "test@example.invalid"],
  ]),
);

/** The copy leaves out `variablesFile` and each link to it: a test's own scripts see all of the root, hidden files too. */
function copyWorkspace(workspace: string, root: string, variablesFile: string | undefined): void {
  const secret = variablesFile && tryStat(variablesFile);
  const isSecret = (stats: fs.Stats | undefined): boolean => !!secret && stats?.ino === secret.ino && stats.dev === secret.dev;
  const filter = (file: string): boolean => !isSecret(tryStat(file));
  fs.cpSync(realPath(workspace) ?? workspace, root, { recursive: true, verbatimSymlinks: true, filter });
}

export function fillRoot(root: string, { workspace, files = {} }: TestCase, variablesFile: string | undefined): void {
  try {
    if (workspace) copyWorkspace(workspace, root, variablesFile);
    // In a linked worktree or a submodule, `.git` points to the user's repository, to which the test would then commit.
    const dotGit = path.join(root, ".git");
    if (fs.lstatSync(dotGit, { throwIfNoEntry: false })?.isDirectory() === false) fs.unlinkSync(dotGit);
    for (const [name, content] of Object.entries(files)) {
      const file = resolveLinks(path.join(root, name));
      if (!isInside(file, root)) throw new Error(`${name} leads out of it through a link`);
      fs.mkdirSync(path.dirname(file), { recursive: true });
      fs.writeFileSync(file, content);
    }
  } catch (error) {
    throw new UserError(`Cannot fill the scratch root: ${errorReason(error)}.`, "Check the test's `workspace` and `files`.");
  }
}

/**
 * Prepares a test's own scripts, `setup` or `expect.run`, for which `hide` does not apply in the root. Call this before the agent
 * runs: it resolves the sandbox's paths, where the agent could leave links. The result runs the scripts, and says which failed.
 */
export function prepareScripts(
  key: "setup" | "run",
  scripts: string[],
  prepared: PreparedAgent,
  settings: RunSettings,
  runtime: MachineContext,
): (signal: AbortSignal) => Promise<string[]> {
  if (!scripts.length) return async () => [];
  const { sandbox, runScript } = createTrialSandbox(prepared, settings, runtime, {
    env: GIT_IDENTITY,
    timeoutMs: Math.max(toMilliseconds(prepared.top.config.sandbox.timeout), MIN_TIMEOUT_MS),
    adjust: () => ({ hide: [["!*"]] }),
  });
  return async (signal) => {
    const failures: string[] = [];
    try {
      for (const run of scripts) {
        const ran = await runScript({ run, timeoutKey: "sandbox.timeout" }, { signal });
        if (succeeded(ran)) continue;
        const printed = describeCommandFailure(ran, { redactor: prepared.redactor, maxResultBytes: RESULT_BYTES });
        failures.push(mismatch(`${key}: ${run.trim()}`, "exit 0", `exit ${ran.code}\n${printed}`));
        // Each step of a setup builds on those before it.
        if (key === "setup") break;
      }
      return failures;
    } finally {
      await sandbox.close();
    }
  };
}

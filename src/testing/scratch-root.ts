import fs from "node:fs";
import path from "node:path";
import { settleInputs } from "../config/inputs.js";
import type { TestCase } from "../config/test-file.js";
import type { Launch } from "../core/events.js";
import type { Host } from "../runtime/context.js";
import type { Plan } from "../runtime/prepare.js";
import { folderOf, Sandboxes } from "../runtime/sandboxes.js";
import { statOf } from "../sandbox/files/hidden.js";
import { resolveLinks } from "../sandbox/files/workspace.js";
import { realPath } from "../sandbox/policy.js";
import { Sandbox } from "../sandbox/sandbox.js";
import { printedBy, runCommand, succeeded } from "../tools/run-command.js";
import { toMilliseconds } from "../util/duration.js";
import { reasonOf, UserError } from "../util/errors.js";
import { variablesFor } from "../util/expression.js";
import { isInside } from "../util/paths.js";
import { mismatch } from "./expectations.js";

const SHORTEST_TIMEOUT_MS = 600_000;
/** So that `git commit` works in `setup` on a machine where nobody has told git a name. */
const GIT_IDENTITY = Object.fromEntries(
  ["AUTHOR", "COMMITTER"].flatMap((role) => [
    [`GIT_${role}_NAME`, "odd test"],
    [`GIT_${role}_EMAIL`, "test@example.invalid"],
  ]),
);

/** The copy leaves out `variablesFile` and each link to it: a test's own scripts see all of the root, hidden files too. */
function copyWorkspace(workspace: string, root: string, variablesFile: string | undefined): void {
  const secret = variablesFile && statOf(variablesFile);
  const isSecret = (stats: fs.Stats | undefined): boolean => !!secret && stats?.ino === secret.ino && stats.dev === secret.dev;
  const filter = (file: string): boolean => !isSecret(statOf(file));
  fs.cpSync(realPath(workspace) ?? workspace, root, { recursive: true, verbatimSymlinks: true, filter });
}

export function fillRoot(root: string, { workspace, files = {} }: TestCase, variablesFile: string | undefined): void {
  try {
    if (workspace) copyWorkspace(workspace, root, variablesFile);
    // In a linked worktree or a submodule it points to the user's repository, to which the test would then commit.
    const dotGit = path.join(root, ".git");
    if (fs.lstatSync(dotGit, { throwIfNoEntry: false })?.isDirectory() === false) fs.unlinkSync(dotGit);
    for (const [name, content] of Object.entries(files)) {
      const file = resolveLinks(path.join(root, name));
      if (!isInside(file, root)) throw new Error(`${name} leads out of it through a link`);
      fs.mkdirSync(path.dirname(file), { recursive: true });
      fs.writeFileSync(file, content);
    }
  } catch (error) {
    throw new UserError(`Cannot fill the scratch root: ${reasonOf(error)}.`, "Check the test's `workspace` and `files`.");
  }
}

/**
 * Runs a test's own scripts, `setup` or `expect.run`, and says which failed. They may run what the model wrote,
 * so they get the agent's sandbox; but its root is writable for them, and neither `hide` nor `protect` holds in it.
 */
export async function runScripts(
  key: "setup" | "run",
  scripts: string[],
  plan: Plan,
  launch: Launch,
  host: Host,
  signal: AbortSignal,
): Promise<string[]> {
  if (!scripts.length) return [];
  const agent = plan.top;
  const { policy } = new Sandboxes(agent, launch, plan.variables, host).for(agent);
  const machine = { ...host, claimsFolder: host.store.claimsFolder };
  const sandbox = new Sandbox({ ...policy, readOnly: false, hide: [["!.env", "!.env.*"]], protect: [] }, machine);
  const inputs = variablesFor("INPUT", settleInputs(agent.config.inputs, launch.inputs ?? {}));
  const commandEnv = { ...GIT_IDENTITY, ...inputs, ODD_AGENT_DIR: folderOf(agent) };
  const timeoutMs = Math.max(toMilliseconds(agent.config.sandbox.timeout), SHORTEST_TIMEOUT_MS);
  const failures: string[] = [];
  try {
    for (const run of scripts) {
      const ran = await runCommand(
        { run, timeoutMs, timeoutKey: "sandbox.timeout" },
        { sandbox, commandEnv, redactor: plan.redactor },
        signal,
      );
      if (succeeded(ran)) continue;
      failures.push(mismatch(`${key}: ${run.trim()}`, "exit 0", `exit ${ran.exit_code}\n${printedBy(ran)}`));
      // Each step of a setup builds on those before it.
      if (key === "setup") break;
    }
    return failures;
  } finally {
    await sandbox.close();
  }
}

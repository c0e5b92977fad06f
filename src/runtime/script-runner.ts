// Runs every script that a file declares: checks, hooks, command tools, steps, scores and the scripts of tests.
import { findNamedScripts } from "../config/named-scripts.js";
import { splitScript } from "../permissions/shell-parts.js";
import { readSettingsFile } from "../sandbox/files/file-system.js";
import { type Finished, Sandbox } from "../sandbox/sandbox.js";
import { type RunScript, runTimed } from "../tools/run-command.js";
import { toMilliseconds } from "../util/duration.js";
import { UserError } from "../util/errors.js";
import { formatCommand } from "../util/plain-text.js";
import type { RunCheckpoints } from "./changes/run-checkpoints.js";
import type { Sandboxes } from "./guards/sandboxes.js";

interface ScriptHost {
  sandboxes: Sandboxes;
  sandbox: Sandbox;
  /** In a workflow, a script gets only those of the sandbox's credentials that it names. */
  isWorkflow?: boolean;
  commandEnv: Record<string, string>;
  /** These variables were left out of `commandEnv`, since they cannot hold their values. */
  lostVariables?: string[];
  /** This applies to a script that has no `timeout` of its own. */
  timeoutMs: number;
  /** Scores and tests have no checkpoints, since they work in a copy. */
  checkpoints?: RunCheckpoints;
}

/** This goes on the script's first line, so that the line numbers in bash's messages stay right. */
const STRICT_MODE = "set -e -o pipefail; ";
const SIGPIPE_CODE = 141;
const SIGPIPE_HINT =
  "Exit code 141 means that a command wrote to a pipe whose reader had stopped, as `head` and `grep -q` do. " +
  "Scripts run under pipefail, so write `head < <(cmd)` for `cmd | head`, and `grep x >/dev/null` for `grep -q x`.";
/** These commands run no other code, so they read only the variables that their arguments name. */
const PLAIN_COMMAND = /^(\[\[?|:|true|false|test|exit|echo|printf|read|cat|tee|grep|jq|wc|head|tail|cut|tr)(\s|$)/;
const TOO_LONG = "is too long for a variable (120 kB) or holds a NUL character";

/** A script with credentials runs alone, after all else has ended, so that no other process can use them. */
function withSandbox<T>(
  names: string[],
  host: ScriptHost,
  signal: AbortSignal,
  work: (sandbox: Sandbox) => Promise<T>,
): Promise<T> {
  const { sandboxes, sandbox, isWorkflow } = host;
  if (!names.length)
    return sandboxes.lock.runShared(() => work(isWorkflow ? sandboxes.withoutCredentials(sandbox) : sandbox), signal);
  return sandboxes.lock.runAlone(async () => {
    const credentials = sandbox.spec.credentials.filter(({ name }) => names.includes(name));
    const missing = names.find((name) => !credentials.some((each) => each.name === name));
    const fix = "Add it to the caller's sandbox.credentials, with the same hosts.";
    if (missing) throw new UserError(`The caller of this workflow does not give it ${missing}.`, fix);
    const { avoidAgentPrograms } = await import("../sandbox/git/without-programs.js");
    const own = new Sandbox({ ...sandbox.spec, credentials }, sandboxes.machine, sandbox, avoidAgentPrograms);
    try {
      await sandboxes.endProcesses();
      return await work(own);
    } finally {
      await own.close();
    }
  }, signal);
}

/**
 * A script would take an unset variable for an empty value, so one that names a lost variable does not run. That covers the
 * files that it names beside the agent, and those that they name. `${NAME-…}` shows that it expects the variable to be unset.
 */
function refuseLostVariables(run: string, env: Record<string, string>, lost: string[]): void {
  const texts = new Set([run]);
  for (const text of texts)
    for (const { isBesideFile, names } of findNamedScripts(text))
      for (const name of names)
        texts.add(readSettingsFile(`${isBesideFile ? env.ODD_FILE_DIR : env.ODD_AGENT_DIR}/${name}`) ?? "");
  const name = lost.find((each) => new RegExp(`\\b${each}\\b(?![-+])`).test([...texts].join("\n")));
  if (name)
    throw new Error(`The script that reads $${name} was not run: its value ${TOO_LONG}. Send it in smaller parts, or in a file.`);
}

/**
 * A guard that read an unset variable would let the call through, and any program that it starts may read one.
 * So a guard does not run without a variable, unless all of its code is in `run` or it unsets that variable itself.
 */
async function requireGuardVariables(run: string, lost: string[]): Promise<void> {
  const needed = lost.filter((name) => !new RegExp(`\\bunset\\s[\\w ]*\\b${name}\\b`).test(run));
  const { parts, isUnderstood } = await splitScript(run);
  const isPlain = isUnderstood && !run.includes("${!") && parts.every(({ whole }) => PLAIN_COMMAND.test(whole));
  const name = needed.find((each) => !isPlain || run.includes(each));
  if (!name) return;
  throw new Error(
    `A before_tool hook cannot check this call: $${name} ${TOO_LONG}. ` +
      `Send it in smaller parts. If the hook does not need that variable, the user can start its \`run\` with \`unset ${name};\`.`,
  );
}

/** The runner takes the credential lock, records changes for undo, and runs the script under `bash -e -o pipefail`. */
export function createScriptRunner(host: ScriptHost): RunScript {
  return (script, { thread, signal }) =>
    withSandbox(script.credentials ?? [], host, signal, async (sandbox) => {
      const { run, timeout, onStart, isGuard } = script;
      const env = { ...host.commandEnv, ...script.env };
      const lost = [...(host.lostVariables ?? []), ...(script.lostVariables ?? [])];
      if (lost.length && isGuard) await requireGuardVariables(formatCommand(run), lost);
      else if (lost.length) refuseLostVariables(formatCommand(run), env, lost);
      const work = async (): Promise<Finished> => {
        signal.throwIfAborted();
        await onStart?.();
        const timeoutMs = timeout === undefined ? host.timeoutMs : toMilliseconds(timeout);
        const strict = typeof run === "string" ? STRICT_MODE + run : run;
        const finished = await runTimed({ ...script, run: strict, env, timeoutMs }, sandbox, signal);
        if (finished.code === SIGPIPE_CODE && typeof run === "string") finished.hints.push(SIGPIPE_HINT);
        return finished;
      };
      return host.checkpoints && thread ? host.checkpoints.during({ thread, signal }, "command", work) : work();
    });
}

// The commands that an agent file runs around the model's work: hooks and checks.
import type { HookConfig } from "../../config/agent-config.js";
import type { ToolCall } from "../../core/messages.js";
import type { CallSite } from "../../core/thread.js";
import { parseRule } from "../../permissions/rule.js";
import { buildTarget } from "../../permissions/target.js";
import type { Toolbox } from "../../tools/builtin/define.js";
import { describeCommandFailure, succeeded } from "../../tools/run-command.js";
import { listLostVariables, toVariables } from "../../util/environment.js";
import { UserError } from "../../util/errors.js";
import type { JsonObject } from "../../util/json.js";
import type { Located } from "../guards/script-folders.js";

type Script = Located<HookConfig>;
type CheckSite = Pick<CallSite, "thread" | "signal">;

/** Runs the matching hooks before a call, or after it if there is a `result`. Returns what the first that fails has printed. */
export async function runHooks(
  hooks: Script[],
  toolbox: Toolbox,
  call: ToolCall,
  site: CallSite,
  result?: JsonObject,
): Promise<string | undefined> {
  for (const { match = "*", run, timeout, env } of hooks) {
    const rule = parseRule(match);
    if (!rule || !(await buildTarget(call, [rule], toolbox.sandbox.workspace)).touches(rule)) continue;
    const command = {
      run,
      stdin: JSON.stringify({ tool: call.name, args: call.arguments, result }),
      env: { ...env, ...toVariables("ARG", call.arguments) },
      lostVariables: listLostVariables("ARG", call.arguments),
      isGuard: !result,
      timeout,
      timeoutKey: "this hook's timeout in the agent file",
    };
    const ran = await toolbox.runScript(command, site);
    if (!succeeded(ran)) return describeCommandFailure(ran, toolbox);
  }
  return undefined;
}

/** Runs the checks in order, up to the first that fails. Returns what to tell the model of that one. */
export async function runChecks(checks: Script[], toolbox: Toolbox, site: CheckSite): Promise<string | undefined> {
  for (const { run, timeout, env } of checks) {
    const onStart = (): Promise<unknown> => site.thread.record({ type: "work.started", work: "check", label: run });
    const script = { run, env, timeout, timeoutKey: "this check's timeout in the agent file", onStart };
    const failure = await toolbox.runScript(script, site).then(
      (ran) => (succeeded(ran) ? undefined : describeCommandFailure(ran, toolbox)),
      // The model cannot fix what is the user's to fix, such as a checkpoint that cannot be saved.
      (error: Error) => (error instanceof UserError ? Promise.reject(error) : error.message),
    );
    if (failure !== undefined) return `The check \`${run.trim()}\` failed, so the work is not done:\n${failure}`;
  }
  return undefined;
}

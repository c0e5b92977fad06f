// The sandbox for the scripts of a test or an evaluation. They may run what the model wrote, so it is the agent's own.
import { isWorkflow } from "../config/agent-config.js";
import { parseInputs } from "../config/inputs.js";
import type { RunSettings } from "../core/events.js";
import type { MachineContext } from "../runtime/context.js";
import { getAgentFolder, Sandboxes } from "../runtime/guards/sandboxes.js";
import type { PreparedAgent } from "../runtime/prepare.js";
import { createScriptRunner } from "../runtime/script-runner.js";
import { Sandbox } from "../sandbox/sandbox.js";
import type { SandboxSpec } from "../sandbox/spec.js";
import type { RunScript } from "../tools/run-command.js";
import { listLostVariables, toVariables } from "../util/environment.js";

interface TrialScripts {
  env: Record<string, string>;
  timeoutMs: number;
  /** Returns what these scripts have in place of the agent's settings. */
  adjust(spec: SandboxSpec): Partial<SandboxSpec>;
}

/** The root is writable for these scripts, and `protect` does not apply. The caller must close the sandbox. */
export function createTrialSandbox(
  prepared: PreparedAgent,
  settings: RunSettings,
  runtime: MachineContext,
  { env, timeoutMs, adjust }: TrialScripts,
): { sandbox: Sandbox; runScript: RunScript } {
  const { top } = prepared;
  const sandboxes = new Sandboxes(top, settings, prepared, runtime);
  const granted = sandboxes.for(top);
  // In a workflow, only the steps that name a credential have it.
  const { spec } = isWorkflow(top) ? sandboxes.withoutCredentials(granted) : granted;
  const sandbox = new Sandbox({ ...spec, readOnly: false, protect: [], exceptions: [], ...adjust(spec) }, sandboxes.machine);
  const inputs = parseInputs(top.config.inputs, settings.inputs ?? {});
  const commandEnv = { ...env, ...toVariables("INPUT", inputs), ODD_AGENT_DIR: getAgentFolder(top) };
  const lostVariables = listLostVariables("INPUT", inputs);
  return { sandbox, runScript: createScriptRunner({ sandboxes, sandbox, commandEnv, lostVariables, timeoutMs }) };
}

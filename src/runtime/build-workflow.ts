import { runsCommands, type WorkflowDefinition } from "../config/agent-config.js";
import type { LoopSettings } from "../core/next-step.js";
import type { Outcome } from "../core/result.js";
import type { Thread } from "../core/thread.js";
import type { Workflow } from "../workflow/run-step.js";
import { runWorkflow } from "../workflow/run-workflow.js";
import { type AgentContext, createToolbox } from "./agent/rights.js";
import { buildScriptEnv } from "./guards/script-folders.js";
import { getRunUrl } from "./run-url.js";

export interface BuiltWorkflow {
  kind: "workflow";
  name: string;
  settings: Pick<LoopSettings, "limits" | "hasOutput">;
  warnings: string[];
  run(thread: Thread, signal: AbortSignal): Promise<Outcome>;
}

/** Turns a definition with `steps` into a workflow that can run. */
export async function buildWorkflow(context: AgentContext<WorkflowDefinition>): Promise<BuiltWorkflow> {
  const { agent, resources, rights, inputs, inherited, limits, runAgent } = context;
  const { runId, runtime, approvals, sandboxes } = resources;
  const warnings = runsCommands(agent.config) ? await sandboxes.withoutCredentials(rights.sandbox).start() : [];
  const workflow: Workflow = {
    definition: agent,
    inputs,
    inherited: { ...inherited, ...inputs },
    run: { id: runId, url: getRunUrl(runId, runtime.env) },
    toolbox: createToolbox(context),
    getScriptEnv: (step) => buildScriptEnv(agent, step),
    runAgent,
    releaseServers: (position) => resources.servers.release(position),
    sendAction: async (call, site) => (await import("./actions/action-step.js")).runActionStep(call, context, site),
    stepRunner: runtime.stepRunner,
    async obtainDecision(request, site, kind) {
      const coversChanges = kind === "approve" && !runtime.neverWaits;
      const changes = coversChanges && (await import("./changes/run-changes.js")).bindToChanges(resources, site);
      return approvals.obtainDecision({ request, expiresMs: rights.expiresMs, ...changes }, site);
    },
  };
  const run = (thread: Thread, signal: AbortSignal): Promise<Outcome> => runWorkflow(workflow, thread, signal);
  return { kind: "workflow", name: agent.config.name, settings: { limits }, warnings, run };
}

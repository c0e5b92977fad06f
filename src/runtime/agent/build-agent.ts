import { type ModelAgent, runsCommands } from "../../config/agent-config.js";
import { MAIN } from "../../core/events.js";
import type { Tool } from "../../core/tool.js";
import type { Agent } from "../../loop/agent.js";
import { bind, type Toolbox } from "../../tools/builtin/define.js";
import { coerceArguments } from "../../tools/coerce.js";
import { ToolRegistry } from "../../tools/registry.js";
import { readOutput } from "../../tools/submit.js";
import { locateScripts } from "../guards/script-folders.js";
import type { Models } from "../prepare.js";
import { buildOtherTools, listSandboxTools } from "./agent-tools.js";
import { runChecks } from "./hooks.js";
import { type AgentContext, createToolbox, type Rights } from "./rights.js";
import { buildSystemPrompt } from "./system-prompt.js";
import { ToolPipeline } from "./tool-pipeline.js";

export interface BuiltAgent extends Agent {
  kind: "agent";
  rights: Rights;
  toolbox: Toolbox;
  warnings: string[];
}

/** Turns a definition into an agent that the loop can run. The sandbox, the MCP servers and the SDK start in parallel. */
export async function buildAgent(context: AgentContext<ModelAgent>): Promise<BuiltAgent> {
  const { agent, resources, rights, inputs, limits, thread } = context;
  const { name, actions, output, compaction } = agent.config;
  const { prepared, runtime } = resources;
  const { sandbox } = rights;
  const models = prepared.models.get(agent) as Models;
  const [sandboxWarnings, served, systemPrompt] = await Promise.all([
    runsCommands(agent.config) ? sandbox.start() : [],
    resources.servers.startFor(agent, inputs, sandbox, thread),
    buildSystemPrompt(agent, inputs, sandbox.workspace, runtime.agentsMdByFolder?.get(".")),
    models[0].warmUp(),
  ]);

  const toolbox = createToolbox(context);
  const buildAction = async (action: string): Promise<Tool> =>
    (await import("../actions/propose.js")).buildActionTool(action, context);
  const declared = [
    ...listSandboxTools(agent, inputs).map((tool) => bind(tool, toolbox)),
    ...(await Promise.all(Object.keys(actions).map(buildAction))),
    ...buildOtherTools(context),
    ...served.tools,
  ];
  const registry = new ToolRegistry();
  for (const tool of runtime.provideTools?.(declared, agent, agent === prepared.top) ?? declared) registry.register(tool);
  const pipeline = new ToolPipeline(context, registry, toolbox);
  const checks = locateScripts(agent, agent.config.checks);
  const isConversation = thread === MAIN && Boolean(runtime.conversation);
  return {
    kind: "agent",
    name,
    systemPrompt,
    tools: registry.list().map(({ name, description, parameters }) => ({ name, description, parameters })),
    mcpToolNames: served.tools.map((tool) => tool.name),
    settings: { limits, compaction, hasOutput: output !== undefined, isConversation },
    models,
    rights,
    toolbox,
    warnings: [...sandboxWarnings, ...served.warnings],
    getEffect: (tool) => registry.get(tool)?.effect ?? "write",
    coerceArguments: (tool, args) => coerceArguments(args, registry.get(tool)?.parameters ?? {}),
    authorize: (call, site) => pipeline.authorize(call, site),
    execute: (call, site) => pipeline.execute(call, site),
    runChecks: (thread, signal) => runChecks(checks, toolbox, { thread, signal }),
    async listChangedFiles({ log }) {
      const { changes = [] } = (await toolbox.listChanges().catch(() => undefined)) ?? {};
      // Without checkpoints, only the work of the file tools is known.
      return changes.length ? changes.flatMap(({ paths }) => paths) : [...log.state.writtenFiles];
    },
    readOutput: output && ((text) => readOutput(output, text)),
  };
}

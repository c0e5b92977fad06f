// The tools that an agent's file gives it, other than those of MCP servers.
import { type AgentDefinition, listAgentTree, type ModelAgent, SELF } from "../../config/agent-config.js";
import type { Tool, ToolContext } from "../../core/tool.js";
import type { Builtin, SandboxTool } from "../../tools/builtin/define.js";
import { findBuiltin } from "../../tools/builtin/index.js";
import { commandTool } from "../../tools/command.js";
import { type DelegateInput, delegateTool } from "../../tools/delegate.js";
import { skillTool } from "../../tools/skill.js";
import { submitTool } from "../../tools/submit.js";
import type { JsonObject } from "../../util/json.js";
import { buildScriptEnv } from "../guards/script-folders.js";
import type { Inputs } from "../inputs.js";
import type { AgentContext } from "./rights.js";

/** How many levels of sub-agents may run below the top agent. */
const MAX_DELEGATION_DEPTH = 3;

export function listSandboxTools(agent: ModelAgent, inputs: JsonObject): SandboxTool[] {
  const { config, skills } = agent;
  const listed = config.tools.map((tool) =>
    typeof tool === "string"
      ? (findBuiltin(tool) as Builtin)
      : commandTool({ ...tool, env: buildScriptEnv(agent, tool) }, inputs),
  );
  return skills.length ? [...listed, skillTool(skills)] : listed;
}

/** A model can name no file. Nor can it replace an inherited value that says where a sub-agent's actions or MCP servers reach. */
function listDelegateInputs(agent: AgentDefinition, inherited: JsonObject): DelegateInput[] {
  const { config } = agent;
  const reach = JSON.stringify(listAgentTree(agent).map(({ tree }) => ["actions", "mcp"].map((key) => tree.get(key)?.toJS())));
  const isFixed = (name: string): boolean => Object.hasOwn(inherited, name) && new RegExp(`\\binputs\\W+${name}\\b`).test(reach);
  return Object.entries(config.inputs)
    .filter(([name, { type }]) => type !== "file" && !isFixed(name))
    .map(([name, input]) => ({ ...input, name, isRequired: input.default === undefined && !Object.hasOwn(inherited, name) }));
}

type Delegator = Pick<AgentContext<ModelAgent>, "agent" | "depth" | "inherited" | "runAgent">;

/** Builds `delegate` and `submit`, if the agent has them. */
export function buildOtherTools({ agent, depth, inherited, runAgent }: Delegator): Tool[] {
  const { agents, output } = agent.config;
  const delegates = [
    ...agent.subAgents.map((subAgent) => ({ subAgent, ...subAgent.config })),
    ...(agents.includes(SELF) ? [{ subAgent: agent, name: SELF, description: "You, with a fresh context." }] : []),
  ].map(({ subAgent, name, description }) => ({
    name,
    description,
    inputs: listDelegateInputs(subAgent, inherited),
    run: (task: string, given: JsonObject, site: ToolContext) =>
      runAgent({ definition: subAgent, task, inputs: { ...inherited, ...(given as Inputs) } }, site),
  }));
  const mayDelegate = delegates.length > 0 && depth < MAX_DELEGATION_DEPTH;
  return [...(mayDelegate ? [delegateTool(delegates)] : []), ...(output ? [submitTool(output)] : [])];
}

// What an agent's model is told: its prompt and its tools.
import path from "node:path";
import { type AgentDefinition, type InputValue, SELF } from "../config/agent-config.js";
import { fillInputs } from "../config/fill-variables.js";
import type { Tool, ToolContext } from "../core/tool.js";
import { tryStat } from "../sandbox/files/hidden.js";
import type { Workspace } from "../sandbox/files/workspace.js";
import type { Builtin, SandboxTool } from "../tools/builtin/define.js";
import { findBuiltin } from "../tools/builtin/index.js";
import { commandTool } from "../tools/command.js";
import { delegateTool } from "../tools/delegate.js";
import { skillsPrompt, skillTool } from "../tools/skill.js";
import { submitTool } from "../tools/submit.js";
import { decodeText } from "../util/decode.js";
import { errorMessage, UserError } from "../util/errors.js";
import type { JsonObject } from "../util/json.js";

/** How many levels of sub-agents may run below the top agent. */
const MAX_DELEGATION_DEPTH = 3;
const MAX_AGENTS_MD = 1024 * 1024;

export type Spawn = (agent: AgentDefinition, task: string, context: ToolContext) => Promise<JsonObject>;

/** Through the guard: in a stranger's checkout it could be a link to any file. */
async function readAgentsMd(workspace: Workspace): Promise<string> {
  const stats = tryStat(path.join(workspace.root, "AGENTS.md"));
  if (!stats) return "";
  try {
    if (stats.size > MAX_AGENTS_MD) throw new Error("it is larger than 1 MB");
    const file = await workspace.open("AGENTS.md");
    return decodeText(await file.readFile().finally(() => file.close()));
  } catch (error) {
    throw new UserError(
      `Cannot add AGENTS.md to the prompt: ${errorMessage(error)}`,
      "Mend the file, or set agents_md to false.",
    );
  }
}

export async function buildSystemPrompt(
  agent: AgentDefinition,
  inputs: Record<string, InputValue>,
  workspace: Workspace,
): Promise<string> {
  const { system_prompt, agents_md } = agent.config;
  const parts = [fillInputs(system_prompt, inputs), agents_md ? await readAgentsMd(workspace) : "", skillsPrompt(agent.skills)];
  const given = parts.filter((part) => part.trim());
  return given.map((part, index) => (index < given.length - 1 ? part.trimEnd() : part)).join("\n\n");
}

/** The agent's tools that work in its sandbox. */
export function listBuiltins({ config, skills }: AgentDefinition, inputs: JsonObject): SandboxTool[] {
  const listed = config.tools.map((tool) =>
    typeof tool === "string" ? (findBuiltin(tool) as Builtin) : commandTool(tool, inputs),
  );
  return skills.length ? [...listed, skillTool(skills)] : listed;
}

/** `delegate` and `submit`, if the agent has them. */
export function buildOtherTools(agent: AgentDefinition, depth: number, spawn: Spawn): Tool[] {
  const { agents, output } = agent.config;
  const delegates = [
    ...agent.subAgents.map((subAgent) => ({ subAgent, ...subAgent.config })),
    ...(agents.includes(SELF) ? [{ subAgent: agent, name: SELF, description: "You, with a fresh context." }] : []),
  ].map(({ subAgent, name, description }) => ({ name, description, spawn: spawn.bind(undefined, subAgent) }));
  return [
    ...(delegates.length && depth < MAX_DELEGATION_DEPTH ? [delegateTool(delegates)] : []),
    ...(output ? [submitTool(output)] : []),
  ];
}

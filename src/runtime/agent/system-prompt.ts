import path from "node:path";
import type { ModelAgent, PromptPart } from "../../config/agent-config.js";
import { fillInputs } from "../../config/fill-variables.js";
import { joinPromptParts } from "../../config/prompt.js";
import type { Workspace } from "../../sandbox/files/workspace.js";
import { skillsPrompt } from "../../tools/skill.js";
import { decodeText } from "../../util/decode.js";
import { errorMessage, UserError } from "../../util/errors.js";
import { tryStat } from "../../util/files.js";
import type { Inputs } from "../inputs.js";

const MAX_AGENTS_MD = 1024 * 1024;

/** Finds a folder's AGENTS.md, or else its CLAUDE.md. `stat` looks at the disk, unless the folder is that of a commit. */
export function findAgentsMd(folder: string, stat: (file: string) => unknown = tryStat): string | undefined {
  return ["AGENTS.md", "CLAUDE.md"].map((name) => path.join(folder, name)).find((file) => stat(file));
}

/** The file goes through the workspace's path checks, because in an untrusted checkout it could be a link to any file. */
export async function readAgentsMd(file: string, workspace: Workspace): Promise<string> {
  const name = workspace.display(file);
  try {
    if ((tryStat(file)?.size ?? 0) > MAX_AGENTS_MD) throw new Error("it is larger than 1 MB");
    const handle = await workspace.open(name);
    return decodeText(await handle.readFile().finally(() => handle.close()));
  } catch (error) {
    throw new UserError(`Cannot add ${name} to the prompt: ${errorMessage(error)}`, "Fix the file, or set agents_md to false.");
  }
}

async function selectParts(parts: PromptPart[], inputs: Inputs): Promise<string> {
  const { holds } = await import("../../expressions/evaluate.js");
  try {
    return joinPromptParts(parts.filter((part) => part.if === undefined || holds(part.if, { inputs })));
  } catch (error) {
    throw new UserError(`In system_prompt: ${errorMessage(error)}`, "Fix that condition, or the input that it reads.");
  }
}

/** `agentsMd` stands in for the text of the root's AGENTS.md. */
export async function buildSystemPrompt(
  agent: ModelAgent,
  inputs: Inputs,
  workspace: Workspace,
  agentsMd?: string,
): Promise<string> {
  const { system_prompt, prompt_parts, agents_md } = agent.config;
  const prompt = prompt_parts ? await selectParts(prompt_parts, inputs) : system_prompt;
  const file = agents_md && agentsMd === undefined && findAgentsMd(workspace.root);
  const instructions = file ? await readAgentsMd(file, workspace) : agentsMd;
  const parts = [fillInputs(prompt, inputs), (agents_md && instructions) || "", skillsPrompt(agent.skills)].filter((part) =>
    part.trim(),
  );
  return parts.map((part, index) => (index < parts.length - 1 ? part.trimEnd() : part)).join("\n\n");
}

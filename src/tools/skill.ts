import path from "node:path";
import type { Attachment } from "../core/attachments.js";
import { formatSkill, type Skill } from "../core/skill.js";
import type { ToolDisplay } from "../core/tool.js";
import type { Workspace } from "../sandbox/files/workspace.js";
import { readFolder, realPath, relativePath } from "../util/files.js";
import { suggest } from "../util/words.js";
import { parameters, type SandboxTool } from "./builtin/define.js";

const MAX_FILES = 200;

export const SKILL_PARAMETERS = parameters(["name"], { name: { type: "string" } });
export const SKILL_DISPLAY: ToolDisplay = { subject: ({ name }) => name, summary: () => "loaded" };

/** The prompt has only names and descriptions, so the rest costs nothing until it is wanted. */
export function skillsPrompt(skills: Skill[]): string {
  const lines = skills.map(({ name, description }) => `\n- ${name}: ${description.replace(/\s+/g, " ")}`).join("");
  return lines && `When a task matches one of these skills, load it with the skill tool first, and follow it.${lines}`;
}

/** A skill that the user loads is attached, so that the model need not spend a turn on it. */
export function attachSkill({ name, folder, instructions }: Skill): Attachment {
  return { type: "text", name: "SKILL.md", skill: name, text: formatSkill(realPath(folder) ?? folder, instructions) };
}

function listSkillFiles(skillFolder: string, workspace: Workspace): string[] {
  const files: string[] = [];
  const folders = [skillFolder];
  for (const folder of folders) {
    for (const entry of readFolder(folder)) {
      const child = path.join(folder, entry.name);
      if (files.length === MAX_FILES || [".git", "node_modules"].includes(entry.name) || workspace.isHidden(child)) continue;
      if (entry.isDirectory()) folders.push(child);
      else files.push(relativePath(skillFolder, child));
    }
  }
  return files.sort();
}

export function skillTool(skills: Skill[]): SandboxTool<{ name: string }> {
  return {
    name: "skill",
    description: "Load a skill by name. The paths in it are relative to its folder.",
    parameters: SKILL_PARAMETERS,
    effect: "read",
    execute({ name }, { attach, sandbox }) {
      const skill = skills.find((each) => each.name === name);
      const names = skills.map((each) => each.name);
      if (!skill) throw new Error(`There is no skill "${name}": ${suggest(name, names)}`);
      const folder = realPath(skill.folder) ?? skill.folder;
      attach({ skill: name });
      return { instructions: skill.instructions, folder, files: listSkillFiles(folder, sandbox.workspace) };
    },
  };
}

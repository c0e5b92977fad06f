import path from "node:path";
import type { Skill } from "../core/skill.js";
import { quote } from "../util/words.js";
import { type Problems, type Source, startOfFile } from "./diagnostic.js";
import { type Files, readText } from "./files.js";
import { readFrontMatter } from "./front-matter.js";
import type { Reader } from "./reader.js";
import type { Node } from "./yaml/node.js";

const STANDARD_NAME = /^[\p{Ll}\p{Lo}\d]+(-[\p{Ll}\p{Lo}\d]+)*$/u;
/** This depth is enough for `plugins/NAME/skills/SKILL`. */
const MAX_SEARCH_DEPTH = 3;
const MAX_NAME = 64;
const MAX_DESCRIPTION = 1024;

export function findSkillFile(folder: string, files: Files): string | undefined {
  const name = files.list(folder).find((entry) => entry.toLowerCase() === "skill.md");
  return name && path.join(folder, name);
}

const listInnerSkills = (folder: string, files: Files): string[] =>
  files.list(folder).flatMap((name) => findSkillFile(path.join(folder, name), files) ?? []);

/** odd loads a skill that breaks the Agent Skills format, but other programs may not. */
function noteNonstandard(name: string, description: string, source: Source, problems: Problems): void {
  const note = (message: string, hint: string): void => problems.note(startOfFile(source), "nonstandard-skill", message, hint);
  const isStandard = STANDARD_NAME.test(name) && name.length <= MAX_NAME && name === path.basename(path.dirname(source.file));
  if (name && !isStandard) {
    const hint = `give the skill and its folder the same name, of up to ${MAX_NAME} lowercase letters, digits and hyphens`;
    note("the name does not follow the Agent Skills format", hint);
  }
  if (description.length > MAX_DESCRIPTION)
    note(`the description is longer than the format's ${MAX_DESCRIPTION} characters`, "move the details below the front matter");
}

export function parseSkill(source: Source, problems: Problems): Skill | undefined {
  const folder = path.dirname(source.file);
  const { fields, body, errorAt: start } = readFrontMatter(source.text, "failsafe");
  if (start !== undefined) {
    const hint = 'it was read line by line; quote a value that holds ": " or starts with a symbol';
    problems.warning({ source, start, end: start }, "skill-front-matter", "the front matter is not valid YAML", hint);
  }
  const field = (key: string): string => (typeof fields[key] === "string" ? fields[key].trim() : "");
  if (!field("description")) {
    const hint = "start the file with ---, a line `description: when to use it`, and ---";
    return problems.warning(startOfFile(source), "skill-skipped", "the skill has no description, so it is skipped", hint);
  }
  noteNonstandard(field("name"), field("description"), source, problems);
  return { name: field("name") || path.basename(folder), description: field("description"), instructions: body.trim(), folder };
}

/** The folders below this one that hold skills. A skill's own folder is not entered. */
function findSkillGroups(folder: string, files: Files, depth = 1): string[] {
  const names = depth > MAX_SEARCH_DEPTH ? [] : files.list(folder).filter((name) => !/^(\.|node_modules$)/.test(name));
  const inner = names.map((name) => path.join(folder, name)).filter((each) => !findSkillFile(each, files));
  return inner.flatMap((each) => (listInnerSkills(each, files).length ? [each] : findSkillGroups(each, files, depth + 1)));
}

function listSkillFiles(entry: Node, reader: Reader): string[] {
  const { problems } = reader;
  const { files } = reader.where;
  const hint = "name the folder that holds SKILL.md, or a folder of such folders, relative to this file";
  const folder = reader.find("folder", entry, hint);
  if (!folder) return [];
  const own = findSkillFile(folder, files);
  const found = own ? [own] : listInnerSkills(folder, files);
  if (!found.length)
    problems.warning(entry, "skill-skipped", `${quote(entry.value)} holds no skill`, "a skill is a folder with a SKILL.md");
  const describe = (file: string): string => quote(path.join(entry.text, path.relative(folder, file)));
  for (const group of own ? [] : findSkillGroups(folder, files)) {
    const message = `the skills in ${describe(group)} are not offered, because they lie too deep`;
    problems.warning(entry, "nested-skills", message, "list that folder under skills too");
  }
  return found.filter((file) => !reader.refusesSecret(file, entry.place, describe(file)));
}

/** A broken skill is a warning: skills are often other people's files. */
export function readSkills(tree: Node, reader: Reader): Skill[] {
  const skills = new Map<string, Skill>();
  for (const file of new Set(tree.itemsAt("skills").flatMap((entry) => listSkillFiles(entry, reader)))) {
    const read = readText(reader.where.files, file);
    const source = { file, text: "text" in read ? read.text : "" };
    const skip = (why: string, hint: string): void =>
      reader.problems.warning(startOfFile(source), "skill-skipped", `the skill is skipped: ${why}`, hint);
    if ("problem" in read) skip(read.problem, "SKILL.md is a text file of up to 1 MB");
    const skill = "text" in read ? parseSkill(source, reader.problems) : undefined;
    if (skill && skills.has(skill.name)) skip(`another one is named ${quote(skill.name)} too`, "rename one of them");
    else if (skill) skills.set(skill.name, skill);
  }
  return [...skills.values()];
}

// The agent as it was at the merge base.

import fs from "node:fs";
import path from "node:path";
import {
  type AgentDefinition,
  isWorkflow,
  listAgentTree,
  listModelAgents,
  listServers,
  listSkills,
  withConfig,
} from "../config/agent-config.js";
import { listNamedAgents } from "../config/discover.js";
import { diskFiles, type Files, type LoadContext, listFiles, readText } from "../config/files.js";
import { loadAgent } from "../config/load.js";
import { listNamedScripts } from "../config/named-scripts.js";
import { listModuleFolders, resolvePackagePath } from "../config/packages.js";
import type { Evaluation } from "../config/suites/eval-file.js";
import { createCheckoutForCommit } from "../diff/checkout.js";
import { BASE_DIR_FIX, type CommitFiles } from "../diff/commit.js";
import { listCommands, listPaths } from "../diff/programs.js";
import { readContent } from "../diff/version.js";
import { findAgentsMd } from "../runtime/agent/system-prompt.js";
import { orUndefined, UserError } from "../util/errors.js";
import { isInside, isInsideAny, relativePath } from "../util/files.js";
import { mapValues, unique } from "../util/json.js";
import { formatCommand } from "../util/plain-text.js";
import { type ArmDefinition, BASE } from "./arms.js";

const IMPORT = /\b(?:from|import|require)\s*\(?\s*["']([@\w.][^"'\n]*)["']/g;
/** pnpm puts a shell script into `.bin`, where npm puts a link. */
const SHIM_TARGET = /"\$basedir\/(\.\.\/[^"]+)"/g;
const PACKAGE_FOLDER = /^.*\/node_modules\/(@[^/]+\/)?[^/.][^/]*/;

export interface Base {
  revision: string;
  files: CommitFiles;
  /** Makes a folder that is removed when the command ends. */
  createFolder(): string;
}

function relocate(agent: AgentDefinition, move: (file: string) => string): AgentDefinition {
  return {
    ...agent,
    file: move(agent.file),
    scriptFolders: agent.scriptFolders.map(move),
    ...(!isWorkflow(agent) && { skills: agent.skills.map((skill) => ({ ...skill, folder: move(skill.folder) })) }),
    subAgents: agent.subAgents.map((subAgent) => relocate(subAgent, move)),
  };
}

/** Starts the agent's servers in the checkout, where they find its packages. */
function moveServers(agent: AgentDefinition, files: CommitFiles): AgentDefinition {
  const subAgents = agent.subAgents.map((each) => moveServers(each, files));
  const moved = isWorkflow(agent)
    ? agent
    : { ...agent, mcpFolders: mapValues(agent.mcpFolders, (each) => files.locateInCheckout(each)) };
  const hasServer = listAgentTree(agent).some(({ config }) => listServers(config).some(([, { command }]) => command));
  const { sandbox } = agent.config;
  const read = [...sandbox.read, ...(hasServer ? [files.locateInCheckout(files.top)] : [])];
  return withConfig({ ...moved, subAgents }, { sandbox: { ...sandbox, read } });
}

/** Returns the agent with the base's scripts and skills: in `--base-dir`, or else written out if any has changed. */
function placeBaseAgent(agent: AgentDefinition, { files, createFolder }: Base, hidden: string[]): AgentDefinition {
  const agents = listAgentTree(agent);
  const skillFolders = agents.flatMap(listSkills).map(({ folder }) => folder);
  const inSkills = skillFolders.flatMap((folder) => [...listFiles(folder, files), ...listFiles(folder, diskFiles)]);
  const used = [...agents.flatMap(listNamedScripts), ...inSkills];
  const changed = used.find((file) => readContent(file, files) !== readContent(files.locateInCheckout(file), diskFiles));
  if (files.checkout && changed)
    throw new UserError(`${relativePath(files.top, changed)} in --base-dir is not as it was at the merge base.`, BASE_DIR_FIX);
  if (files.checkout) return relocate(moveServers(agent, files), (file) => files.locateInCheckout(file));
  if (!changed) return agent;

  const top = createFolder();
  const move = (file: string): string => path.join(top, file);
  const agentFolders = agents.flatMap(({ file, scriptFolders }) =>
    scriptFolders.length ? [path.dirname(file), ...scriptFolders] : [],
  );
  const wanted = unique(agentFolders).flatMap((folder) => listFiles(folder, files));
  for (const file of unique([...agents.map((each) => each.file), ...wanted, ...used])) {
    if (isInsideAny(file, hidden) || files.stat(file)?.isFolder !== false) continue;
    fs.mkdirSync(path.dirname(move(file)), { recursive: true });
    fs.writeFileSync(move(file), files.read(file), { mode: 0o700 });
  }
  return relocate(agent, move);
}

/** Finds the installed package of this name, or the one that has a command of this name. */
function findPackage(name: string, from: string, files: Files): string[] {
  const found = resolvePackagePath(`npm:${name}`, from, files);
  const programs = listModuleFolders(path.dirname(files.identify(from))).map((folder) => path.join(folder, ".bin", name));
  // A command may also name a program by its path.
  if (name.includes("node_modules/")) programs.unshift(path.resolve(path.dirname(from), name));
  const program = programs.find((file) => files.stat(file)?.isFolder === false);
  return [...("file" in found ? [found.file] : []), ...(program ? [program] : [])];
}

/** Lists what a file needs: the dependencies of its package if it is installed, and else what it imports. */
function listNeeded(file: string, files: Files): string[] {
  const folder = PACKAGE_FOLDER.exec(file)?.[0];
  const from = folder ? path.join(folder, "package.json") : file;
  if (folder && from !== file) return [from];
  const read = readText(files, from);
  if (!("text" in read)) return [];
  const manifest = folder && orUndefined(() => JSON.parse(read.text));
  const names = folder
    ? Object.keys({ ...manifest?.dependencies, ...manifest?.optionalDependencies, ...manifest?.peerDependencies })
    : [...read.text.matchAll(IMPORT), ...read.text.matchAll(SHIM_TARGET)].map(([, name = ""]) => name);
  return names.flatMap((name) => {
    if (!name.startsWith(".")) return findPackage(name, from, files);
    const start = path.resolve(path.dirname(from), name);
    const spellings = [start, `${start}.js`, `${start.replace(/\.js$/, "")}.ts`, path.join(start, "index.js")];
    return spellings.filter((each) => files.stat(each)?.isFolder === false);
  });
}

/** Lists the agent's own files, its programs, the packages that its commands name, and all that those need. */
function listDependencies(agent: AgentDefinition, files: Files): Set<string> {
  const version = { agent, files };
  const commands = listCommands(version);
  const listPrograms = (some: typeof commands): string[] =>
    listPaths(some, version).filter((file) => files.stat(file)?.isFolder === false);
  const named = commands.flatMap(({ run, folder }) =>
    unique(formatCommand(run).split(/[\s;&|<>()"'`=]+/)).flatMap((word) => findPackage(word, path.join(folder, "_"), files)),
  );
  const own = [...agent.sources, ...listSkills(agent).map(({ folder }) => folder)];
  const found = new Set([...own, ...listPrograms(commands), ...named].map((file) => files.identify(file)));
  for (const file of found)
    if (!own.includes(file) || PACKAGE_FOLDER.test(file))
      for (const each of listNeeded(file, files)) found.add(files.identify(each));
  // A file in the root is the same for every arm, and only its packages have a locked version.
  const inRoot = commands.filter(({ id }) => /^(other )?root /.test(id));
  const elsewhere = listPrograms(commands.filter((command) => !inRoot.includes(command)));
  return new Set([...own, ...elsewhere, ...[...found].filter((file) => PACKAGE_FOLDER.test(file))]);
}

/** Returns undefined if the agent is new. */
export async function loadBaseAgent(evaluation: Evaluation, base: Base, now: LoadContext): Promise<AgentDefinition | undefined> {
  const where = { ...now, files: base.files };
  // If the agent has been renamed, the old evaluation names it.
  const old = [evaluation.agent.file, listNamedAgents(evaluation.file, where)[0]].find((each) => each && base.files.stat(each));
  if (!old) return undefined;
  const loaded = await loadAgent(old, where).catch((error: unknown) => {
    if (!(error instanceof UserError)) throw error;
    const fix = "run without --base, or give --base-dir a checkout with the packages that it needs";
    throw new UserError(`The agent is not valid at the merge base with ${base.revision}, so ${fix}.`, error.message);
  });
  // Git has no older version of an installed file, so without this check both arms would run the new one.
  const checkout = createCheckoutForCommit(base.files, now);
  for (const file of listAgentTree(loaded).flatMap((agent) => [...listDependencies(agent, base.files)])) {
    const reason = checkout.explainUnknown(base.files.identify(file));
    if (reason) throw new UserError(`The base's ${relativePath(now.cwd, file)} is not known: ${reason}.`, BASE_DIR_FIX);
  }
  return loaded;
}

/** Returns the text of a folder's AGENTS.md or CLAUDE.md at the base, if that has changed since. */
function readBaseAgentsMd(folder: string, root: string, files: CommitFiles): string | undefined {
  const file = findAgentsMd(folder, (each) => files.stat(each));
  const current = findAgentsMd(folder);
  if ((file && readContent(file, files)) === (current && readContent(current, diskFiles))) return undefined;
  if (!file) return "";
  // A link in the commit must not put a secret into the prompt.
  const real = files.identify(file);
  const isTracked =
    isInside(real, files.identify(root)) && (path.basename(real) === path.basename(file) || !files.isIgnored(real));
  const read = isTracked ? readText(files, file) : { problem: "it is a link to a file that the commit's root does not have" };
  if ("text" in read) return read.text;
  throw new UserError(`Cannot add the base's ${path.basename(file)} to the prompt: ${read.problem}.`, "Run without --base.");
}

/** Returns the base's texts for the folders of a root whose AGENTS.md has changed, by their paths from that root. */
function listChangedAgentsMd(root: string, files: CommitFiles): Map<string, string> {
  // A case's workspace that is new has no older version.
  const all = files.stat(root) ? [files, diskFiles].flatMap((each) => listFiles(root, each, [".git", "node_modules"])) : [];
  const folders = unique(all.filter((file) => /\/(AGENTS|CLAUDE)\.md$/.test(file)).map((file) => path.dirname(file)));
  const texts = folders.map((folder) => [relativePath(root, folder), readBaseAgentsMd(folder, root, files)] as const);
  return new Map(texts.filter((entry): entry is [string, string] => entry[1] !== undefined));
}

/** The base works on today's root, which is the first of `roots`, with the AGENTS.md files that each root had then. */
export function defineBaseArm(old: AgentDefinition, base: Base, roots: [string, ...string[]], hidden: string[]): ArmDefinition {
  const readsAgentsMd = listModelAgents(old).some(({ config }) => config.agents_md);
  return {
    name: BASE,
    agent: placeBaseAgent(old, base, hidden),
    copy: { folder: roots[0], replaces: [old.config.sandbox.root] },
    agentsMd: readsAgentsMd ? new Map(roots.map((root) => [root, listChangedAgentsMd(root, base.files)])) : undefined,
  };
}

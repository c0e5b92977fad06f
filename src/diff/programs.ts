// Compares the files that an agent's commands name. A guard's script can change while the YAML stays the same.

import path from "node:path";
import {
  type AgentConfig,
  isWorkflow,
  listCommandTools,
  listHooks,
  listScriptConfigs,
  listSkills,
} from "../config/agent-config.js";
import { listDenials } from "../config/denials.js";
import { type Files, listFiles, readText } from "../config/files.js";
import { listNamedPaths } from "../config/named-paths.js";
import { getScriptFolder, namesFileFolder } from "../config/named-scripts.js";
import { listSteps } from "../config/steps.js";
import { fill } from "../expressions/template.js";
import { namesTool, parseRules } from "../permissions/rule.js";
import { toVariables } from "../util/environment.js";
import { isInside, relativePath } from "../util/files.js";
import { asText, mapValues, unique } from "../util/json.js";
import { formatCommand } from "../util/plain-text.js";
import { matchesWildcard } from "../util/wildcard.js";
import { type Verdict, widens } from "./change.js";
import { type Comparison, readContent, splitVariables, type Version } from "./version.js";

const SCRIPT = /\.((ba|z)?sh|[cm]?[jt]s|py|rb|pl|php|lua|ps1|awk|jq|mk)$/i;
/** The file after an interpreter is a script, whatever its name. */
const EXECUTED = /(?:^|[\s;&|(/])(?:(?:ba|z)?sh|source|\.|node|python[\d.]*|ruby|perl) +(?:-\S+ +)*["']?([^\s"';&|)*:]+)/g;
const SHELL_SCRIPT = /\.(ba|z)?sh\b/;
const IMPORT = /^\s*(import|from) |\b(from|import|require\w*)[ (]*["']/;
/** A longer line is generated code, in which every word would be tried as a path. */
const MAX_LINE = 500;

/** A command, with one of the folders that its paths may be relative to. */
export interface Command {
  /** The id is equal for the same command on both sides of a change. */
  id: string;
  run: string | string[];
  folder: string;
  /** In the root, a check or a tool also names the files that it works on, and those are meant to change. */
  scriptsOnly?: boolean;
}

/** Fills in what the agent file itself sets: the defaults of inputs, and variables with a value. */
function fillKnownValues(text: string, { inputs, sandbox }: AgentConfig): string {
  const defaults = mapValues(inputs, (input) => input.default ?? "$UNKNOWN");
  const variables = new Map([...splitVariables(sandbox.env), ...Object.entries(toVariables("INPUT", defaults))]);
  const filled = fill(text, ({ scope, name, fallback }) =>
    asText((scope === "inputs" && defaults[name]) || fallback || "$UNKNOWN"),
  );
  return filled.replace(/\$(\w+)|\$\{(\w+)\}/g, (written, plain, braced) => variables.get(plain ?? braced) ?? written);
}

/** A script starts in the root, and reaches other folders through `$ODD_AGENT_DIR` and `$ODD_FILE_DIR`. */
export function locateScript(script: Command["run"], { agent }: Version, roots = [agent.config.sandbox.root]): Command[] {
  const known = (text: string): string => fillKnownValues(text, agent.config);
  const run = typeof script === "string" ? known(script) : script.map(known);
  const id = JSON.stringify(script);
  const beside = id.includes("ODD_AGENT_DIR") ? [{ id: `beside ${id}`, run, folder: path.dirname(agent.file) }] : [];
  const written = listScriptConfigs(agent.config)
    .filter((each) => namesFileFolder(each) && JSON.stringify(each.run) === id)
    .map((each) => ({ id: `written ${id}`, run, folder: getScriptFolder(agent, each) }));
  return [...roots.map((folder) => ({ id: `root ${id}`, run, folder })), ...beside, ...written];
}

/** Lists the files that a word of an `allow` rule matches. Its `*` also matches slashes, as in the path of a skill. */
function expandWildcard(word: string, { agent, files }: Version): string[] {
  const { root } = agent.config.sandbox;
  const start = /^[^*]*\//.exec(word)?.[0];
  const own = [path.dirname(agent.file), ...listSkills(agent).map(({ folder }) => folder)];
  return (start ? [path.resolve(root, start)].filter((folder) => isInside(folder, root)) : own)
    .flatMap((folder) => listFiles(files.identify(folder), files, [".git", "node_modules"]))
    .map((file) => relativePath(files.identify(root), file))
    .filter((name) => [name, `./${name}`, path.resolve(root, name)].some((each) => matchesWildcard(word, each)));
}

/** The model runs what an `allow` rule names without asking, and what an exception to `deny` names in spite of that rule. */
function listAllowedCommands(version: Version): Command[] {
  const { permissions, sandbox } = version.agent.config;
  const rules = [...parseRules(permissions.allow), ...listDenials(version.agent).flatMap(({ exceptions }) => exceptions)];
  return rules.flatMap((rule) => {
    if (!rule.pattern || !namesTool(rule, "shell")) return [];
    const words = rule.pattern.replace(/["']|:\*$/g, "").split(/\s+/);
    const matched = words.flatMap((word) => (word.includes("*") && /[./]/.test(word) ? expandWildcard(word, version) : []));
    const commands = [...locateScript(rule.pattern, version), { id: rule.text, run: matched, folder: sandbox.root }];
    return commands.map((command) => ({ ...command, id: `allowed ${command.id}`, scriptsOnly: true }));
  });
}

export function listCommands(version: Version): Command[] {
  if (isWorkflow(version.agent)) {
    const scripts = listSteps(version.agent.config.steps).filter((step) => step.kind === "run");
    // A step's variable may name the file that its script runs.
    const texts = scripts.flatMap(({ run, env }) => [run, ...Object.values(env)]);
    return [...texts.flatMap((run) => locateScript(run, version)), ...listAllowedCommands(version)];
  }
  const { config, mcpFolders, keyCommandFolders } = version.agent;
  const servers = Object.entries(config.mcp).flatMap(([name, { command, args = [], env = {} }]) => {
    const run = [command ?? "", ...args, ...Object.values(env)].map((word) => fillKnownValues(word, config));
    return command ? [{ id: `server ${name}`, run, folder: mcpFolders[name] ?? "" }] : [];
  });
  const keyCommands = [config, ...config.fallback].flatMap(({ provider: { api_key_command: words } }, index) => {
    const run = words?.map((word) => fillKnownValues(word, config));
    return run ? [{ id: `key ${JSON.stringify(words)}`, run, folder: keyCommandFolders[index] ?? "" }] : [];
  });
  const others = [...config.checks, ...listCommandTools(config)].flatMap(({ run }) =>
    locateScript(run, version).map((command, index) => ({ ...command, id: `other ${command.id}`, scriptsOnly: index === 0 })),
  );
  const guards = listHooks(config).flatMap(({ run }) => locateScript(run, version));
  return [...guards, ...servers, ...keyCommands, ...others, ...listAllowedCommands(version)];
}

/** Returns an empty text for a file that is missing, large or binary. */
export function readScript(file: string, files: Files): string {
  const read = readText(files, file);
  return "text" in read ? read.text : "";
}

/** Lists the paths that a command may name, relative to its folder. Most of them do not exist. */
function listNames({ run, folder, scriptsOnly }: Omit<Command, "id">, files: Files): string[] {
  const text = formatCommand(run);
  // A path may start with a substitution, as in `. "$(dirname "$0")/rules"`.
  const executed = [...`${text}\n${text.replace(/\$\([^()]*\)/g, "")}`.matchAll(EXECUTED)].map(([, name = ""]) =>
    path.basename(name),
  );
  const isScript = (name: string): boolean =>
    SCRIPT.test(name) || executed.includes(path.basename(name)) || readScript(path.resolve(folder, name), files).startsWith("#!");
  return listNamedPaths(run, folder, files).filter((name) => !scriptsOnly || isScript(name));
}

/** Lists the scripts that a script imports, sources or starts, from its own folder or from the one in which it runs. */
function listLoaded(script: string, start: string, files: Files): string[] {
  const loads = (line: string): boolean =>
    line.length < MAX_LINE && [IMPORT, SHELL_SCRIPT, EXECUTED].some((sign) => line.search(sign) >= 0);
  return unique(readScript(script, files).split("\n").filter(loads)).flatMap((line) => {
    // TypeScript imports `a.ts` as `a.js`, and Python imports `a/b.py` as `a.b`, or as `b` from `a`.
    const modules = line.replace(/from \.?(\w[\w.]*) import /, "$1 $1/").replace(/(?<=\w)\.(?=\w)/g, "/");
    const run = [line, line.replace(/\.([cm]?)js\b/g, ".$1ts"), modules].join("\n");
    return unique([path.dirname(script), start])
      .flatMap((folder) => listNames({ run, folder, scriptsOnly: true }, files).map((name) => path.resolve(folder, name)))
      .filter((file) => files.stat(file)?.isFolder === false);
  });
}

/** Lists what a command names, and what its scripts load in turn. An installed package is judged by its version instead. */
function listPrograms(command: Command, files: Files): string[] {
  const folder = files.identify(command.folder);
  const scripts = listNames({ ...command, scriptsOnly: true }, files).map((name) => files.identify(path.resolve(folder, name)));
  const [names, followed] = [listNames(command, files), new Set(scripts)];
  for (const script of followed) {
    if (script.split(path.sep).includes("node_modules")) continue;
    // Beyond its own folder, a check's script imports the code that it checks, which is meant to change.
    const isOwn = (file: string): boolean =>
      !command.scriptsOnly || isInside(file, path.dirname(script)) || SHELL_SCRIPT.test(file);
    for (const file of listLoaded(script, folder, files).filter(isOwn)) {
      names.push(path.relative(folder, file));
      followed.add(files.identify(file));
    }
  }
  return unique(names);
}

/** Lists the absolute paths that commands may use, of which most do not exist. */
export function listPaths(commands: Command[], { files }: Version): string[] {
  const resolve = (command: Command): string[] =>
    listPrograms(command, files).map((name) => path.resolve(files.identify(command.folder), name));
  return unique(commands.flatMap(resolve));
}

export function namesFileBesideAgent(script: string, version: Version): boolean {
  const { agent, files } = version;
  const folder = files.identify(path.dirname(agent.file));
  const isBeside = (file: string): boolean => files.stat(file)?.isFolder === false && isInside(files.identify(file), folder);
  return /ODD_(AGENT|FILE)_DIR/.test(script) || listPaths(locateScript(script, version), version).some(isBeside);
}

function describeChange(oldFile: string, newFile: string, { before, after, checkout }: Comparison): string | undefined {
  const real = after.files.identify(newFile);
  // Both sides would read this file from the disk.
  if (real === before.files.identify(oldFile) && !checkout.holds(real)) return undefined;
  const [old, content] = [readContent(oldFile, before.files), readContent(newFile, after.files)];
  if (old === content) return undefined;
  return content === undefined ? "is gone" : old === undefined ? "is new" : "changed";
}

/** Compares the files of the commands that are on both sides. A command that comes or goes is judged as a command. */
export function comparePrograms(oldCommands: Command[], commands: Command[], comparison: Comparison): Verdict[] {
  const { before, after } = comparison;
  const messages = commands.flatMap((command) => {
    const same = oldCommands.filter(({ id }) => id === command.id);
    const old = same.find(({ folder }) => folder === command.folder) ?? same[0];
    if (!old) return [];
    return unique([...listPrograms(command, after.files), ...listPrograms(old, before.files)]).flatMap((name) => {
      const file = path.resolve(command.folder, name);
      const change = describeChange(path.resolve(old.folder, name), file, comparison);
      return change ? [`the program ${relativePath(path.dirname(after.agent.file), file)} ${change}`] : [];
    });
  });
  return unique(messages).map(widens);
}

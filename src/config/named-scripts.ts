import path from "node:path";
import { unique } from "../util/json.js";
import { formatCommand } from "../util/plain-text.js";
import { type AgentDefinition, listScriptConfigs, type ScriptConfig } from "./agent-config.js";
import { listStepNodes } from "./steps.js";
import type { Node } from "./yaml/node.js";

/** A script's name runs to the end of the variable's quotes, or else to the end of the shell's word. */
const NAMED_SCRIPT =
  /"\$\{?ODD_(AGENT|FILE)_DIR\}?\/([^"\n]+)"|\$\{?ODD_(AGENT|FILE)_DIR\}?"?\/("[^"\n]+"|'[^'\n]+'|[^\s"'`;&|<>()]+)/g;

interface NamedScript {
  /** Whether the name follows `$ODD_FILE_DIR`, and not `$ODD_AGENT_DIR`. */
  isBesideFile: boolean;
  /** In quotes a space may be part of the name or, as in `sh -c "…"`, end it. */
  names: string[];
}

/** Each `$ODD_AGENT_DIR/…` and `$ODD_FILE_DIR/…` in a script. */
export function findNamedScripts(script: string): NamedScript[] {
  return [...script.matchAll(NAMED_SCRIPT)].map(([, quotedKind, quoted, kind = quotedKind, word = ""]) => ({
    isBesideFile: kind === "FILE",
    names: quoted ? unique([quoted, quoted.replace(/[\s;&|<>()].*/, "")]) : [word.replace(/^["']|["']$/g, "")],
  }));
}

/** The `run` of each script, in the order of `listScriptConfigs`. */
export function listScriptNodes(tree: Node): Node[] {
  const runs = (owners: Node[]): Node[] => owners.flatMap((owner) => owner.get("run") ?? []);
  const checks = tree.itemsAt("checks").map((check) => check.get("run") ?? check);
  return [...runs(tree.itemsAt("tools")), ...runs(listHookNodes(tree)), ...checks, ...runs(listStepNodes(tree))];
}

export const listHookNodes = (tree: Node): Node[] => ["before_tool", "after_tool"].flatMap((key) => tree.itemsAt("hooks", key));

/** The folder of the file in which one of the agent's own hooks, checks, command tools or steps is written. */
export function getScriptFolder({ config, scriptFolders, file }: AgentDefinition, script: ScriptConfig): string {
  return scriptFolders[listScriptConfigs(config).indexOf(script)] ?? path.dirname(file);
}

export const namesFileFolder = ({ run }: ScriptConfig): boolean => String(run).includes("ODD_FILE_DIR");

/** The folders that commands can read because a script names `$ODD_FILE_DIR`. */
export const listNamedFolders = (agent: AgentDefinition): string[] =>
  unique(listScriptConfigs(agent.config).flatMap((script) => (namesFileFolder(script) ? [getScriptFolder(agent, script)] : [])));

/** The paths that an agent's scripts may name as `$ODD_AGENT_DIR/…` or `$ODD_FILE_DIR/…`. */
export function listNamedScripts(agent: AgentDefinition): string[] {
  return listScriptConfigs(agent.config).flatMap((script) =>
    findNamedScripts(formatCommand(script.run)).flatMap(({ isBesideFile, names }) =>
      names.map((name) => path.join(isBesideFile ? getScriptFolder(agent, script) : path.dirname(agent.file), name)),
    ),
  );
}

/** The installed packages whose programs run through `$ODD_FILE_DIR`. Such a program may load any file of its package. */
export const listScriptPackages = (agent: AgentDefinition): string[] =>
  listNamedFolders(agent).flatMap((folder) => /^.*\/node_modules\/(@[^/]+\/)?[^/]+/.exec(folder)?.[0] ?? []);

import path from "node:path";
import type { AgentConfig, AgentDefinition } from "../config/agent-config.js";
import type { Files } from "../config/files.js";
import { namedScriptsOf } from "../config/named-scripts.js";
import { relativePath } from "../core/paths.js";

/** An agent as it is on one side of a change. */
export interface Version {
  agent: AgentDefinition;
  files: Files;
  /** The agents above a sub-agent, from the top. Their root, rules and limits hold for it too. */
  callers?: AgentConfig[];
}

export const chainOf = ({ callers = [], agent }: Version): AgentConfig[] => [...callers, agent.config];

/** A sub-agent as it runs: in its caller's root, whatever its own file says. */
export function subAgentOf(caller: Version, agent: AgentDefinition): Version {
  const sandbox = { ...agent.config.sandbox, root: caller.agent.config.sandbox.root };
  return { agent: { ...agent, config: { ...agent.config, sandbox } }, files: caller.files, callers: chainOf(caller) };
}

export interface Comparison {
  before: Version;
  after: Version;
  cwd: string;
}

export const shownPath = (file: string, { cwd }: Comparison): string => relativePath(cwd, file);

/** The content of the programs that the file names: a guard can be gutted without a word of the YAML changing. */
export function programsOf({ agent, files }: Version): Map<string, string | undefined> {
  const ofServers = Object.entries(agent.config.mcp).flatMap(([name, { command, args = [] }]) =>
    [command ?? "", ...args]
      .filter((word) => !path.isAbsolute(word))
      .map((word) => path.join(agent.mcpFolders[name] ?? "", word)),
  );
  const contentOf = (file: string): string | undefined =>
    // Git may check a file out with other line ends than it has stored.
    files.stat(file)?.isFolder === false ? Buffer.from(files.read(file)).toString("latin1").replaceAll("\r\n", "\n") : undefined;
  const programs = [...namedScriptsOf(agent), ...ofServers];
  return new Map(programs.map((file) => [relativePath(path.dirname(agent.file), file), contentOf(file)]));
}

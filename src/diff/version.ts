import path from "node:path";
import type { AgentDefinition } from "../config/agent-config.js";
import type { Files } from "../config/files.js";
import { namedScriptsOf } from "../config/named-scripts.js";
import { relativePath } from "../core/paths.js";

/** An agent as it is on one side of a change. */
export interface Version {
  agent: AgentDefinition;
  files: Files;
}

export interface Comparison {
  before: Version;
  after: Version;
  cwd: string;
}

export const shownPath = (file: string, { cwd }: Comparison): string => relativePath(cwd, file);

/** The content of the programs that the file names: a guard can be gutted without a word of the YAML changing. */
export function programsOf({ agent, files }: Version): [name: string, content: string][] {
  const ofServers = Object.entries(agent.config.mcp).flatMap(([name, { command, args = [] }]) =>
    [command ?? "", ...args]
      .filter((word) => !path.isAbsolute(word))
      .map((word) => path.join(agent.mcpFolders[name] ?? "", word)),
  );
  const programs = [...namedScriptsOf(agent), ...ofServers].filter((file) => files.stat(file)?.isFolder === false);
  // Git may check a file out with other line ends than it has stored.
  const contentOf = (file: string): string => Buffer.from(files.read(file)).toString("latin1").replaceAll("\r\n", "\n");
  return programs.map((file) => [relativePath(path.dirname(agent.file), file), contentOf(file)]);
}

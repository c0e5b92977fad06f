import type { AgentDefinition, ScriptConfig } from "../../config/agent-config.js";
import { getScriptFolder } from "../../config/named-scripts.js";
import { realPath } from "../../util/files.js";

/** A hook, check or command tool with the variable that differs from one to the next. */
export type Located<Script> = Script & { env: Record<string, string> };

export function buildScriptEnv(agent: AgentDefinition, script: ScriptConfig): Record<string, string> {
  const folder = getScriptFolder(agent, script);
  return { ODD_FILE_DIR: realPath(folder) ?? folder };
}

export function locateScripts<Script extends ScriptConfig>(agent: AgentDefinition, scripts: Script[]): Located<Script>[] {
  return scripts.map((script) => ({ ...script, env: buildScriptEnv(agent, script) }));
}

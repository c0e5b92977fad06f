import path from "node:path";
import { type AgentDefinition, scriptsOf } from "./agent-config.js";

const NAMED_SCRIPT = /\$\{?ODD_AGENT_DIR\}?"?\/([^\s"';&|<>()]+)/g;

/** The paths that an agent's hooks, checks and command tools name as `$ODD_AGENT_DIR/…`. */
export function namedScriptsOf({ config, file }: AgentDefinition): string[] {
  const matches = scriptsOf(config).flatMap((script) => [...script.matchAll(NAMED_SCRIPT)]);
  return matches.map(([, name = ""]) => path.join(path.dirname(file), name));
}

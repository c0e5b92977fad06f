import path from "node:path";
import { unique } from "../util/json.js";
import { type AgentDefinition, listScripts } from "./agent-config.js";

/** The rest of the variable's own quotes, or else of the shell's word. */
const NAMED_SCRIPT = /"\$\{?ODD_AGENT_DIR\}?\/([^"\n]+)"|\$\{?ODD_AGENT_DIR\}?"?\/("[^"\n]+"|'[^'\n]+'|[^\s"'`;&|<>()]+)/g;

/** The possible names in each `$ODD_AGENT_DIR/…`. In quotes a space may be part of the name or, as in `sh -c "…"`, end it. */
export function findScriptNames(script: string): string[][] {
  return [...script.matchAll(NAMED_SCRIPT)].map(([, quoted, word = ""]) =>
    quoted ? unique([quoted, quoted.replace(/[\s;&|<>()].*/, "")]) : [word.replace(/^["']|["']$/g, "")],
  );
}

/** The paths that an agent's hooks, checks and command tools may name as `$ODD_AGENT_DIR/…`. */
export function listNamedScripts({ config, file }: AgentDefinition): string[] {
  return listScripts(config).flatMap((script) =>
    findScriptNames(script)
      .flat()
      .map((name) => path.join(path.dirname(file), name)),
  );
}

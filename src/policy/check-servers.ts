// Checks MCP servers, and any command that odd would start outside the sandbox.
import path from "node:path";
import { listServers } from "../config/agent-config.js";
import type { Path } from "../config/yaml/node.js";
import { matchesWildcard } from "../util/wildcard.js";
import { quote } from "../util/words.js";
import { checkRequest } from "./endpoints.js";
import type { Inspection } from "./inspection.js";

/** These variables choose which program starts, or make a loader or an interpreter run other code in it. */
const LOADER_VARIABLES = [
  ...["PATH", "LD_*", "DYLD_*", "GCONV_PATH", "OPENSSL_CONF", "OPENSSL_MODULES", "OPENSSL_ENGINES"],
  ...["BASH_ENV", "ENV", "ZDOTDIR", "SHELLOPTS", "PS4"],
  ...["NODE_OPTIONS", "NODE_PATH", "NPM_CONFIG_*", "BUN_OPTIONS"],
  ...["PYTHONPATH", "PYTHONHOME", "PYTHONSTARTUP", "PYTHONUSERBASE", "PYTHONWARNINGS", "PYTHONPYCACHEPREFIX", "PYTHONPLATLIBDIR"],
  ...["PERL5LIB", "PERL5OPT", "PERLLIB", "RUBYLIB", "RUBYOPT", "GEM_HOME", "GEM_PATH", "LUA_*", "PHPRC", "PHP_INI_SCAN_DIR"],
  ...["CLASSPATH", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS", "DOTNET_STARTUP_HOOKS"],
];

export function checkHostCommand(inspection: Inspection, keys: Path, written: readonly string[]): void {
  const allowed = inspection.policy.host_commands;
  if (!allowed) return;
  const words = written.map((word) => inspection.fill(word));
  if (words.includes(undefined) && allowed.length) return;
  // As one word, "node /opt/server.js" would be a file in the agent's folder.
  const [program = ""] = words;
  const isAmbiguous = program.includes(" ") && !path.isAbsolute(program);
  const line = [isAmbiguous ? JSON.stringify(program) : program, ...words.slice(1)].join(" ");
  if (allowed.some((pattern) => matchesWildcard(pattern, line))) return;
  const asked = `${JSON.stringify(written.join(" "))} to run outside the sandbox`;
  inspection.refuseUnlisted(keys, asked, "host_commands", allowed.map(quote));
}

export function checkServers(inspection: Inspection): void {
  const { agent, policy, known } = inspection;
  const isolation = known.settings?.isolation ?? agent.config.sandbox.isolation;
  for (const [name, { url, headers, command, args = [], env = {}, isolated }] of listServers(agent.config)) {
    const address = url && inspection.fill(url);
    checkRequest(inspection, ["mcp", name, "url"], { address, source: address === url ? undefined : url, headers });
    // A server may end up on the host under `auto`, or if a variable gives its `isolated`.
    if (!command || !policy.host_commands || ((isolated ?? true) === true && isolation === "required")) continue;
    checkHostCommand(inspection, ["mcp", name, "command"], [command, ...args]);
    for (const variable of Object.keys(env)) {
      if (!LOADER_VARIABLES.some((pattern) => matchesWildcard(pattern, variable.toUpperCase()))) continue;
      const hint = "it changes what an allowed command runs; take it out, or isolate the server";
      inspection.refuse(["mcp", name, "env", variable], `setting ${variable} for a command outside the sandbox`, hint);
    }
  }
}

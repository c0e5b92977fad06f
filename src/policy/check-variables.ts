// A policy's `sandbox.env` bounds every variable whose value an agent's file uses.
import { listTokenVariables } from "../config/actions.js";
import { listServers } from "../config/agent-config.js";
import type { Path } from "../config/yaml/node.js";
import { listVariables } from "../expressions/template.js";
import { matchesWildcard } from "../util/wildcard.js";
import type { Inspection } from "./inspection.js";

export function checkVariable(inspection: Inspection, path: Path, name: string, shown = name): void {
  const { env } = inspection.policy.sandbox;
  if (env && !env.some((pattern) => matchesWildcard(pattern, name)))
    inspection.refuseUnlisted(path, `the variable ${shown}`, "sandbox.env", env);
}

/** Checks the variables in the expressions of a value that is at `path` in the file. */
export function checkExpressions(inspection: Inspection, path: Path, value: unknown, exempt?: string): void {
  if (value && typeof value === "object")
    for (const [key, inner] of Object.entries(value)) checkExpressions(inspection, [...path, key], inner, exempt);
  else for (const name of listVariables(value)) if (name !== exempt) checkVariable(inspection, path, name);
}

/** A route's variables are checked with the route. `NAME=value` takes nothing from the environment. */
export function checkVariables(inspection: Inspection): void {
  const { config } = inspection.agent;
  for (const [index, entry] of config.sandbox.env.entries())
    if (!entry.includes("=")) checkVariable(inspection, ["sandbox", "env", index], entry);
  for (const name of Object.keys(config.sandbox.credentials)) checkVariable(inspection, ["sandbox", "credentials", name], name);
  checkExpressions(inspection, [], { notify: config.notify, mcp: Object.fromEntries(listServers(config)) });
  for (const [name, action] of Object.entries(config.actions)) {
    checkExpressions(inspection, ["actions", name], { request: action.request, with: action.with });
    // Of several variables that may hold the token, only the first one that is set is read.
    const tokens = listTokenVariables(action);
    const token = tokens.length > 1 ? tokens.find((each) => inspection.known.variables?.get(each)) : tokens[0];
    if (token) checkVariable(inspection, ["actions", name, "use"], token);
  }
}

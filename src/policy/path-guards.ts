// A policy's `hide` and `protect`. Patterns are read from the agent's root and paths, which its author chooses.
// So they are also read from the project's folder, and moving a root or naming a path cannot shake them off.
import path from "node:path";
import ignore from "ignore";
import type { AgentDefinition } from "../config/agent-config.js";
import type { LoadContext } from "../config/files.js";
import { findRepositoryRoot, isInside, relativePath } from "../util/files.js";
import { unique } from "../util/json.js";
import type { Inspection } from "./inspection.js";
import type { TeamPolicy } from "./read.js";

const findProject = (policy: TeamPolicy, { cwd, files }: LoadContext): string =>
  policy.sandbox.root ?? files.identify(findRepositoryRoot(cwd) ?? cwd);

/** Lists the root and the declared paths outside it, as real paths. The sandbox reads patterns from each of these. */
function listTrees({ config: { sandbox } }: AgentDefinition, paths: string[], { files }: LoadContext): string[] {
  const root = files.identify(sandbox.root);
  return [root, ...paths.map((file) => files.identify(file)).filter((file) => !isInside(file, root))];
}

/** Returns the policy's patterns, and for each that is anchored, the same place as seen from each of the agent's folders. */
export function listPatterns(key: "hide" | "protect", policy: TeamPolicy, agent: AgentDefinition, where: LoadContext): string[] {
  const written = policy[key] ?? [];
  const { read, write } = agent.config.sandbox;
  const project = findProject(policy, where);
  const anchored = written.filter((pattern) => /\/./.test(pattern));
  const shifted = listTrees(agent, [...read, ...write], where).flatMap((tree) =>
    tree === project ? [] : anchored.flatMap((pattern) => shiftPattern(pattern, project, tree)),
  );
  return unique([...written, ...shifted]);
}

function shiftPattern(pattern: string, project: string, tree: string): string[] {
  const parts = pattern.replace(/^\//, "").split("/");
  if (isInside(project, tree)) return [["", relativePath(tree, project).replace(/[\\*?[]/g, "\\$&"), ...parts].join("/")];
  if (!isInside(tree, project)) return [];
  for (const folder of relativePath(project, tree).split("/")) {
    if (parts[0] === "**") break;
    const matcher = ignore().add(`/${parts.shift() ?? ""}`);
    if (!matcher.ignores(folder)) return [];
  }
  return parts[0] ? [`/${parts.join("/")}`] : [];
}

/** No pattern can cover the folder that it is read from, so a root or a path within a guarded place is refused. */
export function checkGuardedPaths(inspection: Inspection): void {
  const { agent, policy, where } = inspection;
  const { read, write, read_only } = agent.config.sandbox;
  const project = findProject(policy, where);
  const writable = listTrees(agent, write, where).slice(read_only ? 1 : 0);
  const reached = { hide: listTrees(agent, [...read, ...write], where), protect: writable };
  for (const key of ["hide", "protect"] as const) {
    const guarded = ignore().add(policy[key] ?? []);
    for (const tree of reached[key].filter((each) => !isInside(project, each))) {
      const name = isInside(tree, project) ? relativePath(project, tree) : path.basename(tree);
      if (guarded.ignores(where.files.stat(tree)?.isFolder === false ? name : `${name}/`))
        inspection.refuse(["sandbox"], `a root or a path at ${tree}`, `its \`${key}\` covers that; choose another`);
    }
  }
}

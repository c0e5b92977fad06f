import path from "node:path";
import { type AgentDefinition, hasWritingTools, listAgentTree, runsCommands } from "../../config/agent-config.js";
import type { RootCopy, RunSettings } from "../../core/events.js";
import { once } from "../../util/async.js";
import { isInside, realPath, relativePath } from "../../util/files.js";
import { unique } from "../../util/json.js";
import { getCopyRoot, WorkspaceCopier } from "../../workspace/copier.js";
import type { MachineContext } from "../context.js";
import { getWorkingRoot } from "../guards/declared-paths.js";
import { getAgentFolder, Sandboxes } from "../guards/sandboxes.js";
import type { PreparedAgent } from "../prepare.js";

/** Whether a run can change what is in its root. Without isolation, nothing enforces `read_only` for commands. */
export function canWrite(agent: AgentDefinition, settings: RunSettings): boolean {
  const { read_only, write, root, isolation } = agent.config.sandbox;
  const configs = listAgentTree(agent).map(({ config }) => config);
  if (!read_only || write.some((file) => isInside(file, root) || isInside(root, file))) return configs.some(hasWritingTools);
  return (settings.isolation ?? isolation) !== "required" && configs.some(runsCommands);
}

/** Returns the real path of the root that a run can write to in place, if there is one. */
export function findWrittenRoot(agent: AgentDefinition, settings: RunSettings): string | undefined {
  return settings.patch === undefined && canWrite(agent, settings) ? realPath(getWorkingRoot(agent, settings)) : undefined;
}

/** Copies the folder in which an agent would work. */
export class AgentCopier extends WorkspaceCopier {
  /** `ownFiles` lie in the root, and are not copied. */
  constructor(
    private readonly prepared: PreparedAgent,
    private readonly settings: RunSettings,
    runtime: MachineContext,
    ownFiles: string[],
  ) {
    const { spec } = new Sandboxes(prepared.top, settings, prepared, runtime).for(prepared.top);
    super(spec, runtime.env, prepared.redactor, [...ownFiles, realPath(runtime.store.folder) ?? runtime.store.folder]);
  }

  /** Returns the setting for a run in the copy. The agent's own files are protected there as in the original. */
  describeCopy(copy: string, earlierPatch?: string): RootCopy {
    const { root, alwaysProtected } = this.spec;
    const { settings } = this;
    const folder = getCopyRoot(copy);
    return {
      folder,
      replaces: [...(settings.copy?.replaces ?? []), getWorkingRoot(this.prepared.top, settings)],
      collectPatch: (written) => this.collectChanges(copy, { written, patch: earlierPatch }),
      hide: this.#hiddenPatternsForCopy(),
      protect: alwaysProtected.filter((file) => isInside(file, root)).map((file) => path.join(folder, path.relative(root, file))),
    };
  }

  /**
   * A run on a copy still sees part of the original, through an agent's folder or a path that holds the root. The sandbox reads
   * patterns from the top of such a folder, so these patterns name the root's hidden files from there.
   */
  readonly #hiddenPatternsForCopy = once((): string[] => {
    const { root, read, write } = this.spec;
    const withCommands = listAgentTree(this.prepared.top).filter(({ config }) => runsCommands(config));
    const trees = [...withCommands.map(getAgentFolder), ...[...read, ...write].filter((tree) => isInside(root, tree))];
    // Files that are always hidden need no pattern, and one could match the new `.git` of a copy.
    const files = this.listHiddenFiles().filter((file) => !this.spec.alwaysHidden.includes(file));
    const names = trees.flatMap((tree) => files.filter((file) => isInside(file, tree)).map((file) => relativePath(tree, file)));
    return unique(names).map((name) => `/${name.replace(/[\\*?[ ]/g, "\\$&")}`);
  });
}

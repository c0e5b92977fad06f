import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { type AgentDefinition, hasWritingTools, listAgentTree, runsCommands } from "../config/agent-config.js";
import type { RunSettings } from "../core/events.js";
import type { RuntimeContext } from "../runtime/context.js";
import { moveRoot } from "../runtime/move-root.js";
import type { Models, PreparedAgent } from "../runtime/prepare.js";
import { getAgentFolder, Sandboxes } from "../runtime/sandboxes.js";
import { HiddenFiles } from "../sandbox/files/hidden.js";
import { Repository } from "../sandbox/git/repository.js";
import { type Policy, realPath, writablePaths } from "../sandbox/policy.js";
import { findProgram } from "../sandbox/programs.js";
import { once } from "../util/async.js";
import { attempt, errorReason, UserError } from "../util/errors.js";
import { unique } from "../util/json.js";
import { isInside, relativePath } from "../util/paths.js";
import { copyTree } from "./copy-tree.js";
import { FULL_DISK_FIX, reportsFullDisk } from "./full-disk.js";
import { type Changes, Snapshot } from "./snapshot.js";

/** Whether a run can change what is in its root. Without isolation, nothing enforces `read_only` for commands. */
export function canWrite(agent: AgentDefinition, settings: RunSettings): boolean {
  const { read_only, write, root, isolation } = agent.config.sandbox;
  const configs = listAgentTree(agent).map(({ config }) => config);
  if (!read_only || write.some((file) => isInside(file, root) || isInside(root, file))) return configs.some(hasWritingTools);
  return (settings.isolation ?? isolation) !== "required" && configs.some(runsCommands);
}

/** A copy is a folder that holds the root for one row, and beside it the snapshot. */
export const getCopyRoot = (copy: string): string => path.join(copy, "root");

/** The path to a root from the top of its repository. `git apply` skips any path that does not start there. */
function findRepositoryPrefix(root: string): string {
  for (let top = root; top !== path.dirname(top); top = path.dirname(top)) {
    if (fs.existsSync(path.join(top, ".git"))) return top === root ? "" : `${relativePath(top, root)}/`;
  }
  return "";
}

/** The root of an agent that can write. No row works in it: each gets a copy. */
export class WorkspaceCopier {
  readonly #policy: Policy;
  readonly #repository: Repository;
  readonly #hidden: HiddenFiles;
  readonly #git: string;
  readonly #leftOut: string[];

  /** `ownFiles` belong to the batch, and are not copied. */
  constructor(
    private readonly prepared: PreparedAgent,
    private readonly settings: RunSettings,
    runtime: RuntimeContext,
    ownFiles: string[],
  ) {
    this.#policy = new Sandboxes(prepared.top, settings, prepared.variables, runtime).for(prepared.top).policy;
    this.#repository = new Repository(this.#policy.root, runtime.env, writablePaths(this.#policy));
    this.#hidden = new HiddenFiles(this.#policy, this.#repository);
    this.#leftOut = [...ownFiles, realPath(runtime.store.folder) ?? runtime.store.folder];
    const git = findProgram("git", runtime.env, writablePaths(this.#policy));
    if (!git) throw new UserError("This agent can write, and the patch of a row needs git.", "Install git, and put it on PATH.");
    this.#git = git;
  }

  /** Hidden files are not copied, so nothing that a row does can show them. */
  async copyTo(copy: string, signal: AbortSignal): Promise<void> {
    const { root } = this.#policy;
    const isOfGit = (file: string): boolean => path.relative(root, file).split(path.sep).includes(".git");
    const isLeftOut = (file: string): boolean =>
      this.#leftOut.includes(file) || (isOfGit(file) ? this.#pointsToOriginal(file) : this.#hidden.has(file));
    try {
      await fs.promises.mkdir(copy, { recursive: true, mode: 0o700 });
      await copyTree(root, getCopyRoot(copy), isLeftOut, signal);
      await this.#detachRepository(path.join(getCopyRoot(copy), ".git"), signal);
      await this.#openSnapshot(copy).take((name, repository) =>
        this.#repository.trackedIn(path.resolve(root, repository)).has(path.join(root, name)),
      );
    } catch (error) {
      signal.throwIfAborted();
      const file = (error as NodeJS.ErrnoException).path ?? root;
      const cause = `Cannot copy ${file} for a row: ${errorReason(error)}.`;
      throw new UserError(cause, reportsFullDisk(cause) ? FULL_DISK_FIX : "Fix that, or name the file in sandbox.hide.");
    }
  }

  isCopiedTo(copy: string): boolean {
    return fs.existsSync(this.#openSnapshot(copy).baselineFile);
  }

  collectChanges(copy: string): Promise<Changes> {
    const { root } = this.#policy;
    const isHidden = (name: string): boolean => this.#hidden.rules.hidesFile(path.join(root, name));
    return this.#openSnapshot(copy).changes(isHidden, this.prepared.redactor);
  }

  /** The prepared agent for a run in the copy. Its own files are protected as in the original. */
  prepareForCopy(copy: string): PreparedAgent {
    const { root, alwaysProtected } = this.#policy;
    const { top } = this.prepared;
    const twins = alwaysProtected
      .filter((file) => isInside(file, root))
      .map((file) => path.join(getCopyRoot(copy), path.relative(root, file)));
    const sandbox = { ...top.config.sandbox, hide: [...top.config.sandbox.hide, ...this.#hiddenPatternsForCopy()] };
    const moved = moveRoot(
      { ...top, config: { ...top.config, sandbox }, sources: [...top.sources, ...twins] },
      getCopyRoot(copy),
      this.settings.root,
    );
    const models = new Map<AgentDefinition, Models>();
    const pair = (agent: AgentDefinition, twin: AgentDefinition): void => {
      models.set(twin, this.prepared.models.get(agent) as Models);
      for (const [index, subAgent] of agent.subAgents.entries()) pair(subAgent, twin.subAgents[index] as AgentDefinition);
    };
    pair(top, moved);
    return { ...this.prepared, top: moved, models };
  }

  /**
   * A row still sees part of the original through an agent's folder, or a path that holds the root. Patterns are read from
   * the top of such a tree, and no longer from the root, so these name the root's hidden files from there.
   */
  readonly #hiddenPatternsForCopy = once((): string[] => {
    const { root, read, write } = this.#policy;
    const folders = listAgentTree(this.prepared.top).flatMap((agent) =>
      runsCommands(agent.config) ? [getAgentFolder(agent)] : [],
    );
    const trees = [...folders, ...[...read, ...write].filter((tree) => isInside(root, tree))];
    this.#hidden.refresh();
    const files = [...this.#hidden.found.keys()].filter((file) => isInside(file, root));
    const names = trees.flatMap((tree) => files.filter((file) => isInside(file, tree)).map((file) => relativePath(tree, file)));
    return unique(names).map((name) => `/${name.replace(/[\\*?[ ]/g, "\\$&")}`);
  });

  #openSnapshot(copy: string): Snapshot {
    return new Snapshot(this.#git, getCopyRoot(copy), path.join(copy, "snapshot"), findRepositoryPrefix(this.#policy.root));
  }

  /** Whether git, given a copy of this, would work on a repository or a work tree outside the copy. */
  #pointsToOriginal(file: string): boolean {
    if (file.endsWith(path.join(path.sep, ".git", "worktrees"))) return true;
    if (path.basename(file) !== ".git") return false;
    const stats = fs.lstatSync(file);
    if (!stats.isFile()) return stats.isSymbolicLink();
    const target = fs.readFileSync(file, "utf8").replace("gitdir:", "").trim();
    return path.isAbsolute(target) || !isInside(path.resolve(path.dirname(file), target), this.#policy.root);
  }

  /** A linked worktree or a submodule keeps its repository elsewhere. Its copy gets a repository of its own. */
  async #detachRepository(dotGit: string, signal: AbortSignal): Promise<void> {
    const folders = this.#repository.folders();
    if (!folders) return;
    const { own, common } = folders;
    const without = (folder: string, names: string[]) => (file: string) => names.includes(path.relative(folder, file));
    if (!fs.existsSync(dotGit)) await copyTree(common, dotGit, without(common, ["worktrees", "commondir"]), signal);
    if (own !== common) await copyTree(own, dotGit, without(own, ["commondir", "gitdir", "locked", "config.worktree"]), signal);
    const config = path.join(dotGit, "config");
    if (!/^\s*(worktree\s*=|bare\s*=\s*true)/im.test(attempt(() => fs.readFileSync(config, "utf8")) ?? "")) return;
    for (const key of ["core.worktree", "core.bare"])
      spawnSync(this.#git, ["config", "--file", config, "--unset-all", key], { cwd: "/", env: {} });
  }
}

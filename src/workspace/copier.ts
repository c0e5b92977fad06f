import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import type { Redactor } from "../core/redact.js";
import { removeFolder } from "../sandbox/files/file-system.js";
import { HiddenFiles } from "../sandbox/files/hidden.js";
import { Repository } from "../sandbox/git/repository.js";
import { type Policy, writablePaths } from "../sandbox/policy.js";
import { findProgram } from "../sandbox/programs.js";
import type { Environment } from "../util/environment.js";
import { attempt, errorReason, UserError } from "../util/errors.js";
import { isInside, relativePath } from "../util/paths.js";
import { copyTree } from "./copy-tree.js";
import { FULL_DISK_FIX, reportsFullDisk } from "./full-disk.js";
import { type Changes, Snapshot } from "./snapshot.js";

/** A copy is a folder that holds the root for one row, and beside it the snapshot. */
export const getCopyRoot = (copy: string): string => path.join(copy, "root");

export async function removeCopy(folder: string): Promise<void> {
  await fs.promises.rm(folder, { recursive: true, force: true }).catch(() => removeFolder(folder));
}

/** The path to a root from the top of its repository. `git apply` skips any path that does not start there. */
function findRepositoryPrefix(root: string): string {
  for (let top = root; top !== path.dirname(top); top = path.dirname(top)) {
    if (fs.existsSync(path.join(top, ".git"))) return top === root ? "" : `${relativePath(top, root)}/`;
  }
  return "";
}

/** The root of an agent that can write. No row works in it: each gets a copy. */
export class WorkspaceCopier {
  readonly #repository: Repository;
  readonly #hidden: HiddenFiles;
  readonly #git: string;

  /** `leftOut` are files and folders in the root that are not copied. */
  constructor(
    protected readonly policy: Policy,
    env: Environment,
    private readonly redactor: Redactor,
    private readonly leftOut: string[],
  ) {
    this.#repository = new Repository(policy.root, env, writablePaths(policy));
    this.#hidden = new HiddenFiles(policy, this.#repository);
    const git = findProgram("git", env, writablePaths(policy));
    if (!git) throw new UserError("This agent can write, and the patch of a row needs git.", "Install git, and put it on PATH.");
    this.#git = git;
  }

  /** Hidden files are not copied, so nothing that a row does can show them. */
  async copyTo(copy: string, signal: AbortSignal): Promise<void> {
    const { root } = this.policy;
    const isOfGit = (file: string): boolean => path.relative(root, file).split(path.sep).includes(".git");
    const isLeftOut = (file: string): boolean =>
      this.leftOut.includes(file) || (isOfGit(file) ? this.#pointsToOriginal(file) : this.#hidden.has(file));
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
    const { root } = this.policy;
    const isHidden = (name: string): boolean => this.#hidden.rules.hidesFile(path.join(root, name));
    return this.#openSnapshot(copy).changes(isHidden, this.redactor);
  }

  protected listHiddenFiles(): string[] {
    this.#hidden.refresh();
    return [...this.#hidden.found.keys()].filter((file) => isInside(file, this.policy.root));
  }

  #openSnapshot(copy: string): Snapshot {
    return new Snapshot(this.#git, getCopyRoot(copy), path.join(copy, "snapshot"), findRepositoryPrefix(this.policy.root));
  }

  /** Whether git, given a copy of this, would work on a repository or a work tree outside the copy. */
  #pointsToOriginal(file: string): boolean {
    if (file.endsWith(path.join(path.sep, ".git", "worktrees"))) return true;
    if (path.basename(file) !== ".git") return false;
    const stats = fs.lstatSync(file);
    if (!stats.isFile()) return stats.isSymbolicLink();
    const target = fs.readFileSync(file, "utf8").replace("gitdir:", "").trim();
    return path.isAbsolute(target) || !isInside(path.resolve(path.dirname(file), target), this.policy.root);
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

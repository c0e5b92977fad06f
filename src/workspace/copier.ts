import fs from "node:fs";
import path from "node:path";
import type { Redactor } from "../core/redact.js";
import { grantOwnerAccess, removeFolder } from "../sandbox/files/file-system.js";
import { HiddenFiles } from "../sandbox/files/hidden.js";
import { isGitConfig } from "../sandbox/files/secret-files.js";
import { Repository } from "../sandbox/git/repository.js";
import { runGit } from "../sandbox/git/run-git.js";
import { findProgram } from "../sandbox/programs.js";
import { isAlwaysHidden, type SandboxSpec, writablePaths } from "../sandbox/spec.js";
import type { Environment } from "../util/environment.js";
import { errorCode, errorReason, isFullDisk, UserError } from "../util/errors.js";
import { isInside, realPath, realPaths, relativePath, tryReadText } from "../util/files.js";
import { type Copied, copyTree, hasStandIn, type StandIn, TreeCopier, UNREADABLE } from "./copy-tree.js";
import { waitForClockTick } from "./file-stamp.js";
import { FULL_DISK_FIX } from "./full-disk.js";
import { startNewHistory } from "./new-history.js";
import { type Changes, type KnownWork, type Original, Snapshot } from "./snapshot.js";
import { SnapshotGit } from "./snapshot-git.js";

/** A copy is a folder that holds the root for one run, and beside it the snapshot. */
export const getCopyRoot = (copy: string): string => path.join(copy, "root");
const getSnapshotFolder = (copy: string): string => path.join(copy, "snapshot");

/** A copy that has been worked in, and what was first copied to it. */
interface Spare {
  folder: string;
  top: Copied;
}

export async function removeCopy(folder: string): Promise<void> {
  await fs.promises.rm(folder, { recursive: true, force: true }).catch(() => removeFolder(folder));
}

/** Makes private copies of a root, for batch rows and `--patch`, and finds what has changed in them. */
export class WorkspaceCopier {
  readonly #original: Original;
  readonly #copied = new Map<string, Copied>();
  readonly #collecting = new Map<string, Promise<Changes>>();
  readonly #spares: Spare[] = [];

  /** `leftOut` are files and folders in the root that are not copied. */
  constructor(
    protected readonly spec: SandboxSpec,
    env: Environment,
    private readonly redactor: Redactor,
    private readonly leftOut: string[],
  ) {
    const git = findProgram("git", env, writablePaths(spec));
    const cause = "The agent is to work on a copy of its root, and making the patch needs git.";
    if (!git) throw new UserError(cause, "Install git, and put it on PATH.");
    const repository = new Repository(spec.root, env, writablePaths(spec));
    this.#original = { root: spec.root, repository, hidden: new HiddenFiles(spec, repository), git };
  }

  /** Makes a copy in a folder that holds none, from a spare one if there is any. */
  async copyTo(copy: string, signal: AbortSignal): Promise<void> {
    const spare = this.#spares.pop();
    try {
      await fs.promises.mkdir(copy, { recursive: true, mode: 0o700 });
      // A row can leave its copy in any state, such as with folders that cannot be read.
      const restored = spare && (await this.#fill(copy, signal, spare).catch(() => undefined));
      if (spare) await removeCopy(spare.folder);
      if (restored) return;
      for (const folder of [getSnapshotFolder(copy), getCopyRoot(copy)]) await removeCopy(folder);
      // This fails if the old root could not be removed, so that no job sees the files of another.
      fs.mkdirSync(getCopyRoot(copy));
      await this.#fill(copy, signal);
    } catch (error) {
      signal.throwIfAborted();
      const file = (error as NodeJS.ErrnoException).path ?? this.spec.root;
      const cause = `Cannot copy ${file}: ${errorReason(error)}.`;
      throw new UserError(cause, isFullDisk(error) ? FULL_DISK_FIX : "Fix that, or name the file in sandbox.hide.", error);
    }
  }

  /**
   * Gives up a copy in which nothing runs any more. It moves into `sparesFolder`, for a later `copyTo` to restore what has
   * changed in it. The caller removes that folder at the end.
   */
  async recycle(copy: string, sparesFolder: string): Promise<void> {
    const top = this.#copied.get(copy);
    this.forget(copy);
    if (!top) return removeCopy(copy);
    const folder = path.join(sparesFolder, path.basename(copy));
    try {
      fs.mkdirSync(sparesFolder, { recursive: true, mode: 0o700 });
      fs.renameSync(copy, folder);
      this.#spares.push({ folder, top });
    } catch {
      await removeCopy(copy);
    }
  }

  /** Moves the files of a copy to a folder where they stay, so that no later row reuses them. */
  async keep(copy: string, folder: string): Promise<void> {
    this.forget(copy);
    await removeCopy(folder);
    fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
    fs.renameSync(getCopyRoot(copy), getCopyRoot(folder));
  }

  /** Frees the memory that is kept for a copy which will not be recycled. */
  forget(copy: string): void {
    this.#copied.delete(copy);
  }

  /**
   * Hidden files are not copied, so nothing that runs in the copy can show them. A well-known secret file gets an unreadable
   * stand-in, since Terraform, for one, would plan from an empty state if its file were absent.
   */
  #filter(file: string): boolean | StandIn {
    if (this.leftOut.includes(file) || (path.basename(file) === ".git" && this.spec.alwaysHidden.includes(file))) return true;
    if (`${file.slice(this.spec.root.length)}${path.sep}`.includes(`${path.sep}.git${path.sep}`))
      return this.#pointsToOriginal(file) || (isGitConfig(file) && this.#dropCredentials(file));
    if (this.#original.hidden.has(file)) return hasStandIn(file) ? UNREADABLE : true;
    return this.#dropCredentials(file);
  }

  #dropCredentials(file: string): false | StandIn {
    const text = this.#original.hidden.rules.showWithoutCredentials(file);
    return text !== undefined && { text, mode: 0o644 };
  }

  async #fill(copy: string, signal: AbortSignal, spare?: Spare): Promise<Copied> {
    const copier = new TreeCopier(this.spec.root, getCopyRoot(copy), (file) => this.#filter(file), signal);
    if (spare) fs.renameSync(getCopyRoot(spare.folder), getCopyRoot(copy));
    const top = await (spare ? copier.restore(spare.top, fs.mkdtempSync(path.join(spare.folder, "trash-"))) : copier.copy());
    await this.#detachRepository(path.join(getCopyRoot(copy), ".git"), signal);
    await waitForClockTick(copy);
    if (spare && copier.isOriginalUnchanged) fs.renameSync(getSnapshotFolder(spare.folder), getSnapshotFolder(copy));
    else await this.#openSnapshot(copy).take();
    this.#copied.set(copy, top);
    return top;
  }

  isCopiedTo(copy: string): boolean {
    return fs.existsSync(this.#openSnapshot(copy).baselineFile);
  }

  collectChanges(copy: string, known: KnownWork = {}): Promise<Changes> {
    const root = getCopyRoot(copy);
    const files = realPaths(known.written?.map((file) => path.resolve(root, file)) ?? []);
    const written = files.map((file) => relativePath(realPath(root) ?? root, file));
    const collect = (): Promise<Changes> => this.#openSnapshot(copy).changes(this.redactor, { ...known, written });
    const retry = (error: unknown): Promise<Changes> => {
      if (!["EACCES", "EPERM", "GIT_EACCES"].includes(errorCode(error) ?? "")) throw error;
      grantOwnerAccess(root, "rX");
      return collect();
    };
    // A snapshot has one index, so parallel steps of a run take turns.
    const collecting = Promise.allSettled([this.#collecting.get(copy)]).then(() => collect().catch(retry));
    this.#collecting.set(copy, collecting);
    return collecting.finally(() => this.#collecting.get(copy) === collecting && this.#collecting.delete(copy));
  }

  /** Rejects, and changes nothing, if the patch does not apply. */
  applyPatch(copy: string, patch: string): Promise<void> {
    return this.#openSnapshot(copy).apply(patch);
  }

  protected listHiddenFiles(): string[] {
    const { hidden, root } = this.#original;
    hidden.refresh();
    return [...hidden.found.keys()].filter((file) => isInside(file, root));
  }

  #openSnapshot(copy: string): Snapshot {
    return new Snapshot(this.#original, getCopyRoot(copy), getSnapshotFolder(copy));
  }

  /** Whether git, given a copy of this file, would work on a repository or a work tree outside the copy. */
  #pointsToOriginal(file: string): boolean {
    if (file.endsWith(path.join(path.sep, ".git", "worktrees"))) return true;
    if (path.basename(file) !== ".git") return false;
    const stats = fs.lstatSync(file);
    if (!stats.isFile()) return stats.isSymbolicLink();
    const target = fs.readFileSync(file, "utf8").replace("gitdir:", "").trim();
    return path.isAbsolute(target) || !isInside(path.resolve(path.dirname(file), target), this.spec.root);
  }

  /** A linked worktree or a submodule keeps its repository elsewhere. Its copy gets a repository of its own. */
  async #detachRepository(dotGit: string, signal: AbortSignal): Promise<void> {
    const { repository, git } = this.#original;
    const folders = repository.folders();
    if (!folders) return;
    const { own, common } = folders;
    if (this.spec.alwaysHidden.includes(common)) {
      const isHidden = (name: string): boolean => isAlwaysHidden(path.join(this.spec.root, name), this.spec);
      return startNewHistory(new SnapshotGit(git, path.dirname(dotGit), own), isHidden);
    }
    const without = (folder: string, names: string[]) => (file: string) =>
      names.includes(path.relative(folder, file)) || this.#dropCredentials(file);
    if (!fs.existsSync(dotGit)) await copyTree(common, dotGit, without(common, ["worktrees", "commondir"]), signal);
    if (own !== common) await copyTree(own, dotGit, without(own, ["commondir", "gitdir", "locked", "config.worktree"]), signal);
    const config = path.join(dotGit, "config");
    if (!/^\s*(worktree\s*=|bare\s*=\s*true)/im.test(tryReadText(config) ?? "")) return;
    for (const key of ["core.worktree", "core.bare"]) runGit(git, ["config", "--file", config, "--unset-all", key], { cwd: "/" });
  }
}

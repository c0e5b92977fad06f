import path from "node:path";
import { diskFiles, type Files, followLinks, linkOnDisk } from "../config/files.js";
import { runGit } from "../sandbox/git/run-git.js";
import { findProgram } from "../sandbox/programs.js";
import type { Environment } from "../util/environment.js";
import { UserError } from "../util/errors.js";
import { findRepositoryRoot, isInside, relativePath } from "../util/files.js";

const LINK = "120000";

export type Git = (cwd: string, ...args: string[]) => { output: Buffer; error?: string };

/** odd never runs a git from inside the repository, since the change that is being judged could have put it there. */
export function findGit(cwd: string, env: Environment): Git {
  const program = findProgram("git", env, [findRepositoryRoot(cwd) ?? cwd]);
  if (!program) throw new UserError("Cannot find git.", "--base needs git on PATH, outside the repository.");
  return (cwd, ...args) => runGit(program, args, { cwd, env });
}

/** The values of `--base` and `--base-dir`. */
export interface BaseFlags {
  revision?: string;
  folder?: string;
}

export const BASE_DIR_FIX =
  "Check out the merge base in another folder (git worktree add ../base COMMIT), install its packages, and give --base-dir ../base.";

const isInstalled = (file: string): boolean => file.split(path.sep).includes("node_modules");

interface Blob {
  mode: string;
  id: string;
  size: number;
  /** The folder of the repository or submodule that stores the file. */
  repository: string;
  content?: Buffer;
}

/** The files of a repository and its submodules as they were in one commit, under the paths that they have in the work tree. */
export class CommitFiles implements Files {
  readonly #blobs = new Map<string, Blob>();
  readonly #folders = new Map<string, string[]>();
  readonly #ignored = new Set<string>();
  /** Submodules that have moved to another commit, and whose old one has not been fetched. */
  readonly #missing: string[] = [];

  constructor(
    readonly top: string,
    commit: string,
    private readonly git: Git,
    /** A checkout of the commit, which has the installed packages and the other files that git ignores. */
    readonly checkout?: string,
  ) {
    this.#folders.set(top, []);
    this.#addTree(top, commit);
  }

  /** Returns false if the repository lacks that commit. */
  #addTree(repository: string, commit: string): boolean {
    const ignored = this.git(repository, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory");
    for (const name of ignored.output.toString().split("\0")) if (name) this.#ignored.add(path.resolve(repository, name));

    const tree = this.git(repository, "ls-tree", "-r", "-t", "-l", "-z", commit);
    for (const line of tree.output.toString().split("\0")) {
      const [, mode = "", type, id = "", size, name] = /^(\d+) (\w+) (\w+) +(\S+)\t([\s\S]+)/.exec(line) ?? [];
      if (!name) continue;
      const file = path.join(repository, name);
      this.#folders.get(path.dirname(file))?.push(path.basename(file));
      if (type === "blob") this.#blobs.set(file, { mode, id, size: Number(size), repository });
      else this.#folders.set(file, []);
      if (type === "commit") this.#addSubmodule(file, id, repository);
    }
    return tree.error === undefined;
  }

  #addSubmodule(folder: string, commit: string, repository: string): void {
    const isCheckedOut = diskFiles.stat(path.join(folder, ".git")) !== undefined;
    if (isCheckedOut && this.#addTree(folder, commit)) return;
    const staged = this.git(repository, "--literal-pathspecs", "ls-files", "--stage", "--", folder).output.toString();
    if (isCheckedOut || !staged.includes(commit)) this.#missing.push(folder);
  }

  #readBlob(blob: Blob): Buffer {
    blob.content ??= this.git(blob.repository, "cat-file", "blob", blob.id).output;
    return blob.content;
  }

  /** Says why the commit's version of a file is not known, if it is not. */
  explainMissing(file: string): string | undefined {
    const submodule = this.#missing.find((folder) => isInside(file, folder));
    return submodule && `the submodule ${relativePath(this.top, submodule)} changed, and its old commit has not been fetched`;
  }

  /** Whether git ignores a file, and the commit does not have it either. */
  isIgnored(file: string): boolean {
    if (!isInside(file, this.top) || this.#blobs.has(file) || this.#folders.has(file)) return false;
    if (this.checkout && isInstalled(path.relative(this.top, file))) return true;
    let each = file;
    while (each !== this.top && !this.#ignored.has(each)) each = path.dirname(each);
    return each !== this.top;
  }

  stat(written: string): ReturnType<Files["stat"]> {
    const file = this.identify(written);
    const blob = this.#blobs.get(file);
    if (blob || this.#folders.has(file)) return { isFolder: !blob, size: blob?.size ?? 0 };
    return this.#isOutsideGit(file) ? diskFiles.stat(this.#locateOnDisk(file)) : undefined;
  }

  read(written: string): Uint8Array {
    const file = this.identify(written);
    const blob = this.#blobs.get(file);
    return blob ? this.#readBlob(blob) : diskFiles.read(this.#locateOnDisk(file));
  }

  list(written: string): string[] {
    const folder = this.identify(written);
    const names = this.#folders.get(folder)?.toSorted();
    return names ?? (this.#isOutsideGit(folder) ? diskFiles.list(this.#locateOnDisk(folder)) : []);
  }

  /** Follows the links that the commit has, and those on the disk that git does not track, as from node_modules to a package. */
  identify(written: string): string {
    return followLinks(written, (file) => {
      const blob = this.#blobs.get(file);
      if (blob) return blob.mode === LINK ? this.#readBlob(blob).toString() : undefined;
      return this.#isOutsideGit(file) ? linkOnDisk(this.#locateOnDisk(file)) : undefined;
    });
  }

  /** Returns the place of a file in the checkout. A file outside the repository has only one place. */
  locateInCheckout(file: string): string {
    return this.checkout && isInside(file, this.top) ? path.join(this.checkout, path.relative(this.top, file)) : file;
  }

  /** Whether the checkout stands in for this ignored file. Both sides share one that only the work tree has, unless it is installed. */
  isFromCheckout(file: string): boolean {
    const twin = this.locateInCheckout(file);
    return twin !== file && this.isIgnored(file) && (isInstalled(path.relative(this.top, file)) || !!diskFiles.stat(twin));
  }

  #locateOnDisk(file: string): string {
    return this.isFromCheckout(file) ? this.locateInCheckout(file) : file;
  }

  /** Git has no older version of a file outside the repository, or of an ignored one such as a base in node_modules. */
  #isOutsideGit(file: string): boolean {
    return !isInside(file, this.top) || this.isIgnored(file);
  }
}

/** Returns the commit that a checkout is at. */
function readHead(checkout: string, git: Git): string {
  const head = diskFiles.stat(path.join(checkout, ".git")) && git(checkout, "rev-parse", "HEAD");
  if (head && head.error === undefined) return head.output.toString().trim();
  throw new UserError(`--base-dir ${checkout} is not the top of a git checkout.`, "Name its revision too, as in --base main.");
}

/** Returns the files at the point where the current branch left the revision, which by default is that of the checkout. */
export function filesAtMergeBase({ revision: given, folder }: BaseFlags, cwd: string, env: Environment): CommitFiles {
  const git = findGit(cwd, env);
  const top = git(cwd, "rev-parse", "--show-cdup");
  if (top.error !== undefined)
    throw new UserError(`--base needs a git repository: ${top.error}`, "To compare two files, run: odd diff OLD NEW");
  const root = path.resolve(diskFiles.identify(cwd), top.output.toString().trim());
  const checkout = folder === undefined ? undefined : diskFiles.identify(path.resolve(cwd, folder));
  if (checkout && (checkout === root || !diskFiles.stat(checkout)?.isFolder))
    throw new UserError(`--base-dir ${folder} is ${checkout === root ? "the work tree itself" : "not a folder"}.`, BASE_DIR_FIX);
  const revision = given ?? readHead(checkout ?? root, git);
  const base = git(cwd, "merge-base", "--end-of-options", revision, "HEAD");
  if (base.error !== undefined) {
    const fix = "Check the name, and fetch the history: in GitHub Actions, give actions/checkout `fetch-depth: 0`.";
    throw new UserError(`git finds no commit that HEAD shares with "${revision}"${base.error ? `: ${base.error}` : "."}`, fix);
  }
  return new CommitFiles(root, base.output.toString().trim(), git, checkout);
}

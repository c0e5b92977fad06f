import { spawnSync } from "node:child_process";
import path from "node:path";
import { diskFiles, type Files, followLinks, linkOnDisk } from "../config/files.js";
import { UserError } from "../core/errors.js";
import { isInside } from "../core/paths.js";

const LINK = "120000";

interface Blob {
  mode: string;
  id: string;
  size: number;
}

function git(cwd: string, ...args: string[]): { output: Buffer; error?: string } {
  const { stdout, stderr, status, error } = spawnSync("git", args, { cwd, maxBuffer: 2 ** 30 });
  if (error) throw new UserError(`Cannot run git: ${error.message}.`, "--base needs git on PATH.");
  const complaint = stderr.toString().trim();
  return { output: stdout, error: status === 0 ? undefined : complaint.replace(/^fatal: /, "") };
}

/** The files of a repository as they were in one commit, under the paths that they have in the work tree. */
class CommitFiles implements Files {
  readonly #blobs = new Map<string, Blob>();
  readonly #folders = new Map<string, string[]>();
  readonly #ignored = new Map<string, boolean>();

  constructor(
    private readonly top: string,
    commit: string,
  ) {
    this.#folders.set(top, []);
    for (const line of git(top, "ls-tree", "-r", "-t", "-l", "-z", commit).output.toString().split("\0")) {
      const [, mode = "", type, id = "", size, name] = /^(\d+) (\w+) (\w+) +(\S+)\t([\s\S]+)/.exec(line) ?? [];
      if (!name) continue;
      const file = path.join(top, name);
      this.#folders.get(path.dirname(file))?.push(path.basename(file));
      if (type === "blob") this.#blobs.set(file, { mode, id, size: Number(size) });
      else this.#folders.set(file, []);
    }
  }

  stat(written: string): ReturnType<Files["stat"]> {
    const file = this.identify(written);
    const blob = this.#blobs.get(file);
    if (blob || this.#folders.has(file)) return { isFolder: !blob, size: blob?.size ?? 0 };
    return this.#isBeyondGit(file) ? diskFiles.stat(file) : undefined;
  }

  read(written: string): Uint8Array {
    const file = this.identify(written);
    const blob = this.#blobs.get(file);
    return blob ? git(this.top, "cat-file", "blob", blob.id).output : diskFiles.read(file);
  }

  list(written: string): string[] {
    const folder = this.identify(written);
    if (this.#blobs.has(folder)) return [];
    return this.#folders.get(folder)?.toSorted() ?? (this.#isBeyondGit(folder) ? diskFiles.list(folder) : []);
  }

  /** Follows the links that the commit has, and those on the disk that are beyond git, as from node_modules to a package. */
  identify(written: string): string {
    return followLinks(written, (file) => {
      const blob = this.#blobs.get(file);
      if (blob) return blob.mode === LINK ? git(this.top, "cat-file", "blob", blob.id).output.toString() : undefined;
      const target = this.#folders.has(file) ? undefined : linkOnDisk(file);
      return target !== undefined && this.#isBeyondGit(file) ? target : undefined;
    });
  }

  /** Git has no older version of a file outside the repository, or of an ignored one such as a base in node_modules. */
  #isBeyondGit(file: string): boolean {
    if (!isInside(file, this.top)) return true;
    if (!diskFiles.stat(file) && linkOnDisk(file) === undefined) return false;
    const isIgnored = this.#ignored.get(file) ?? git(this.top, "check-ignore", "-q", "--", file).error === undefined;
    this.#ignored.set(file, isIgnored);
    return isIgnored;
  }
}

/** The files at the point where the current branch left `revision`. */
export function filesAtMergeBase(revision: string, cwd: string): Files {
  const top = git(cwd, "rev-parse", "--show-cdup");
  if (top.error !== undefined)
    throw new UserError(`--base needs a git repository: ${top.error}`, "To compare two files, run: odd diff OLD NEW");
  const base = git(cwd, "merge-base", "--end-of-options", revision, "HEAD");
  if (base.error !== undefined) {
    const fix = "Check the name, and fetch the history: in GitHub Actions, give actions/checkout `fetch-depth: 0`.";
    throw new UserError(`git finds no commit that HEAD shares with "${revision}"${base.error ? `: ${base.error}` : "."}`, fix);
  }
  return new CommitFiles(path.resolve(diskFiles.identify(cwd), top.output.toString().trim()), base.output.toString().trim());
}

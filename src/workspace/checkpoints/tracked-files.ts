import fs from "node:fs";
import path from "node:path";
import { fileIdentity } from "../../sandbox/files/file-system.js";
import { readPointer } from "../../sandbox/git/repository.js";
import { runGit } from "../../sandbox/git/run-git.js";
import { findProgram } from "../../sandbox/programs.js";
import { memoize } from "../../util/async.js";
import type { Environment } from "../../util/environment.js";
import { orUndefined } from "../../util/errors.js";
import { findRepositoryRoot, readFolderNames, relativePath, tryStat } from "../../util/files.js";
import { createHash } from "../../util/hash.js";
import { readFileWithin } from "../../util/size-limits.js";
import { getPatchPrefix, initRepository } from "../snapshot-git.js";
import type { FileState } from "./file-state.js";

const MAX_INDEX_BYTES = 2 ** 28;
const TIMEOUT_MS = 60_000;
const SHA256_BYTES = 32;
const BATCH_BYTES = 64 * 2 ** 20;
const MAX_BLOB_BYTES = 2 ** 30;
/** An entry of `git ls-files --stage --debug -z` for a regular file: its blob, name, change time, inode and size. */
const INDEX_ENTRY = /100\d{3} (\w+) 0\t([^\0]*)\0 +ctime: (\d+):(\d+)\n.*\n.*ino: (\d+)\n.*\n +size: (\d+)/g;
/** The blob of a file with one of these attributes does not hold the file's own bytes. */
const UNFILTERED = ":(attr:!filter !ident !working-tree-encoding)";

/** `git:BLOB:SIZE` takes the place of the hash for a file whose content git holds. */
export const isBlobName = (content = ""): boolean => content.startsWith("git:");

/** git may have turned CRLF into LF. A file that had both gets the blob's line ends, as it would from a checkout. */
function restoreLineEnds(blob: Buffer, size: number): Buffer | undefined {
  if (blob.length === size) return blob;
  const withCrlf = Buffer.from(blob.toString("latin1").replace(/\r?\n/g, "\r\n"), "latin1");
  if (withCrlf.length === size) return withCrlf;
  return blob.length < size && size < withCrlf.length ? blob : undefined;
}

function locateParts(top: string): { gitFolder: string; index: string; objects: string } {
  const dotGit = path.join(top, ".git");
  const gitFolder = readPointer(dotGit) ?? dotGit;
  const common = readPointer(path.join(gitFolder, "commondir")) ?? gitFolder;
  return { gitFolder, index: path.join(gitFolder, "index"), objects: path.join(common, "objects") };
}

/** What git knows of a root. git reads each repository's index and objects, and takes its config from a folder of odd's own. */
export class TrackedFiles {
  /** The objects that blob names refer to. */
  #objects?: { folder: string; identity: string };
  readonly #findTop = memoize(findRepositoryRoot);

  constructor(
    private readonly root: string,
    private readonly ownFolder: string,
    private readonly env: Environment,
    private readonly untrusted: readonly string[],
  ) {}

  /** A folder counts if it holds a tracked file. `top` is that of the innermost repository. */
  has(file: string, top = this.#findTop(path.dirname(file))): boolean {
    return top !== undefined && this.#listTracked(top).has(relativePath(top, file));
  }

  readonly #listTracked = memoize((top: string): Set<string> => {
    const tracked = new Set(this.#listIndex(top, `${this.ownFolder}/listing`).split("\0").filter(Boolean));
    for (const name of tracked) tracked.add(path.posix.dirname(name));
    return tracked;
  });

  /** Returns a function that names the blob of a file in the root, if the file has not been touched since git read it. */
  readBlobNames(): (name: string, stats: fs.Stats) => string | undefined {
    const top = findRepositoryRoot(this.root) ?? this.root;
    const { index, objects } = locateParts(top);
    const writtenAt = tryStat(index)?.mtimeMs ?? 0;
    const listed = orUndefined(() => this.#listIndex(top, this.ownFolder, "--stage", "--debug", UNFILTERED)) ?? "";
    const entries = new Map<string | undefined, { blob?: string; ctimeMs: number; ino: number; size: number }>();
    for (const [, blob, name, seconds, nanoseconds, ino, size] of listed.matchAll(INDEX_ENTRY))
      entries.set(name, {
        blob,
        ctimeMs: Number(seconds) * 1e3 + Number(nanoseconds) / 1e6,
        ino: Number(ino),
        size: Number(size),
      });
    if (entries.size) this.#keepPacks(objects);
    const prefix = getPatchPrefix(this.root);
    return (name, { ctimeMs, ino, size }) => {
      const entry = entries.get(prefix + name);
      const isUntouched = entry && Math.abs(entry.ctimeMs - ctimeMs) < 0.001 && ctimeMs < writtenAt;
      const isSame = isUntouched && entry.ino === ino % 2 ** 32 && entry.size === size;
      return isSame && size < MAX_BLOB_BYTES ? `git:${entry.blob}:${size}` : undefined;
    };
  }

  /** Says, once, that the repository from which blob names were read has been removed or replaced. */
  hasLostObjects(): boolean {
    const isLost = this.#objects !== undefined && fileIdentity(tryStat(this.#objects.folder)) !== this.#objects.identity;
    if (isLost) this.#objects = undefined;
    return isLost;
  }

  /** Yields each state with the bytes that its blob name stands for, unless git has lost them. */
  *readBlobs(states: FileState[]): Generator<[FileState, Buffer | undefined]> {
    const blobs = states.map((state) => ({ state, id: state.content.split(":")[1], size: Number(state.content.split(":")[2]) }));
    while (blobs.length) {
      let count = 0;
      for (let bytes = 0; count < blobs.length && bytes < BATCH_BYTES; count++) bytes += blobs[count]?.size ?? 0;
      const batch = blobs.splice(0, count);
      const { objects } = locateParts(findRepositoryRoot(this.root) ?? this.root);
      const env = { GIT_DIR: this.ownFolder, GIT_ALTERNATE_OBJECT_DIRECTORIES: JSON.stringify(objects) };
      const output = this.#run(this.ownFolder, ["cat-file", "--batch"], env, batch.map(({ id }) => `${id}\n`).join(""));
      let at = 0;
      for (const { state, size } of batch) {
        const start = output.indexOf("\n", at) + 1 || output.length;
        const length = Number(/ blob (\d+)\n$/.exec(output.toString("latin1", at, start))?.[1] ?? -1);
        at = start + length + 1;
        yield [state, length < 0 || at > output.length ? undefined : restoreLineEnds(output.subarray(start, at - 1), size)];
      }
    }
  }

  /** Hard links keep the packed objects, even if one command removes both the files and `.git`. */
  #keepPacks(objects: string): void {
    this.#objects = { folder: objects, identity: fileIdentity(tryStat(objects)) };
    const [from, to] = [path.join(objects, "pack"), path.join(this.ownFolder, "objects/pack")];
    fs.mkdirSync(to, { recursive: true });
    for (const name of readFolderNames(from))
      if (/\.(pack|idx)$/.test(name)) orUndefined(() => fs.linkSync(path.join(from, name), path.join(to, name)));
  }

  /** Runs `git ls-files` on a repository's index, with a config that odd writes into `folder`. */
  #listIndex(top: string, folder: string, ...options: string[]): string {
    const parts = locateParts(top);
    const index = tryStat(parts.index)?.isFile() && orUndefined(() => readFileWithin(parts.index, MAX_INDEX_BYTES));
    if (!index) return "";
    // An index ends with its own hash, which shows the repository's object format.
    const hash = createHash("sha256").update(index.subarray(0, -SHA256_BYTES)).digest();
    initRepository(folder, hash.equals(index.subarray(-SHA256_BYTES)) ? "sha256" : "sha1");
    // A sparse index names trees in place of their files, so git needs the objects too.
    const env = { GIT_DIR: parts.gitFolder, GIT_COMMON_DIR: folder, GIT_OBJECT_DIRECTORY: parts.objects };
    return String(this.#run(top, ["ls-files", "-z", ...options], env));
  }

  #run(cwd: string, args: string[], env: Environment, input?: string): Buffer {
    const git = findProgram("git", this.env, this.untrusted);
    const options = { cwd, env: { ...env, GIT_CONFIG_NOSYSTEM: "1" }, input, timeout: TIMEOUT_MS };
    return git ? runGit(git, args, options).output : Buffer.alloc(0);
  }
}

import fs from "node:fs";
import path from "node:path";
import { decodeText } from "../util/decode.js";
import { errorReason, orUndefined, UserError } from "../util/errors.js";
import { readFolderNames, tryStat } from "../util/files.js";

const MAX_FILE = 1024 * 1024;
const MAX_LINKS = 40;

/** Where definitions are read from: the disk, or a commit. */
export interface Files {
  stat(file: string): { isFolder: boolean; size: number } | undefined;
  read(file: string): Uint8Array;
  list(folder: string): string[];
  /** Returns a path that is the same for every name of one file. */
  identify(file: string): string;
}

/** The folders and the file system that paths are resolved against. */
export interface LoadContext {
  cwd: string;
  home: string;
  files: Files;
  /** The file that `--env-file` names. */
  envFile?: string;
  /** Whether git tracks a file. Without this function, no file counts as tracked. */
  isTracked?: (file: string) => boolean;
}

/** Where a path leads, even if nothing is there. `linkAt` gives the target of a link. */
export function followLinks(file: string, linkAt: (file: string) => string | undefined): string {
  let links = 0;
  const follow = (written: string): string => {
    if (written === path.dirname(written)) return written;
    const resolved = path.join(follow(path.dirname(written)), path.basename(written));
    const target = links < MAX_LINKS ? linkAt(resolved) : undefined;
    if (target === undefined) return resolved;
    links++;
    return follow(path.resolve(path.dirname(resolved), target));
  };
  return follow(file);
}

/** Most paths are not links, and `lstat` says so without the cost of an exception. */
export const linkOnDisk = (file: string): string | undefined =>
  orUndefined(() => (fs.lstatSync(file, { throwIfNoEntry: false })?.isSymbolicLink() ? fs.readlinkSync(file) : undefined));

export const diskFiles: Files = {
  stat(file) {
    const stats = tryStat(file);
    // A pipe or a device could be read for ever.
    return stats?.isFile() || stats?.isDirectory() ? { isFolder: stats.isDirectory(), size: stats.size } : undefined;
  },
  read: (file) => fs.readFileSync(file),
  list: (folder) => readFolderNames(folder).sort(),
  identify: (file) => orUndefined(() => fs.realpathSync.native(file)) ?? followLinks(file, linkOnDisk),
};

/** Checking many agents asks about each file, and about the root that they share, again and again. */
export function rememberStats(files: Files): Files {
  const known = new Map<string, ReturnType<Files["stat"]>>();
  const stat = (file: string) => (known.has(file) ? known : known.set(file, files.stat(file))).get(file);
  return { stat, read: files.read.bind(files), list: files.list.bind(files), identify: files.identify.bind(files) };
}

export function readText(files: Files, file: string): { text: string } | { problem: string } {
  const stats = files.stat(file);
  if (!stats) return { problem: "there is no such file" };
  if (stats.isFolder) return { problem: "it is a folder" };
  if (stats.size > MAX_FILE) return { problem: "it is larger than 1 MB" };
  try {
    return { text: decodeText(files.read(file)) };
  } catch (error) {
    return { problem: errorReason(error) };
  }
}

export function currentFolder(): string {
  try {
    return process.cwd();
  } catch (error) {
    throw new UserError(`Cannot find the current directory: ${errorReason(error)}.`, "Change to a folder that exists.");
  }
}

export function resolvePath(written: string, folder: string, home: string): string {
  return /^~($|[\\/])/.test(written) ? path.join(home, written.slice(1)) : path.resolve(folder, written);
}

/** Lists the files in a folder and below it. A link to a folder is not followed, since it may form a cycle. */
export function listFiles(folder: string, files: Files, skipped: string[] = []): string[] {
  return files.list(folder).flatMap((name) => {
    const file = path.join(folder, name);
    const stats = files.stat(file);
    if (!stats?.isFolder) return stats ? [file] : [];
    const isLink = files.identify(file) !== path.join(files.identify(folder), name);
    return isLink || skipped.includes(name) ? [] : listFiles(file, files, skipped);
  });
}

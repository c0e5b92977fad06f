import fs from "node:fs";
import path from "node:path";
import { orUndefined } from "./errors.js";
import { unique } from "./json.js";

const MAX_LINKS = 40;

/** Whether `file` is `folder` or is below it. Both are absolute and normal. */
export function isInside(file: string, folder: string): boolean {
  return file === folder || file.startsWith(folder.endsWith(path.sep) ? folder : folder + path.sep);
}

export const isInsideAny = (file: string, folders: readonly string[]): boolean =>
  folders.some((folder) => isInside(file, folder));

/** Returns the path from `folder` to `file`, with forward slashes on every system. */
export function relativePath(folder: string, file: string): string {
  return path.relative(folder, file).replaceAll(path.sep, "/") || ".";
}

/** Lists the folder and those above it, nearest first. */
export const listFoldersUp = (folder: string): string[] =>
  folder === path.dirname(folder) ? [folder] : [folder, ...listFoldersUp(path.dirname(folder))];

/** Returns the nearest folder at or above `folder` that has an entry of this name. */
export const findFolderWith = (name: string, folder: string): string | undefined =>
  listFoldersUp(folder).find((each) => fs.existsSync(path.join(each, name)));

/** Finds the top of the repository around a folder, without running git. */
export const findRepositoryRoot = (folder: string): string | undefined => findFolderWith(".git", folder);

/** The guards ask for many missing paths at each command, and the first test spares each of those an exception. */
export const realPath = (path: string): string | undefined =>
  fs.existsSync(path) ? orUndefined(() => fs.realpathSync.native(path)) : undefined;

/** A missing path is skipped. */
export const realPaths = (paths: readonly string[]): string[] => unique(paths.flatMap((path) => realPath(path) ?? []));

/** Where a path really leads, also when its end is missing or is a link to nothing. */
export function resolveLinks(file: string, links = 0): string {
  const real = realPath(file);
  if (real || file === path.dirname(file)) return real ?? file;
  const inReal = path.join(resolveLinks(path.dirname(file), links), path.basename(file));
  const target = tryReadLink(inReal);
  if (target === undefined) return inReal;
  if (links >= MAX_LINKS) throw Object.assign(new Error("too many links"), { code: "ELOOP" });
  return resolveLinks(path.resolve(path.dirname(inReal), target), links + 1);
}

/** Resolves the part of a path that exists. Unlike `resolveLinks`, it follows no link to nothing, and never throws. */
export function resolveExisting(file: string): string {
  const parent = path.dirname(file);
  return realPath(file) ?? (parent === file ? file : path.join(resolveExisting(parent), path.basename(file)));
}

// These readers treat a path that is missing and one that cannot be read alike.
export const tryLstat = (file: string): fs.Stats | undefined => orUndefined(() => fs.lstatSync(file, { throwIfNoEntry: false }));
export const tryStat = (file: string): fs.Stats | undefined => orUndefined(() => fs.statSync(file, { throwIfNoEntry: false }));
export const tryReadLink = (file: string): string | undefined => orUndefined(() => fs.readlinkSync(file));
export const tryReadText = (file: string): string | undefined => orUndefined(() => fs.readFileSync(file, "utf8"));
export const readFolderNames = (folder: string): string[] => orUndefined(() => fs.readdirSync(folder)) ?? [];
export const readFolder = (folder: string): fs.Dirent[] =>
  orUndefined(() => fs.readdirSync(folder, { withFileTypes: true })) ?? [];

/** Replaces a file whole or not at all, also on a full disk. `create` makes a draft beside it, which may have a fixed `name`. */
export function replaceFile(file: string, create: (draft: string) => void, name?: string): void {
  const draft = path.join(path.dirname(file), name ?? `.odd-${Math.random().toString(36).slice(2)}.tmp`);
  try {
    create(draft);
    fs.renameSync(draft, file);
  } catch (error) {
    fs.rmSync(draft, { force: true });
    throw error;
  }
}

type WriteOptions = { mode?: number; flush?: boolean };

/** Replaces a file's content. The file keeps its mode, unless `mode` is given. */
export function writeAtomically(file: string, content: string | Uint8Array, options: WriteOptions = {}): void {
  const { mode = tryStat(file)?.mode, flush } = options;
  replaceFile(file, (draft) => {
    fs.writeFileSync(draft, content, { mode, flush, flag: "wx" });
    // The umask may have taken bits from the mode. Some file systems have no modes.
    if (mode !== undefined) orUndefined(() => fs.chmodSync(draft, mode));
  });
}

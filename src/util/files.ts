import fs from "node:fs";
import path from "node:path";
import { orUndefined } from "./errors.js";

// These readers treat a path that is missing and one that cannot be read alike.
export const tryLstat = (file: string): fs.Stats | undefined => orUndefined(() => fs.lstatSync(file, { throwIfNoEntry: false }));
export const tryStat = (file: string): fs.Stats | undefined => orUndefined(() => fs.statSync(file, { throwIfNoEntry: false }));
export const tryReadLink = (file: string): string | undefined => orUndefined(() => fs.readlinkSync(file));
export const tryReadText = (file: string): string | undefined => orUndefined(() => fs.readFileSync(file, "utf8"));
export const readFolderNames = (folder: string): string[] => orUndefined(() => fs.readdirSync(folder)) ?? [];
export const readFolder = (folder: string): fs.Dirent[] =>
  orUndefined(() => fs.readdirSync(folder, { withFileTypes: true })) ?? [];

/** Returns the nearest folder at or above `folder` that has a `.git`. It runs no git. */
export function findRepositoryRoot(folder: string): string | undefined {
  if (fs.existsSync(path.join(folder, ".git"))) return folder;
  return folder === path.dirname(folder) ? undefined : findRepositoryRoot(path.dirname(folder));
}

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

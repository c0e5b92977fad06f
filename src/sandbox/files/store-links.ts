// pnpm, uv and Bun install a package as hard links to a store that all of the user's projects share, so a write to such a file
// would change every project. A folder with such links is read-only until odd has replaced them with copies. That takes time and
// room, so odd does it only if they are few, or when a command needs to write there.

import fs from "node:fs";
import path from "node:path";
import { orUndefined } from "../../util/errors.js";
import { isInsideAny, readFolder, replaceFile, tryLstat } from "../../util/files.js";
import { inFolder } from "./file-system.js";
import { anyOf } from "./secret-files.js";

/** This many files are quick to examine, or to copy. */
const FEW_FILES = 300;
/** Each read-only folder is a mount, and bubblewrap is slow to make many. */
const MAX_FOLDERS = 50;
/** The folders of `node_modules` that hold all packages, each under a name such as `@scope+name@1.0.0`. */
const VIRTUAL_STORES = [".pnpm", ".bun"];
const CHANGES_PACKAGES = anyOf(
  /\b(p?npm|yarn|bun|uv|pip3?)\s+(\S+\s+){0,2}(add|i|install|ci|rm|remove|uninstall|up|update|upgrade|sync|rebuild|prune)(\s|$)/,
  /(\b(rm|mv|cp|ln|tee|touch|mkdir|patch|sed -i)\b[^;&|\n]*|>\s*\S*)(node_modules|site-packages|venv)/,
);

function isLinked(file: string): boolean {
  const stats = tryLstat(file);
  return stats?.isFile() === true && stats.nlink > 1;
}

function* listFiles(...paths: string[]): Generator<string> {
  for (const place of paths) {
    if (tryLstat(place)?.isFile()) yield place;
    for (const entry of readFolder(place)) {
      if (entry.isDirectory()) yield* listFiles(path.join(place, entry.name));
      else if (entry.isFile()) yield path.join(place, entry.name);
    }
  }
}

function take(files: Iterable<string>, count: number): string[] {
  const taken: string[] = [];
  for (const file of files) if (taken.push(file) === count) break;
  return taken;
}

/** An installer links all files of a package or none, so one file of each package is enough for a large folder. */
function listSamples(folder: string): string[] {
  return readFolder(folder).flatMap((entry) => {
    const child = path.join(folder, entry.name);
    if (!entry.isDirectory()) return [child];
    if (VIRTUAL_STORES.includes(path.basename(folder)))
      return [path.join(child, "node_modules", entry.name.replace(/(?<=.)@.*/, "").replace("+", "/"), "package.json")];
    if (VIRTUAL_STORES.includes(entry.name) || entry.name.startsWith("@")) return listSamples(child);
    return path.basename(folder) === "site-packages" ? take(listFiles(child), 1) : [path.join(child, "package.json")];
  });
}

/** The folders in `node_modules` or `site-packages` that hold links. Tools keep caches beside them, which must stay writable. */
function findLinkedFolders(installed: string): string[] {
  const linked = [...take(listFiles(installed), FEW_FILES), ...listSamples(installed)];
  if (path.basename(installed) === "site-packages") return linked.some(isLinked) ? [installed] : [];
  const folders = new Set<string>();
  for (const file of linked) {
    const top = path.join(installed, file.slice(installed.length + 1).split(path.sep)[0] ?? "");
    if (!folders.has(top) && isLinked(file)) folders.add(top);
  }
  return [...folders];
}

/** The copy keeps the file's times, by which Python and build tools judge their caches. */
function replaceWithCopy(file: string): void {
  inFolder(path.dirname(file), (folder) => {
    const original = path.join(folder, path.basename(file));
    const { uid, gid, atime, mtime } = fs.lstatSync(original);
    replaceFile(original, (draft) => {
      fs.copyFileSync(original, draft, fs.constants.COPYFILE_FICLONE | fs.constants.COPYFILE_EXCL);
      orUndefined(() => fs.lchownSync(draft, uid, gid));
      fs.lutimesSync(draft, atime, mtime);
    });
  });
}

export class StoreLinks {
  /** Each folder of installed packages, with the folders in it that hold links. */
  readonly #installed = new Map<string, { version?: string; linked: string[] }>();
  #isCopyWanted = false;
  #hasCopyFailed = false;

  constructor(
    private readonly root: string,
    private readonly writable: string[],
    private readonly isHidden: (file: string) => boolean,
  ) {}

  /** Takes note of an entry that the scan for hidden files has met. */
  visit(folder: string, name: string): void {
    if (name !== "node_modules" && name !== "site-packages") return;
    const installed = path.join(folder, name);
    const isOutermost = !folder.replace(this.root, "").split(path.sep).includes("node_modules");
    if (isOutermost && isInsideAny(installed, this.writable) && !this.#installed.has(installed))
      this.#installed.set(installed, { linked: [] });
  }

  /** The folders that must be read-only. The user may have installed packages since the last call. */
  list(): string[] {
    return [...this.#installed].flatMap(([folder, state]) => {
      const version = ["", ...VIRTUAL_STORES].map((name) => tryLstat(path.join(folder, name))?.ctimeMs).join();
      if (state.version !== version) state.linked = tryLstat(folder)?.isDirectory() ? findLinkedFolders(folder) : [];
      state.version = version;
      return state.linked;
    });
  }

  /** Whether the sandbox must restart, so that `copy` can make the folders writable for this command. */
  isNeededBy(command: string): boolean {
    if (this.#hasCopyFailed || ![...this.#installed.values()].some(({ linked }) => linked.length)) return false;
    this.#isCopyWanted ||= CHANGES_PACKAGES.test(command);
    return this.#isCopyWanted;
  }

  /** Call it when a command has failed to write in one of the folders. Returns what to tell the model. */
  requestCopy(name: string): string {
    this.#isCopyWanted = true;
    const cause = `${name} was read-only, since its files are hard links to a package store outside the root.`;
    return this.#hasCopyFailed
      ? `${cause} odd could not replace them with copies. Install with pnpm's --package-import-method=copy or uv's --link-mode=copy.`
      : `${cause} odd replaces them with copies before the next command, so run this one again.`;
  }

  /** Replaces links with copies where that is quick or wanted. Call it while no command runs. */
  copy(): void {
    const folders = this.list();
    const files = folders.length > MAX_FOLDERS || this.#isCopyWanted ? undefined : take(listFiles(...folders), FEW_FILES);
    if (files?.length === FEW_FILES || !folders.length || this.#hasCopyFailed) return;
    this.#isCopyWanted = false;
    try {
      // The copy of a hidden file would not be known by its identity.
      for (const file of listFiles(...folders)) if (isLinked(file) && !this.isHidden(file)) replaceWithCopy(file);
      this.list();
      for (const state of this.#installed.values()) state.linked = [];
    } catch {
      this.#hasCopyFailed = true;
    }
  }
}

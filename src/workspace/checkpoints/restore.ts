// Puts files back as they were. Nothing here follows a link, so nothing outside the root is read or written.
import fs from "node:fs";
import path from "node:path";
import { inFolder } from "../../sandbox/files/file-system.js";
import { errorCode, orUndefined } from "../../util/errors.js";
import { readFolder, realPath, replaceFile, tryLstat } from "../../util/files.js";
import type { Pacer } from "../pacer.js";
import { describeUnread, hashContent, isUnread, readChunks } from "./file-content.js";
import { byName, createState, type FileChange, type FileState, isSameState, listParents } from "./file-state.js";
import type { CheckpointStore } from "./store.js";

const OWNER_ACCESS = 0o700;
/** The name is fixed, so that a repeated undo can remove the draft that a killed one has left. */
const DRAFT = ".odd-restoring.tmp";
const NEW_FOLDER: FileState = { kind: "folder", mode: 0o755, content: "" };

/** Returns nothing also for a file that could be reached only through a link. */
export function lstatInRoot(root: string, name: string): fs.Stats | undefined {
  const file = path.join(root, name);
  return realPath(path.dirname(file)) === path.dirname(file) ? tryLstat(file) : undefined;
}

/** Puts each file into the `before` state of its change. In the changes, folders come before what they hold. */
export class Restorer {
  /** The modes that folders get at the end. Until then they must be writable. */
  readonly #folderModes = new Map<string, number>();

  constructor(
    private readonly root: string,
    private readonly store: CheckpointStore,
    private readonly pacer: Pacer,
  ) {}

  removeDrafts(changes: FileChange[]): void {
    for (const draft of new Set(changes.map(({ name }) => path.posix.join(name, "..", DRAFT)))) this.#remove(draft);
  }

  /** Finds the files whose present state the changes do not account for. `isRepeat` allows for the work of a stopped undo. */
  async findConflicts(changes: FileChange[], isRepeat: boolean): Promise<string[]> {
    const names = new Set(changes.map(({ name }) => name));
    const conflicts = new Set<string>();
    for (const { name, before, after, isMixed } of changes) {
      const stats = lstatInRoot(this.root, name);
      if (await this.#isInState(name, before)) continue;
      const isHalfWay = isRepeat && (!stats || (stats.isDirectory() && [before?.kind, after?.kind].includes("folder")));
      if (!isHalfWay && (isMixed || !(await this.#isInState(name, after)))) conflicts.add(name);
      if (!before) continue;
      // A file may stand where a folder is needed, or a folder may hold other files where a file is to go.
      const above = listParents(name).filter((parent) => lstatInRoot(this.root, parent)?.isDirectory() === false);
      const inside = before.kind !== "folder" && stats?.isDirectory() ? this.#listBelow(name) : [];
      for (const other of [...above, ...inside]) if (!names.has(other)) conflicts.add(other);
    }
    return [...conflicts];
  }

  /** Finds the files whose earlier content was not saved, or is missing or damaged. */
  async findUnrestorable(changes: FileChange[]): Promise<string[]> {
    const names: string[] = [];
    for (const { name, before } of changes) {
      if (!before || before.kind === "folder") continue;
      const saved = this.store.locateContent(before.content);
      const stats = tryLstat(saved);
      if (!stats?.isFile() || (await hashContent(saved, stats, this.pacer)) !== before.content) names.push(name);
    }
    return names;
  }

  /**
   * Saves all that `restore` will remove, and returns the changes with that as their `after`. It adds the conflicts that are
   * in the way, and the folders that must be made or made writable, so that the result is enough to finish or reverse the work.
   */
  async plan(changes: FileChange[], conflicts: string[], isRepeat: boolean): Promise<FileChange[]> {
    const planned = new Map<string, FileChange>();
    const names = new Set(changes.map(({ name }) => name));
    const mixed = new Set(conflicts);
    const inTheWay = conflicts.filter((name) => !names.has(name)).map((name): FileChange => ({ name }));
    for (const change of [...changes, ...inTheWay]) {
      const { name, before } = change;
      const isMixed = change.isMixed || mixed.has(name);
      if (isRepeat && !mixed.has(name)) planned.set(name, change);
      else if (!(await this.#isInState(name, before)))
        planned.set(name, { name, before, after: await this.#save(name, isMixed), isMixed });
    }
    for (const { name, before } of [...planned.values()]) {
      for (const parent of listParents(name)) {
        const known = planned.get(parent);
        if (known?.before) continue;
        const stats = lstatInRoot(this.root, parent);
        const folder = stats?.isDirectory() ? createState(stats, "") : undefined;
        if (!folder && before) planned.set(parent, { ...known, name: parent, before: NEW_FOLDER });
        else if (folder && !known && (folder.mode & OWNER_ACCESS) !== OWNER_ACCESS)
          planned.set(parent, { name: parent, before: folder, after: folder });
      }
    }
    return [...planned.values()].sort(byName);
  }

  /** Removes new files first, which makes room on the disk. A signal stops it between two files. */
  async restore(changes: FileChange[]): Promise<void> {
    const added = changes.filter(({ before }) => !before).reverse();
    try {
      for (const { name } of changes) for (const parent of ["", ...listParents(name)]) this.#makeWritable(parent);
      for (const { name, before } of [...added, ...changes.filter(({ before }) => before)]) {
        if (this.pacer.isDue) await this.pacer.yield();
        if (!before) this.#remove(name);
        else if (before.kind === "folder") this.#makeFolder(name, before.mode);
        else this.#inParent(name, (file) => putBack(file, this.store.locateContent(before.content), before));
      }
    } finally {
      for (const [name, mode] of [...this.#folderModes].sort(([a], [b]) => b.length - a.length)) this.#setFolderMode(name, mode);
    }
  }

  async #save(name: string, isMixed: boolean): Promise<FileState | undefined> {
    const stats = lstatInRoot(this.root, name);
    const state = stats && createState(stats, await this.store.saveFile(path.join(this.root, name), stats, this.pacer));
    if (isMixed && isUnread(state?.content)) throw new Error(`${name} cannot be read, and may hold your own work`);
    return state;
  }

  async #isInState(name: string, state: FileState | undefined): Promise<boolean> {
    const stats = lstatInRoot(this.root, name);
    if (!stats || !state) return !stats && !state;
    if (!isSameState(createState(stats, state.content), state)) return false;
    if (isUnread(state.content)) return state.content === describeUnread(stats);
    return state.content === (await hashContent(path.join(this.root, name), stats, this.pacer));
  }

  #listBelow(folder: string): string[] {
    return readFolder(path.join(this.root, folder)).flatMap((entry) => {
      const name = `${folder}/${entry.name}`;
      return entry.isDirectory() ? [name, ...this.#listBelow(name)] : [name];
    });
  }

  #makeWritable(folder: string): void {
    const stats = lstatInRoot(this.root, folder);
    if (!stats?.isDirectory() || (stats.mode & OWNER_ACCESS) === OWNER_ACCESS) return;
    this.#folderModes.set(folder, stats.mode);
    this.#setFolderMode(folder, stats.mode | OWNER_ACCESS);
  }

  #setFolderMode(name: string, mode: number): void {
    if (lstatInRoot(this.root, name)?.isDirectory()) inFolder(path.join(this.root, name), (folder) => fs.chmodSync(folder, mode));
  }

  /** A new folder stays if it holds other files. */
  #remove(name: string): void {
    const stats = lstatInRoot(this.root, name);
    try {
      if (stats) this.#inParent(name, stats.isDirectory() ? fs.rmdirSync : fs.unlinkSync);
    } catch (error) {
      if (errorCode(error) !== "ENOTEMPTY") throw error;
    }
  }

  #makeFolder(name: string, mode: number): void {
    this.#folderModes.set(name, mode);
    const stats = lstatInRoot(this.root, name);
    if (stats?.isDirectory()) return;
    this.#remove(name);
    this.#inParent(name, (folder) => fs.mkdirSync(folder, mode | OWNER_ACCESS));
  }

  #inParent(name: string, change: (file: string) => void): void {
    const file = path.join(this.root, name);
    try {
      inFolder(path.dirname(file), (folder) => change(path.join(folder, path.basename(file))));
    } catch (error) {
      throw Object.assign(error as Error, { path: file });
    }
  }
}

/** A rename keeps the file whole at all times, and does not write through a link or a hard link in its place. */
function putBack(file: string, saved: string, { kind, mode }: FileState): void {
  const old = tryLstat(file);
  const create = (draft: string): void => {
    if (kind === "link") fs.symlinkSync(fs.readFileSync(saved), draft);
    else createFile(draft, saved, mode, old ?? fs.statSync(path.dirname(file)));
    if (old?.isDirectory()) fs.rmSync(file, { recursive: true });
  };
  replaceFile(file, create, DRAFT);
}

function createFile(file: string, source: string, mode: number, { uid, gid }: fs.Stats): void {
  const fd = fs.openSync(file, "wx", 0o600);
  try {
    for (const chunk of readChunks(source, fs.lstatSync(source))) fs.writeFileSync(fd, chunk);
    // In a container odd is often root, in a checkout of another user's.
    orUndefined(() => fs.fchownSync(fd, uid, gid));
    fs.fchmodSync(fd, mode);
  } finally {
    fs.closeSync(fd);
  }
}

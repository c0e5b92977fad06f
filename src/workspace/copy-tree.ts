import fs from "node:fs";
import path from "node:path";
import { isWellKnownSecret } from "../sandbox/files/secret-files.js";
import { isInside, realPath, tryReadText } from "../util/files.js";
import { type FileStamp, hasReliableStamps, hasStamp, stampFile, stampIfSettled } from "./file-stamp.js";
import { Pacer } from "./pacer.js";

/** A larger file is copied in the background, so that it holds up nothing else. */
const MAX_BLOCKING_BYTES = 4 * 2 ** 20;

/** What was copied to one path. It tells later whether the original or the copy has changed. */
export interface Copied {
  original?: FileStamp;
  copy?: FileStamp;
  /** Only a link has a target, and only a folder has children. */
  target?: string;
  children?: Map<string, Copied>;
}

/** A file that is written in place of one that must not be copied. */
export interface StandIn {
  text: string;
  mode: number;
}

/** Returns true for a file that is left out, or the stand-in that takes its place. */
type Filter = (file: string) => boolean | StandIn;

/** This stands for a secret file. It is not empty, since a program that can read it all the same would take that for a state. */
export const UNREADABLE: StandIn = { text: "odd has hidden this file's content from this copy of the root.\n", mode: 0 };

/** A `.env` stays absent, so that a project's setup can make one from its example. */
export const hasStandIn = (hidden: string): boolean => path.basename(hidden) !== ".env" && isWellKnownSecret(hidden);

export function isUnreadableStandIn(file: string): boolean {
  const stats = lstat(file);
  if (!stats?.isFile() || stats.size !== UNREADABLE.text.length) return false;
  return (stats.mode & 0o777) === UNREADABLE.mode || tryReadText(file) === UNREADABLE.text;
}

const lstat = (file: string): fs.Stats | undefined => fs.lstatSync(file, { throwIfNoEntry: false });

/** Copies files, links and folders, but no socket or device. Where the file system can share blocks, it does. */
export class TreeCopier {
  /** Whether the original is as it was when the restored copy was made. */
  isOriginalUnchanged = true;
  readonly #pacer: Pacer;
  #comparesBytes = false;
  #trash = "";
  #discarded = 0;

  constructor(
    private readonly from: string,
    private readonly to: string,
    private readonly filter: Filter,
    signal: AbortSignal,
  ) {
    signal.throwIfAborted();
    this.#pacer = new Pacer(signal);
  }

  copy(): Promise<Copied> {
    return this.#copyFolder(this.from, this.to, fs.statSync(this.from));
  }

  /** Copies only what has changed on either side since `top` was copied. What it replaces goes to `trash`, on the same disk. */
  restore(top: Copied, trash: string): Promise<Copied> {
    this.#trash = trash;
    this.#comparesBytes = !hasReliableStamps(trash);
    // The top is always renewed, so that a process which is still in it sees nothing of the next user's work.
    return this.#copyFolder(this.from, this.to, fs.statSync(this.from), { ...top, copy: undefined });
  }

  async #copyFolder(folder: string, copy: string, stats: fs.Stats, known?: Copied): Promise<Copied> {
    const original = stampIfSettled(stats);
    const earlier = known?.children ?? new Map<string, Copied>();
    const isSameOriginal = hasStamp(stats, known?.original);
    if (!known) fs.mkdirSync(copy, { recursive: true });
    else if (!hasStamp(lstat(copy), known.copy)) await this.#renewFolder(copy, earlier);

    const children = new Map<string, Copied>();
    for (const name of isSameOriginal ? earlier.keys() : fs.readdirSync(folder)) {
      const before = earlier.get(name);
      if (this.#pacer.isDue) await this.#pacer.yield();
      const [file, twin] = [folder + path.sep + name, copy + path.sep + name];
      const now = lstat(file);
      if (!now && name.includes("\uFFFD")) throw Object.assign(new Error("its name is not UTF-8"), { path: file });
      const child = now && (this.#isIntact(file, twin, now, before) ? before : await this.#copyEntry(file, twin, now, before));
      if (child) children.set(name, child);
    }
    for (const name of earlier.keys()) {
      if (children.has(name)) continue;
      this.isOriginalUnchanged = false;
      this.#discard(path.join(copy, name));
    }
    return { original, copy: stampFile(fs.lstatSync(copy)), children };
  }

  #isIntact(file: string, copy: string, stats: fs.Stats, known?: Copied): boolean {
    if (!known || !stats.isFile() || !hasStamp(stats, known.original) || !hasStamp(lstat(copy), known.copy)) return false;
    if (!this.#comparesBytes) return true;
    const isComparable = stats.size <= MAX_BLOCKING_BYTES && stats.size === lstat(copy)?.size;
    return isComparable && fs.readFileSync(file).equals(fs.readFileSync(copy));
  }

  async #copyEntry(file: string, copy: string, stats: fs.Stats, known?: Copied): Promise<Copied | undefined> {
    if (!(stats.isFile() || stats.isDirectory() || stats.isSymbolicLink())) return undefined;
    const isSame = hasStamp(stats, known?.original);
    const standIn = !(isSame && stats.isDirectory()) && this.filter(file);
    if (standIn === true) return undefined;
    if (stats.isDirectory() && known?.children) return this.#copyFolder(file, copy, stats, known);

    if (!isSame) this.isOriginalUnchanged = false;
    const target = stats.isSymbolicLink() && !standIn ? this.#findLinkTarget(file) : undefined;
    if (target !== known?.target) this.isOriginalUnchanged = false;
    else if (target !== undefined && isSame && hasStamp(lstat(copy), known?.copy)) return known;
    if (known) this.#discard(copy);
    if (stats.isDirectory()) return this.#copyFolder(file, copy, stats);

    const original = stampIfSettled(stats);
    if (standIn) fs.writeFileSync(copy, standIn.text, { mode: standIn.mode, flag: "wx" });
    else if (target !== undefined) fs.symlinkSync(target, copy);
    else {
      if (stats.size > MAX_BLOCKING_BYTES) await fs.promises.copyFile(file, copy, fs.constants.COPYFILE_FICLONE);
      else fs.copyFileSync(file, copy, fs.constants.COPYFILE_FICLONE);
      // Build tools depend on these times.
      fs.utimesSync(copy, stats.atime, stats.mtime);
    }
    return { original, copy: stampFile(fs.lstatSync(copy)), target };
  }

  /** A link keeps its target, unless the target is inside the original. */
  #findLinkTarget(link: string): string {
    const { from, to } = this;
    const written = fs.readlinkSync(link);
    if (!path.isAbsolute(written) && !path.join(path.relative(from, link), "..", written).startsWith("..")) return written;
    const target = path.resolve(path.dirname(link), written);
    const inside = [target, realPath(link) ?? target].find((file) => isInside(file, from));
    return inside ? path.join(to, path.relative(from, inside)) : target;
  }

  /**
   * Replaces a changed folder by a new one, and moves over only what was copied into it. That drops whatever else was done to
   * the folder: new files, its mode, its extended attributes.
   */
  async #renewFolder(folder: string, children: Map<string, Copied>): Promise<void> {
    const old = this.#discard(folder);
    fs.mkdirSync(folder);
    if (!lstat(old)?.isDirectory()) return;
    for (const [name, child] of children) {
      if (this.#pacer.isDue) await this.#pacer.yield();
      const stats = lstat(path.join(old, name));
      const isUnchanged = hasStamp(stats, child.copy);
      child.copy = undefined;
      if (!isUnchanged && !(child.children && stats?.isDirectory())) continue;
      fs.renameSync(path.join(old, name), path.join(folder, name));
      if (isUnchanged) child.copy = stampFile(fs.lstatSync(path.join(folder, name)));
    }
  }

  /** Returns where the file is now. */
  #discard(file: string): string {
    const discarded = path.join(this.#trash, String(this.#discarded++));
    if (lstat(file)) fs.renameSync(file, discarded);
    return discarded;
  }
}

export const copyTree = (...args: ConstructorParameters<typeof TreeCopier>): Promise<Copied> => new TreeCopier(...args).copy();

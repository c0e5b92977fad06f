import type fs from "node:fs";
import path from "node:path";
import { isBlankPlaceholder, PLACEHOLDER_SUFFIX } from "../../sandbox/files/placeholders.js";
import { readFolder, tryLstat } from "../../util/files.js";
import { type FileStamp, hasStamp, stampIfSettled } from "../file-stamp.js";
import type { Pacer } from "../pacer.js";
import type { Coverage } from "./coverage.js";
import type { FileState } from "./file-state.js";

/** A path in the root, and what was there when odd last looked. */
export interface TreeEntry {
  name: string;
  file: string;
  parent?: TreeEntry;
  state?: FileState;
  stamp?: FileStamp;
  isFolder: boolean;
  /** A scan looks for new files only in covered folders. The others lie on the way to an ignored file that a tool wrote. */
  isCovered?: boolean;
  /** The sandbox may have put a placeholder here. */
  isClaimed?: boolean;
}

/** An entry that may have changed. It has no stats if nothing is there. */
export interface Suspect {
  entry: TreeEntry;
  stats?: fs.Stats;
  stamp?: FileStamp;
  /** A checkpoint sets this once it has read the file. */
  state?: FileState;
}

/** The files of a root. A scan costs one `lstat` for each, and lists only the folders that have changed. */
export class FileTree {
  /** Each folder comes before what it holds. The root has the empty name. */
  readonly entries = new Map<string, TreeEntry>();
  readonly #prefix: string;

  constructor(
    root: string,
    readonly coverage: Coverage,
  ) {
    this.#prefix = path.join(root, path.sep);
    this.entries.set("", { name: "", file: root, isFolder: true, isCovered: true });
  }

  /** Returns the entry of a name. It adds the entry and its folders if they are new. */
  add(name: string): TreeEntry {
    const known = this.entries.get(name);
    if (known) return known;
    const parent = this.add(name.slice(0, Math.max(0, name.lastIndexOf("/"))));
    const entry = { name, file: this.#prefix + name, parent, isFolder: false };
    this.entries.set(name, entry);
    return entry;
  }

  /** Looks at every entry, and for new ones up to `maxEntries`. It changes no state or stamp, so it can stop at any time. */
  async scan(pacer: Pacer, mayReadRules: boolean, maxEntries = Infinity): Promise<Suspect[]> {
    const suspects: Suspect[] = [];
    for (const entry of this.entries.values()) {
      if (pacer.isDue) await pacer.yield();
      const suspect = this.inspect(entry);
      if (!suspect) continue;
      suspects.push(suspect);
      if (entry.isFolder && entry.isCovered) this.#list(entry, mayReadRules);
      if (this.entries.size > maxEntries) break;
    }
    return suspects;
  }

  /** Returns nothing if the entry is as it was. Inspect its folder first, so that no link is followed. */
  inspect(entry: TreeEntry): Suspect | undefined {
    const stats = entry.parent?.isFolder === false ? undefined : tryLstat(entry.file);
    entry.isFolder = stats?.isDirectory() ?? false;
    if (hasStamp(stats, entry.stamp)) return undefined;
    const isPlaceholder = entry.isClaimed && (entry.isFolder || isBlankPlaceholder(entry.file));
    if (stats && !isPlaceholder && (entry.isFolder || stats.isFile() || stats.isSymbolicLink()))
      return { entry, stats, stamp: stampIfSettled(stats) };
    return entry.state || entry.isFolder ? { entry } : undefined;
  }

  #list(folder: TreeEntry, mayReadRules: boolean): void {
    const children = readFolder(folder.file);
    const claims = children.filter(({ name }) => name.endsWith(PLACEHOLDER_SUFFIX));
    for (const { name } of this.coverage.filter(folder.file, children, mayReadRules)) {
      const entry = this.add(folder.name ? `${folder.name}/${name}` : name);
      if (!entry.isCovered) entry.stamp = undefined;
      entry.isCovered = true;
      entry.isClaimed = claims.some((claim) => claim.name === `.${name}${PLACEHOLDER_SUFFIX}`);
    }
  }
}

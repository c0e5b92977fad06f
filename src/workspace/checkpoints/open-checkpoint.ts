import fs from "node:fs";
import { MB } from "../../util/size-limits.js";
import { sum } from "../../util/sum.js";
import { hasStamp } from "../file-stamp.js";
import { Pacer } from "../pacer.js";
import { describeUnread, hashContent } from "./file-content.js";
import { combineChanges, createState, type FileChange, isSameState, listParents } from "./file-state.js";
import type { FileTree, Suspect } from "./file-tree.js";
import type { CheckpointStore, Header, LogRecord } from "./store.js";
import { isBlobName } from "./tracked-files.js";

/** A file's time of birth is coarser than the clock. */
const CLOCK_TOLERANCE_MS = 1000;
/** How often a running call renews its checkpoint's time. After a crash, that time says until when the call ran. */
export const HEARTBEAT_MS = 200;
/** This much is copied even if git has it, since that is quicker than asking git. */
const FEW = { files: 200, bytes: 4 * MB };
/** One scan copies the smallest files first, and leaves out those that come after these limits. */
const MAX_COPIED_BYTES = 500 * MB;
const TIMEOUT_MS = 10_000;
/** A larger file is not read after a change: that its stamp has changed is enough. */
const MAX_HASHED_BYTES = 64 * MB;

type Present = Suspect & { stats: fs.Stats };
const isPresent = (suspect: Suspect): suspect is Present => suspect.stats !== undefined;

/** Says who made a change. It is `unknown` if both the agent and the person may have. */
export type Blame = (suspect: Suspect) => "agent" | "person" | "unknown";

/** What is known of the root during one stretch of work, and what the agent has changed in it. A log on disk has the same. */
export class OpenCheckpoint {
  readonly #changes: FileChange[][] = [];
  readonly #savedInodes = new Set<number>();
  #loggedIgnoreFiles = 0;
  #deadline = 0;

  /** `earlier` is the tree of the message before, whose copies need not be made again. */
  constructor(
    private readonly store: CheckpointStore,
    readonly header: Header,
    readonly tree: FileTree,
    private readonly earlier?: FileTree,
  ) {}

  get changes(): FileChange[] {
    return combineChanges(this.#changes);
  }

  /** Looks at some files and their folders, whether or not they are ignored. */
  inspect(names: readonly string[]): Suspect[] {
    const all = new Set(names.flatMap((name) => [...listParents(name), name]));
    const suspects = [...all].flatMap((name) => this.tree.inspect(this.tree.add(name)) ?? []);
    // The folders have not been listed. With a new stamp, the next scan would miss the other files that are new in them.
    return suspects.map((suspect) => (suspect.entry.isFolder ? { ...suspect, stamp: undefined } : suspect));
  }

  /** Makes the next scan copy the files that were left to git, if a command has removed the repository. */
  checkRepository(): void {
    if (!this.tree.coverage.tracked.hasLostObjects()) return;
    for (const entry of this.tree.entries.values()) if (isBlobName(entry.state?.content)) entry.stamp = undefined;
  }

  /** Records the agent's changes, and saves the person's as the new state to go back to. */
  async update(suspects: Suspect[], blame: Blame, pacer: Pacer): Promise<void> {
    if (!suspects.length) return;
    this.#deadline = Date.now() + TIMEOUT_MS;
    const own = new Set(suspects.filter((suspect) => blame(suspect) !== "person"));
    const others = suspects.filter((suspect) => !own.has(suspect)).filter(isPresent);
    await this.#save(others, pacer);
    // git may drop the earlier content of a changed file later, so that is copied now.
    const inGit = [...own].flatMap(({ entry: { state } }) => (state && isBlobName(state.content) ? state : []));
    const { tracked, ignoreFiles: rules } = this.tree.coverage;
    for (const [state, bytes] of tracked.readBlobs(inGit)) state.content = bytes ? this.store.saveBytes(bytes) : "unread:0";
    const changes: FileChange[] = [];
    for (const suspect of own) {
      if (pacer.isDue) await pacer.yield();
      const { entry, stats } = suspect;
      suspect.state = stats && createState(stats, await this.#hash(entry.file, stats, pacer));
      if (!entry.name || isSameState(entry.state, suspect.state)) continue;
      const isMixed = blame(suspect) === "unknown" || (stats && this.#wasMovedIn(stats));
      changes.push({ name: entry.name, before: entry.state, after: suspect.state, ...(isMixed && { isMixed }) });
    }

    const changed = suspects.filter(({ entry, state }) => !isSameState(entry.state, state));
    const getInode = (suspect: Suspect): number | undefined => (own.has(suspect) ? undefined : suspect.stats?.ino);
    const files = changed.map((each) => ({ name: each.entry.name, state: each.state, stamp: each.stamp, inode: getInode(each) }));
    const ignoreFiles = [...rules.values()].slice(this.#loggedIgnoreFiles);
    if (files.length || ignoreFiles.length) this.store.appendToLog(this.header.number, { files, changes, ignoreFiles });
    this.#loggedIgnoreFiles += ignoreFiles.length;
    this.#changes.push(changes);
    for (const { entry, state, stamp } of suspects) Object.assign(entry, { state, stamp });
    for (const { stats } of others) this.#savedInodes.add(stats.ino);
  }

  /** Reads the log of a process that was killed, and finds the changes of the calls that were running then. */
  async recover(): Promise<void> {
    const { store, tree, header } = this;
    let running: LogRecord["running"] = [];
    for (const record of store.readLog(header)) {
      for (const each of record.ignoreFiles ?? []) tree.coverage.ignoreFiles.set(each.folder, each);
      for (const { name, state, stamp, inode } of record.files ?? []) {
        Object.assign(tree.add(name), { state, stamp, isCovered: state?.kind !== "folder" });
        if (inode) this.#savedInodes.add(inode);
      }
      this.#changes.push(record.changes ?? []);
      running = record.running ?? running;
    }
    // The scan lists each covered folder again, which tells it the rules and which of the folders inside are covered.
    Object.assign(tree.add(""), { stamp: undefined, isCovered: true });
    const stoppedAt = fs.statSync(store.locate(header.number)).mtimeMs;
    const blame: Blame = ({ entry, stats }) => {
      if (!stats) return "agent";
      if (!entry.state && stats.birthtimeMs > stoppedAt + 2 * HEARTBEAT_MS) return "person";
      return stats.isDirectory() || stats.ctimeMs <= stoppedAt ? "agent" : "unknown";
    };
    const pacer = new Pacer();
    const suspects = running === "command" ? await tree.scan(pacer, false) : this.inspect(running);
    const own = suspects.filter((suspect) => blame(suspect) !== "person");
    await this.update(own, blame, pacer);
  }

  /** Reads what the agent has left, which needs no copy. */
  async #hash(file: string, stats: fs.Stats, pacer: Pacer): Promise<string> {
    const isSlow = !stats.isDirectory() && (stats.size > MAX_HASHED_BYTES || Date.now() > this.#deadline);
    return isSlow ? describeUnread(stats) : hashContent(file, stats, pacer);
  }

  /** Gives a state to files that the agent may be about to change, and copies the contents that are not kept anywhere yet. */
  async #save(suspects: Present[], pacer: Pacer): Promise<void> {
    const saved = new Set(this.earlier && this.store.listContents());
    for (const suspect of suspects) {
      const { entry, stats } = suspect;
      const { state, stamp } = this.earlier?.entries.get(entry.name) ?? {};
      // A file that the agent has just written has no stamp yet, though it is usually as the agent left it.
      const isAsLeft = entry.state && !entry.stamp && (await this.#hash(entry.file, stats, pacer)) === entry.state.content;
      if (stats.isDirectory()) suspect.state = createState(stats, "");
      else if (entry.state && isAsLeft) suspect.state = createState(stats, entry.state.content);
      else if (state && hasStamp(stats, stamp) && saved.has(state.content)) suspect.state = state;
    }
    const unsaved = suspects.filter(({ state }) => !state).sort((a, b) => a.stats.size - b.stats.size);
    const isFew = unsaved.length <= FEW.files && sum(unsaved.map(({ stats }) => stats.size)) <= FEW.bytes;
    const findBlob = isFew ? undefined : this.tree.coverage.tracked.readBlobNames();
    let bytes = 0;
    for (const suspect of unsaved) {
      if (pacer.isDue) await pacer.yield();
      const { entry, stats } = suspect;
      const blob = findBlob?.(entry.name, stats);
      bytes += blob ? 0 : stats.size;
      const isLeftOut = bytes > MAX_COPIED_BYTES || Date.now() > this.#deadline;
      const content = blob ?? (isLeftOut ? describeUnread(stats) : await this.store.saveFile(entry.file, stats, pacer));
      suspect.state = createState(stats, content);
    }
  }

  /** An old file that the checkpoint does not hold was moved here from an ignored or hidden place. An undo would remove it. */
  #wasMovedIn(stats: fs.Stats): boolean {
    const isOld = stats.birthtimeMs > 0 && stats.birthtimeMs < this.header.startedAt - CLOCK_TOLERANCE_MS;
    return process.platform === "linux" && isOld && stats.isFile() && stats.nlink === 1 && !this.#savedInodes.has(stats.ino);
  }
}

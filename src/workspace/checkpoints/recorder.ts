import fs from "node:fs";
import path from "node:path";
import { Activity } from "../../sandbox/files/activity.js";
import { pause } from "../../util/async.js";
import type { Environment } from "../../util/environment.js";
import { orUndefined } from "../../util/errors.js";
import { sha256 } from "../../util/hash.js";
import { hasReliableStamps } from "../file-stamp.js";
import { Pacer } from "../pacer.js";
import { Coverage, type Scope } from "./coverage.js";
import { hashContent, isUnread } from "./file-content.js";
import { combineChanges, type FileChange, listParents } from "./file-state.js";
import { FileTree } from "./file-tree.js";
import { type Blame, HEARTBEAT_MS, OpenCheckpoint } from "./open-checkpoint.js";
import { CheckpointStore } from "./store.js";
import { TrackedFiles } from "./tracked-files.js";

const MAX_FILES = 100_000;
/** A root with more entries is scanned while the model is being asked, so that the request does not wait. */
const LARGE_ROOT = 3000;
/** That scan first lets the request go out. */
const SCAN_DELAY_MS = 25;
/** The first scan counts only this long, since a call may wait for the approval of another while the person edits files. */
const FRESH_MS = 400;

/** What a call may change: any file, or only the named ones. */
export type Reach = "command" | readonly string[];

/**
 * Tells the agent's changes from the person's by looking at the root before and after each call.
 * What changes while a call runs is the agent's, and the rest is the person's.
 */
export class CheckpointRecorder {
  /** This is set once the root has turned out to be too large to scan. File tools are covered all the same. */
  tooLarge?: string;
  readonly store: CheckpointStore;
  #open?: OpenCheckpoint;
  #earlier?: FileTree;
  #hasBaseline = false;
  /** Until this time, the first scan of a large root also serves the call that is about to begin. */
  #freshUntil = 0;
  readonly #running: Reach[] = [];
  /** A file with a secret's name is covered if a call has created it. */
  readonly #activity = new Activity();
  #endActivity?: () => void;
  /** When the last command ended, until a scan has found its changes. */
  #unscannedUntil?: number;
  #background?: AbortController;
  #heartbeat?: NodeJS.Timeout;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(
    readonly root: string,
    runFolder: string,
    private readonly env: Environment,
  ) {
    this.store = new CheckpointStore(path.join(runFolder, "checkpoints"));
  }

  /** Opens a checkpoint if there is none, and saves the files within reach that it lacks. */
  prepare(message: number, scope: Scope, reach: Reach, signal: AbortSignal): Promise<void> {
    return this.#enqueue(async () => {
      const open = this.#open ?? (await this.#openCheckpoint(message, scope));
      if (reach !== "command") return this.#saveNamed(open, reach, signal);
      if (this.#hasBaseline) return;
      await this.#scan(open, new Pacer(signal), MAX_FILES);
      if (this.tooLarge) this.store.write({ number: this.store.nextNumber(), message, status: "skipped", reason: this.tooLarge });
      this.#hasBaseline = true;
      this.#freshUntil = open.tree.entries.size > LARGE_ROOT ? Date.now() + FRESH_MS : 0;
    }, reach === "command");
  }

  /** Saves what the person has changed since the last call. Call `prepare` before this, and `end` after the call. */
  begin(reach: Reach, signal: AbortSignal): Promise<void> {
    return this.#enqueue(async () => {
      const open = this.#open as OpenCheckpoint;
      if (reach !== "command") await this.#saveNamed(open, reach, signal);
      else if (Date.now() > this.#freshUntil && !this.#running.includes("command")) {
        open.checkRepository();
        await this.#scan(open, new Pacer(signal));
      }
      this.#freshUntil = 0;
      this.#logRunning(open, [...this.#running, reach]);
      if (this.#running.push(reach) === 1) this.#endActivity = this.#activity.begin();
    }, reach === "command");
  }

  /** Records what a call has changed. */
  end(reach: Reach): Promise<void> {
    return this.#enqueue(async () => {
      const open = this.#open;
      if (!open) return;
      // A later scan tells by the files' times what the command changed, and a remote disk has a clock of its own.
      const isLarge = reach === "command" && open.tree.entries.size > LARGE_ROOT && hasReliableStamps(this.root);
      try {
        if (reach !== "command") await open.update(open.inspect(reach), () => "agent", new Pacer());
        else if (!isLarge) await this.#scan(open, new Pacer());
      } catch (error) {
        this.#unscannedUntil = Date.now() + 1;
        throw error;
      } finally {
        this.#running.splice(this.#running.indexOf(reach), 1);
        if (!this.#running.length) this.#endActivity?.();
      }
      if (isLarge && !this.tooLarge) this.#scanInBackground(open);
      else this.#logRunning(open, this.#running);
    });
  }

  /** Returns all changes that have not been undone, with those of the open checkpoint so far. */
  listChanges(): Promise<FileChange[]> {
    return this.#enqueue(async () => {
      const open = await this.#catchUp();
      return combineChanges([...this.store.list().map((each) => (each.status === "closed" ? each.changes : [])), open]);
    }, true);
  }

  /** Hashes the names and contents of all files in the root that are not ignored, whoever has changed them. */
  async hashRoot(scope: Scope, signal: AbortSignal): Promise<string> {
    const pacer = new Pacer(signal);
    this.store.prepare();
    const lines: string[] = [];
    for (const { entry, stats } of await this.#createTree({ ...scope, hide: [["!*"]] }).scan(pacer, true)) {
      if (!stats || stats.isDirectory()) continue;
      const content = await hashContent(entry.file, stats, pacer);
      // The hash must be the same in a rebuilt copy, where the stand-in for a secret file has another inode.
      lines.push(`${entry.name}\0${isUnread(content) ? "unreadable" : content}\0`);
    }
    return sha256(lines.sort().join(""));
  }

  /** Closes the open checkpoint, or any that a killed process has left. Returns the changed files that were not saved. */
  finish(): Promise<string[]> {
    return this.#enqueue(async () => {
      const open = this.#open;
      try {
        const changes = await this.#catchUp();
        if (open) this.store.close(open.header, changes);
        return changes.flatMap(({ name, before }) => (isUnread(before?.content) ? name : []));
      } finally {
        clearInterval(this.#heartbeat);
        this.#earlier = open?.tree ?? this.#earlier;
        this.#open = undefined;
        this.#unscannedUntil = undefined;
        this.#running.length = 0;
        this.#endActivity?.();
        this.#endActivity = undefined;
        this.#hasBaseline = false;
      }
    }, true);
  }

  #createTree(scope: Scope, activity?: Activity): FileTree {
    const tracked = new TrackedFiles(this.root, path.join(this.store.folder, "git"), this.env, [this.root, ...scope.write]);
    return new FileTree(this.root, new Coverage(this.root, scope, tracked, activity));
  }

  async #catchUp(): Promise<FileChange[]> {
    const open = this.#open;
    if (!open) await this.#recover();
    else if (this.#unscannedUntil || this.#running.includes("command")) await this.#scan(open, new Pacer());
    return open?.changes ?? [];
  }

  async #recover(): Promise<void> {
    for (const checkpoint of this.store.list()) {
      if (checkpoint.status !== "open") continue;
      const open = new OpenCheckpoint(this.store, checkpoint, this.#createTree(checkpoint.scope));
      await open.recover();
      this.store.close(checkpoint, open.changes);
    }
  }

  async #openCheckpoint(message: number, scope: Scope): Promise<OpenCheckpoint> {
    const { store } = this;
    await this.#recover();
    store.prepare();
    const header = { number: store.nextNumber(), message, status: "open" as const, scope, startedAt: Date.now() };
    store.write(header);
    const beat = (): void => orUndefined(() => fs.utimesSync(store.locate(header.number), new Date(), new Date()));
    this.#heartbeat = setInterval(beat, HEARTBEAT_MS).unref();
    this.#open = new OpenCheckpoint(store, header, this.#createTree(scope, this.#activity), this.#earlier);
    return this.#open;
  }

  async #saveNamed(open: OpenCheckpoint, names: readonly string[], signal: AbortSignal): Promise<void> {
    if (this.#unscannedUntil) await this.#scan(open, new Pacer(signal));
    const blame = this.#createBlame();
    // A file that no scan has met is saved even while a command runs, since it may be an old file that is ignored.
    await open.update(open.inspect(names), (suspect) => (suspect.entry.isCovered ? blame(suspect) : "person"), new Pacer(signal));
  }

  async #scan(open: OpenCheckpoint, pacer: Pacer, maxEntries = Infinity): Promise<void> {
    if (this.tooLarge) return;
    const isIdle = !this.#unscannedUntil && !this.#running.includes("command");
    const suspects = await open.tree.scan(pacer, isIdle, maxEntries);
    if (open.tree.entries.size > maxEntries) this.tooLarge = `it has over ${maxEntries.toLocaleString("en-US")} files`;
    else await open.update(suspects, this.#createBlame(), pacer);
    if (!this.#unscannedUntil) return;
    this.#unscannedUntil = undefined;
    this.#logRunning(open, this.#running);
  }

  /** If the next command comes before this scan has ended, the scan before that command does the work of both. */
  #scanInBackground(open: OpenCheckpoint): void {
    this.#unscannedUntil = Date.now() + 1;
    this.#background = new AbortController();
    const { signal } = this.#background;
    const scan = async (): Promise<void> => {
      await pause(SCAN_DELAY_MS, signal);
      if (!signal.aborted) await this.#scan(open, new Pacer(signal));
    };
    // The next scan meets the same error, and has a caller to tell.
    this.#enqueue(scan).catch(() => {});
  }

  #createBlame(): Blame {
    if (this.#running.includes("command")) return () => "agent";
    const named = new Set(this.#running.flat().flatMap((name) => [...listParents(name), name]));
    const until = this.#unscannedUntil;
    return ({ entry, stats }) => {
      const isInTime = until && (!stats || (stats.isDirectory() ? stats.birthtimeMs : stats.ctimeMs) <= until);
      return isInTime || named.has(entry.name) ? "agent" : "person";
    };
  }

  #logRunning(open: OpenCheckpoint, running: Reach[]): void {
    const isCommand = !this.tooLarge && (this.#unscannedUntil !== undefined || running.includes("command"));
    const named = running.flatMap((reach) => (reach === "command" ? [] : reach));
    this.store.appendToLog(open.header.number, { running: isCommand ? "command" : named });
  }

  /** Runs one piece of work at a time. Work that scans the root itself need not wait for the scan in the background. */
  #enqueue<T>(work: () => Promise<T>, scansItself = false): Promise<T> {
    if (scansItself) this.#background?.abort();
    const done = this.#queue.then(work);
    this.#queue = done.catch(() => {});
    return done;
  }
}

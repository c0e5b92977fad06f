import fs from "node:fs";
import path from "node:path";
import type { Environment } from "../util/environment.js";
import { errorReason, UserError } from "../util/errors.js";
import { readFolderNames, resolveExisting, tryLstat } from "../util/files.js";
import { createLock, LockedError, listLiveHolders, type ProcessLock } from "../util/process-lock.js";

const EXTENSION = ".jsonl";

/** Ids sort by the moment at which their runs started, in UTC. */
export function newRunId(): string {
  const digits = new Date().toISOString().replace(/\D/g, "");
  const random = Math.random().toString(36).slice(2, 8).padEnd(6, "0");
  return `${digits.slice(0, 8)}-${digits.slice(8)}-${random}`;
}

export class JournalError extends UserError {
  constructor(file: string, error: unknown) {
    const fix = "Nothing more was done. Free some disk space, or set ODD_HOME to a folder that you can write.";
    super(`Cannot write the journal ${file}: ${errorReason(error)}.`, fix, error);
  }
}

/** `$ODD_HOME`: the journals, and the locks that say which process is running each run. */
export class RunStore {
  /** The folder as the user named it, with any links. */
  readonly writtenFolder: string;
  readonly folder: string;
  readonly runsFolder: string;
  readonly locksFolder: string;
  /** This folder has a subfolder for each run that keeps a copy of its root, or checkpoints. */
  readonly workspacesFolder: string;
  /** This folder has a subfolder for the copies of each batch, evaluation and worker, which locks that name. */
  readonly copiesFolder: string;
  /** This folder has the work that a server has accepted and not yet done. */
  readonly acceptedFolder: string;

  constructor(env: Environment, cwd: string, home: string) {
    const stateFolder = env.XDG_STATE_HOME || path.join(home, ".local/state");
    this.writtenFolder = path.resolve(cwd, env.ODD_HOME || path.join(stateFolder, "odd"));
    // The path is resolved once, since a link on the way may lie where an agent can replace it.
    this.folder = resolveExisting(this.writtenFolder);
    this.runsFolder = path.join(this.folder, "runs");
    this.locksFolder = path.join(this.folder, "claims");
    this.workspacesFolder = path.join(this.folder, "workspaces");
    this.copiesFolder = path.join(this.folder, "copies");
    this.acceptedFolder = path.join(this.folder, "accepted");
  }

  journalPath(id: string): string {
    return `${this.runsFolder}/${id}${EXTENSION}`;
  }

  /** All that is kept for a run beside its journal lies in this folder. */
  runFolder(id: string): string {
    return path.join(this.workspacesFolder, id);
  }

  /** A server keeps the secret inputs of a waiting run in this file, since a journal does not keep them. */
  waitingWorkFile(id: string): string {
    return path.join(this.runFolder(id), "work.json");
  }

  prepare(): void {
    try {
      for (const folder of [this.runsFolder, this.locksFolder]) fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
    } catch (error) {
      throw new JournalError(`in ${this.runsFolder}`, error);
    }
  }

  /** Lists the ids of all runs, newest first. */
  ids(): string[] {
    const names = readFolderNames(this.runsFolder).filter((name) => name.endsWith(EXTENSION));
    const ids = names.map((name) => name.slice(0, -EXTENSION.length));
    return ids.sort().reverse();
  }

  /** Returns a time in milliseconds since 1970. A journal that is a link counts by the link. */
  lastWritten(id: string): number {
    return tryLstat(this.journalPath(id))?.mtimeMs ?? Date.now();
  }

  /** Whether a run has exactly this id. A text that is no id, such as a path, never names one. */
  has(id: string): boolean {
    return /^[\w-]+$/.test(id) && fs.existsSync(this.journalPath(id));
  }

  /** Marks the run as running in this process, without checking for other processes. That is enough for a new run. */
  createLock(id: string): ProcessLock {
    try {
      return createLock(this.locksFolder, id);
    } catch (error) {
      throw new JournalError(this.journalPath(id), error);
    }
  }

  /** Takes the run's exclusive lock, or throws if another process holds it. */
  lock(id: string): ProcessLock {
    const held = this.createLock(id);
    const [holder] = held.listOtherHolders();
    if (holder === undefined) return held;
    held.release();
    throw new LockedError(holder, `Run ${id} is in use by process ${holder.pid}.`, "Wait for it to end, or stop it.");
  }

  /** The names that have a lock entry. Its process may have died, which only `isRunning` finds out. */
  listLocked(): Set<string> {
    return new Set(readFolderNames(this.locksFolder).map((entry) => entry.slice(0, entry.indexOf("@"))));
  }

  isRunning(id: string): boolean {
    return listLiveHolders(this.locksFolder, id).length > 0;
  }
}

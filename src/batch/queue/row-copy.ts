// The copies of the root that a worker keeps for its rows, and the one in which a row continues after a takeover.
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { listHooks, listModelAgents } from "../../config/agent-config.js";
import type { Journal } from "../../core/events.js";
import type { JobRunner } from "../../jobs/job-runner.js";
import { JournalError, newRunId, type RunStore } from "../../journal/store.js";
import { StoredRun } from "../../journal/stored-run.js";
import { orUndefined } from "../../util/errors.js";
import { readFolderNames, tryReadText, tryStat } from "../../util/files.js";
import type { ProcessLock } from "../../util/process-lock.js";
import { removeCopy, type WorkspaceCopier } from "../../workspace/copier.js";
import { TTL_SECONDS } from "./batch-state.js";
import type { StreamJournal } from "./stream-journal.js";

const ROW_PREFIX = "row-";
export const SPARES_PREFIX = "spare-";

/** Where a worker keeps used copies for its next rows. */
export interface Spares {
  copier: WorkspaceCopier;
  folder: string;
}

/**
 * A worker's locked copy of the root for one row. It records how far the journal had come before anything runs in it,
 * so a later worker can tell whether the copy holds work that Redis has lost.
 */
export class RowCopy {
  readonly #positionFile: string;

  constructor(
    readonly folder: string,
    private readonly lock: ProcessLock,
    private readonly spares: Spares,
  ) {
    this.#positionFile = path.join(folder, "journal-position-v1");
  }

  /** Whether the copy holds what the journal says, and no more. */
  matches(journal: StreamJournal): boolean {
    // A machine that crashed may have lost files that were not yet on its disk.
    if (fs.statSync(this.folder).mtimeMs < Date.now() - os.uptime() * 1000) return false;
    const position = tryReadText(this.#positionFile);
    return position !== undefined && journal.includes(position);
  }

  /** The journal for a run in this copy: each append also records the position. */
  track(journal: StreamJournal): Journal {
    let failure: JournalError | undefined;
    return {
      append: async (event) => {
        if (failure) throw failure;
        await journal.append(event);
        try {
          fs.writeFileSync(this.#positionFile, journal.position);
        } catch (error) {
          failure = new JournalError(`position ${this.#positionFile}`, error);
          throw failure;
        }
      },
      close: () => journal.close(),
    };
  }

  /** Releases the lock. If the row is still open and has begun here, the copy stays for the next worker. */
  async close(isRowOpen: boolean): Promise<void> {
    const { copier, folder } = this.spares;
    try {
      if (isRowOpen && fs.existsSync(this.#positionFile)) return;
      // The position is removed first, so a half-removed copy matches no journal.
      orUndefined(() => fs.unlinkSync(this.#positionFile));
      await copier.recycle(this.folder, folder);
    } finally {
      copier.forget(this.folder);
      this.lock.release();
    }
  }
}

/**
 * Returns the copy that the journal's run worked in, if it is here, no live worker uses it, and it matches the journal.
 * Otherwise the row gets a new one. If that lacks what the run did, the journal starts over, unless that could repeat an action.
 */
export async function openCopy(journal: StreamJournal, { options }: JobRunner, spares: Spares): Promise<RowCopy> {
  const { store } = options.runtime;
  const run = StoredRun.of(journal.past);
  // Only the name is taken from Redis, so nothing there can point a worker at another folder.
  const earlierName = path.basename(path.dirname(run?.settings.root ?? ""));
  const lock = earlierName.startsWith(ROW_PREFIX) && orUndefined(() => store.lock(earlierName));
  if (lock) {
    const earlier = new RowCopy(path.join(store.copiesFolder, earlierName), lock, spares);
    if (spares.copier.isCopiedTo(earlier.folder) && earlier.matches(journal)) return earlier;
    await earlier.close(false);
  }
  const hasHooks = listModelAgents(options.agent).some(({ config }) => listHooks(config).length);
  if (run?.mayHaveChangedFiles({ hasHooks }) && !run.state.actions.hasReachedSending) await journal.startOver();
  const name = ROW_PREFIX + newRunId();
  return new RowCopy(path.join(store.copiesFolder, name), store.createLock(name), spares);
}

/** Removes the spare copies of workers that were killed, and the copies of rows whose journals have expired. */
export async function removeOldCopies(store: RunStore): Promise<void> {
  for (const name of readFolderNames(store.copiesFolder)) {
    const copy = path.join(store.copiesFolder, name);
    const hasExpired = name.startsWith(ROW_PREFIX) && Date.now() - (tryStat(copy)?.mtimeMs ?? Date.now()) > TTL_SECONDS * 1000;
    if (hasExpired || (name.startsWith(SPARES_PREFIX) && !store.isRunning(name))) await removeCopy(copy);
  }
}

import fs from "node:fs";
import path from "node:path";
import { hasExpired } from "../core/approval.js";
import { EmptyJournalError, NewerJournalError } from "../journal/read.js";
import { forgetRun } from "../journal/run-index.js";
import type { RunStore } from "../journal/store.js";
import { StoredRun } from "../journal/stored-run.js";
import { summarizeJournal } from "../journal/summary.js";
import { errorReason, orUndefined } from "../util/errors.js";
import { readFolderNames, tryLstat } from "../util/files.js";
import { LockedError } from "../util/process-lock.js";
import { removeCopy } from "../workspace/copier.js";

/** Only names that odd gives count, since `ODD_HOME` may also be a folder of the user's. */
const RUN_FOLDER = /^\d{8}-\d{9}-\w{6}$/;
const COPIES_FOLDER = /^(batch-[\da-f]{20}|eval-[\da-f-]{36}|(row|spare)-\d{8}-\d{9}-\w{6})$/;

interface PruneReport {
  removed: string[];
  /** The folders that killed processes have left. */
  leftovers: string[];
  /** Runs that are old enough, and why each stays. */
  kept: { id: string; reason: string }[];
  failed: { id: string; reason: string }[];
}

/** A journal that cannot be read may be that of a waiting run, so it stays. An empty one holds nothing to lose. */
function findReasonToKeep(store: RunStore, id: string): string | undefined {
  // A run that is done waits for nothing, so its events need not be held in memory.
  if (summarizeJournal(store, id).status === "done") return undefined;
  try {
    const { result, unanswered } = StoredRun.read(store, id);
    if (unanswered.some(hasExpired)) return undefined;
    return result.status === "waiting" || unanswered.some(({ hasWaited }) => hasWaited) ? "it is waiting" : undefined;
  } catch (error) {
    if (error instanceof EmptyJournalError) return undefined;
    if (error instanceof NewerJournalError) return "a newer odd wrote it";
    return `odd cannot read it; to remove it, delete ${store.journalPath(id)}`;
  }
}

/** Lists the old copies that belong to no journal: those of evaluations, of batches, and of runs that never started. */
function listLeftovers(store: RunStore, before: number): string[] {
  const list = (parent: string, pattern: RegExp): string[] =>
    readFolderNames(parent)
      .filter((name) => pattern.test(name))
      .map((name) => path.join(parent, name));
  const folders = [...list(store.workspacesFolder, RUN_FOLDER), ...list(store.copiesFolder, COPIES_FOLDER)];
  return folders.filter((folder) => (tryLstat(folder)?.mtimeMs ?? before) < before);
}

/** Removes what was last written before that time. Each run or copy is locked meanwhile, so that nothing in use is removed. */
export async function pruneRuns(store: RunStore, before: number, isDryRun: boolean): Promise<PruneReport> {
  const report: PruneReport = { removed: [], leftovers: [], kept: [], failed: [] };
  const whileLocked = async (id: string, work: () => Promise<void>): Promise<void> => {
    try {
      const lock = store.lock(id);
      await work().finally(() => lock.release());
    } catch (error) {
      if (error instanceof LockedError) report.kept.push({ id, reason: "it is running" });
      else report.failed.push({ id, reason: errorReason(error) });
    }
  };
  for (const folder of listLeftovers(store, before)) {
    const name = path.basename(folder);
    // Only a journal that is known to be missing counts as missing. Any other error may hide one.
    const hasJournal = (): boolean =>
      orUndefined(() => !fs.lstatSync(store.journalPath(name), { throwIfNoEntry: false })) !== true;
    if (hasJournal()) continue;
    await whileLocked(name, async () => {
      if (hasJournal()) return;
      if (!isDryRun) await removeCopy(folder);
      report.leftovers.push(folder);
    });
  }
  for (const id of store.ids().filter((each) => store.lastWritten(each) < before)) {
    await whileLocked(id, async () => {
      const reason = store.lastWritten(id) < before ? findReasonToKeep(store, id) : "it was just resumed";
      if (reason) return void report.kept.push({ id, reason });
      if (!isDryRun) {
        await removeCopy(store.runFolder(id));
        forgetRun(store, id);
        await fs.promises.unlink(store.journalPath(id));
      }
      report.removed.push(id);
    });
  }
  return report;
}

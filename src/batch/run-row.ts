// Runs one row, here or on a worker. A row that has come to sending its actions continues from its journal, since running
// it afresh could repeat a write.
import path from "node:path";
import type { JournalEvent } from "../core/events.js";
import { failed, failedWith } from "../core/result.js";
import { buildResult, mainThread } from "../core/state.js";
import type { Job, JobResult, JobRunner } from "../jobs/job-runner.js";
import { StoredRun } from "../journal/stored-run.js";
import type { OpenJournal } from "../runtime/open-run.js";
import type { Session } from "../runtime/session.js";
import { errorReason, isFullDisk } from "../util/errors.js";
import { getCopyRoot } from "../workspace/copier.js";
import { FULL_DISK_FIX } from "../workspace/full-disk.js";

export const hasReachedSending = (events: JournalEvent[]): boolean =>
  StoredRun.of(events)?.state.actions.hasReachedSending === true;

/** Sending reads no files, so it does not matter whether the root has changed since, as when the row's patch was applied. */
export function needsFiles(events: JournalEvent[]): boolean {
  const state = StoredRun.of(events)?.state;
  return !state?.actions.hasReachedSending || mainThread(state).outcome?.status !== "done";
}

/** Whether a result shows by itself that its row must not start afresh: an action was tried, or was shown by `--no-send`. */
export const mustContinue = ({ status, actions = [] }: Pick<JobResult, "status" | "actions">): boolean =>
  actions.some((action) => status === "done" || action.status !== "proposed");

/** Returns a failure that keeps the row's actions, so that the next run of the batch does not start it afresh either. */
export function refuseToContinue(id: string, { actions }: Pick<JobResult, "actions">, cause: string): JobResult {
  const fix = "To run the row afresh, and send its actions again, remove its line from the results.";
  const outcome = failed("action", `The row's actions cannot be continued: ${cause}.\n${fix}`);
  return { ...buildResult(id, outcome), actions };
}

/** Runs a job, and adds what it changed in its copy to the result. */
async function runWithPatch(runner: JobRunner, job: Job, signal: AbortSignal): Promise<JobResult> {
  const { copier, prepared, options } = runner;
  const { copy } = job;
  let session: Session | undefined;
  const result = await runner.run({ ...job, onOpen: (opened) => (session = opened) }, signal);
  if (!copier || !copy || !session || result.status === "interrupted") return result;
  try {
    const { adapted, omissions, hasIgnored } = await copier.collectChanges(copy, { written: session.writtenFiles });
    const { patch, warning } = adapted;
    if (warning) options.warn(warning);
    if (!patch && hasIgnored) options.warn("A row made only files that a .gitignore names, so its patch is empty.");
    if (!omissions.length) return { ...result, patch };
    // `odd prune` removes the copy from there, with the row's run.
    const kept = path.join(options.runtime.store.runFolder(result.id), "copy");
    await copier.keep(copy, kept);
    const message = [...omissions, `The row's files are kept in ${getCopyRoot(kept)}.`].join("\n");
    return { ...result, patch, ...(!result.error && { ...failed("config", message), output: null }) };
  } catch (error) {
    const cause = prepared.redactor.text(`Cannot make a patch of the row's changes: ${errorReason(error)}.`);
    const message = isFullDisk(error) ? `${cause}\n${FULL_DISK_FIX}` : cause;
    return result.error ? result : { ...result, ...failedWith(error, message), output: null };
  }
}

/** `earlierPatch` is that of the row's latest result. */
type RowRun = Job & { journal: OpenJournal; earlierPatch?: string };

export async function runRow(runner: JobRunner, job: RowRun, signal: AbortSignal): Promise<JobResult> {
  const { journal, earlierPatch } = job;
  const run = StoredRun.of(journal.past);
  if (!run?.state.actions.hasReachedSending) return runWithPatch(runner, job, signal);
  const known = { actions: run.state.actions.results };
  // The journal has the patch as it was when sending began. Only the result of a run that has ended has later changes.
  const saved = run.events.findLast((event) => event.type === "patch.saved")?.patch;
  const final = run.events.at(-1)?.type === "run.ended" ? earlierPatch : undefined;
  const patch = run.mayHaveChangedFiles({ since: "patch.saved" }) ? final : saved;
  const copy = needsFiles(journal.past) ? job.copy : undefined;
  if (copy && runner.copier && !runner.copier.isCopiedTo(copy)) {
    try {
      if (patch === undefined) throw new Error("its latest changes were not saved");
      await runner.copier.copyTo(copy, signal);
      if (patch) await runner.copier.applyPatch(copy, patch);
    } catch (error) {
      await journal.writer.close();
      return { ...refuseToContinue(journal.id, known, `its files cannot be rebuilt: ${errorReason(error)}`), patch };
    }
  }
  const result = await runWithPatch(runner, { ...job, copy }, signal);
  return {
    ...result,
    ...(!result.actions?.length && known),
    patch: result.patch ?? (result.status === "interrupted" ? undefined : patch),
  };
}

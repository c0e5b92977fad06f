// What the checkpoints of a run can tell and take back, whether or not it has a session.
import path from "node:path";
import type { JournalEntry, RestoredFile } from "../../core/events.js";
import type { LockedRun } from "../../journal/stored-run.js";
import { buildDiff, MAX_DIFFED } from "../../tools/builtin/diff.js";
import { errorCode, errorReason, orUndefined, UserError } from "../../util/errors.js";
import { realPath } from "../../util/files.js";
import { readContent } from "../../workspace/checkpoints/file-content.js";
import { createState, type FileState } from "../../workspace/checkpoints/file-state.js";
import { CheckpointRecorder } from "../../workspace/checkpoints/recorder.js";
import { lstatInRoot, Restorer } from "../../workspace/checkpoints/restore.js";
import { type UndoOptions, undoOrRedo } from "../../workspace/checkpoints/undo.js";
import { Pacer } from "../../workspace/pacer.js";
import type { MachineContext } from "../context.js";

type Place = Pick<MachineContext, "store" | "env">;
/** A version of a file has no bytes if it is too large or unreadable. */
type Version = FileState & { bytes?: Buffer };
/** A file that the agent has changed. A version is missing if there was no file. */
export type ChangedFile = { name: string; before?: Version; now?: Version };

export interface FileDiff {
  path: string;
  status: "added" | "changed" | "deleted";
  /** The hunks of a unified diff. They are missing for a binary or large file, and empty if only the mode has changed. */
  hunks?: string;
}

/** Lists the files that the agent has changed, unredacted, as they were at first and as they are now. */
export async function listChangedFiles(recorder: CheckpointRecorder, maxBytes = MAX_DIFFED): Promise<ChangedFile[]> {
  const { root, store } = recorder;
  const read = (file: string, state: FileState): Version | undefined =>
    state.kind === "folder" ? undefined : { ...state, bytes: readContent(file, maxBytes) };
  return (await recorder.listChanges()).flatMap(({ name, before: saved }) => {
    const stats = lstatInRoot(root, name);
    const before = saved && read(store.locateContent(saved.content), saved);
    const now = stats && read(path.join(root, name), createState(stats, ""));
    const isSame = before?.kind === now?.kind && before?.mode === now?.mode && before?.bytes && now?.bytes?.equals(before.bytes);
    return (before || now) && !isSame ? { name, before, now } : [];
  });
}

export async function diffFile({ name, before, now }: ChangedFile): Promise<FileDiff> {
  const [from, to] = [before, now].map((version) => (version ? version.bytes : Buffer.alloc(0)));
  const status = !before ? "added" : now ? "changed" : "deleted";
  return { path: name, status, hunks: from && to && (await buildDiff(from, to)) };
}

/** Says why `listChangedFiles` may lack changes of the agent, or hold those of someone else. */
export async function explainUnknownChanges(recorder: CheckpointRecorder): Promise<string | undefined> {
  const changes = await recorder.listChanges();
  const skipped = recorder.tooLarge ?? recorder.store.list().find((each) => each.status === "skipped")?.reason;
  if (skipped) return `the root is too large for checkpoints (${skipped})`;
  const files = changes.filter(({ before, after }) => [before, after].some((state) => state && state.kind !== "folder"));
  const [mixed] = await new Restorer(recorder.root, recorder.store, new Pacer()).findConflicts(files, false);
  return mixed && `${mixed} holds more than the agent's work`;
}

/** Undoes or redoes a message of a run that no process is working on. It needs no key and no agent file. It closes the run. */
export async function undoStoredRun(run: LockedRun, place: Place, options: UndoOptions): Promise<RestoredFile[]> {
  const { id } = run;
  const { direction } = options;
  const { root = "", patch } = run.settings;
  const recorder = new CheckpointRecorder(root, place.store.runFolder(id), place.env);
  try {
    const onCopy = `There is nothing to ${direction}: run ${id} worked on a copy, and has not changed the root.`;
    if (patch !== undefined) throw new UserError(onCopy, `Its changes are in ${patch}.`);
    if (realPath(root) !== root) throw new UserError(`${root}, the root of this run, is gone.`, "Put it back there.");
    await recorder.finish();
    return await undoOrRedo(root, recorder.store, options, (files) => {
      const entry: JournalEntry = { type: "files.restored", files, ...(direction === "redo" && { isRedo: true }) };
      // A program may read a run's result from the last line of its journal, so that line is repeated.
      const last = run.events.at(-1);
      run.record(entry, ...(last?.type === "run.ended" ? [last] : []));
    });
  } catch (error) {
    if (!errorCode(error)) throw error;
    throw new UserError(`Cannot use the checkpoints of run ${id}: ${errorReason(error)}.`, `Fix that, and ${direction} again.`);
  } finally {
    orUndefined(() => recorder.store.removeUnused());
    run.close();
  }
}

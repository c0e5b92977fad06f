import path from "node:path";
import type { RestoredFile } from "../../core/events.js";
import { errorReason, UserError } from "../../util/errors.js";
import { oneLine } from "../../util/plain-text.js";
import { listNames } from "../../util/words.js";
import { Pacer } from "../pacer.js";
import { combineChanges, type FileChange } from "./file-state.js";
import { lstatInRoot, Restorer } from "./restore.js";
import { type CheckpointStore, type Finished, isFinished } from "./store.js";

export interface UndoOptions {
  direction: keyof typeof WORDS;
  force: boolean;
  signal: AbortSignal;
}

const WORDS = {
  undo: { done: "undone", from: "closed", to: "undone", back: "redo" },
  redo: { done: "redone", from: "undone", to: "closed", back: "undo" },
} as const;

/** There were changes to undo or redo, and that was refused or could not be finished. */
export class UndoFailed extends UserError {}

/** Folders are listed only where nothing in them is. */
function describeRestored(root: string, changes: FileChange[]): RestoredFile[] {
  const parents = new Set(changes.map(({ name }) => path.posix.dirname(name)));
  return changes.flatMap(({ name, before, after }): RestoredFile[] => {
    const isFolder = [before, after].every((state) => !state || state.kind === "folder");
    if (isFolder && (parents.has(name) || (!before && lstatInRoot(root, name)))) return [];
    return [{ path: isFolder ? `${name}/` : name, action: before ? "restored" : "removed" }];
  });
}

const reverse = (changes: FileChange[]): FileChange[] =>
  changes.map((change) => ({ ...change, before: change.after, after: change.before }));

/** `replaces` names the checkpoints that hold the changes, and `skipped` says why those of commands are not known. */
type Work = { message: number; changes: FileChange[]; replaces: number[]; isRepeat: boolean; skipped?: string };

/** Finds the latest message to undo or redo. Either direction first finishes or reverses an attempt that was stopped. */
function findWork(store: CheckpointStore, direction: UndoOptions["direction"]): Work {
  const all = store.list();
  const last = all.at(-1);
  const { from } = WORDS[direction];
  if (last && isFinished(last) && last.replaces) {
    const changes = last.status === from ? last.changes : reverse(last.changes);
    return { message: last.message, replaces: [...last.replaces, last.number], changes, isRepeat: true };
  }
  const candidates = all.filter(({ status }) => status === from || (status === "skipped" && direction === "undo")).reverse();
  for (const { message, number } of candidates) {
    const own = candidates.filter((each) => (direction === "undo" ? each.message === message : each.number === number)).reverse();
    const changes = combineChanges(own.filter(isFinished).map((each) => each.changes));
    const skipped = own.find((each) => each.status === "skipped")?.reason;
    const isRepeat = own.filter(isFinished).some((each) => each.replaces);
    if (changes.length) return { message, replaces: own.map((each) => each.number), changes, isRepeat, skipped };
    if (skipped) throw new UserError(`There is nothing to undo: the root was too large for a checkpoint (${skipped}).`);
  }
  if (direction === "redo") throw new UserError("There is nothing to redo: no undo is left to take back.");
  throw new UserError(
    "There is nothing to undo: no message has changed a file, or all changes have been undone.",
    "A run with `checkpoints: false` records none, and what a command does to ignored or hidden files does not count.",
  );
}

/** Checks the work and saves all that it will remove. Then it stores the plan, from which a stopped attempt can be repeated. */
async function startWork(restorer: Restorer, store: CheckpointStore, { direction, force }: UndoOptions): Promise<Finished> {
  const { message, replaces, isRepeat, skipped, ...work } = findWork(store, direction);
  const { done, from, back } = WORDS[direction];
  const refuse = (cause: string, fix: string): never => {
    throw new UndoFailed(`Nothing was ${done}: ${cause}`, `With --force, ${fix}`);
  };
  if (skipped && !force) refuse(`the root was too large for a checkpoint (${skipped}).`, "the file tools' changes are undone.");
  const lost = new Set(await restorer.findUnrestorable(work.changes));
  if (lost.size && !force) refuse(`no checkpoint holds the content of:${listNames([...lost])}`, `the other files are ${done}.`);
  const changes = work.changes.filter(({ name }) => !lost.has(name));
  if (isRepeat) restorer.removeDrafts(changes);
  // The person has already agreed to an undo that is repeated or taken back.
  const checked = isRepeat || direction === "redo" ? changes.map((change) => ({ ...change, isMixed: false })) : changes;
  const conflicts = await restorer.findConflicts(checked, isRepeat);
  if (conflicts.length && !force) {
    const cause = `these files have changed since, or hold more than the agent's work:${listNames(conflicts)}`;
    refuse(cause, `they are put back all the same. What they hold now is saved, and ${back} brings it back.`);
  }
  const plan = await restorer.plan(changes, conflicts, isRepeat);
  const started = { number: store.nextNumber(), message, status: from, changes: plan, replaces };
  store.write(started);
  for (const number of replaces) store.remove(number);
  return started;
}

/** Takes back the latest message's changes, or the latest undo. `record` is called once the files are back. */
export async function undoOrRedo(
  root: string,
  store: CheckpointStore,
  options: UndoOptions,
  record: (files: RestoredFile[]) => void | Promise<void>,
): Promise<RestoredFile[]> {
  const { direction, signal } = options;
  const { done, to } = WORDS[direction];
  const restorer = new Restorer(root, store, new Pacer(signal));
  const describe = (error: unknown): string => (signal.aborted ? `the ${direction} was stopped` : errorReason(error));
  const { number, message, changes } = await startWork(restorer, store, options).catch((error: unknown) => {
    if (error instanceof UserError) throw error;
    const fix = `odd first saves what it will remove, in ${store.folder}. Run ${direction} again when it can.`;
    throw new UndoFailed(`Nothing was ${done}: ${describe(error)}.`, signal.aborted ? undefined : fix);
  });
  await restorer.restore(changes).catch((error: unknown) => {
    const cause = `Cannot put back ${oneLine((error as NodeJS.ErrnoException).path ?? "all files")}: ${describe(error)}.`;
    throw new UndoFailed(cause, `Some files may be back already. Run ${direction} again for the rest.`);
  });
  const files = describeRestored(root, changes);
  try {
    await record(files);
    store.write({ number, message, status: to, changes: reverse(changes) });
  } catch (error) {
    const cause = `The files are back, but odd cannot record that: ${oneLine(errorReason(error))}`;
    throw new UndoFailed(cause, `Fix that, and run ${direction} again. It will not go further back.`);
  }
  return files;
}

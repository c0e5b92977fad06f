import { LockedRun } from "../../journal/stored-run.js";
import { undoStoredRun } from "../../runtime/changes/undo.js";
import { formatRestored } from "../../views/terminal/file-changes.js";
import { UndoFailed, type UndoOptions } from "../../workspace/checkpoints/undo.js";
import type { Arguments } from "../command-line.js";
import { EXIT, reportError, stdout } from "../console.js";
import { locateRun } from "../history-flags.js";
import { Interrupts } from "../interrupts.js";

export const undoCommand = (args: Arguments): Promise<number> => restoreFiles(args, "undo");
export const redoCommand = (args: Arguments): Promise<number> => restoreFiles(args, "redo");

async function restoreFiles(args: Arguments, direction: UndoOptions["direction"]): Promise<number> {
  const interrupts = new Interrupts();
  const [store, id] = locateRun(args);
  const run = LockedRun.open(store, id);
  try {
    const options = { direction, force: args.has("force"), signal: interrupts.signal };
    const files = await undoStoredRun(run, { store, env: process.env }, options);
    stdout.lines(formatRestored(files, stdout.paint));
    // The undo counts as done even after a late signal, or the user might repeat it and undo an earlier message too.
    return EXIT.done;
  } catch (error) {
    if (!(error instanceof UndoFailed)) throw error;
    reportError(error);
    return interrupts.exitCode ?? EXIT.failed;
  }
}

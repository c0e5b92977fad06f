import { RunStore } from "../../journal/store.js";
import { undoStoredRun } from "../../runtime/changes/undo.js";
import { lockRun } from "../../runtime/resume.js";
import { formatRestored } from "../../views/terminal/file-changes.js";
import { UndoFailed } from "../../workspace/checkpoints/undo.js";
import type { Arguments } from "../command-line.js";
import { EXIT, stdout } from "../console.js";
import { createLoadContext } from "../load-context.js";
import { reportError } from "../report-error.js";

export async function undoCommand(args: Arguments): Promise<number> {
  const [id = ""] = args.words;
  const { cwd, home } = createLoadContext();
  const store = new RunStore(process.env, cwd, home);
  try {
    const files = await undoStoredRun(lockRun(id, store), { store, env: process.env }, args.has("force"));
    stdout.lines(formatRestored(files, stdout.paint));
    return EXIT.done;
  } catch (error) {
    if (!(error instanceof UndoFailed)) throw error;
    reportError(error);
    return EXIT.failed;
  }
}

import type { JournalEvent } from "../../core/events.js";
import { StoredRun } from "../../journal/stored-run.js";
import { PatchRun, writeFinalPatch } from "./patch-run.js";

/** Returns the run's patch, if it holds all of the work, and no action that is left needs the files. */
export function findFinishedPatch(events: JournalEvent[]): string | undefined {
  const run = StoredRun.of(events);
  const saved = events.findLast((event) => event.type === "patch.saved");
  const isFinished = run?.state.actions.due.every(({ preview }) => preview) && !run.mayHaveChangedFiles({ since: "patch.saved" });
  return isFinished && !saved?.isRedacted ? saved && (run?.result.patch ?? saved.patch) : undefined;
}

/** A run with `--patch` that only sends its actions. It needs no copy, so its patch need not fit the root any more. */
export class FinishedPatchRun extends PatchRun {
  constructor(
    override patch: string,
    private readonly file: string,
    ...others: ConstructorParameters<typeof PatchRun>
  ) {
    super(...others);
  }

  override async save(): Promise<void> {
    writeFinalPatch(this.file, this.patch);
  }
}

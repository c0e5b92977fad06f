import type { Session } from "../../runtime/session.js";
import { errorReason, UserError } from "../../util/errors.js";
import { formatFileDiffs, formatRestored } from "../../views/terminal/file-changes.js";
import { formatErrorLines } from "../../views/terminal/outcome.js";
import type { Paint } from "../../views/terminal/paint.js";

/** A failure here does not end the chat. */
const formatFailure = (error: unknown, paint: Paint): string[] =>
  formatErrorLines(error instanceof UserError ? error.message : `Cannot use the checkpoints: ${errorReason(error)}.`, paint);

export function showDiff(session: Session, paint: Paint): Promise<string[]> {
  return session.diff().then(
    (diffs) => (diffs.length ? formatFileDiffs(diffs, paint) : [paint.dim("No file has changed.")]),
    (error: unknown) => formatFailure(error, paint),
  );
}

export function undoChanges(session: Session, force: boolean, paint: Paint): Promise<string[]> {
  return session.undo({ force }).then(
    (files) => formatRestored(files, paint),
    (error: unknown) => formatFailure(error, paint),
  );
}

import { pruneRuns } from "../../history/prune.js";
import { removeAbandonedFolders } from "../../sandbox/temporary-folder.js";
import { UserError } from "../../util/errors.js";
import { oneLine } from "../../util/plain-text.js";
import { count } from "../../util/words.js";
import type { Arguments } from "../command-line.js";
import { EXIT, stderr, stdout } from "../console.js";
import { openStore, readTimeAgo } from "../history-flags.js";

export async function pruneCommand(args: Arguments): Promise<number> {
  const before = readTimeAgo(args, "older-than");
  if (before === undefined) throw new UserError("--older-than is missing.", "Say which runs to remove, as in --older-than 30d.");
  // A bare number means seconds, so someone who meant days would lose all their runs.
  const bare = /^[\d.]*[1-9][\d.]*$/.exec(args.text("older-than") ?? "")?.[0];
  if (bare)
    throw new UserError(`--older-than ${bare} has no unit.`, `Give the number with its unit, as in ${bare}d or ${bare}s.`);
  const isDryRun = args.has("dry-run");
  const store = openStore();
  const { removed, leftovers, kept, failed } = await pruneRuns(store, before, isDryRun);
  if (!isDryRun) removeAbandonedFolders(store.locksFolder);
  const copies = leftovers.length ? `, and ${count(leftovers.length, "folder")} of copies that no run needs` : "";
  if (isDryRun) stdout.lines([...removed, ...leftovers].map(oneLine));
  stdout.lines(kept.map(({ id, reason }) => `Kept ${oneLine(id)}: ${reason}.`));
  stdout.lines([`${isDryRun ? "Would remove" : "Removed"} ${count(removed.length, "run")}${copies}.`]);
  stderr.lines(failed.map(({ id, reason }) => `error: Cannot remove run ${oneLine(id)}: ${oneLine(reason)}.`));
  return failed.length ? EXIT.failed : EXIT.done;
}

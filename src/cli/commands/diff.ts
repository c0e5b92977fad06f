import type { Change } from "../../diff/change.js";
import { changesBetween, changesSince } from "../../diff/changes.js";
import { UserError } from "../../util/errors.js";
import { formatDiffMarkdown, formatDiffText, sortByEffect } from "../../views/diff-report.js";
import type { Arguments } from "../command-line.js";
import { EXIT, stdout } from "../console.js";
import { createLoadContext } from "../context.js";

function findChanges(args: Arguments): Promise<Change[]> {
  const base = { revision: args.text("base"), folder: args.text("base-dir") };
  const [oldFile, newFile, extra] = args.words;
  if (base.revision || base.folder) return changesSince(base, args.words, createLoadContext(args), process.env);
  if (oldFile && newFile && !extra) return changesBetween(oldFile, newFile, createLoadContext(args));
  const fix = "Run: odd diff OLD NEW, or: odd diff --base main";
  throw new UserError("diff compares two files, or the work tree with a commit.", fix);
}

export async function diffCommand(args: Arguments): Promise<number> {
  const format = args.choice("format", ["text", "json", "markdown"]);
  const changes = sortByEffect(await findChanges(args));
  if (format === "json") stdout.json({ changes }, 2);
  else stdout.lines(format === "markdown" ? formatDiffMarkdown(changes) : formatDiffText(changes, stdout.paint));
  return args.has("check") && changes.some(({ effect }) => effect === "widens") ? EXIT.failed : EXIT.done;
}

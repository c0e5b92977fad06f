import { changesBetween, changesSince } from "../../diff/changes.js";
import { UserError } from "../../util/errors.js";
import { formatDiffMarkdown, formatDiffText, sortByEffect } from "../../views/diff-report.js";
import type { Arguments } from "../command-line.js";
import { EXIT, stdout } from "../console.js";
import { createLoadContext } from "../context.js";

export async function diffCommand(args: Arguments): Promise<number> {
  const format = args.choice("format", ["text", "json", "markdown"]);
  const base = { revision: args.text("base"), folder: args.text("base-dir") };
  const hasBase = Boolean(base.revision || base.folder);
  const fix = "Run: odd diff OLD NEW, or: odd diff --base main";
  if (!hasBase && args.words.length !== 2) throw new UserError("diff compares two files, or the work tree with a commit.", fix);
  const [oldFile = "", newFile = ""] = args.words;
  const where = createLoadContext(args);
  const found = hasBase ? changesSince(base, args.words, where, process.env) : changesBetween(oldFile, newFile, where);
  const changes = sortByEffect(await found);
  if (format === "json") stdout.json({ changes }, 2);
  else stdout.lines(format === "markdown" ? formatDiffMarkdown(changes) : formatDiffText(changes, stdout.paint));
  return args.has("check") && changes.some(({ effect }) => effect === "widens") ? EXIT.failed : EXIT.done;
}

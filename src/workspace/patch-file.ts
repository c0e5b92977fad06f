// The file that `--patch` names.
import fs from "node:fs";
import path from "node:path";
import { errorReason, orUndefined, UserError } from "../util/errors.js";
import { resolveLinks, tryStat, writeAtomically } from "../util/files.js";
import { readChunks } from "./checkpoints/file-content.js";

/** Only the start of a file is read. A patch from `git format-patch` or `diff -u` counts too. */
function isEmptyOrPatch(file: string): boolean {
  const [start = ""] = readChunks(file, fs.statSync(file));
  return /^(\s*$|diff -|From [0-9a-f]{40,} Mon Sep 17 |--- .*\n\+\+\+ .*\n@@ )/.test(String(start));
}

function requireReplaceable(file: string, more = ""): void {
  if (!fs.existsSync(file) || orUndefined(() => isEmptyOrPatch(file))) return;
  const fix = "--patch names the file that gets the changes. Give it another name, such as fix.patch, or delete that file first.";
  throw new UserError(`${file} is not a patch, so --patch will not replace it.`, `${fix} ${more}`.trim());
}

/** Returns the file's real path. Throws if the file cannot be written, or holds something else than a patch. */
export function locatePatchFile(written: string): string {
  let file: string;
  try {
    file = resolveLinks(written);
    const stats = tryStat(file) ?? tryStat(written);
    if (stats && !stats.isFile()) throw new Error(stats.isDirectory() ? "it is a folder" : "it is not a regular file");
    if (stats) fs.accessSync(file, fs.constants.W_OK);
    // A name that is too long, or a file in place of a folder, fails here.
    fs.lstatSync(file, { throwIfNoEntry: false });
    fs.rmdirSync(fs.mkdtempSync(path.join(path.dirname(file), ".odd-")));
  } catch (error) {
    const fix = "Give --patch a file in a folder that exists, and that you can write.";
    throw new UserError(`Cannot write the patch to ${written}: ${errorReason(error)}.`, fix);
  }
  requireReplaceable(file);
  return file;
}

export function writePatch(file: string, patch: string, fix?: string): void {
  requireReplaceable(file, fix);
  try {
    writeAtomically(file, patch);
  } catch (error) {
    throw new UserError(`Cannot write the patch to ${file}: ${errorReason(error)}.`, fix);
  }
}

import fs from "node:fs";
import path from "node:path";
import { errorReason, UserError } from "../util/errors.js";
import { oneLine } from "../util/plain-text.js";
import { printData, stderr } from "./console.js";

/** Writes a page where `--html` says. */
export function writePage(page: string, file: string): void {
  if (file === "-") return void printData(`${page}\n`);
  const fix = "Give --html a file that can be written and ends in .html, such as run.html.";
  if (file.endsWith(".jsonl")) throw new UserError(`${file} is named like a journal.`, fix);
  try {
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(file, page);
  } catch (error) {
    throw new UserError(`Cannot write ${file}: ${errorReason(error)}.`, fix);
  }
  stderr.lines([`Wrote ${oneLine(file)}.`]);
}

import fs from "node:fs";
import path from "node:path";
import { errorReason, UserError } from "../util/errors.js";
import { oneLine } from "../util/plain-text.js";
import { printData, stderr } from "./console.js";

/** Writes a page where `--html` says. */
export function writePage(page: string, file: string): void {
  if (file === "-") {
    printData(`${page}\n`);
    return;
  }
  if (file.endsWith(".jsonl"))
    throw new UserError(`${file} is named like a journal.`, "Give the page a name that ends in .html.");
  try {
    fs.mkdirSync(path.dirname(file), { recursive: true });
    fs.writeFileSync(file, page);
  } catch (error) {
    throw new UserError(
      `Cannot write ${file}: ${errorReason(error)}.`,
      "Give --html a file that can be written, such as run.html.",
    );
  }
  stderr.lines([`Wrote ${oneLine(file)}.`]);
}

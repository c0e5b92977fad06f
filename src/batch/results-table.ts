// The table behind `--csv`, for people who read results in a spreadsheet.
import { createHash } from "node:crypto";
import fs from "node:fs";
import { formatRow } from "../config/tables/cells.js";
import { normalizeColumn } from "../config/tables/table.js";
import type { RunResult } from "../core/result.js";
import { getCost } from "../core/state.js";
import { errorReason, UserError } from "../util/errors.js";
import { replaceFile, tryReadText, tryStat } from "../util/files.js";
import { isObject, type JsonObject } from "../util/json.js";
import { listResultFiles } from "./results.js";

type RowResult = RunResult & { data: JsonObject };

const locateHashes = (out: string): string => listResultFiles(out)[3];

function listAnswerFields({ status, output, text }: RowResult): JsonObject {
  if (status !== "done") return {};
  if (output === null) return { text };
  return isObject(output) ? output : { output };
}

function* formatLines(readResults: () => Iterable<RowResult>): Generator<string> {
  const [own, fields] = [new Set<string>(), new Set<string>()];
  for (const result of readResults()) {
    for (const name of Object.keys(result.data)) own.add(name);
    for (const name of Object.keys(listAnswerFields(result))) fields.add(name);
  }
  // The row's own columns keep their names. Another column of the same name says where it comes from.
  const qualify = (prefix: string, name: string, taken: string[]): string =>
    taken.map(normalizeColumn).includes(normalizeColumn(name)) ? `${prefix}.${name}` : name;
  const [status = "", error = "", cost = ""] = ["status", "error", "cost"].map((name) => qualify("run", name, [...own]));
  const answer = [...fields].map((name) => qualify("output", name, [...own, status, error, cost]));
  yield `\ufeff${formatRow([...own, status, error, ...answer, cost])}\r\n`;

  const pick = (record: JsonObject, names: Set<string>): unknown[] =>
    [...names].map((name) => (Object.hasOwn(record, name) ? record[name] : ""));
  for (const result of readResults()) {
    const outcome = [result.status, result.error?.message, ...pick(listAnswerFields(result), fields)];
    // Sums of prices carry rounding errors, such as 0.30000000000000004.
    const spent = getCost(result)?.toPrecision(12);
    yield `${formatRow([...pick(result.data, own), ...outcome, spent && Number(spent)])}\r\n`;
  }
}

/** Rejects if the file holds anything but an unedited table of the batch whose results are in `out`. */
export async function requireOwnTable(file: string, out: string): Promise<void> {
  if (!tryStat(file)?.size) return;
  const hash = createHash("sha256");
  for await (const chunk of fs.createReadStream(file)) hash.update(chunk);
  if (tryReadText(locateHashes(out))?.includes(hash.digest("hex"))) return;
  const fix = "Move it away, or give --csv another name. No row that is done runs again for that.";
  throw new UserError(`--csv would overwrite ${file}, which has been edited or is not this batch's table.`, fix);
}

/** Reads the results twice, first for the columns, so that only one is in memory at a time. The file is replaced as a whole. */
export async function writeResultsTable(file: string, readResults: () => Iterable<RowResult>, out: string): Promise<void> {
  // A person may have saved the table while the rows ran.
  await requireOwnTable(file, out);
  try {
    replaceFile(file, (draft) => {
      const hash = createHash("sha256");
      const descriptor = fs.openSync(draft, "wx", tryStat(file)?.mode);
      try {
        for (const line of formatLines(readResults)) {
          fs.appendFileSync(descriptor, line);
          hash.update(line);
        }
      } finally {
        fs.closeSync(descriptor);
      }
      // The hash is stored before the rename, so that a kill cannot leave a table that the batch does not know.
      fs.appendFileSync(locateHashes(out), `v1 ${hash.digest("hex")}\n`);
    });
  } catch (error) {
    const fix = "The results are kept. The same command writes the table from them, without running those rows again.";
    throw new UserError(`Cannot write the table ${file}: ${errorReason(error)}.`, fix);
  }
}

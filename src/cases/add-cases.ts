import fs from "node:fs";
import path from "node:path";
import { normalizeColumn } from "../config/tables/table.js";
import { errorReason, UserError } from "../util/errors.js";
import { realPath, writeAtomically } from "../util/files.js";
import { sha256 } from "../util/hash.js";
import { asText, type JsonObject, unique } from "../util/json.js";
import { lockStore } from "../util/jsonl-store.js";
import { readCaseFile } from "./case-file.js";
import type { NewCase } from "./from-run.js";

/** Files go beside the cases, in a folder named after their content, so that each keeps its name and is stored once. */
function placeFile(to: string, { name, bytes }: NewCase["files"][number]): string {
  return `${path.parse(to).name}.files/${sha256(bytes).slice(0, 12)}/${name}`;
}

function buildRow(to: string, { id, cells, files }: NewCase, columns: JsonObject): JsonObject {
  const paths = Object.fromEntries(files.map((file) => [file.input, placeFile(to, file)]));
  const row: JsonObject = { id, ...cells, ...paths, ...columns };
  // An input or a `--set` may have taken the column by which the run is recognized next time.
  return row.id === id ? row : { ...row, was_run: id };
}

/** Appends the cases that the file lacks, each with the `given` columns, and returns them. */
export async function addCases(to: string, cases: NewCase[], given: JsonObject): Promise<NewCase[]> {
  const spell = (column: string): string => (normalizeColumn(column) === "id" ? "id" : column);
  const columns = Object.fromEntries(Object.entries(given).map(([column, value]) => [spell(column), value]));
  let unlock: (() => void) | undefined;
  try {
    fs.mkdirSync(path.dirname(to), { recursive: true });
    const real = realPath(to) ?? path.resolve(to);
    unlock = lockStore(real, "cases", to);
    const file = await readCaseFile(to, unique(cases.flatMap(({ cells }) => Object.keys(cells))));
    const added = cases.filter(({ id }) => !file.ids.has(id));
    if (!added.length) return [];
    if (columns.id !== undefined && (added.length > 1 || file.ids.has(asText(columns.id).trim())))
      throw new UserError(`--set id would give two cases of ${to} the same id.`, "Add one run at a time, each with a new id.");
    const content = await file.extend(added.map((each) => buildRow(to, each, columns)));
    for (const attached of added.flatMap(({ files }) => files)) {
      const target = path.join(path.dirname(to), placeFile(to, attached));
      fs.mkdirSync(path.dirname(target), { recursive: true });
      fs.writeFileSync(target, attached.bytes);
    }
    // The rename that replaces the file would succeed on a read-only one too.
    if (fs.existsSync(real)) fs.accessSync(real, fs.constants.W_OK);
    writeAtomically(real, content, { flush: true });
    return added;
  } catch (error) {
    if (error instanceof UserError) throw error;
    throw new UserError(`Cannot add to ${to}: ${errorReason(error)}.`, "The file is as it was.");
  } finally {
    unlock?.();
  }
}

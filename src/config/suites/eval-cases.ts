// The cases of an evaluation, from a file of rows or from a list.
import path from "node:path";
import { fillText } from "../../expressions/evaluate.js";
import { ANY, type Mistake, type ValueType } from "../../expressions/value-type.js";
import { errorMessage, UserError } from "../../util/errors.js";
import { relativePath } from "../../util/files.js";
import { asText, mapValues, parseJson, unique } from "../../util/json.js";
import { quote, suggest } from "../../util/words.js";
import type { AgentDefinition } from "../agent-config.js";
import type { Place, Problems } from "../diagnostic.js";
import { resolvePath } from "../files.js";
import { readInput } from "../inputs.js";
import type { Reader } from "../reader.js";
import { unmarkCell } from "../tables/cells.js";
import { type Entry, isBlank, normalizeColumn, readTable, skippedNote } from "../tables/table.js";
import type { Node } from "../yaml/node.js";

export interface Case extends Entry {
  /** The case's id, or else its number. */
  name: string;
  /** The folder to use as the root. */
  workspace?: string;
  /** Every attempt of `current` must get 1 for every score. */
  mustPass: boolean;
  /** The case's `task` only shows what the agent's own task was, so a change to that task is evaluated. */
  usesAgentTask: boolean;
  /** A case has a place if the evaluation lists it, and a `line` if it is in a file of rows. */
  place?: Place;
}

export interface Cases {
  /** The file of rows, or the evaluation itself. Paths in cells start at its folder. */
  file: string;
  /** Where the evaluation names the cases. */
  place: Place;
  list: Case[];
}

function readCell({ data }: Entry, column: string): string | undefined {
  const value = data[column] ?? Object.entries(data).find(([name]) => normalizeColumn(name) === column)?.[1];
  return isBlank(value) ? undefined : asText(value).trim();
}

/** In a CSV file, `odd cases` marks cells as text for spreadsheets, and writes the old output as JSON. This undoes both. */
export function restoreCsvCase(entry: Entry): Entry {
  if (!Object.keys(entry.data).some((name) => normalizeColumn(name) === "was_text")) return entry;
  const restore = (cell: string, name: string): unknown =>
    normalizeColumn(name) !== "was_output" ? cell : isBlank(cell) ? null : (parseJson(cell) ?? cell);
  return { ...entry, data: mapValues(entry.data, (cell, name) => restore(unmarkCell(String(cell)), name)) };
}

/** A number stays as it was typed where reading it would change it, as with `007` or `1.10`. */
function toEntry(node: Node): Entry {
  const read = (cell: Node): unknown =>
    typeof cell.value === "number" && cell.written !== cell.text ? cell.written : cell.toJS();
  return { line: 0, data: Object.fromEntries(node.entries.map(([name, cell]) => [name, read(cell)])) };
}

/** Reports an error about the cases as a diagnostic where the evaluation names them. */
export function reportCasesError(error: unknown, place: Place, problems: Problems): void {
  if (!(error instanceof UserError)) throw error;
  const [message = "", ...fix] = error.message.split("\n");
  problems.error(place, "invalid-cases", message.replace(/\.$/, ""), fix.join(" ") || "fix the cases");
}

/** Reports that the agent cannot take the case at `index`. */
export function reportInvalidCase(cases: Cases, index: number, problem: string, { problems, where }: Reader): void {
  const { name, line, place } = cases.list[index] as Case;
  const hint = place ? "fix this case" : `fix line ${line} of ${relativePath(where.cwd, cases.file)}`;
  problems.error(place ?? cases.place, "invalid-case", `case ${quote(name)}: ${problem}`, hint);
}

async function readFile(file: string, node: Node, agent: AgentDefinition | undefined, reader: Reader): Promise<Entry[]> {
  const { cwd, files } = reader.where;
  const name = relativePath(cwd, file);
  if (reader.refusesSecret(file, node.place, quote(node.value)) || !reader.find("file", node)) return [];
  const known = ["task", "id", "workspace", ...Object.keys(agent?.config.inputs ?? {})].map(normalizeColumn);
  try {
    const isUsed = (column: string): boolean => known.includes(normalizeColumn(column));
    const table = await readTable(name, isUsed, () => files.read(file));
    if (!table.entries.length) throw new UserError(`${name} has no rows.`, "Add a case.");
    for (const note of skippedNote(name, table)) reader.problems.note(node.place, "skipped-lines", note, "take them out");
    return table.header ? table.entries.map(restoreCsvCase) : table.entries;
  } catch (error) {
    reportCasesError(error, node.place, reader.problems);
    return [];
  }
}

export async function readCases(node: Node, agent: AgentDefinition | undefined, reader: Reader): Promise<Cases | undefined> {
  const isList = Array.isArray(node.value);
  const file = isList ? node.place.source.file : reader.resolveNodePath(node);
  const { problems, where } = reader;
  const list = (isList ? node.items.map(toEntry) : await readFile(file, node, agent, reader)).map((entry, index): Case => {
    const [name, place] = [readCell(entry, "id") ?? String(index + 1), node.get(index)?.place];
    const report = (code: string, problem: string, hint: string): void =>
      problems.error(place ?? node, code, `case ${quote(name)}: ${problem}`, hint);
    // A word that is neither true nor false is an error, so that a typo never switches a guard off.
    const readFlag = (column: string): boolean => {
      const cell = readCell(entry, column);
      const read = readInput({ type: "boolean" }, cell ?? false);
      if ("wanted" in read) report("invalid-case", `"${column}" cannot be ${quote(cell)}`, `write ${read.wanted}`);
      return "value" in read && read.value === true;
    };
    const written = readCell(entry, "workspace");
    const workspace = written && resolvePath(written, path.dirname(file), where.home);
    if (workspace && !where.files.stat(workspace)?.isFolder) {
      const hint = "a workspace is relative to the file that holds the cases";
      report("missing-file", `there is no folder ${quote(relativePath(where.cwd, workspace))}`, hint);
    }
    return { ...entry, name, place, workspace, mustPass: readFlag("must_pass"), usesAgentTask: readFlag("use_agent_task") };
  });
  return list.length ? { file, place: node.spot, list } : undefined;
}

/** The type of `case`. Without the cases, any column passes. */
export function describeCase(cases: Cases | undefined): ValueType {
  const columns = unique(cases?.list.flatMap(({ data }) => Object.keys(data)) ?? []);
  const explainMissing = (name: string): Mistake => ({
    code: "unknown-column",
    message: `no case has a column ${quote(name)}`,
    hint: suggest(name, columns),
  });
  return columns.length ? { fields: Object.fromEntries(columns.map((column) => [column, ANY])), explainMissing } : ANY;
}

/** The folder that a score's `files` names for one case. A missing folder is reported. */
export function findCaseFolder({ text, place }: Node, { name, data }: Case, { where, problems }: Reader): string | undefined {
  const prefix = text.includes("${{") ? `case ${quote(name)}: ` : "";
  try {
    const written = fillText(text, { case: data });
    const folder = resolvePath(written, path.dirname(place.source.file), where.home);
    if (written.trim() && where.files.stat(folder)?.isFolder) return folder;
    return problems.error(place, "missing-file", `${prefix}there is no folder ${quote(written)}`, "it is relative to this file");
  } catch (error) {
    return problems.error(place, "invalid-expression", prefix + errorMessage(error), "fix the case or the expression");
  }
}

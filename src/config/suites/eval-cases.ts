// The cases of an evaluation, from a file of rows or from a list.
import path from "node:path";
import { fillText } from "../../expressions/evaluate.js";
import { ANY, type Mistake, type ValueType } from "../../expressions/value-type.js";
import { errorMessage, UserError } from "../../util/errors.js";
import { asText, mapValues, parseJson, unique } from "../../util/json.js";
import { relativePath } from "../../util/paths.js";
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
}

export interface Cases {
  /** The file of rows, or the evaluation itself. Paths in cells start at its folder. */
  file: string;
  /** Where the evaluation names the cases. */
  place: Place;
  /** Where each case is, if the evaluation lists them itself. */
  itemPlaces: Place[];
  list: Case[];
}

function readCell({ data }: Entry, column: string): string | undefined {
  const value = data[column] ?? Object.entries(data).find(([name]) => normalizeColumn(name) === column)?.[1];
  return isBlank(value) ? undefined : asText(value).trim();
}

/** A word that is neither true nor false is an error, so that a typo never switches a guard off. */
function readFlagCell(entry: Entry, column: string, name: string, node: Node, problems: Problems): boolean {
  const cell = readCell(entry, column);
  const read = readInput({ type: "boolean" }, cell ?? false);
  if ("value" in read) return read.value === true;
  problems.error(node, "invalid-case", `case ${quote(name)}: "${column}" cannot be ${quote(cell)}`, `write ${read.wanted}`);
  return false;
}

/** In a CSV file, `odd cases` marks cells as text for spreadsheets, and writes the old output as JSON. This undoes both. */
export function restoreCsvCase(entry: Entry): Entry {
  if (!Object.keys(entry.data).some((name) => normalizeColumn(name) === "was_text")) return entry;
  const restore = (cell: string, name: string): unknown =>
    normalizeColumn(name) !== "was_output" ? cell : isBlank(cell) ? null : (parseJson(cell) ?? cell);
  return { ...entry, data: mapValues(entry.data, (cell, name) => restore(unmarkCell(String(cell)), name)) };
}

/** A number stays as it was typed where reading it would change it, as with `007` or `1.10`. */
function toEntry(node: Node, line: number): Entry {
  const read = (cell: Node): unknown =>
    typeof cell.value === "number" && cell.written && cell.written !== String(cell.value) ? cell.written : cell.toJS();
  return { line, data: Object.fromEntries(node.entries.map(([name, cell]) => [name, read(cell)])) };
}

function readList({ items, place }: Node): Entry[] {
  let [line, offset] = [1, 0];
  return items.map((item) => {
    line += place.source.text.slice(offset, item.place.start).split("\n").length - 1;
    offset = Math.max(offset, item.place.start);
    return toEntry(item, line);
  });
}

/** Reports an error about the cases as a diagnostic where the evaluation names them. */
export function reportCasesError(error: unknown, place: Place, problems: Problems): void {
  if (!(error instanceof UserError)) throw error;
  const [message = "", ...fix] = error.message.split("\n");
  problems.error(place, "invalid-cases", message.replace(/\.$/, ""), fix.join(" ") || "fix the cases");
}

/** Reports that the agent cannot take the case at `index`. */
export function reportInvalidCase(cases: Cases, index: number, problem: string, { problems, where }: Reader): void {
  const { name, line } = cases.list[index] as Case;
  const place = cases.itemPlaces[index];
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
  const list = (isList ? readList(node) : await readFile(file, node, agent, reader)).map((entry, index): Case => {
    const workspace = readCell(entry, "workspace");
    const name = readCell(entry, "id") ?? String(index + 1);
    return {
      ...entry,
      name,
      workspace: workspace && resolvePath(workspace, path.dirname(file), reader.where.home),
      mustPass: readFlagCell(entry, "must_pass", name, node, reader.problems),
      usesAgentTask: readFlagCell(entry, "use_agent_task", name, node, reader.problems),
    };
  });
  return list.length
    ? { file, place: node.spot, itemPlaces: isList ? node.items.map(({ place }) => place) : [], list }
    : undefined;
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

export function checkCaseFolders({ list, place }: Cases, { where, problems }: Reader): void {
  for (const { name, workspace } of list) {
    if (!workspace || where.files.stat(workspace)?.isFolder) continue;
    const message = `case ${quote(name)}: there is no folder ${quote(relativePath(where.cwd, workspace))}`;
    problems.error(place, "missing-file", message, "a workspace is relative to the file that holds the cases");
  }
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

// Turns the records of a file into the runs that they ask for. Every row is checked before any runs.

import path from "node:path";
import { type AgentConfig, type InputConfig, type InputValue, isWorkflow } from "../config/agent-config.js";
import type { LoadContext } from "../config/files.js";
import { fillInputs } from "../config/fill-variables.js";
import { listFileInputs, parseInputs, readInput, showInput } from "../config/inputs.js";
import { readNumber } from "../config/schema/shape.js";
import { readGroupedNumber } from "../config/tables/grouped-number.js";
import { type Entry, isBlank, normalizeColumn, readTable, skippedNote } from "../config/tables/table.js";
import type { JobRequest } from "../jobs/job-runner.js";
import { AttachmentError, readAttachedFile, readAttachment } from "../runtime/attachments/attachments.js";
import { resolveFileInputs } from "../runtime/attachments/file-inputs.js";
import { memoize } from "../util/async.js";
import { UserError } from "../util/errors.js";
import { hashJson, sha256 } from "../util/hash.js";
import { asText, type JsonObject, mapValues } from "../util/json.js";
import { count, joinWords, limitList, quote, suggest } from "../util/words.js";

export interface Row extends JobRequest {
  /** Rows count from 1, without the header and blank rows. */
  number: number;
  /** Identifies the row between batches: its id, or else its digest and its number among equal rows. */
  key: string;
  /** A hash of the task, the inputs and the content of their files. */
  digest: string;
  data: JsonObject;
  /** Why the row cannot run. Only `skipsInvalid` lets such a row through. */
  problem?: string;
}

interface RowOptions {
  /** Names the column that holds `task`, `id` or an input. It is undefined for a command that has no `--map`. */
  map?: Record<string, string>;
  /** The inputs of the rows that leave them empty. */
  inputs: JsonObject;
  where: LoadContext;
  skipsInvalid?: boolean;
}

const MAX_PROBLEMS = 20;

export class InvalidRowsError extends UserError {
  constructor(
    file: string,
    /** `index` is the place of the row among the entries. */
    readonly problems: { index: number; line: number; problem: string }[],
  ) {
    const lines = problems.map(({ index, line, problem }) => `${line ? `${file}:${line}: ` : ""}row ${index + 1}: ${problem}.`);
    super(`${file} has ${count(problems.length, "problem")}, so nothing was run.`, limitList(lines, MAX_PROBLEMS).join("\n"));
  }
}

const needsTask = (config: AgentConfig): boolean => !config.task && !isWorkflow(config);
const isNumeric = ({ type }: InputConfig): boolean => type === "number" || type === "integer";

/** A number may be written as a spreadsheet shows it, if that can mean only one thing. */
function readCell(input: InputConfig, cell: unknown): ReturnType<typeof readInput> {
  const number = isNumeric(input) && typeof cell === "string" ? (readNumber(cell) ?? readGroupedNumber(cell)) : undefined;
  return readInput(input, number ?? cell);
}

function listColumns(entries: Entry[]): string[] {
  const names = new Set<string>();
  for (const { data } of entries) for (const name of Object.keys(data)) names.add(name);
  return [...names];
}

/** Finds `task`, `id` and the inputs of an agent among the columns of one file. */
export class RowReader {
  readonly #columnOfField: Map<string, string>;
  /** The value of each input in the rows that leave it empty. */
  readonly #fallbacks: JsonObject;
  readonly #normalize = memoize(normalizeColumn);
  /** Each file is checked and hashed once, however many rows name it. */
  readonly #hashFile = memoize(async (name: string): Promise<string> => {
    const bytes = readAttachedFile(name, this.options.where);
    await readAttachment({ name, bytes }, this.options.where);
    return sha256(bytes);
  });

  constructor(
    private readonly file: string,
    private readonly config: AgentConfig,
    private readonly options: RowOptions,
  ) {
    const { map = {}, inputs, where } = options;
    parseInputs(Object.fromEntries(Object.entries(config.inputs).filter(([name]) => Object.hasOwn(inputs, name))), inputs);
    const fallbacks = mapValues(config.inputs, (input, name) => (Object.hasOwn(inputs, name) ? inputs[name] : input.default));
    this.#fallbacks = resolveFileInputs(config, fallbacks, where);
    const fields = ["task", "id", ...Object.keys(config.inputs)];
    this.#columnOfField = new Map(fields.map((field) => [field, field]));
    for (const [name, column] of Object.entries(map)) {
      const [field] = this.#findMatching(name, fields);
      if (!field) throw new UserError(`--map ${name}=${column}: the agent has no input ${quote(name)}: ${suggest(name, fields)}`);
      this.#columnOfField.set(field, column);
    }
  }

  readonly isUsed = (column: string): boolean => this.#findMatching(column, [...this.#columnOfField.values()]).length > 0;

  /** Builds one row for each entry. Rejects if any has a problem, unless `skipsInvalid` is set. */
  async buildRows(entries: Entry[]): Promise<Row[]> {
    this.#requireColumns(listColumns(entries));
    const rowOfId = new Map<string, number>();
    const timesSeen = new Map<string, number>();
    const errors: InvalidRowsError["problems"] = [];
    const rows: Row[] = [];
    for (const entry of entries) {
      const { line, data } = entry;
      const number = rows.length + 1;
      const problems: string[] = [];
      const request = await this.#readRequest(entry, problems);
      // A file counts by its name and content, so that a batch continues in another checkout.
      const shown = mapValues(this.config.inputs, (input, name) => showInput(input, request.inputs[name] as InputValue));
      const digest = hashJson({ ...request, inputs: shown });
      const id = asText(this.#readField("id", data, problems) ?? "").trim();
      if (!id) timesSeen.set(digest, (timesSeen.get(digest) ?? 0) + 1);
      else if (rowOfId.has(id))
        problems.push(`the id ${quote(id)} is also that of row ${rowOfId.get(id)}; give each row its own`);
      else rowOfId.set(id, number);
      const found = entry.problem ? [entry.problem] : problems;
      errors.push(...found.map((problem) => ({ index: rows.length, line, problem })));
      // Stored results have these keys, so their form must not change.
      const idKey = request.fileHashes ? `id:${id}:${hashJson(request.fileHashes)}` : `id:${id}`;
      const row = { number, key: id ? idKey : `${digest}:${timesSeen.get(digest)}`, digest, data, ...request };
      // A bad row has a key of its own, so that its failure never replaces the result of another row with the same id.
      rows.push(found.length ? { ...row, key: `invalid:${number}`, problem: `The row is invalid: ${found.join("; ")}.` } : row);
    }
    if (errors.length && !this.options.skipsInvalid) throw new InvalidRowsError(this.file, errors);
    return rows;
  }

  /** An exact name wins over one in another letter case. */
  #findMatching(wanted: string, names: string[]): string[] {
    return names.includes(wanted) ? [wanted] : names.filter((name) => this.#normalize(name) === this.#normalize(wanted));
  }

  /** Reports a missing column once, and not for every row. */
  #requireColumns(names: string[]): void {
    if (!names.length) return;
    const { map } = this.options;
    const present = `Its columns are ${joinWords(names.slice(0, 20).map(quote), "and")}.`;
    for (const [field, column] of Object.entries(map ?? {}))
      if (!this.#findMatching(column, names).length)
        throw new UserError(`--map ${field}=${column}: ${this.file} has no column ${quote(column)}.`, present);
    const required = Object.keys(this.config.inputs).filter((name) => this.#fallbacks[name] === undefined);
    const isMissing = (field: string): boolean => !this.#findMatching(this.#columnOfField.get(field) ?? field, names).length;
    const missing = [...(needsTask(this.config) ? ["task"] : []), ...required].filter(isMissing);
    const fix = `${present} Rename one${map ? `, or use --map ${missing[0]}=COLUMN` : ""}.`;
    if (missing.length) throw new UserError(`${this.file} has no column for ${joinWords(missing.map(quote), "and")}.`, fix);
  }

  /** Returns undefined for an empty cell. */
  #readField(field: string, data: JsonObject, problems: string[]): unknown {
    const [column, other] = this.#findMatching(this.#columnOfField.get(field) ?? field, Object.keys(data));
    const fix = this.options.map ? `choose with --map ${field}=COLUMN` : "rename one";
    if (other) problems.push(`both ${quote(column)} and ${quote(other)} could be "${field}"; ${fix}`);
    const value = column === undefined ? undefined : data[column];
    if (Number.isInteger(value) && !Number.isSafeInteger(value))
      problems.push(`${quote(column)} has more digits than a number can keep; put it in quotes`);
    return isBlank(value) ? undefined : value;
  }

  async #readRequest({ data, numbers }: Entry, problems: string[]): Promise<JobRequest> {
    const { config } = this;
    const { where } = this.options;
    const written = mapValues(config.inputs, (input, name) =>
      this.#readField(name, isNumeric(input) ? { ...data, ...numbers } : data, problems),
    );
    // A path in a cell starts at the folder of the rows, while that of `--input` starts at the current one.
    const cells = resolveFileInputs(config, written, { ...where, cwd: path.resolve(where.cwd, path.dirname(this.file)) });
    const inputs = mapValues(config.inputs, (input, name): InputValue => {
      const value = cells[name] ?? this.#fallbacks[name];
      const read = value === undefined ? undefined : readCell(input, value);
      if (read && "value" in read) return read.value;
      problems.push(read ? `"${name}" must be ${read.wanted}, not ${quote(value)}` : `"${name}" is empty, and has no default`);
      return "";
    });
    // A column that is an input of the agent's own task does not replace that task.
    const task = config.task && Object.hasOwn(inputs, "task") ? undefined : this.#readField("task", data, problems);
    if (task === undefined && needsTask(config)) problems.push('"task" is empty, and the agent has no task of its own');
    if (task === undefined && config.task && !problems.length && isBlank(fillInputs(config.task, inputs)))
      problems.push("the agent's task is empty with this row's inputs");
    const request: JobRequest = { task: task === undefined ? undefined : asText(task), inputs };
    for (const name of listFileInputs(config.inputs).filter((each) => inputs[each])) {
      try {
        request.fileHashes = { ...request.fileHashes, [name]: await this.#hashFile(String(inputs[name])) };
      } catch (error) {
        if (!(error instanceof AttachmentError)) throw error;
        problems.push(error.message.replace(/^C/, "c").replace(/\.$/, ""));
      }
    }
    return request;
  }
}

/** Builds a row for each of the files, which are named from the current folder. `input` gets the file's path. */
export function buildFileRows(input: string, files: string[], config: AgentConfig, options: RowOptions): Promise<Row[]> {
  const reader = new RowReader("--each", config, options);
  const names = Object.keys(config.inputs);
  if (!names.includes(input)) throw new UserError(`--each: the agent has no input ${quote(input)}: ${suggest(input, names)}`);
  if (needsTask(config)) throw new UserError("With --each, the agent needs a task of its own.", "Add `task:` to its file.");
  parseInputs(config.inputs, { ...options.inputs, [input]: files[0] });
  return reader.buildRows(files.map((file) => ({ line: 0, data: { [input]: file } })));
}

/** `notes` tell what in the file is not used. */
export async function readRows(
  file: string,
  config: AgentConfig,
  options: RowOptions,
): Promise<{ rows: Row[]; notes: string[] }> {
  const reader = new RowReader(file, config, options);
  const table = await readTable(file, reader.isUsed);
  const { entries } = table;
  if (!entries.length)
    throw new UserError(`${file} has no rows.`, "Give a JSON object on each line, or a CSV header with rows below it.");

  const rows = await reader.buildRows(entries);
  const unused = listColumns(entries).flatMap((name) => (reader.isUsed(name) ? [] : quote(name)));
  const unusedNote = `The agent does not use the ${unused.length > 1 ? "columns" : "column"} ${joinWords(unused, "and")}.`;
  return { rows, notes: [...skippedNote(file, table), ...(unused.length ? [unusedNote] : [])] };
}

// Appends to a file of cases, which a person also edits. Every byte that it holds stays, and a header only gains columns.
import fs from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { formatRow } from "../config/tables/cells.js";
import { DELIMITERS, normalizeColumn, readTable, type Table } from "../config/tables/table.js";
import { UserError } from "../util/errors.js";
import { asText, type JsonObject, unique } from "../util/json.js";
import { MAX_FILE_BYTES, readFileWithin } from "../util/size-limits.js";

const KNOWN_COLUMNS = ["id", "task", "workspace", "was_text", "was_output", "must_pass"];
const BOM = "\ufeff";

/** Converts between a file's bytes and its text, and loses nothing: the byte order mark and the line ends stay in the text. */
function findCodec(bytes: Buffer): { text: string; encode(text: string): Buffer } {
  const mark = bytes.toString("hex", 0, 2);
  const encoding = mark === "fffe" || mark === "feff" ? "utf16le" : "utf8";
  const order = (some: Buffer): Buffer => (mark === "feff" ? Buffer.from(some).swap16() : some);
  return { text: order(bytes).toString(encoding), encode: (text) => order(Buffer.from(text, encoding)) };
}

function extendCsv(name: string, text: string, end: string, { header, entries }: Table, rows: JsonObject[]): string {
  const { cells = [], index = 0 } = header ?? {};
  // In a file of one column, a comma is part of its cell, so the separator must be one that no row has.
  const unused = (/\.tsv$/i.test(name) ? ["\t"] : []).concat(DELIMITERS).find((each) => !text.includes(each));
  const delimiter = cells.length > 1 ? header?.delimiter : unused;
  const columns = [...cells, ...unique(rows.flatMap(Object.keys)).filter((column) => !cells.includes(column))];
  const withDecimalCommas = new Set(entries.flatMap(({ numbers = {} }) => Object.keys(numbers)));
  const toCell = (row: JsonObject, column: string): unknown => {
    const value = Object.hasOwn(row, column) ? row[column] : null;
    // The old output is always JSON, so that the text "7" and the number 7 both come back as they were.
    if (value !== null && normalizeColumn(column) === "was_output") return JSON.stringify(value);
    // In such a column, `1.234` would be read as 1234.
    return withDecimalCommas.has(column) ? asText(value ?? "").replace(/^(-?\d+)\.(\d+)$/, "$1,$2") : value;
  };
  const lines = rows.map((row) => columns.map((column) => toCell(row, column))).map((each) => formatRow(each, delimiter) + end);
  if (!cells.length) return [text || BOM, formatRow(columns, delimiter), end, ...lines].join("");
  const parts = text.split(/(\r\n?|\n)/);
  if (columns.length > cells.length) parts[index * 2] += formatRow(["", ...columns.slice(cells.length)], delimiter);
  return [...parts, ...lines].join("");
}

interface CaseFile {
  /** The file has a case of each of these runs. */
  ids: Set<string>;
  /** Returns the file's next content. Throws unless that reads back as the old rows followed by the new ones. */
  extend(rows: JsonObject[]): Promise<Buffer>;
}

/** Reads the file, which need not exist. `inputs` help to tell its header from a title. */
export async function readCaseFile(name: string, inputs: string[]): Promise<CaseFile> {
  const known = new Set([...KNOWN_COLUMNS, ...inputs].map(normalizeColumn));
  const isKnown = (column: string): boolean => known.has(normalizeColumn(column));
  const parse = (bytes: Buffer): Promise<Table> => readTable(name, isKnown, () => bytes);
  const stats = fs.statSync(name, { throwIfNoEntry: false });
  if (stats && !stats.isFile()) throw new Error("it is not a plain file");
  const bytes = stats ? readFileWithin(name, MAX_FILE_BYTES) : Buffer.alloc(0);
  const table = await parse(bytes);
  const bad = table.entries.find(({ problem }) => problem);
  if (bad) throw new UserError(`${name}:${bad.line}: ${bad.problem}.`, "Fix that row. Nothing was added.");

  const old = table.entries.map(({ data }) => data);
  const columns = unique([...(table.header?.cells ?? []), ...old.flatMap(Object.keys)]);
  // A column keeps the spelling that the file has for it.
  const spell = (column: string): string =>
    columns.includes(column) ? column : (columns.find((each) => normalizeColumn(each) === normalizeColumn(column)) ?? column);
  const idColumns = ["id", "was_run"].map(spell);

  async function extend(added: JsonObject[]): Promise<Buffer> {
    const { text, encode } = findCodec(bytes);
    const rows = added.map((row) => Object.fromEntries(Object.entries(row).map(([column, value]) => [spell(column), value])));
    const isCsv = table.header !== undefined || (!old.length && /\.[ct]sv$/i.test(name));
    const end = /\r\n?|\n/.exec(text)?.[0] ?? "\n";
    const ended = /(^\ufeff?|[\r\n])$/.test(text) ? text : text + end;
    const next = encode(isCsv ? extendCsv(name, ended, end, table, rows) : ended + rows.map((row) => asText(row) + end).join(""));

    const read = (await parse(next).catch(() => undefined))?.entries;
    const isKept = (data: JsonObject, index: number): boolean =>
      Object.entries(data).every(([column, value]) => isDeepStrictEqual(read?.[index]?.data[column], value));
    if (read?.length === old.length + rows.length && old.every(isKept)) return next;
    const fix = "Save it as JSONL with one object on each line, or as CSV with a header, or give --to another file.";
    throw new UserError(`Cannot add to ${name} without changing its rows.`, fix);
  }
  return { ids: new Set(old.flatMap((data) => idColumns.map((column) => asText(data[column] ?? "").trim()))), extend };
}

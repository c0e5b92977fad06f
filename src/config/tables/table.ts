// Reads a JSONL, JSON or CSV file as records, whichever way a program or a spreadsheet has saved it.
import type { Options } from "csv-parse/sync";
import { decodeText } from "../../util/decode.js";
import { errorCode, errorMessage, errorReason, orUndefined, UserError } from "../../util/errors.js";
import { isObject, type JsonObject, parseJson } from "../../util/json.js";
import { oneLine } from "../../util/plain-text.js";
import { MAX_FILE_BYTES, readFileWithin } from "../../util/size-limits.js";
import { count, quote } from "../../util/words.js";
import { readDecimalCommas } from "./grouped-number.js";

/** A row that is not blank. */
export interface Entry {
  /** The line is 0 for a row that is in no file. */
  line: number;
  data: JsonObject;
  /** Why the row cannot be read. */
  problem?: string;
  /** The values of the cells that are written with a decimal comma. `data` keeps their text. */
  numbers?: Record<string, number>;
}

export interface Table {
  entries: Entry[];
  /** The lines above the header, such as a title. */
  skipped: string[];
  /** Only a CSV file has a header. */
  header?: Header;
}

type Parse = typeof import("csv-parse/sync").parse;
type IsUsed = (column: string) => boolean;

interface Header {
  delimiter: string;
  /** Lines are counted from 0. */
  index: number;
  cells: string[];
}

export const DELIMITERS = [",", ";", "\t", "|"];
/** No text contains this delimiter, so in a table of one column a comma is part of the cell. */
const NO_DELIMITER = "\0";
const LAST_HEADER_LINE = 20;
/** Each line that could be the header is parsed with every delimiter. The start of a long line shows enough to rate it. */
const MAX_RATED_CHARACTERS = 10_000;
const NOT_CLOSED = "CSV_QUOTE_NOT_CLOSED";

export const isBlank = (value: unknown): boolean =>
  value === undefined || value === null || (typeof value === "string" && !value.trim());

/** Letter case, spaces and hyphens do not count in a column's name. */
export const normalizeColumn = (name: string): string =>
  name
    .trim()
    .toLowerCase()
    .replace(/[\s-]+/g, "_");

/** The line on which each item of a valid JSON array starts. */
function findItemLines(text: string): number[] {
  const lines: number[] = [];
  let [line, depth, isItemDue] = [1, 0, false];
  for (const [token] of text.matchAll(/"[^"\\]*(?:\\.[^"\\]*)*"|\S|\n/g)) {
    if (token === "\n") line++;
    else {
      if (isItemDue) lines.push(line);
      depth += Number(token === "[" || token === "{") - Number(token === "]" || token === "}");
      isItemDue = depth === 1 && (token === "[" || token === ",");
    }
  }
  return lines;
}

/** Returns nothing for a blank row. `written` is the row as a message shows it. */
function toJsonEntry(line: number, data: unknown, written: unknown, advice = ""): Entry[] {
  if (!isObject(data)) return [{ line, data: {}, problem: `${quote(written)} is not a JSON object${advice}` }];
  return Object.values(data).every(isBlank) ? [] : [{ line, data }];
}

function readJsonArray(text: string, file: string): Entry[] {
  try {
    const [items, lines] = [JSON.parse(text) as unknown[], findItemLines(text)];
    return items.flatMap((data, index) => toJsonEntry(lines[index] ?? 1, data, data));
  } catch (error) {
    const fix = "Give one array of objects, or an object on each line.";
    throw new UserError(`${file} is not valid JSON: ${oneLine(errorMessage(error))}.`, fix);
  }
}

const readJsonLine = (written: string, index: number): Entry[] =>
  isBlank(written) ? [] : toJsonEntry(index + 1, parseJson(written.trim()), written, "; write one on each line");

/** The line and delimiter that give the most columns which the agent uses, and then the most columns. */
function findHeader(lines: string[], isUsed: IsUsed, parse: Parse): Header | undefined {
  const split = (line: string, delimiter: string): string[] =>
    orUndefined(() => parse(line, { delimiter, relax_quotes: true, trim: true }))?.[0] ?? [];
  const candidates = lines.flatMap((line, index) =>
    DELIMITERS.map((delimiter) => {
      const start = line.slice(0, MAX_RATED_CHARACTERS);
      // The cut must not leave a quote open.
      const cells = split(start !== line && start.split('"').length % 2 === 0 ? `${start}"` : start, delimiter);
      return { delimiter, index, used: cells.filter(isUsed).length, named: cells.filter(Boolean).length };
    }),
  );
  // If no column name is known, the header is the first line.
  const first = lines.findIndex((line) => !isBlank(line));
  const possible = candidates.filter(({ used, index }) => used || index === first);
  const [best] = possible.sort((a, b) => b.used - a.used || b.named - a.named);
  if (!best || !candidates.some(({ named }) => named)) return undefined;
  return { ...best, cells: split(lines[best.index] ?? "", best.delimiter) };
}

function toEntry(line: number, cells: string[], columns: string[]): Entry {
  const data = Object.fromEntries(columns.flatMap((column, index) => (column ? [[column, cells[index] ?? ""]] : [])));
  const extra = cells.slice(columns.length).find((cell) => !isBlank(cell));
  if (extra === undefined) return { line, data };
  const sizes = `${cells.length} cells, and the header ${columns.length}`;
  return { line, data, problem: `it has ${sizes}, so ${quote(extra)} is left over; put a cell that holds a separator in quotes` };
}

/** A column whose name is taken gets a number, so that no cell is lost. */
function nameColumns({ cells }: Header, file: string, isUsed: IsUsed): string[] {
  return cells.map((name, index) => {
    if (!name || cells.indexOf(name) === index) return name;
    if (isUsed(name)) throw new UserError(`${file} has two columns named ${quote(name)}.`, "Rename or remove one of them.");
    return `${name} (${index + 1})`;
  });
}

/** Stray quotes are taken as text. An unclosed one would end at the next quote, and join the rows between them. */
function isLeftOpen(record: string, options: Options, parse: Parse): boolean {
  try {
    parse(record, options);
    return false;
  } catch (error) {
    return /CLOSING_QUOTE$/.test(errorCode(error) ?? "");
  }
}

function noteDecimalCommas(entries: Entry[], columns: string[]): void {
  for (const column of columns.filter(Boolean)) {
    const numbers = readDecimalCommas(entries.map(({ data }) => String(data[column])));
    for (const [index, entry] of entries.entries()) {
      const number = numbers[index];
      if (number !== undefined && /\D/.test(String(entry.data[column]))) entry.numbers = { ...entry.numbers, [column]: number };
    }
  }
}

function readCsv(text: string, file: string, isUsed: IsUsed, parse: Parse): Table {
  const lines = text.split("\n");
  const header = findHeader(lines.slice(0, LAST_HEADER_LINE), isUsed, parse);
  if (!header) return { entries: [], skipped: [] };
  const columns = nameColumns(header, file, isUsed);
  const above = lines.slice(0, header.index + 1);
  const entries: Entry[] = [];
  let line = above.length + 1;
  const options: Options = {
    delimiter: columns.length > 1 ? header.delimiter : NO_DELIMITER,
    record_delimiter: "\n",
    relax_column_count: true,
    // Spaces belong to a cell, unless the header shows that they only align the columns.
    trim: [`${header.delimiter} `, ` ${header.delimiter}`].some((padded) => above.at(-1)?.includes(padded)),
  };
  try {
    parse(text.slice(above.join("\n").length + 1), {
      ...options,
      relax_quotes: true,
      on_record(cells: string[], info) {
        const last = above.length + info.lines;
        if (last > line && isLeftOpen(lines.slice(line - 1, last).join("\n"), options, parse))
          throw Object.assign(new Error(), { code: NOT_CLOSED });
        if (!cells.every(isBlank)) entries.push(toEntry(line, cells, columns));
        line = last + 1;
        return null;
      },
    });
  } catch (error) {
    const cause = errorCode(error) === NOT_CLOSED ? "a quote is never closed" : "text follows a closing quote";
    throw new UserError(`${file}:${line}: row ${entries.length + 1}: ${cause}.`, 'Inside a quoted cell, write a quote as "".');
  }
  if (options.delimiter === ";") noteDecimalCommas(entries, columns);
  return { entries, header, skipped: above.slice(0, -1).filter((each) => /[^\s,;|"]/.test(each) && !/^sep=.$/i.test(each)) };
}

export const skippedNote = (file: string, { skipped }: Table): string[] =>
  skipped.length ? [`${count(skipped.length, "line")} above the header of ${file} skipped: ${quote(skipped[0])}`] : [];

/** `isUsed` names the columns that distinguish a header from a title. */
export async function readTable(
  file: string,
  isUsed: IsUsed,
  read = (): Uint8Array => readFileWithin(file, MAX_FILE_BYTES),
): Promise<Table> {
  if (/\.(xls[xmb]?|ods|numbers)$/i.test(file))
    throw new UserError(`${file} is a spreadsheet.`, "Save it as CSV, in UTF-8, and give that file.");
  let text: string;
  try {
    text = decodeText(read());
  } catch (error) {
    throw new UserError(`Cannot read the rows in ${file}: ${errorReason(error)}.`, "Give a JSONL, JSON or CSV file.");
  }
  if (/^\s*\[\s*\{/.test(text) || (/\.json$/i.test(file) && /^\s*\[/.test(text)))
    return { entries: readJsonArray(text, file), skipped: [] };
  if (/\.(jsonl?|ndjson)$/i.test(file) || /^\s*\{/.test(text))
    return { entries: text.split("\n").flatMap(readJsonLine), skipped: [] };
  return readCsv(text, file, isUsed, (await import("csv-parse/sync")).parse);
}

// Writes CSV cells so that a spreadsheet shows them as they are, and runs none of them.
import { asText } from "../../util/json.js";

/** Text that already starts with marks gets one more, so that `unmarkCell` can always take one off. */
const FORMULA = /^['\s]*[=+\-@]/;
/** A spreadsheet would turn such text into a number, a date or a time: `007`, `1-2`, `1e5`, `+41 79`. */
const NUMERIC = /^(?=\D*\d)[-+]?[\d\s.,:/-]+(e[-+]?\d+)?$/i;
/** These come through whole. Twelve digits would be shown with an exponent, and `1.200` may have meant 1200. */
const PLAIN = /^(?!-?[1-9]\d{0,2}\.\d{3}$)(-?(0|[1-9]\d{0,10})(\.\d{1,9})?|\d{4}-\d\d-\d\d)$/;

/** A tab keeps digits as text without showing. An apostrophe is the usual guard against a formula. */
function markAsText(text: string): string {
  if (PLAIN.test(text)) return text;
  return NUMERIC.test(text) ? `\t${text}` : FORMULA.test(text) ? `'${text}` : text;
}

/** Takes off the mark that `formatRow` has put on a cell. */
export const unmarkCell = (cell: string): string => (markAsText(cell.slice(1)) === cell && cell ? cell.slice(1) : cell);

function formatCell(value: unknown): string {
  const isExact = typeof value === "number" && Math.abs(value) < 1e11;
  const text = isExact ? String(value) : markAsText(asText(value ?? "").replaceAll("\0", "\ufffd"));
  // Every usual separator is quoted, since a spreadsheet may be set to split at any of them.
  return /[",;|\t\r\n]|^\s|\s$/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** Returns one record without its line end. Lists and objects become JSON. */
export const formatRow = (values: unknown[], delimiter = ","): string => values.map(formatCell).join(delimiter);

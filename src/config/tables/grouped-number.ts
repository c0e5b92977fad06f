// Reads numbers as a spreadsheet writes them, in any locale.

/** Digits are grouped in threes, or as in India: 12,34,567. */
const GROUPED = /^[1-9]\d{0,2}(,\d{3})+$|^[1-9]\d?(,\d{2})+,\d{3}$/;
const GROUP_MARKS = { ".": /[,'’ \u00a0\u202f]/g, ",": /[.'’ \u00a0\u202f]/g };

function readWithDecimalMark(text: string, mark: keyof typeof GROUP_MARKS): number | undefined {
  const [, sign, whole = "", fraction = "0"] = new RegExp(`^([-+]?)([^${mark}]+)(?:[${mark}](\\d+))?$`).exec(text) ?? [];
  const hasOneGroupMark = new Set(whole.match(GROUP_MARKS[mark])).size === 1;
  const isValid = /^\d+$/.test(whole) || (hasOneGroupMark && GROUPED.test(whole.replace(GROUP_MARKS[mark], ",")));
  return isValid ? Number(`${sign}${whole.replace(/\D/g, "")}.${fraction}`) : undefined;
}

/** Reads a number such as `1,234.5` or `1.234,5`. `1,200` is refused, since its comma may mark thousands or decimals. */
export function readGroupedNumber(written: string): number | undefined {
  const text = written.trim();
  return /^[-+]?\d+,\d+$/.test(text) ? undefined : (readWithDecimalMark(text, ".") ?? readWithDecimalMark(text, ","));
}

/**
 * Reads the numbers of one column in a table with semicolons, where a comma marks decimals. Beside `12,75`, `1.200` is 1200.
 * Returns nothing if no cell has a decimal comma, or if one shows that commas group thousands here.
 */
export function readDecimalCommas(cells: string[]): (number | undefined)[] {
  const read = (cell: string): number | undefined => readWithDecimalMark(cell.trim(), ",");
  const withComma = cells.filter((cell) => cell.includes(","));
  const groupsThousands = withComma.some((cell) => read(cell) === undefined && readGroupedNumber(cell) !== undefined);
  return withComma.some((cell) => read(cell) !== undefined) && !groupsThousands ? cells.map(read) : [];
}

import { expect, test } from "vitest";
import { formatRow } from "../../src/config/tables/cells.js";
import { readTable } from "../../src/config/tables/table.js";

test("long lines at the start of a CSV file are read whole, also as its header", async () => {
  const names = Array.from({ length: 2000 }, (_, index) => `column ${index}`);
  const long = "a; b, ".repeat(5000);
  const text = `task,${names.map((name) => `"${name}"`)}\n"${long}",${names.map((_, index) => index)}\n`;
  const { entries } = await readTable(
    "rows.csv",
    (name) => name === "task",
    () => Buffer.from(text),
  );
  expect(entries).toMatchObject([{ line: 2, data: { task: long, "column 1999": "1999" } }]);
});

test("a text whose point may group thousands stays text in a spreadsheet", () => {
  expect(formatRow(["1.200", "0.125", 1.234])).toBe('"\t1.200",0.125,1.234');
});

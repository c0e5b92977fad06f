import fc from "fast-check";
import { expect, test } from "vitest";
import { readRows } from "../../src/batch/rows.js";
import { jsonl } from "../support/batch.js";
import { Project } from "../support/project.js";

const INPUTS = { full_name: { type: "string" }, count: { type: "integer", default: 1 } };

function read(content, { name = "rows.csv", config = { task: "Greet.", inputs: INPUTS }, map = {}, inputs = {} } = {}) {
  return readRows(new Project({ [name]: content }).path(name), config, { map, inputs, where: {} });
}
const inputsIn = async (...args) => (await read(...args)).rows.map(({ inputs }) => inputs);

const CLEAN = 'full_name,count\n"Zoë, ""Z""\nof York",2\n007,\n';
test.each([
  ["as it is", CLEAN],
  ["with a BOM and CRLF", `\ufeff${CLEAN.replaceAll("\n", "\r\n")}`],
  ["in UTF-16, with tabs", Buffer.from('\ufefffull_name\tcount\n"Zoë, ""Z""\nof York"\t2\n007\t\n', "utf16le")],
  ["with semicolons, named by Excel", 'sep=;\nfull_name;count\n"Zoë, ""Z""\nof York";2\n007;\n'],
  ["with a title and empty rows", 'Guests, by day, and by table\n,\nfull_name,count\n\n"Zoë, ""Z""\nof York",2\n , \n007\n,\n'],
  ["with a title that is a column's name", `Count\n${CLEAN}`],
  ["with names as people type them", CLEAN.replace("full_name,count", "Full Name ,COUNT")],
  ["with spaces after commas", 'count, full_name\n2, "Zoë, ""Z""\nof York"\n, 007\n'],
  ["with empty columns", ',full_name,count,,\n,"Zoë, ""Z""\nof York",2,,\n,007,,,\n'],
  ["as JSON lines", `${jsonl([{ Full_Name: 'Zoë, "Z"\nof York', count: "2" }, {}, { full_name: "007", count: null }])}\n`],
])("rows read the same %s", async (_how, content) => {
  expect(await inputsIn(content)).toEqual([
    { full_name: 'Zoë, "Z"\nof York', count: 2 },
    { full_name: "007", count: 1 },
  ]);
});

test("any text in quotes comes back as it was", async () => {
  const project = new Project();
  const cell = fc.string({ unit: fc.constantFrom(...'a,;\t"\n é{|') }).filter((text) => text.trim() !== "");
  const property = fc.asyncProperty(fc.array(cell, { minLength: 1 }), fc.constantFrom(",", ";", "\t"), async (cells, between) => {
    project.write({
      "r.csv": `id${between}task\n${cells.map((text, n) => `${n}${between}"${text.replaceAll('"', '""')}"\n`).join("")}`,
    });
    const { rows } = await readRows(project.path("r.csv"), { inputs: {} }, { map: {}, inputs: {}, where: {} });
    expect(rows.map(({ task }) => task)).toEqual(cells);
  });
  await fc.assert(property);
});

test("in a file of one column, a comma is text", async () => {
  const { rows } = await read('Task\nHello, world\n"Quoted, too"\nA 5" disk\n', { config: { inputs: {} } });
  expect(rows.map(({ task }) => task)).toEqual(["Hello, world", "Quoted, too", 'A 5" disk']);
});

test("--map names a column, --input fills empty cells, and other columns are noted once", async () => {
  const options = { map: { full_name: "guest", id: "No" }, inputs: { count: "7" } };
  const { rows, notes } = await read("No,Guest,count,Note\n4,Ann,,x\n5,Bo,2,y\n", options);
  expect(rows.map(({ key, inputs }) => [key, inputs.full_name, inputs.count])).toEqual([
    ["id:4", "Ann", 7],
    ["id:5", "Bo", 2],
  ]);
  expect(rows[0].data).toEqual({ No: "4", Guest: "Ann", count: "", Note: "x" });
  expect(notes).toEqual(['The agent does not use the column "Note".']);
});

test("identical rows are known apart, and keep their keys when others come between", async () => {
  const readKeys = async (text) => (await read(text)).rows.map(({ key }) => key);
  const [first, second] = await readKeys("full_name\nAnn\nAnn\n");
  expect(first).not.toBe(second);
  expect(await readKeys("note,full_name\nx,Ann\ny,Bo\nz,Ann\n")).toEqual([first, expect.any(String), second]);
});

test.each([
  [
    'full_name,count\n"a\nb",1\n\nc,many\n,2\n',
    /:5: row 2: "count" must be a whole number, not "many".\n.*:6: row 3: "full_name" is empty/,
  ],
  ["id,full_name\n1,a\n1,b\n", /row 2: the id "1" is also that of row 1/],
  ["full_name,count\na,1,left\n", /row 1: it has 3 cells, and the header 2, so "left" is left over/],
  ['full_name,count\na,1\n"b,2\nc,3\n', /:3: row 2: a quote is never closed/],
  ["guest,count\na,1\n", /no column for "full_name".\nIts columns are "guest" and "count".*--map full_name=COLUMN/],
  ["full_name,full_name\na,b\n", /two columns named "full_name"/],
  ["Full Name,FULL_NAME\na,b\n", /both "Full Name" and "FULL_NAME"/],
  ['[\n  { "full_name": "a" },\n  7\n]\n', /:3: row 2: 7 is not a JSON object/],
  ["full_name\n", /has no rows/],
  ['{"full_name":"a"}\n{"full_name":\n', /:2: row 2: .* is not a JSON object/],
  ['{"id":12345678901234567890,"full_name":"a"}\n', /"id" has more digits than a number can keep/],
  [Buffer.from("full_name\nZo\xeb\n", "latin1"), /save it as UTF-8/],
])("a mistake is named with its place: %s", async (content, message) => {
  await expect(read(content)).rejects.toThrow(message);
});

test("a flag that names nothing is refused", async () => {
  await expect(read(CLEAN, { map: { cuont: "x" } })).rejects.toThrow('did you mean "count"?');
  await expect(read(CLEAN, { map: { count: "x" } })).rejects.toThrow('no column "x"');
  await expect(read(CLEAN, { inputs: { other: "x" } })).rejects.toThrow('no input named "other"');
});

test("a quote that is left open does not swallow the rows up to the next one", async () => {
  await expect(read('count,full_name\n1,"Ann\n2,Bob\n3,"Cy"\n')).rejects.toThrow(/rows.csv:2: row 1: a quote is never closed/);
  const lenient = await inputsIn('full_name,note\n5" disk,"a\nb"\n"Z" of York,c\n');
  expect(lenient.map(({ full_name }) => full_name)).toEqual(['5" disk', '"Z" of York']);
});

test.each(["rows.xlsx", "rows.XLS", "rows.ods", "rows.numbers"])("%s is to be saved as CSV", async (name) => {
  await expect(read(Buffer.from("PK\x03\x04\0"), { name })).rejects.toThrow(/is a spreadsheet.\nSave it as CSV/);
});

test("a row whose inputs leave the agent's task empty is named", async () => {
  const config = { task: "${{ inputs.text }}", inputs: { text: { type: "string", default: "" } } };
  await expect(read("id,text\n1,Hello\n2,\n", { config })).rejects.toThrow("row 2: the agent's task is empty");
});

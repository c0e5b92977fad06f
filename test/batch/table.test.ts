import fs from "node:fs";
import { parse } from "csv-parse/sync";
import { expect, test } from "vitest";
import { formatRow } from "../../src/config/tables/cells.js";
import { readDecimalCommas } from "../../src/config/tables/grouped-number.js";
import { BatchProject, getTask, jsonl } from "../support/batch.js";
import { call } from "../support/model.js";
import { REPOSITORY } from "../support/project.js";
import { expression } from "../support/workflow.js";

const ECHO = { provider: "echo", model: "m", tools: [] };
const readCsv = (project) => parse(project.read("t.csv"), { bom: true });

test("a cell that a spreadsheet would run or change is marked as text, and a plain number is not", () => {
  const cells = [
    "=1+1",
    " @a",
    "-x",
    "007",
    "123456789012",
    "1e5",
    "1-2",
    "+41 79",
    "-12.5",
    -3,
    "2026-01-02",
    "Zürich",
    [1],
    null,
  ];
  expect(parse(formatRow(cells))[0]).toEqual([
    "'=1+1",
    "' @a",
    "'-x",
    "\t007",
    "\t123456789012",
    "\t1e5",
    "\t1-2",
    "\t+41 79",
    "-12.5",
    "-3",
    "2026-01-02",
    "Zürich",
    "[1]",
    "",
  ]);
});

test("the table has every result, keeps the row's own columns, and can be added to a finished batch", async () => {
  const project = new BatchProject({
    "rows.jsonl": jsonl([
      { id: "a", task: "one\ntwo", status: "open" },
      { id: "a", task: "again" },
    ]),
  });
  const output = { type: "object", properties: { task: { type: "string" } } };
  const { requests } = await project.agent((request) => call("submit", { task: getTask(request) }), { tools: [], output });
  expect((await project.batch()).code).toBe(2);
  const failure = { code: 1, stderr: expect.stringContaining("Correct the invalid rows, and run the same command again") };
  for (const flags of [[], ["--csv", "t.csv"]]) expect(await project.batch(["--skip-invalid", ...flags])).toMatchObject(failure);
  expect(requests).toHaveLength(1);
  expect(readCsv(project)).toEqual([
    ["id", "task", "status", "run.status", "error", "output.task", "cost"],
    ["a", "one\ntwo", "open", "done", "", "one\ntwo", ""],
    ["a", "again", "", "failed", expect.stringContaining("is also that of row 1"), "", "0"],
  ]);
});

test("--each runs only new files, in the order of their names, and never its own table", async () => {
  const agent = { ...ECHO, task: `Read ${expression("inputs.doc")}`, inputs: { doc: { type: "file" } } };
  const project = new BatchProject({ "agents/agent.yaml": agent, "10.csv": "ten", "9.CSV": "nine" });
  const run = (each) => project.odd(["batch", "agents/agent.yaml", "--each", each, "--out", "out.jsonl", "--csv", "t.csv"]);
  await run("doc=*.csv");
  const ids = project.results().map(({ id }) => id);
  project.write({ "1.csv": "one" });
  expect((await run("doc=*.csv")).code).toBe(0);
  expect(
    project
      .results()
      .slice(1)
      .map(({ id }) => id),
  ).toEqual(ids);
  expect(readCsv(project).map(([doc]) => doc)).toEqual(["doc", "1.csv", "9.CSV", "10.csv"]);
  expect((await run("dok=*.csv")).stderr).toContain('did you mean "doc"');
  expect((await run("doc=*.pdf")).stderr).toContain("No file matches");
});

test("no table or result replaces a file that is needed, but results that already have a table's name continue", async () => {
  const project = new BatchProject({ "agents/agent.yaml": ECHO, "rows.jsonl": jsonl([{ task: "a" }]), "mine.csv": "a,b\n" });
  for (const flags of [
    ["--csv", "rows.jsonl"],
    ["--csv", "out.jsonl"],
    ["--out", "new.xlsx"],
    ["--out", "mine.csv", "--restart"],
  ])
    expect((await project.batch(flags)).code, flags.join(" ")).toBe(2);
  await project.batch();
  project.sh("mv out.jsonl old.csv");
  expect((await project.batch(["--out", "old.csv"])).code).toBe(0);
});

test("a table replaces only one that the batch wrote and nobody has edited since", async () => {
  const project = new BatchProject({ "rows.jsonl": jsonl([{ task: "a" }, { task: "edit" }]), "mine.csv": "a,b\n", "t.csv": "" });
  const { requests } = await project.agent(
    (request) => {
      if (getTask(request) === "edit") fs.appendFileSync(project.path("t.csv"), "my note");
      return "ok";
    },
    { tools: [] },
  );
  expect(await project.batch(["--csv", "mine.csv"])).toMatchObject({ code: 2, stderr: expect.stringContaining("Move it away") });
  expect([project.read("mine.csv"), requests]).toEqual(["a,b\n", []]);
  for (const flags of [[], ["--restart"]])
    expect((await project.batch(["--csv", "t.csv", "--limit", "1", ...flags])).code).toBe(0);
  // The first command meets an edit that is saved while its rows run, and the second meets it at its start.
  for (const code of [1, 2])
    expect([(await project.batch(["--csv", "t.csv"])).code, project.read("t.csv")]).toEqual([
      code,
      expect.stringContaining("my note"),
    ]);
  project.sh("mv t.csv edited.csv");
  expect([(await project.batch(["--csv", "t.csv"])).code, readCsv(project).length, requests.length]).toEqual([0, 3, 3]);
});

test("a table that its owner has made read-only is replaced, and stays read-only", async () => {
  const project = new BatchProject({ "agents/agent.yaml": ECHO, "rows.jsonl": jsonl([{ task: "a" }, { task: "b" }]) });
  await project.batch(["--csv", "t.csv", "--limit", "1"]);
  fs.chmodSync(project.path("t.csv"), 0o400);
  expect([(await project.batch(["--csv", "t.csv"])).code, readCsv(project).length]).toEqual([0, 3]);
  expect(fs.statSync(project.path("t.csv")).mode & 0o777).toBe(0o400);
});

test("a table is known by the hash that version 1 stored", async () => {
  const project = new BatchProject({ "agents/agent.yaml": ECHO, "rows.jsonl": jsonl([{ task: "a" }]), "t.csv": "stored" });
  fs.cpSync(`${REPOSITORY}/test/fixtures/stored/table-hashes-v1`, project.folder, { recursive: true });
  expect([(await project.batch(["--csv", "t.csv"])).code, readCsv(project).length]).toEqual([0, 2]);
});

test("a column's commas mark decimals unless one of its cells shows otherwise", () => {
  expect(readDecimalCommas(["12,75", "1.200", "-0,5", "n/a"])).toEqual([12.75, 1200, -0.5, undefined]);
  expect([["1.200"], ["1,200", "1,234.5"]].map(readDecimalCommas)).toEqual([[], []]);
});

import fs from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { addCases } from "../../src/cases/add-cases.js";
import { restoreCsvCase } from "../../src/config/suites/eval-cases.js";
import { readTable } from "../../src/config/tables/table.js";
import { BatchProject, getTask } from "../support/batch.js";
import { call } from "../support/model.js";
import { KEY, Project } from "../support/project.js";
import { expression } from "../support/workflow.js";

const ECHO = { provider: "echo", model: "m", tools: [] };
const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);
const newCase = (id, cells) => ({ id, agent: "a", cells, files: [], losses: [] });
const evaluate = async (project, cases, score, agent = "./agent.yaml") => {
  project.write({ "agents/a.eval.yaml": { agent, cases, scores: { same: score } } });
  const run = await project.odd(["eval", "--format", "json"]);
  expect(run.code, run.stderr).toBe(0);
  return run.json().evals[0].arms[0].scores.same.mean;
};

test("a CSV case gives back its task and its output, and an evaluation's own attempts do not become cases", async () => {
  const project = new Project();
  const output = { type: "object", properties: { said: { type: "string" } } };
  await project.run(
    (request) => call("submit", { said: getTask(request) }),
    { tools: [], output },
    { args: ['=1+1, "é"\nmore'] },
  );
  await project.odd(["cases", "--to", "agents/c.csv"]);
  expect(project.read("agents/c.csv")).toContain(`"'=1+1`);
  expect(await evaluate(project, "./c.csv", "output == case.was_output")).toBe(1);
  expect((await project.odd(["cases", "--to", "agents/c.csv"])).stderr).toContain(
    "Added 0 cases to agents/c.csv. It already had 1.",
  );
});

test("a change to the agent's own task is evaluated", async () => {
  const agent = (verb) => ({
    "agents/agent.yaml": { ...ECHO, task: `${verb} ${expression("inputs.id")}`, inputs: { id: { type: "string" } } },
  });
  const project = new BatchProject(agent("Read"));
  await project.odd(["run", "agents/agent.yaml", "--input", "id=T-1"]);
  for (const _ of [1, 2]) await project.odd(["cases", "last", "--to", "agents/c.jsonl"]);
  expect(project.results("agents/c.jsonl")).toMatchObject([{ id: "T-1", task: "Read T-1", was_text: "m: Read T-1" }]);
  project.write(agent("Burn"));
  expect(await evaluate(project, "./c.jsonl", "text == 'm: Burn T-1'")).toBe(1);
});

test("--set id names one case, and never gives two the same id", async () => {
  const project = new BatchProject({});
  const add = (ids, columns) =>
    addCases(
      project.path("c.jsonl"),
      ids.map((id) => newCase(id, { task: "Go." })),
      columns,
    );
  await expect(add(["a", "b"], { id: "x" })).rejects.toThrow("the same id");
  for (const _ of [1, 2]) await add(["a"], { ID: "x" });
  await expect(add(["b"], { id: "x" })).rejects.toThrow("the same id");
  expect(project.results("c.jsonl")).toEqual([{ id: "x", task: "Go.", was_run: "a" }]);
});

test("no secret is copied, files stay usable after the originals are gone, and a loss is named", async () => {
  const token = `ghp_${"a1".repeat(18)}`;
  const project = new BatchProject({ "notes.txt": `token ${token}`, "a.png": PNG, "more.txt": "More text." });
  const inputs = { notes: { type: "file" }, scan: { type: "file" } };
  const args = [`Use ${KEY} and ${token}`, ...["notes=notes.txt", "scan=a.png"].flatMap((each) => ["--input", each])];
  const { requests } = await project.run(
    () => token,
    { tools: [], inputs },
    { args: [...args, "--attach", "a.png", "--attach", "more.txt"] },
  );
  project.sh("rm notes.txt a.png more.txt");
  const { stderr } = await project.odd(["cases", "last", "--to", "agents/c.jsonl"]);
  expect(stderr).toMatch(/"a.png" is left out.*in place of a secret/s);
  expect(project.sh(`grep -rlE '${KEY}|ghp_' agents || true`)).toBe("");
  expect(fs.readFileSync(project.path("agents", project.results("agents/c.jsonl")[0].scan))).toEqual(PNG);
  await evaluate(project, "./c.jsonl", "text == case.was_text");
  expect(JSON.stringify(requests.at(-1))).toMatch(/token \[redacted\].*More text/s);
});

test("--step makes a case for each item, with the inputs of the step's agent", async () => {
  const step = {
    id: "ask",
    agent: "./agent.yaml",
    for_each: [1, 2],
    task: `Item ${expression("item")}`,
    inputs: { n: expression("item") },
  };
  const project = new BatchProject({
    "agents/agent.yaml": { ...ECHO, inputs: { n: { type: "integer" } } },
    "agents/w.yaml": { sandbox: { isolation: "none" }, steps: [step] },
  });
  await project.odd(["run", "agents/w.yaml"]);
  expect((await project.odd(["cases", "last", "--step", "as", "--to", "c.jsonl"])).code).toBe(2);
  await project.odd(["cases", "last", "--step", "ask", "--to", "c.jsonl"]);
  expect(project.results("c.jsonl")).toMatchObject([1, 2].map((n) => ({ task: `Item ${n}`, n, was_text: `m: Item ${n}` })));
});

test("a conversation gives its first message and the answer to that", async () => {
  const project = new BatchProject({ "agents/agent.yaml": ECHO });
  await project.odd(["run", "agents/agent.yaml", "One"]);
  await project.odd(["resume", "last", "Two"]);
  await project.odd(["cases", "last", "--to", "c.jsonl"]);
  expect(project.results("c.jsonl")).toMatchObject([{ task: "One", was_text: "m: One" }]);
});

test.each([
  [
    "c.csv",
    "utf8",
    'Title\r\nID;Task;mine\r\nx;"a\r\nb";12,75',
    'Title\r\nID;Task;mine;was_text\r\nx;"a\r\nb";12,75\r\nr;t;;w\r\n',
  ],
  ["c.csv", "utf16le", "\ufefftask\tid\né\tx\n", "\ufefftask\tid\twas_text\né\tx\nt\tr\tw\n"],
  ["c.csv", "utf8", "task\nyes, please\n", "task;id;was_text\nyes, please\nt;r;w\n"],
  ["c.jsonl", "utf8", '{ "Task": 1.10 }', '{ "Task": 1.10 }\n{"id":"r","Task":"t","was_text":"w"}\n'],
])("appending to %s in %s keeps every byte of %j", async (name, encoding, before, after) => {
  const project = new Project({ [name]: Buffer.from(before, encoding) });
  await addCases(project.path(name), [newCase("r", { task: "t", was_text: "w" })], {});
  expect(fs.readFileSync(project.path(name), encoding)).toBe(after);
});

test.each([
  ["c.json", '[{"task":"a"}]'],
  ["c.jsonl", '{"task":\n'],
  ["c.csv", "id,task\na,b,c\n"],
])("%s is left alone if it holds %j", async (name, content) => {
  const project = new Project({ [name]: content });
  await expect(addCases(project.path(name), [newCase("r", { task: "t" })], {})).rejects.toThrow(name);
  expect(project.read(name)).toBe(content);
});

test("any text and output come back from a CSV file", async () => {
  const text = fc.string({ unit: fc.constantFrom(..."=+-@'\t\n \",;07é.e") });
  const cells = fc.sample(
    fc.record({ task: text, was_text: text, was_output: fc.oneof(text, fc.integer(), fc.record({ a: text })) }),
    { seed: 1, numRuns: 500 },
  );
  const file = new Project().path("c.csv");
  await addCases(
    file,
    cells.map((each, index) => newCase(`r${index}`, each)),
    {},
  );
  const { entries } = await readTable(file, (column) => column === "task");
  expect(entries.map((entry) => restoreCsvCase(entry).data)).toEqual(cells.map((each, index) => ({ id: `r${index}`, ...each })));
});

test("a number is written with a decimal comma into a column that has them", async () => {
  const file = new Project({ "c.csv": "id;amount\na;12,75\n" }).path("c.csv");
  await addCases(file, [newCase("r", { amount: 1.234 })], {});
  expect((await readTable(file, () => true)).entries.map(({ numbers }) => numbers.amount)).toEqual([12.75, 1.234]);
});

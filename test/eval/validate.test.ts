import { expect, test } from "vitest";
import { readRows } from "../../src/batch/rows.js";
import { diskFiles } from "../../src/config/files.js";
import { loadAgent } from "../../src/config/load.js";
import { readGroupedNumber } from "../../src/config/tables/grouped-number.js";
import { validateFiles } from "../../src/setup/validate.js";
import { EvalProject } from "../support/eval.js";

const AGENT = { provider: "echo", model: "m", output: { type: "object", properties: { team: { enum: ["a", "b"] } } } };
const getContext = (project) => ({ cwd: project.folder, home: project.path("home"), files: diskFiles });

async function listErrors(evaluation, files = {}) {
  const project = new EvalProject({ "agents/agent.yaml": AGENT, ...files });
  project.evaluation(evaluation);
  const { diagnostics } = await validateFiles(["agents"], getContext(project));
  return diagnostics.filter(({ severity }) => severity === "error").map(({ message, hint }) => `${message}; ${hint}`);
}

test.each([
  [{ scores: { right: "text == case.wnat" } }, /no case has a column "wnat"; did you mean "want"/],
  [{ scores: { right: "output.taem == 'a'" } }, /has no field "taem"/],
  [{ scores: { right: "output" } }, /cannot be a list or an object/],
  [{ scores: {} }, /there is no score/],
  [{ scores: { right: { timeout: "1m" } } }, /neither "run" nor "agent"/],
  [{ scores: { right: { run: "true", task: "x" } } }, /takes no "task"/],
  [{ scores: { right: { run: "echo ${{ text }}" } } }, /would turn text into code/],
  [{ scores: { right: { run: "true", files: "./none" } } }, /there is no folder ".\/none"/],
  [{ scores: { right: { run: "true", files: "./${{ text }}" } } }, /unknown name "text"/],
  [{ scores: { right: { agent: "./agent.yaml", task: "x" } } }, /has no "score" in its output/],
  [{ pass: { rihgt: 0.5 } }, /did you mean "right"/],
  [{ pass: { right: 90 } }, /pass\.right/],
  [{ cases: "./none.csv" }, /there is no file/],
  [{ cases: [{ want: "yes" }] }, /no column for "task"; Its columns are "want". Rename one\.$/],
  [{ cases: [{ task: "a", want: "yes" }, { task: "" }] }, /^case "2": "task" is empty.*; fix this case$/],
  [{ cases: [{ task: "a", want: "yes", workspace: "none" }] }, /case "1": there is no folder/],
])("%j has one error", async (evaluation, message) => {
  expect(await listErrors(evaluation)).toEqual([expect.stringMatching(message)]);
});

test("an agent that is named like an evaluation is one error", async () => {
  expect(await listErrors({}, { "agents/old.eval.yaml": AGENT })).toEqual([expect.stringMatching(/looks like an agent/)]);
});

test("cases are never read from a file of secrets", async () => {
  expect(await listErrors({ cases: "../.env" }, { ".env": "KEY=hunter2" })).toEqual([expect.stringMatching(/file of variables/)]);
});

test("rows may be a JSON array, with numbers as a spreadsheet shows them", async () => {
  const project = new EvalProject({
    "agents/agent.yaml": { ...AGENT, inputs: { amount: { type: "number" } } },
    "rows.json": JSON.stringify(
      [
        { task: 'a "],[', amount: "1,234.5" },
        { task: "b", amount: "1.234" },
      ],
      null,
      2,
    ),
  });
  const where = getContext(project);
  const { config } = await loadAgent("agents/agent.yaml", where);
  const { rows } = await readRows(project.path("rows.json"), config, { map: {}, inputs: {}, where });
  expect(rows.map(({ inputs }) => inputs.amount)).toEqual([1234.5, 1.234]);
});

test("a grouped number is read only if it can mean one thing", () => {
  const clear = ["1,234.5", "-1.234,5", "1,234,567", "1.234.567", "1 234,5", "1'234.5", "12,34,567"];
  expect(clear.map(readGroupedNumber)).toEqual([1234.5, -1234.5, 1234567, 1234567, 1234.5, 1234.5, 1234567]);
  expect(
    ["1,200", "12,75", "1,2,3", "1,23.4", "1.234.5", "1 2", "", "a,bcd.e"].flatMap((text) => readGroupedNumber(text) ?? []),
  ).toEqual([]);
});

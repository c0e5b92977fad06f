import { expect, test } from "vitest";
import { EvalProject, getCaseNumber, listCases } from "../support/eval.js";

test("an answer that makes a score's expression fail scores 0, in every kind of score", async () => {
  const project = new EvalProject();
  const replies = ['{"ok":true}', "Sure, here it is!"];
  const scores = {
    parsed: "fromJSON(text).ok",
    missing: "fromJSON(text).other",
    script: { run: '[ "$OK" = true ]', env: { OK: "${{ fromJSON(text).ok }}" } },
  };
  await project.setUp((request) => replies[getCaseNumber(request)], { cases: listCases(2), scores });
  const { code, means } = await project.eval();
  expect([code, means]).toEqual([0, { parsed: 0.5, missing: 0, script: 0.5 }]);
});

test("a case that makes a score's expression fail leaves the attempt unfinished", async () => {
  const project = new EvalProject();
  await project.setUp(() => "yes", { cases: listCases(1), scores: { right: "text == fromJSON(case.want)" } });
  const { code, report } = await project.eval();
  expect([code, report.arms[0].unfinished]).toEqual([1, 1]);
});

test("white space around an answer does not count", async () => {
  const project = new EvalProject();
  const cases = [
    { task: "a", want: "yes" },
    { task: "b", want: "yes\n" },
  ];
  const scores = { right: "text == case.want", script: { run: '[ "$TEXT" = yes ]', env: { TEXT: "${{ text }}" } } };
  await project.setUp(() => " yes\n", { cases, scores });
  expect((await project.eval()).means).toEqual({ right: 1, script: 1 });
});

test.each([
  ["cases.csv", "task,want\na,yes\nb,\nc, \nd\n"],
  ["cases.jsonl", '{"task":"a","want":"yes"}\n{"task":"b"}\n{"task":"c","want":null}\n{"task":"d","want":""}\n'],
])("a case of %s that lacks its expected value does not pass", async (file, rows) => {
  const project = new EvalProject();
  project.write({ [`agents/${file}`]: rows });
  const scores = { has: "contains(text, case.want)", ends: "endsWith(text, case.want)", same: "text == case.want" };
  await project.setUp(() => "yes", { cases: file, scores });
  expect((await project.eval()).means).toEqual({ has: 0.25, ends: 0.25, same: 0.25 });
});

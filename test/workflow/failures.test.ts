// Steps whose condition calls `failure()` or `always()`.
import { expect, test } from "vitest";
import { Project } from "../support/project.js";
import { startWebhook } from "../support/webhook.js";
import { expression, WorkflowHarness } from "../support/workflow.js";

const log = (text, more = {}) => ({ run: `echo "${text}" >> log`, ...more });
const [onFailure, always] = ["failure()", "always()"].map((call) => (text, more) => log(text, { if: call, ...more }));
const BUILD = { id: "build", run: "echo build >> log; test -e fixed" };
const FAIL = { run: "exit 1" };

test.each([
  ["no step fails", [log("a"), onFailure("report"), always("clean")], "done", ["a", "clean"]],
  ["a step fails", [FAIL, log("a"), onFailure("report"), log("b"), always("clean")], "failed", ["report", "clean"]],
  ["the failure is tolerated", [{ ...FAIL, continue_on_error: true }, onFailure("report"), log("a")], "done", ["a"]],
  [
    "the rest of the condition is false",
    [FAIL, log("a", { if: "failure() && task" }), log("b", { if: "!FAILURE()" })],
    "failed",
    [],
  ],
  ["only a text holds the name", [FAIL, log("a", { if: "'always()' != ''" })], "failed", []],
  ["a reacting step fails too", [FAIL, { ...FAIL, if: "always()" }, onFailure("report")], "failed", ["report"]],
  [
    "a group reacts",
    [FAIL, { if: "failure()", steps: [log("a"), onFailure("b"), FAIL, log("c"), always("d")] }],
    "failed",
    ["a", "b", "d"],
  ],
  ["a group without a condition holds one", [FAIL, { steps: [log("a"), always("b")] }], "failed", ["b"]],
  ["a group with a plain condition holds one", [FAIL, { if: "true", steps: [always("b")] }], "failed", []],
  [
    "a group tolerates the failure",
    [{ continue_on_error: true, steps: [FAIL, log("a"), onFailure("b")] }, onFailure("c")],
    "done",
    ["b"],
  ],
  ["the step has items", [FAIL, always("$I", { for_each: [1, 2], env: { I: expression("item") } })], "failed", ["1", "2"]],
  ["a loop reacts", [FAIL, { if: "always()", until: "false", max_rounds: 2, steps: [log("a")] }], "failed", ["a", "a"]],
])("the right steps run when %s", async (_name, steps, status, lines) => {
  const harness = new WorkflowHarness({ steps });
  expect([(await harness.start()).status, harness.readLog()]).toEqual([status, lines]);
});

test("a resume tries the failed step again, and decides on the reacting steps afresh", async () => {
  const explain = { if: "failure()", agent: "./a.yaml", task: `Explain: ${expression("steps.build.error")}` };
  const steps = [BUILD, log("deploy"), explain, { if: "failure()", steps: [log("report")] }, always("clean")];
  const harness = new WorkflowHarness({ steps }, { a: {} }, () => "It broke.");
  expect((await harness.start()).error.message).toContain('"build" failed');
  expect((await harness.resume()).status).toBe("failed");
  expect(harness.requests.map(({ text }) => text)).toEqual(Array(2).fill(expect.stringMatching(/^Explain: .*exited with 1\.$/)));
  harness.write({ "root/fixed": "", "root/log": "" });
  expect([(await harness.resume()).status, harness.readLog()]).toEqual(["done", ["build", "deploy", "clean"]]);
});

test.each([
  ["after the failure", [BUILD, { if: "failure()", steps: [{ approve: "Roll back?" }, log("rollback")] }]],
  ["beside the failure", [{ parallel: true, steps: [BUILD, { approve: "Go?" }] }, onFailure("rollback")]],
])("an approval %s is answered without trying the failed step again", async (_name, steps) => {
  const harness = new WorkflowHarness({ steps });
  expect((await harness.start()).status).toBe("waiting");
  expect((await harness.resume()).status).toBe("waiting");
  harness.approve = async () => ({ approved: true, by: "test" });
  expect([(await harness.resume()).status, harness.readLog()]).toEqual(["failed", ["build", "rollback"]]);
});

test("a step has its cost, also after a resume, and expressions and commands have the run's id", async () => {
  const agent = { agent: "./a.yaml", task: "Go." };
  const steps = [
    {
      id: "all",
      steps: [
        { id: "each", for_each: [1, 2], ...agent },
        { id: "one", ...agent },
      ],
    },
    { approve: "Go?" },
    { id: "sh", run: "echo $ODD_RUN_ID" },
  ];
  const fields = [
    "steps.all.cost",
    "steps.each.cost",
    "steps.one.cost",
    "steps.sh.cost",
    "steps.sh.error",
    "steps.sh.stdout",
    "run.id",
    "run.url",
  ];
  const model = { id: "m", price: { input: 1, output: 1 } };
  const reply = { text: "Done.", usage: { input: 1e6, output: 0, cacheRead: 0, cacheWrite: 0 } };
  const harness = new WorkflowHarness(
    { steps, result: fields.map(expression) },
    { a: { model: { ...model, context_window: 1e7 } } },
    () => reply,
  );
  await harness.start();
  harness.approve = async () => ({ approved: true, by: "test" });
  const { id, output } = await harness.resume();
  expect(output).toEqual([3, 2, 1, 0, null, id, id, null]);
});

test.each([
  [{ steps: [FAIL], until: "failure()", max_rounds: 2 }, "there is no failure here"],
  [{ ...FAIL, if: "success()" }, "without them, a step runs only if none has failed"],
  [{ ...FAIL, if: "failur()" }, 'did you mean "failure"'],
])("%j is not valid", async (step, message) => {
  expect((await new Project({ "agents/w.yaml": { steps: [step] } }).odd(["validate"])).stdout).toContain(message);
});

test("an action reports a failure once, also when a resume fails in the same way", async () => {
  const { url, posts } = await startWebhook();
  const parameters = { properties: { why: { type: "string" } } };
  const actions = { report: { description: "Reports.", parameters, request: { url, json: { why: expression("args.why") } } } };
  const steps = [BUILD, { if: "failure()", action: "report", args: { why: expression("steps.build.error") } }];
  const harness = new WorkflowHarness({ actions, steps });
  await harness.start();
  await harness.resume();
  harness.write({ "root/fixed": "" });
  expect(await harness.resume()).toMatchObject({ status: "done", actions: [{ status: "done" }] });
  expect(posts.map(({ json }) => json.why)).toEqual([expect.stringContaining("exited with 1")]);
});

test("a step that a failure has passed by counts as skipped for the step that reacts", async () => {
  const harness = new WorkflowHarness({
    steps: [
      { run: "false" },
      { steps: [{ id: "deploy", run: "true" }] },
      { if: "failure() && steps.deploy.status == 'skipped'", run: "echo untouched >> log" },
    ],
  });
  expect([(await harness.start()).status, harness.readLog()]).toEqual(["failed", ["untouched"]]);
});

test("a step that a failure has passed by counts as skipped inside a group that is entered for a later step", async () => {
  const reaction = { if: "failure() && steps.deploy.status == 'skipped'", run: "echo untouched >> log" };
  const harness = new WorkflowHarness({ steps: [{ run: "false" }, { steps: [{ id: "deploy", run: "true" }, reaction] }] });
  expect([(await harness.start()).status, harness.readLog()]).toEqual(["failed", ["untouched"]]);
});

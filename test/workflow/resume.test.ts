import fs from "node:fs";
import { expect, test } from "vitest";
import { expression, submit, VERDICT, WorkflowHarness } from "../support/workflow.js";

const approveAll = async () => ({ approved: true, by: "test" });
const log = (text) => `echo "${text}" >> log`;

const EVERY_KIND = {
  steps: [
    { id: "list", run: `${log("list")}; echo '["a", "b"]'` },
    { id: "flaky", run: `${log("flaky")}; exit 1`, continue_on_error: true },
    {
      id: "each",
      for_each: "fromJSON(steps.list.stdout)",
      concurrency: 2,
      run: `${log("each $I")}; echo $I`,
      env: { I: expression("item") },
    },
    {
      parallel: true,
      steps: [
        { id: "left", run: log("left") },
        { id: "right", agent: "./coder.yaml", task: "right" },
      ],
    },
    { id: "gate", approve: "Go?" },
    {
      until: "steps.review.output.verdict == 'ok'",
      max_rounds: 3,
      steps: [
        { id: "once", if: "steps.review.status == null", run: log("once") },
        { id: "fix", agent: "./coder.yaml", task: `after ${expression("steps.review.output.verdict || 'nothing'")}` },
        { id: "review", agent: "./reviewer.yaml", task: expression("steps.fix.text") },
      ],
    },
  ],
  result: [expression("steps.each.results.*.stdout"), expression("steps.fix.text"), expression("steps.once.status")],
};

test("a journal that is cut after any event resumes to the same outcome, and no finished step runs twice", async () => {
  const script = ({ system, task }) =>
    system === "coder" ? `did ${task}` : submit({ verdict: task.includes("changes") ? "ok" : "changes" });
  const harness = new WorkflowHarness(EVERY_KIND, { coder: {}, reviewer: VERDICT }, script);
  harness.approve = approveAll;
  const whole = await harness.start();
  expect(whole).toMatchObject({ status: "done", output: [["a", "b"], "did after changes", "skipped"] });
  const [lines, events, file] = [harness.lines(), [...harness.events], harness.journal()];
  const listEnded = (some) =>
    some.filter(({ type }) => type === "step.ended").map(({ position, status }) => `${position} ${status}`);
  const logged = { list: "list", flaky: "flaky", "each#1": "each a", "each#2": "each b", left: "left", "once@1": "once" };

  for (let kept = 1; kept < lines.length; kept++) {
    const before = events.slice(0, kept);
    harness.write({ [file]: lines.slice(0, kept).join(""), "root/log": "start\n" });
    Object.assign(harness, { events: [], requests: [] });
    expect(await harness.resume(), `after event ${kept}`).toEqual(whole);
    expect(listEnded([...before, ...harness.events]).sort()).toEqual(listEnded(events).sort());
    const unfinished = Object.entries(logged).filter(
      ([name]) => !listEnded(before).some((each) => each.startsWith(`main/${name} `)),
    );
    expect(harness.readLog().slice(1).sort()).toEqual(unfinished.map(([, line]) => line).sort());
    expect(harness.requests.length + before.filter(({ type }) => type === "model.replied").length).toBe(5);
  }
}, 120_000);

/** Runs the workflow, then drops all that follows the start of its last step. */
async function dieDuringLastStep(harness) {
  await harness.start();
  const kept = harness.events.findLastIndex(({ type }) => type === "step.started") + 1;
  harness.write({ [harness.journal()]: harness.lines().slice(0, kept).join("") });
}

test("a script that was under way waits, is not run after a denial, and runs once it is approved", async () => {
  const harness = new WorkflowHarness({ steps: [{ run: log("first") }, { id: "deploy", run: log("deploy") }] });
  await dieDuringLastStep(harness);
  harness.yes = true;
  expect(await harness.resume()).toMatchObject({ status: "waiting", waitingFor: [{ step: "deploy" }] });
  harness.approve = async () => ({ approved: false, by: "test" });
  expect((await harness.resume()).error.kind).toBe("step");
  harness.approve = undefined;
  expect((await harness.resume()).status).toBe("waiting");
  expect(harness.readLog()).toEqual(["first", "deploy"]);
  harness.approve = approveAll;
  expect((await harness.resume()).status).toBe("done");
  expect(harness.readLog()).toEqual(["first", "deploy", "deploy"]);
});

test("with rerun, such a script runs again unasked", async () => {
  const harness = new WorkflowHarness({ steps: [{ run: log("build"), rerun: true }] });
  await dieDuringLastStep(harness);
  expect((await harness.resume()).status).toBe("done");
  expect(harness.readLog()).toEqual(["build", "build"]);
});

test("a resume tries only the failed item again, then the rest, and not a failure that was tolerated", async () => {
  const each = {
    id: "each",
    for_each: [1, 2, 3],
    env: { I: expression("item") },
    run: `${log("$I")}; [ $I != 2 ] || [ -e ready ]`,
  };
  const harness = new WorkflowHarness({
    steps: [{ continue_on_error: true, steps: [{ run: `${log("try")}; false` }] }, { steps: [each] }],
  });
  expect((await harness.start()).error.message).toBe('The step "each" failed for item 2. The script exited with 1.');
  harness.write({ "root/ready": "" });
  expect((await harness.resume()).status).toBe("done");
  expect(harness.readLog()).toEqual(["try", "1", "2", "2", "3"]);
});

test("a loop that ran out of rounds gets as many again", async () => {
  const body = [{ id: "count", run: `${log("x")}; wc -l < log` }];
  const harness = new WorkflowHarness({ steps: [{ id: "loop", steps: body, until: "steps.count.stdout == 4", max_rounds: 2 }] });
  expect((await harness.start()).error).toEqual({ kind: "step", message: expect.stringMatching(/"loop".*After 2 rounds/) });
  expect((await harness.resume()).status).toBe("done");
  expect(harness.readLog()).toHaveLength(4);
});

test("a failed agent step continues from its own events", async () => {
  const script = [{ calls: [{ name: "list" }] }, { error: "auth" }, "Done."];
  const harness = new WorkflowHarness(
    { steps: [{ id: "a", agent: "./coder.yaml", task: "Go." }] },
    { coder: { tools: ["list"] } },
    script,
  );
  expect((await harness.start()).error).toEqual({ kind: "auth", message: expect.stringContaining('"a"') });
  expect((await harness.resume()).text).toBe("Done.");
  expect(harness.requests[2].messages).toHaveLength(3);
});

test("a stored journal of a waiting workflow continues", async () => {
  const read = (name) => fs.readFileSync(new URL(`../fixtures/stored/workflow-v2/${name}`, import.meta.url), "utf8");
  const harness = new WorkflowHarness({ steps: [{ run: "true" }] });
  await harness.start();
  harness.write({
    [harness.journal()]: read("run.jsonl").replaceAll("/project", harness.folder),
    "agents/agent.yaml": read("agent.yaml"),
  });
  harness.approve = approveAll;
  expect((await harness.resume()).text).toBe("a,b 4");
  expect(harness.readLog()).toEqual([]);
});

import { expect, test } from "vitest";
import { declareNote, note, setUpNotes, startService, WITH_TOKEN, WITHOUT_KEY } from "../support/actions.js";
import { getTask, setUpQueue, tasks } from "../support/batch.js";
import { call } from "../support/model.js";
import { has } from "../support/needs.js";

const WRITES = { tools: ["write"] };
const writeAndPost = (request) =>
  request.results.length
    ? "Done."
    : { calls: [...call("write", { path: "a.txt", content: "new\n" }).calls, ...note(getTask(request)).calls] };
const failOnce = (_, index) => (index ? undefined : [422, {}]);
const summarize = (project) =>
  project.results().map(({ status, actions, patch }) => [status, actions[0].status, patch?.includes("+new")]);
const SENT = ["done", "done", true];

test("a batch that is run again sends what --no-send held and what failed, with no model and with its patches", async () => {
  const { project, posted, model } = await setUpNotes(writeAndPost, { agent: WRITES, answer: failOnce });
  project.write({ "rows.jsonl": tasks(2) });
  expect(await project.batch(["--no-send"])).toMatchObject({ code: 0, stderr: expect.stringContaining('"body": "task-1"') });
  // The person applies a row's patch, which then no longer fits the root.
  project.write({ "root/a.txt": "new\n" });
  const codes = [];
  for (const _time of [1, 2, 3]) codes.push((await project.batch(["--concurrency", "1"], WITHOUT_KEY)).code);
  expect([codes, posted(), model.requests.length]).toEqual([[1, 0, 0], ["task-0", "task-1", "task-0"], 4]);
  expect(summarize(project)).toEqual([SENT, SENT]);
});

test("a row that was killed while it sent is not run afresh, nor is one whose journal is gone", async () => {
  const answer = (_, index) => (index ? undefined : first.child.kill("SIGKILL") && "drop");
  const { project, posted } = await setUpNotes(writeAndPost, { agent: WRITES, answer });
  project.write({ "rows.jsonl": tasks(1) });
  const first = project.startBatch([], WITH_TOKEN);
  await first.done;
  project.sh("mv state/runs state/away");
  expect((await project.batch([], WITH_TOKEN)).stderr).toContain("cannot be continued");
  project.sh("rm -rf state/runs; mv state/away state/runs");
  expect((await project.batch(["--yes"], WITH_TOKEN)).code).toBe(1);
  expect([project.results()[0].error.kind, posted()]).toEqual(["action", ["task-0"]]);
  await project.odd(["approve", project.results()[0].id, "--no-resume"]);
  expect((await project.batch([], WITHOUT_KEY)).code).toBe(0);
  expect([summarize(project), posted()]).toEqual([[SENT], ["task-0", "task-0"]]);
});

test("a workflow's row continues after its action, in a copy that has its earlier changes", async () => {
  const { project, actions, posted } = await setUpNotes([], { answer: (_, index) => (index === 1 ? [422, {}] : undefined) });
  const post = (body) => ({ action: "note", args: { body } });
  const steps = [post("first"), { run: "echo new > a.txt" }, post("second"), { run: "cat a.txt" }];
  project.write({
    "agents/agent.yaml": { sandbox: { root: "../root", isolation: "none" }, actions, steps },
    "rows.jsonl": tasks(1),
  });
  for (const code of [1, 0]) expect((await project.batch([], WITH_TOKEN)).code).toBe(code);
  expect([summarize(project), project.texts(), posted()]).toEqual([[SENT], ["new"], ["first", "second", "second"]]);
});

test.runIf(has.redis)("workers hold, fail and continue a row in the same way", async () => {
  const { url, seen } = await startService(failOnce);
  const { project, requests, server, submit } = await setUpQueue(tasks(1), writeAndPost, {
    ...WRITES,
    actions: { note: declareNote(url) },
  });
  project.start(["worker", "agents/agent.yaml", "--redis", server.url], WITH_TOKEN);
  expect([(await submit("--no-send").done).code, seen]).toEqual([0, []]);
  for (const code of [1, 0])
    expect(await submit().done).toMatchObject({
      code,
      stderr: code ? expect.stringContaining("422") : expect.not.stringContaining("failed"),
    });
  expect([summarize(project), seen.length, requests.length]).toEqual([[SENT], 2, 2]);
  expect(seen[1].headers["idempotency-key"]).toBe(seen[0].headers["idempotency-key"]);
});

test.runIf(has.redis)("a worker's row takes a person's answers to an approval and to an unknown outcome", async () => {
  const { url, seen } = await startService((_, index) => (index ? undefined : "drop"));
  const agent = { ...WRITES, actions: { note: declareNote(url) }, permissions: { ask: ["note"] } };
  const { project, requests, server, submit } = await setUpQueue(tasks(1), writeAndPost, agent);
  const env = { ...WITH_TOKEN.env, ODD_HOME: project.path("elsewhere") };
  project.start(["worker", "agents/agent.yaml", "--redis", server.url], { env });
  const approve = () => project.odd(["approve", project.results()[0].id, "--no-resume"]);
  for (const sent of [0, 1]) {
    // Without an answer, running the batch again sends nothing more.
    for (const _time of [1, 2]) expect([(await submit().done).code, seen.length]).toEqual([1, sent]);
    expect(await approve()).toMatchObject({ code: 0 });
  }
  expect([(await submit().done).code, summarize(project), seen.length, requests.length]).toEqual([0, [SENT], 2, 2]);
  expect(project.sh("ls state/runs").trim()).toBe(`${project.results()[0].id}.jsonl`);
});

test.runIf(has.redis).for([
  ["deny", ["--no-resume"], "denied", 0],
  ["deny", [], "denied", 0],
  ["approve", [], "done", 1],
])("a worker's row is done after odd %s %j, and keeps its patch", async ([command, flags, status, sent]) => {
  const { url, seen } = await startService();
  const agent = { ...WRITES, actions: { note: declareNote(url) }, permissions: { ask: ["note"] } };
  const { project, requests, server, submit } = await setUpQueue(tasks(1), writeAndPost, agent);
  const env = { ...WITH_TOKEN.env, ODD_HOME: project.path("elsewhere") };
  project.start(["worker", "agents/agent.yaml", "--redis", server.url], { env });
  expect((await submit().done).code).toBe(1);
  // The worker's copy of the root is not here, so a command that tries to resume can only record the answer.
  const answered = await project.odd([command, project.results()[0].id, ...flags], WITH_TOKEN);
  expect([answered.code, seen]).toEqual([flags.length ? 0 : 2, []]);
  const again = await submit().done;
  expect([again.code, summarize(project), seen.length, requests.length], again.stderr).toEqual([
    0,
    [["done", status, true]],
    sent,
    2,
  ]);
  expect(project.exists("root/a.txt")).toBe(false);
});

test.runIf(has.redis)(
  "a worker continues a row that began on the batch's machine, with the changes after its first action",
  async () => {
    const { url, seen } = await startService((_, index) => (index === 1 ? [422, {}] : undefined));
    const { project, server, submit } = await setUpQueue(tasks(1), []);
    const post = (body) => ({ action: "note", args: { body } });
    const steps = [post("first"), { run: "echo new > a.txt" }, post("second"), { run: "cat a.txt" }];
    project.write({
      "agents/agent.yaml": { sandbox: { root: "../root", isolation: "none" }, actions: { note: declareNote(url) }, steps },
    });
    expect((await project.batch([], WITH_TOKEN)).code).toBe(1);
    project.start(["worker", "agents/agent.yaml", "--redis", server.url], WITH_TOKEN);
    const { code, stderr } = await submit().done;
    expect([code, summarize(project), project.texts(), seen.length], stderr).toEqual([0, [SENT], ["new"], 3]);
  },
);

import { expect, test } from "vitest";
import { EvalProject, listCases } from "../support/eval.js";
import { call } from "../support/model.js";
import { Project } from "../support/project.js";
import { WorkflowHarness } from "../support/workflow.js";

const FAILING = ["false\ntrue", "false | cat"];

test.each(FAILING)("%j fails as a command tool, a hook and a check, but not in the shell tool", async (run) => {
  const calls = [call("mine"), call("list"), call("shell", { command: run })].map((reply) => reply.calls[0]);
  const tools = ["list", "shell", { name: "mine", description: "d", run }];
  const agent = { tools, hooks: { before_tool: [{ match: "list", run }] }, checks: [run], limits: { attempts: 1 } };
  const { requests, code } = await new Project().run((_, index) => (index ? "Done." : { calls }), agent);
  expect(requests[1].results).toMatchObject([{ exit_code: 1 }, { error: expect.stringContaining("hook") }, { exit_code: 0 }]);
  expect(code).toBe(1);
});

test.each(FAILING)("%j fails as a step, a score and a test's script", async (run) => {
  expect((await new WorkflowHarness({ steps: [{ run }] }).start()).status).toBe("failed");
  const tests = [{ name: "a", task: "a", replies: [{ text: "a" }], expect: { run: [run] } }];
  const project = new EvalProject({ "agents/agent.test.yaml": { agent: "./agent.yaml", tests } });
  await project.setUp(() => "yes", { cases: listCases(1), scores: { script: { run } } });
  expect((await project.eval()).means).toEqual({ script: 0 });
  expect((await project.odd(["test"])).code).toBe(1);
});

test("exit code 141 has a hint", async () => {
  const { error } = await new WorkflowHarness({ steps: [{ run: "yes | head -1" }] }).start();
  expect(error.message).toMatch(/exited with 141.*pipefail.*head < <\(cmd\)/s);
});

test("a guard in a file is not passed by a value that is too long for its variable", async () => {
  const project = new Project({ "agents/guard.sh": 'case "${ODD_ARG_CONTENT:-}" in *forbidden*) exit 1;; esac' });
  const hooks = { before_tool: [{ run: 'sh "$ODD_AGENT_DIR/guard.sh"' }] };
  const [result] = await project.calls([["write", { path: "a", content: "forbidden".padEnd(200_000) }]], { hooks });
  expect([result.error, project.exists("root/a")]).toEqual([expect.stringContaining("too long"), false]);
});

test("a guard is not passed by an input that is too long, however deep in its scripts it is read", async () => {
  const project = new Project({
    "root/outer.sh": "sh inner.sh",
    "root/inner.sh": 'case "$ODD_INPUT_NOTES" in *forbidden*) exit 1;; esac',
    "notes.txt": "forbidden".padEnd(200_000, "x"),
  });
  const agent = { inputs: { notes: {} }, hooks: { before_tool: [{ run: "sh outer.sh" }] } };
  const args = ["Go.", "--input", "notes=@notes.txt"];
  const [result] = await project.calls([["write", { path: "a", content: "" }]], agent, { args });
  expect([result.error, project.exists("root/a")]).toEqual([expect.stringContaining("unset ODD_INPUT_NOTES;"), false]);
});

test("a step does not take an input that is too long for an empty one", async () => {
  const steps = [{ run: "echo first > log" }, { run: 'echo "$ODD_INPUT_NOTES" > log' }];
  const harness = new WorkflowHarness({ inputs: { notes: {} }, steps });
  const { error } = await harness.start({ inputs: { notes: "x".repeat(200_000) } });
  expect([error.message, harness.readLog()]).toEqual([expect.stringContaining("$ODD_INPUT_NOTES"), ["first"]]);
});

test("undo takes back what hooks and checks have changed", async () => {
  const project = new Project({ "root/kept": "1" });
  const hooks = { before_tool: [{ run: "touch before" }], after_tool: [{ run: "echo formatted > made; touch after" }] };
  await project.calls([["write", { path: "made", content: "raw" }]], { hooks, checks: ["touch checked"] });
  const listFiles = () => ["after", "before", "checked", "kept", "made"].filter((name) => project.exists(`root/${name}`));
  expect(listFiles()).toHaveLength(5);
  const { code } = await project.odd(["undo", "last"]);
  expect([code, listFiles()]).toEqual([0, ["kept"]]);
});

import { expect, test } from "vitest";
import { findOutputLimit } from "../../src/workflow/script.js";
import { Project } from "../support/project.js";
import { WorkflowHarness } from "../support/workflow.js";

const MB = 1024 * 1024;
const printing = (items) => [{ id: "each", for_each: [...Array(items).keys()], run: "cat build.log" }];
const LOG = { "root/build.log": "a line of a build log, of the usual length.\n".repeat(23_000) };

test("a result that is too large fails with its fix, and a resume needs no step again", async () => {
  const harness = new WorkflowHarness({ steps: printing(34) });
  harness.write(LOG);
  expect((await harness.start()).error.message).toMatch(/limit of 32 MB.\nSet `result`/);
  harness.declare({ steps: printing(34), result: "built" });
  harness.sh("rm root/build.log");
  expect(await harness.resume()).toMatchObject({ status: "done", text: "built" });
});

test("a list of items that is too large for the journal fails its step", async () => {
  const items = Array(34).fill("${{ steps.log.stdout }}");
  const harness = new WorkflowHarness({
    steps: [
      { id: "log", run: "cat build.log" },
      { for_each: items, run: "true" },
    ],
  });
  harness.write(LOG);
  expect((await harness.start()).error).toEqual({ kind: "step", message: expect.stringMatching(/32 MB.\nSet `for_each`/) });
});

test("once the outputs of a run are over 128 MB, later scripts keep only their end", () => {
  const record = { ending: { result: { stdout: "x".repeat(MB), stderr: "x".repeat(MB) } } };
  expect([63, 64].map((count) => findOutputLimit([{}, ...Array(count).fill(record)]))).toEqual([MB, 16 * 1024]);
});

test("a result of 12 MB can be shown, and its report stays small", async () => {
  const project = new Project({
    ...LOG,
    "agents/w.yaml": { sandbox: { root: "../root", isolation: "none" }, steps: printing(12) },
  });
  expect((await project.odd(["run", "agents/w.yaml", "--quiet"])).code).toBe(0);
  expect((await project.odd(["show", "last", "--html", "run.html"])).code).toBe(0);
  expect(project.read("run.html").length).toBeLessThan(4 * MB);
});

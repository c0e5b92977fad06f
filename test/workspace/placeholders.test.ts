import { expect, test } from "vitest";
import { TestHarness } from "../support/in-process.js";
import { WorkflowHarness } from "../support/workflow.js";

const shell = (command) => ({ calls: [{ name: "shell", args: { command } }] });
/** Leaves what a killed run leaves. */
const LEAVE = "mkdir -p conf/.rc.odd-placeholder; touch -d 2000-01-01T00:00:00Z conf/rc";
const listPatched = (patch) => [...patch.matchAll(/^diff --git a\/(\S+)/gm)].map(([, name]) => name);

test("a placeholder that a killed run has left, in the root or in the copy, is in no patch", async () => {
  const sandbox = { isolation: "required", protect: ["conf/rc"] };
  const inRoot = new TestHarness([shell("touch a"), "Done."], { tools: ["shell"], sandbox });
  inRoot.sh(`cd root; ${LEAVE}`);
  expect(listPatched((await inRoot.runTask({ patch: "out.patch" })).patch)).toEqual(["a"]);
  const inCopy = new TestHarness([shell(`touch a; ${LEAVE}`), "Done."], { tools: ["shell"] });
  expect(listPatched((await inCopy.runTask({ patch: "out.patch" })).patch)).toEqual(["a"]);
});

test("a placeholder that was filled is a file like any other, for a patch and for undo", async () => {
  const project = new TestHarness(({ results }) => (results.length ? "Done." : shell("echo set > conf/rc")), {
    tools: ["shell"],
    checkpoints: true,
  });
  project.sh(`cd root; ${LEAVE}`);
  expect(listPatched((await project.runTask({ patch: "out.patch" })).patch)).toEqual(["conf/rc"]);
  project.write({ "root/conf/rc": "the user's\n" });
  await project.runTask();
  expect([(await project.odd(["undo", "last"])).stdout, project.read("root/conf/rc")]).toEqual([
    "restored conf/rc\n",
    "the user's\n",
  ]);
});

test("git adds no placeholder of another sandbox or of a killed run", async () => {
  const steps = [{ run: "touch a" }, { agent: "guarded.yaml", task: "Go." }, { run: "git add -A; git ls-files" }];
  const guarded = { tools: ["shell"], sandbox: { isolation: "required", protect: [".npmrc"] } };
  const project = new WorkflowHarness({ steps, sandbox: { isolation: "required" } }, { guarded }, [shell("true"), "Done."]);
  project.sh(`cd root; git init -q; ${LEAVE}`);
  expect((await project.start()).text.trim()).toBe("a");
});

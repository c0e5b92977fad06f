import fs from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { describeTree } from "../support/file-changes.js";
import { TestHarness } from "../support/in-process.js";
import { call } from "../support/model.js";
import { Project, REPOSITORY } from "../support/project.js";

/** Each message is a command, which the agent runs. */
function createProject(files = {}, agent = {}) {
  const script = ({ results, last }) => (results.length ? "Done." : { calls: [{ name: "shell", args: { command: last } }] });
  return new TestHarness(script, { tools: ["shell"], checkpoints: true, ...agent }, files);
}

async function openSession(project) {
  const session = await project.open();
  onTestFinished(() => session.close());
  return session;
}

test("odd undo lists what it takes back, keeps the run's status, and the model is told", async () => {
  const project = createProject({ "root/a": "old\n", "root/unchanged": "same\n" });
  const { id } = await project.runTask({ task: "echo new > a; mkdir d; touch d/made" });
  expect(fs.readdirSync(project.path("state/workspaces", id, "checkpoints/contents"))).toHaveLength(1);
  project.write({ "root/d/mine": "the user's\n" });
  expect(await project.odd(["undo", "last"])).toMatchObject({ code: 0, stdout: "restored a\nremoved  d/made\n" });
  expect([project.read("root/a"), fs.readdirSync(project.path("root/d"))]).toEqual(["old\n", ["mine"]]);
  expect((await project.odd(["runs", "--format", "json"])).json()[0].status).toBe("done");
  expect(await project.odd(["undo", "last"])).toMatchObject({ code: 2, stderr: expect.stringContaining("nothing to undo") });
  await project.resume({ message: "true" });
  expect(project.requests.at(-1).text).toMatch(/undone.*\nrestored: a\n/);
});

test("a run without checkpoints says how to get them", async () => {
  const project = createProject({}, { checkpoints: undefined });
  await project.runTask({ task: "touch a" });
  expect(await project.odd(["undo", "last"])).toMatchObject({ code: 2, stderr: expect.stringContaining("checkpoints: true") });
  expect(project.exists("state/workspaces")).toBe(false);
});

test("a later edit stops the whole undo, and a forced one writes through no link", async () => {
  const project = createProject({ "root/a": "old\n", "root/b": "old\n", "root/d/c": "old\n", "outside/c": "outside\n" });
  await project.runTask({ task: "echo new | tee a b d/c" });
  project.sh("rm -r b d; ln -s ../outside/c b; ln -s ../outside d", "root");
  const refused = await project.odd(["undo", "last"]);
  expect([refused.code, project.read("root/a")]).toEqual([1, "new\n"]);
  expect(refused.stderr).toMatch(/ b\n.* d\/c\n/);
  expect((await project.odd(["undo", "last", "--force"])).code).toBe(0);
  expect(["root/b", "root/d/c", "outside/c"].map(project.read)).toEqual(["old\n", "old\n", "outside\n"]);
});

test("ignored and hidden files are left out, by the rules from before the message, but tracked files are not", async () => {
  const names = ["build/out", "build/tracked", ".env", "secret/key", "top.log"];
  const project = createProject(Object.fromEntries(names.map((name) => [`root/${name}`, "old\n"])), {
    sandbox: { hide: ["secret/"] },
  });
  project.write({ "root/.gitignore": "build\n", ".gitignore": "*.log\n" });
  project.sh("git init -q; git add -f root/build/tracked");
  await project.runTask({ task: `echo new | tee ${names.join(" ")}; echo made > .gitignore; touch made` });
  expect((await project.odd(["undo", "last"])).stdout).toBe("restored .gitignore\nrestored build/tracked\nremoved  made\n");
  expect(names.map((name) => project.read(`root/${name}`))).toEqual(["new\n", "old\n", "new\n", "new\n", "new\n"]);
});

test("what the user changes while a run waits is not the message's", async () => {
  const steps = ["touch first", "touch second"].map((command) => ({ calls: [{ name: "shell", args: { command } }] }));
  const permissions = { ask: ["shell(touch second)"], unattended: "wait" };
  const project = new TestHarness([...steps, "Done."], { tools: ["shell"], checkpoints: true, permissions });
  expect((await project.runTask()).status).toBe("waiting");
  project.write({ "root/mine": "" });
  project.yes = true;
  await project.resume();
  expect((await project.odd(["undo", "last"])).stdout).toBe("removed  first\nremoved  second\n");
});

test("after a kill, undo takes back the run's changes, and asks about later ones", async () => {
  const project = new Project({ "root/a": "old\n", "root/.gitignore": "ready\n" });
  await project.agent([call("shell", { command: "echo new > a; sleep 0.6; touch ready; sleep 30" })], { checkpoints: true });
  const run = project.start(["run", "agents/agent.yaml", "Go."]);
  await vi.waitUntil(() => project.exists("root/ready"), { timeout: 20_000 });
  run.child.kill("SIGKILL");
  await run.done;
  project.sh("sleep 0.05; touch root/later");
  const { code, stderr } = await project.odd(["undo", "last"]);
  expect([code, stderr.match(/^ +\w+$/gm).map((name) => name.trim())]).toEqual([1, ["later"]]);
  fs.rmSync(project.path("root/later"));
  expect([(await project.odd(["undo", "last"])).code, project.read("root/a")]).toEqual([0, "old\n"]);
});

test("a root that is too large gets a warning, and the work is done", async () => {
  const project = createProject({ "root/large": "" });
  fs.truncateSync(project.path("root/large"), 2 ** 33);
  expect((await project.runTask({ task: "touch made" })).status).toBe("done");
  expect(project.ofType("warning")).toMatchObject([{ message: expect.stringContaining("too large for checkpoints") }]);
  expect(await project.odd(["undo", "last"])).toMatchObject({ code: 2, stderr: expect.stringContaining("over 500 MB") });
});

test("a full disk stops the run before its first change, and a resume makes the call", async () => {
  const project = createProject({ "root/a": "old\n" });
  const session = await project.open();
  const contents = project.path("state/workspaces", session.id, "checkpoints/contents");
  fs.mkdirSync(contents, { recursive: true });
  fs.symlinkSync("/dev/full", `${contents}/draft`);
  const { error } = await session.send("echo new > a");
  await session.close();
  expect([error.message, project.read("root/a")]).toEqual([expect.stringContaining("the disk is full"), "old\n"]);
  expect([(await project.resume()).status, project.read("root/a")]).toEqual(["done", "new\n"]);
});

test("a session shows the changes of all messages, and undoes them one by one", async () => {
  const project = createProject({ "root/a": "one\n", "root/gone": "x\n" });
  const before = describeTree(project.path("root"));
  const session = await openSession(project);
  for (const command of ["echo two >> a; rm gone", "echo three >> a; printf '\\0' > binary", "cat a"])
    await session.send(command);
  expect(await session.diff()).toEqual([
    { path: "a", status: "changed", hunks: "@@ -1,1 +1,3 @@\n one\n+two\n+three" },
    { path: "binary", status: "added", hunks: undefined },
    { path: "gone", status: "deleted", hunks: expect.stringContaining("-x") },
  ]);
  expect((await session.undo()).map(({ path }) => path)).toEqual(["a", "binary"]);
  await session.undo();
  expect([await session.diff(), describeTree(project.path("root"))]).toEqual([[], before]);
});

test("stored checkpoints of version 1 can be undone, and a damaged or newer one is refused", async () => {
  const project = createProject();
  const { id } = await project.runTask({ task: "true" });
  const folder = `state/workspaces/${id}/checkpoints`;
  fs.cpSync(`${REPOSITORY}/test/fixtures/stored/checkpoints-v1`, project.path(folder), { recursive: true });
  project.sh("echo new > a; touch made; chmod 644 a made", "root");
  const stored = project.read(`${folder}/1.json`);
  for (const [from, to, message] of [
    ['"made"', '"../made"', "damaged"],
    ['"version":1', '"version":2', "upgrade"],
  ]) {
    project.write({ [`${folder}/1.json`]: stored.replace(/\s/g, "").replace(from, to) });
    expect(await project.odd(["undo", "last"])).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
  }
  project.write({ [`${folder}/1.json`]: stored });
  expect([(await project.odd(["undo", "last"])).stdout, project.read("root/a")]).toEqual([
    "restored a\nremoved  made\n",
    "old\n",
  ]);
});

test("the changes of a workflow's script step can be undone", async () => {
  const project = new Project({ "root/a": "old\n" });
  const sandbox = { root: "../root", isolation: "none" };
  project.write({ "agents/flow.yaml": { checkpoints: true, sandbox, steps: [{ run: "echo new > a" }] } });
  expect([(await project.odd(["run", "agents/flow.yaml"])).code, project.read("root/a")]).toEqual([0, "new\n"]);
  expect([(await project.odd(["undo", "last"])).code, project.read("root/a")]).toEqual([0, "old\n"]);
  expect((await project.odd(["run", "agents/flow.yaml", "--patch", "out.patch"])).code).toBe(0);
  expect([project.read("out.patch"), project.read("root/a")]).toEqual([expect.stringContaining("+new"), "old\n"]);
});

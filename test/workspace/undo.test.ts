import { execFile } from "node:child_process";
import fs from "node:fs";
import { promisify } from "node:util";
import { expect, onTestFinished, test, vi } from "vitest";
import { CheckpointStore } from "../../src/workspace/checkpoints/store.js";
import { undoOrRedo } from "../../src/workspace/checkpoints/undo.js";
import { describeTree } from "../support/file-changes.js";
import { TestHarness } from "../support/in-process.js";
import { call } from "../support/model.js";
import { ODD, Project, REPOSITORY } from "../support/project.js";

/** Each message is a command, which the agent runs. */
function createProject(files = {}, agent = {}) {
  const script = ({ results, last }) => (results.length ? "Done." : { calls: [{ name: "shell", args: { command: last } }] });
  return new TestHarness(script, { tools: ["shell"], ...agent }, files);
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

test("a run without checkpoints says so", async () => {
  const project = createProject({}, { checkpoints: false });
  await project.runTask({ task: "touch a" });
  expect(await project.odd(["undo", "last"])).toMatchObject({ code: 2, stderr: expect.stringContaining("checkpoints: false") });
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

test("after a kill, undo takes back the run's changes, leaves new files, and asks about later edits", async () => {
  const project = new Project({ "root/a": "old\n", "root/b": "old\n", "root/.gitignore": "ready\n" });
  await project.agent([call("shell", { command: "echo new > a; sleep 0.6; touch ready; sleep 30" })]);
  const run = project.start(["run", "agents/agent.yaml", "Go."]);
  await vi.waitUntil(() => project.exists("root/ready"), { timeout: 20_000 });
  run.child.kill("SIGKILL");
  await run.done;
  project.sh("sleep 0.5; touch root/later; echo mine > root/b");
  const { code, stderr } = await project.odd(["undo", "last"]);
  expect([code, stderr.match(/^ +\w+$/gm).map((name) => name.trim())]).toEqual([1, ["b"]]);
  project.write({ "root/b": "old\n" });
  expect([(await project.odd(["undo", "last"])).stdout, project.exists("root/later")]).toEqual(["restored a\n", true]);
});

test("a file that is too large to save costs the other files nothing, and a change to it is named", async () => {
  const project = createProject({ "root/large": "", "root/a": "old\n" });
  fs.truncateSync(project.path("root/large"), 2 ** 33);
  await project.runTask({ task: "echo new > a" });
  expect([project.ofType("warning"), (await project.odd(["undo", "last"])).stdout]).toEqual([[], "restored a\n"]);
  await project.resume({ message: "echo new > a; rm large" });
  expect(project.ofType("warning")).toMatchObject([{ message: expect.stringMatching(/cannot be undone.*\n +large/) }]);
  expect(await project.odd(["undo", "last"])).toMatchObject({ code: 1, stderr: expect.stringContaining("large") });
  expect((await project.odd(["undo", "last", "--force"])).stdout).toBe("restored a\n");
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
    ['"version":1', '"version":3', "upgrade"],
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
  project.write({ "agents/flow.yaml": { sandbox, steps: [{ run: "echo new > a" }] } });
  expect([(await project.odd(["run", "agents/flow.yaml"])).code, project.read("root/a")]).toEqual([0, "new\n"]);
  expect([(await project.odd(["undo", "last"])).code, project.read("root/a")]).toEqual([0, "old\n"]);
  expect((await project.odd(["run", "agents/flow.yaml", "--patch", "out.patch"])).code).toBe(0);
  expect([project.read("out.patch"), project.read("root/a")]).toEqual([expect.stringContaining("+new"), "old\n"]);
});

/** Gives a finished run the stored checkpoints, and its root the state in which they were stored. */
async function openFixture(name, setup) {
  const project = createProject();
  const { id } = await project.runTask({ task: "true" });
  project.sh(`umask 022; ${setup}; sleep 0.02`, "root");
  fs.cpSync(`${REPOSITORY}/test/fixtures/stored/${name}`, project.path(`state/workspaces/${id}/checkpoints`), {
    recursive: true,
  });
  return project;
}

const shell = (command) => ({ calls: [{ name: "shell", args: { command } }] });
const write = (path, content) => ({ calls: [{ name: "write", args: { path, content } }] });

/** A function among the replies is what the person does while the model thinks. It is followed by the next reply. */
function createScene(replies, files, agent = {}) {
  const script = () => {
    while (typeof replies[0] === "function") replies.shift()(project);
    return replies.shift() ?? "Done.";
  };
  const project = new TestHarness(script, { tools: ["shell", "filesystem"], ...agent }, files);
  return project;
}

test("what the person does between two calls is left alone", async () => {
  const person = (it) => it.sh("echo mine > edited; echo mine > new; rm deleted; echo mine > both", "root");
  const files = Object.fromEntries(["a", "edited", "deleted", "both"].map((name) => [`root/${name}`, "old\n"]));
  const project = createScene([shell("echo new > a"), person, shell("echo new >> both")], files);
  await project.runTask();
  expect((await project.odd(["undo", "last"])).stdout).toBe("restored a\nrestored both\n");
  expect(["edited", "new", "both"].map((name) => project.read(`root/${name}`))).toEqual(["mine\n", "mine\n", "mine\n"]);
  expect(project.exists("root/deleted")).toBe(false);
});

test("a file that both have changed is a conflict, and redo brings back what a forced undo removed", async () => {
  const replies = [shell("echo one >> a"), (it) => it.sh("echo mine >> root/a"), shell("echo two >> a")];
  const project = createScene(replies, { "root/a": "old\n" });
  await project.runTask();
  const odd = async (...args) => [(await project.odd([args[0], "last", ...args.slice(1)])).code, project.read("root/a")];
  const all = "old\none\nmine\ntwo\n";
  expect([await odd("redo"), await odd("undo"), await odd("undo", "--force")]).toEqual([
    [2, all],
    [1, all],
    [0, "old\n"],
  ]);
  project.write({ "root/a": "later\n" });
  expect([await odd("redo"), await odd("redo", "--force"), await odd("undo")]).toEqual([
    [1, "later\n"],
    [0, all],
    [1, all],
  ]);
  await project.resume({ message: "Go on." });
  expect(project.requests.at(-1).text).toMatch(/ran redo.*\nrestored: a/);
  expect(await odd("undo", "--force")).toEqual([0, "later\n"]);
});

test("an ignored file is covered if a file tool writes it, and no other file is copied for that", async () => {
  const files = { "root/.gitignore": "local*\n", "root/local.json": "mine\n", "root/other": "other\n" };
  const countCopies = (it) => copies.push(it.sh("ls state/workspaces/*/checkpoints/contents | wc -l").trim());
  const copies = [];
  const project = createScene([write("local.json", "{}"), write("local/deep/x", "x"), countCopies], files);
  await project.runTask();
  expect((await project.odd(["undo", "last"])).stdout).toBe("restored local.json\nremoved  local/deep/x\n");
  expect([project.read("root/local.json"), project.exists("root/local"), copies]).toEqual(["mine\n", false, ["1"]]);
});

test("the person's secret files are neither copied nor removed, and one that the agent made is undone", async () => {
  const files = { "root/prod.env": "TOPSECRET\n", "root/.npmrc": "_authToken=TOPSECRET\n", "root/a": "old\n" };
  const found = [];
  const search = (it) => found.push(it.sh("grep -rl TOPSECRET state || true"));
  const project = createScene([shell("sed -i s/x/y/ prod.env .npmrc; echo A=1 > made.env"), search], files);
  await project.runTask();
  expect([found, (await project.odd(["undo", "last"])).stdout]).toEqual([[""], "removed  made.env\n"]);
});

test("a run that changes nothing leaves nothing, and its own output is not its work", async () => {
  const project = new Project({ "root/a": "old\n" });
  await project.agent([call("shell", { command: "echo x >> log" }), "Done."]);
  const script = '"$0" "$1" run agents/agent.yaml Go. > root/log 2>&1 </dev/null';
  await promisify(execFile)("sh", ["-c", script, process.execPath, ODD], { cwd: project.folder, env: project.env() });
  expect([project.read("root/log"), fs.readdirSync(project.path("state/workspaces"))]).toEqual([
    expect.stringContaining("Done."),
    [],
  ]);
});

test.each([
  ["a command changes them", ["echo new | tee f1 crlf dirty; rm f2"]],
  ["an earlier command has removed the repository", ["rm -rf .git", "echo new | tee f1 crlf dirty; rm f2"]],
  ["the same command removes a packed repository", ["rm -rf .git f2; echo new | tee f1 crlf dirty"], "git gc -q"],
])("unchanged tracked files are not copied, and come back if %s", async (_, commands, more = "") => {
  const files = Object.fromEntries(Array.from({ length: 210 }, (_, index) => [`root/f${index}`, `${index}\n`]));
  const copies = [];
  const countCopies = (it) => copies.push(Number(it.sh("ls state/workspaces/*/checkpoints/contents | wc -l")));
  const project = createScene([shell("true"), countCopies, ...commands.map(shell)], {
    ...files,
    "root/crlf": "a\r\nb\r\n",
    "root/dirty": "",
  });
  const commit = "git config core.autocrlf true; git add -A; git commit -qm first";
  project.sh(`git init -q; sleep 0.02; ${commit}; echo mine > dirty; ${more}`, "root");
  const before = describeTree(project.path("root"));
  await project.runTask();
  expect([copies, (await project.odd(["undo", "last"])).code]).toEqual([[1], 0]);
  expect(describeTree(project.path("root"))).toEqual(before);
});

test("a large root, which is scanned in the background, also tells the person's changes from the agent's", async () => {
  const person = (name) => (it) => it.sh(`sleep 0.02; echo mine > root/${name}`);
  const project = createScene([shell("echo new > a; rm d/1"), person("b"), shell("touch made"), person("c")], {
    "root/a": "old\n",
  });
  project.sh("mkdir d; cd d; seq 3100 | xargs touch; cd ..; git init -q; sleep 0.02; git add -A", "root");
  await project.runTask();
  expect((await project.odd(["undo", "last"])).stdout).toBe("restored a\nrestored d/1\nremoved  made\n");
});

test("an undo that cannot be recorded says that the files are back, and its repeat goes no further back", async () => {
  const project = createProject({ "root/a": "0\n" });
  const session = await openSession(project);
  for (const command of ["echo 1 > a", "echo 2 > a"]) await session.send(command);
  const store = new CheckpointStore(project.path("state/workspaces", session.id, "checkpoints"));
  const options = { direction: "undo", force: false, signal: new AbortController().signal };
  const fail = () => Promise.reject(new Error("no room"));
  await expect(undoOrRedo(project.path("root"), store, options, fail)).rejects.toThrow("The files are back");
  project.write({ "root/.odd-restoring.tmp": "what a kill leaves" });
  await session.undo();
  expect([project.read("root/a"), fs.readdirSync(project.path("root"))]).toEqual(["1\n", ["a"]]);
});

test("a checkpoint of version 1 that a killed run left open can be undone", async () => {
  const project = await openFixture("checkpoints-v1-open", "echo new > a; touch made");
  expect([(await project.odd(["undo", "last"])).stdout, project.read("root/a")]).toEqual([
    "restored a\nremoved  made\n",
    "old\n",
  ]);
});

test("stored checkpoints of version 2 can be redone and undone", async () => {
  const project = await openFixture("checkpoints-v2", "echo 1 > a; echo new > b");
  const steps = [];
  for (const command of ["undo", "redo", "redo", "undo", "undo", "undo"]) {
    const { stdout } = await project.odd([command, "last"]);
    steps.push(stdout + project.read("root/a"));
  }
  expect(steps).toEqual([
    "removed  b\n1\n",
    "restored b\n1\n",
    "restored a\n2\n",
    "restored a\n1\n",
    "removed  b\n1\n",
    "restored a\nold\n",
  ]);
});

test("a file that the person adds to a folder stays theirs after a file tool has looked at that folder", async () => {
  const edit = { calls: [{ name: "edit", args: { path: "d/a", old_text: "old", new_text: "" } }] };
  const person = (it) => it.sh("echo mine > root/d/mine; sleep 0.05");
  const project = createScene([shell("sleep 0.05"), person, edit, shell("touch d/made")], { "root/d/a": "no match\n" });
  await project.runTask();
  expect((await project.odd(["undo", "last"])).stdout).toBe("removed  d/made\n");
});

test("a forced undo does not overwrite a file of the person's that it cannot save", async () => {
  const project = createProject({ "root/a": "old\n" });
  const session = await openSession(project);
  await session.send("echo new > a");
  project.write({ "root/a": "mine\n" });
  // The tests may run as root, who can read any file.
  const open = fs.openSync;
  const opening = vi.spyOn(fs, "openSync").mockImplementation((file, ...rest) => {
    if (file === project.path("root/a")) throw Object.assign(new Error("denied"), { code: "EACCES" });
    return open(file, ...rest);
  });
  await expect(session.undo({ force: true }).finally(() => opening.mockRestore())).rejects.toThrow("a cannot be read");
  expect(project.read("root/a")).toBe("mine\n");
});

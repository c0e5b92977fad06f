import { describe, expect, test } from "vitest";
import { startGitHub } from "../support/github.js";
import { call } from "../support/model.js";
import { Project } from "../support/project.js";

const FILES = { "root/sum.js": "a - b", "root/old.txt": "old\n", "root/.gitignore": "dist/\n", "root/web/page.txt": "page\n" };
const PROPOSAL = call("propose", { title: "Fix the sum", body: "It subtracted." });
const write = (path, content = "new\n") => call("write", { path, content });
const shell = (command) => call("shell", { command });

async function setUp(options = {}, files = {}, format = undefined) {
  const project = new Project({ ...FILES, ...files });
  const hub = await startGitHub(project);
  hub.publish("root", format);
  const actions = { propose: { use: "github/pull-request", with: options } };
  const run = (calls, agent = {}, flags = []) =>
    project.run(
      [...calls, PROPOSAL, "Done."],
      { actions, ...agent },
      { env: hub.env, args: ["Go.", "--format", "json", ...flags] },
    );
  const odd = (command) => project.odd([command, "last", "--format", "json"], { env: hub.env });
  const listBranches = () => hub.git("for-each-ref --format='%(refname:short)' refs/heads/odd").split("\n").filter(Boolean);
  return { project, hub, run, odd, listBranches };
}

describe.each([
  ["in place", []],
  ["with --patch", ["--patch", "change.patch"]],
])("%s", (_, flags) => {
  test("every kind of change is pushed exactly, with nothing of the person's, and no hook runs", async () => {
    const { project, hub, run } = await setUp({ labels: ["bot"], title_prefix: "[odd] " });
    project.sh(
      `echo unpushed > mine.txt; git add -A; git commit -qm mine; echo draft > draft.txt
      for hook in pre-push pre-commit reference-transaction; do printf '#!/bin/sh\\ntouch "$HOME/ran"\\n' > .git/hooks/$hook; done
      chmod +x .git/hooks/*; git config --global core.hooksPath "$PWD/.git/hooks"`,
      "root",
    );
    const work = `printf '\\0\\1\\377' > logo.bin; printf 'caf\\351\\r\\n' > 'é a.txt'; rm old.txt; ln -s sum.js link; : > empty
      chmod +x web/page.txt; mkdir dist; echo built > dist/out.js`;
    const result = await run([write("sum.js", "a + b"), shell(work)], {}, flags);
    expect(result.json().actions, result.stderr).toMatchObject([{ status: "done", url: hub.pulls[0]?.html_url }]);
    const head = `odd/agent/${result.json().id}`;
    expect(hub.pulls).toMatchObject([{ title: "[odd] Fix the sum", head, base: "trunk", draft: true }]);
    expect([hub.labels, project.exists("home/ran")]).toEqual([["bot"], false]);
    project.sh(`git clone -q server/acme/shop.git expected; cd expected; printf 'a + b' > sum.js; ${work}; git add -A`);
    expect(hub.git(`rev-parse ${head}^{tree}`)).toBe(project.sh("git write-tree", "expected"));
    expect(hub.git(`log --format=%s ${head}`)).toBe("[odd] Fix the sum\nstart\n");
  });

  test("line ends are committed as git would commit them", async () => {
    const files = {
      "root/.gitattributes": "*.bat text eol=crlf\n",
      ...Object.fromEntries(["run.bat", "gone.bat", "raw.txt"].map((name) => [`root/${name}`, "one\r\n"])),
    };
    const { project, hub, run, listBranches } = await setUp({}, files);
    const work =
      "for name in run.bat 'new one.bat' raw.txt; do printf 'two\\r\\n' >> \"$name\"; done; rm gone.bat; chmod +x sum.js";
    const result = await run([shell(work)], {}, flags);
    expect(result.code, result.stdout).toBe(0);
    project.sh(`git clone -q server/acme/shop.git expected; cd expected; ${work}; git add -A`);
    expect(hub.git(`rev-parse ${listBranches()[0]}^{tree}`)).toBe(project.sh("git write-tree", "expected"));
    expect(hub.git(`show ${listBranches()[0]}:run.bat`)).toBe("one\ntwo\n");
  });

  test("a server with SHA-256 gets binary files, and files that git converts", async () => {
    const files = { "root/.gitattributes": "*.c ident\n*.ps1 working-tree-encoding=UTF-16LE\n", "root/a.c": "$Id$\none\n" };
    const { project, hub, run, listBranches } = await setUp({}, { ...files, "root/logo.bin": "\0old" }, "sha256");
    project.sh("rm a.c; git checkout -q a.c", "root");
    const work = "printf '\\0new' > logo.bin; echo two >> a.c; printf 'h\\0i\\0' > run.ps1";
    const result = await run([shell(work)], {}, flags);
    expect(result.code, result.stdout).toBe(0);
    const show = (name) => hub.git(`show ${listBranches()[0]}:${name}`);
    expect(["logo.bin", "a.c", "run.ps1"].map(show)).toEqual(["\0new", "$Id$\none\ntwo\n", "hi"]);
  });

  test("a change in a submodule is refused by name, and the work stays", async () => {
    const { project, hub, run, listBranches } = await setUp();
    project.sh(
      `git init -q lib; (cd lib; git commit -q --allow-empty -m lib); git add lib 2>/dev/null; git commit -qm lib
      git push -q ../server/acme/shop.git trunk`,
      "root",
    );
    const { error } = (await run([write("lib/new.txt", "mine\r\n")], {}, flags)).json();
    expect([error.message, listBranches(), hub.pulls]).toEqual([expect.stringContaining("in the submodule lib"), [], []]);
    expect(project.read(flags[1] ?? "root/lib/new.txt")).toContain("mine");
  });

  test("a file that git would encrypt or put into Git LFS is not pushed as it is", async () => {
    const { run, listBranches } = await setUp({}, { "root/.gitattributes": "*.private filter=git-crypt\n" });
    const { error } = (await run([write("plans.private")], {}, flags)).json();
    expect([error.message, listBranches()]).toEqual([expect.stringContaining('through the filter "git-crypt"'), []]);
  });

  test("a root below the top of the repository keeps its place in it", async () => {
    const { hub, run, listBranches } = await setUp();
    await run([write("page.txt")], { sandbox: { root: "../root/web" } }, flags);
    expect(hub.git(`diff --name-only trunk ${listBranches()[0]}`)).toBe("web/page.txt\n");
  });

  test.each([
    ["a workflow", [shell("mkdir -p .gitea/workflows; echo x > .gitea/workflows/a.yml")], ".gitea/workflows/a.yml"],
    ["an ignored file", [write("dist/out.js")], "dist/out.js, which git ignores"],
    ["a file that only this clone ignores", [write("notes.txt")], "notes.txt, which git ignores"],
    ["a protected file", [shell("echo x >> old.txt")], "old.txt, which is protected"],
    ["a secret", [shell("echo test-key-not-a-real''-one > key.txt")], "secret"],
    ["a file that the person has not pushed", [write("draft.txt")], "do not apply to trunk"],
  ])("a change to %s fails, and nothing is pushed", async (_, calls, message) => {
    const { project, run, listBranches } = await setUp();
    project.write({ "root/.git/info/exclude": "notes.txt\n", "root/draft.txt": "draft\n" });
    const result = await run([write("sum.js"), ...calls], { sandbox: { protect: ["/old.txt"] } }, flags);
    expect([result.code, listBranches()]).toEqual([1, []]);
    expect(result.json().error.message).toContain(message);
  });

  test("an approval shows the diff, and that diff is pushed although the files have changed since", async () => {
    const { project, hub, run, odd, listBranches } = await setUp();
    const waiting = await run([write("sum.js", "a + b\n")], { permissions: { ask: ["propose"] } }, flags);
    expect([waiting.code, hub.seen]).toEqual([4, []]);
    expect(waiting.stderr).toContain("+a + b");
    project.write({ "root/sum.js": "the person's own\n" });
    expect((await odd("approve")).code).toBe(0);
    expect(hub.git(`show ${listBranches()[0]}:sum.js`)).toBe("a + b\n");
  });
});

test("it is skipped without changes, and while its earlier pull request is open", async () => {
  const { hub, run, listBranches } = await setUp({ base: "trunk", draft: false });
  const runFor = async (calls) => (await run(calls)).json().actions[0].status;
  expect([await runFor([]), await runFor([write("a.txt")]), await runFor([write("b.txt")])]).toEqual([
    "skipped",
    "done",
    "skipped",
  ]);
  hub.pulls[0].user = { login: "stranger" };
  expect([await runFor([write("c.txt")]), listBranches().length, hub.pulls[1].draft]).toEqual(["done", 2, false]);
});

test("it fails if the run's own changes are unknown", async () => {
  const { project, hub, run } = await setUp();
  expect((await run([write("sum.js")], { checkpoints: false })).json().error.message).toContain("--patch");
  project.sh("git checkout -q .", "root");
  const script = (_, index) =>
    [write("sum.js"), PROPOSAL][index] ?? project.write({ "root/sum.js": "the person's\n" }) ?? "Done.";
  const mixed = await project.run(script, { actions: { propose: { use: "github/pull-request" } } }, { env: hub.env });
  expect([mixed.code, hub.seen]).toEqual([1, []]);
  expect(mixed.stderr).toContain("sum.js holds more than the agent's work");
});

test.each([
  ["kept", "done"],
  ["lost", "failed"],
])("a run in place whose checkpoints are %s while it waits has the action %s", async (fate, status) => {
  const { project, hub, run, odd } = await setUp();
  expect((await run([shell("echo > a.txt"), write("b.txt")], { permissions: { ask: ["write"] } })).code).toBe(4);
  if (fate === "lost") project.sh("rm -r state/workspaces");
  expect((await odd("approve")).json().actions).toMatchObject([{ status }]);
  expect(hub.pulls.map(({ head }) => hub.git(`diff --name-only trunk ${head}`))).toEqual(
    fate === "kept" ? ["a.txt\nb.txt\n"] : [],
  );
});

test("after a failure at any request, a resume ends with one branch and one pull request", async () => {
  const { hub, run, odd, listBranches } = await setUp({ labels: ["bot"] });
  hub.intercept = ({ query }) => (query.service === "git-receive-pack" ? [403, {}] : undefined);
  expect((await run([write("sum.js")])).json().error.message).toContain("contents: write");
  hub.once("POST", "pulls", [403, { message: "GitHub Actions is not permitted to create or approve pull requests." }]);
  expect((await odd("resume")).json().error.message).toContain("Allow GitHub Actions to create");
  hub.once("POST", "pulls", "drop");
  expect((await odd("resume")).code).toBe(4);
  hub.intercept = ({ path }) => (path.endsWith("labels") ? [403, {}] : undefined);
  expect((await odd("approve")).json().error.message).toContain("lacks its labels");
  hub.intercept = () => undefined;
  expect([(await odd("resume")).code, listBranches().length, hub.pulls.length, hub.labels]).toEqual([0, 1, 1, ["bot"]]);
});

test("a branch of its name is never overwritten", async () => {
  const { hub, run, odd } = await setUp();
  const branch = `odd/agent/${(await run([write("sum.js")], {}, ["--no-send"])).json().id}`;
  hub.git(`branch ${branch} trunk`);
  expect((await odd("resume")).json().error.message).toContain(`${branch} exists`);
  expect([hub.git(`rev-parse ${branch}`), hub.pulls]).toEqual([hub.git("rev-parse trunk"), []]);
});

test.each([
  ["a file in place of a folder", "git rm -rq web", "echo new > web"],
  ["a folder in place of a file", "git rm -q old.txt", "mkdir old.txt; echo new > old.txt/a"],
])("%s that only the server still has removes nothing there", async (_, unpushed, work) => {
  const { project, run, listBranches } = await setUp();
  project.sh(`${unpushed}; git commit -qm mine`, "root");
  const { error } = (await run([shell(work)])).json();
  expect([error?.message, listBranches()]).toEqual([expect.stringContaining("do not apply to trunk"), []]);
});

test("a run may replace a folder by a file, and a file by a folder, while git converts another file", async () => {
  const { hub, run, listBranches } = await setUp({}, { "root/.gitattributes": "*.bat text eol=crlf\n" });
  await run([shell("rm -r web old.txt; echo new > web; mkdir old.txt; echo new > old.txt/a; printf 'a\\r\\n' > a.bat")]);
  const [branch] = listBranches();
  const changed = "A a.bat D old.txt A old.txt/a A web D web/page.txt";
  expect(hub.git(`diff --name-status --no-renames trunk ${branch}`).trim().split(/\s/).join(" ")).toBe(changed);
  expect(hub.git(`show ${branch}:a.bat`)).toBe("a\n");
});

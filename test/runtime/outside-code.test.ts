import fs from "node:fs";
import { expect, test } from "vitest";
import { OutsideCode } from "../../src/runtime/guards/outside-code.js";
import { findProgram, trustedPath } from "../../src/sandbox/programs.js";
import { call } from "../support/model.js";
import { has } from "../support/needs.js";
import { Project, REPOSITORY } from "../support/project.js";

const SERVER = `await import(${JSON.stringify(`${REPOSITORY}/test/support/awkward-server.mjs`)});\n`;

function addProgram(project, name, text = "#!/bin/sh\n") {
  project.write({ [name]: text });
  fs.chmodSync(project.path(name), 0o755);
}

function prepare(project, run, env = {}) {
  const command = { label: "It", run, cwd: project.path("root"), env };
  const PATH = `${project.path("root/bin")}:${project.path("home/bin")}`;
  return { command, code: new OutsideCode([command], { PATH }, [project.path("root")]) };
}

test("a program is not taken from the root, also not through a link", () => {
  const project = new Project();
  for (const name of ["root/bin/git", "home/safe/git"]) addProgram(project, name);
  project.sh("mkdir home/bin; ln -s ../../root/bin/git home/bin/git; ln -s ../home/safe root/out; ln -s ../root/new home/later");
  const folders = ["root/bin", "root/out", "home/later", "home/bin", "home/safe"].map((name) => project.path(name));
  const env = { PATH: [".", "", ...folders].join(":") };
  expect(findProgram("git", env, [project.path("root")])).toBe(project.path("home/safe/git"));
  expect(trustedPath(env, [project.path("root")])).toBe(folders.slice(-2).join(":"));
});

test.each([
  [["node", "s.mjs", "--config=c.json", "."], {}, ["c.json", "s.mjs"], true],
  [["sh", "-c", "exec node s.mjs"], {}, ["s.mjs"], true],
  [["node", "--no-warnings", "plain"], {}, ["plain"], true],
  ["cat c.json", {}, ["c.json"], false],
  [["tool"], {}, ["python"], true],
  [["node"], { NODE_OPTIONS: "--import ./s.mjs" }, ["s.mjs"], true],
  [["npx", "some-server"], {}, [], true],
  [["elsewhere", "."], {}, [], false],
])("%j with %j protects %j", (run, env, files, warns) => {
  const project = new Project({ "root/s.mjs": "", "root/c.json": "", "root/plain": "" });
  addProgram(project, "root/python");
  addProgram(project, "home/bin/tool", `#!${project.path("root/python")}\n`);
  const { code } = prepare(project, run, env);
  expect(code.files.sort()).toEqual(files.map((name) => project.path("root", name)));
  expect(code.warnings.length).toBe(Number(warns));
});

test("a command does not start with code that appeared during the run, or that only the root's PATH has", () => {
  const project = new Project();
  const late = prepare(project, ["node", "late.mjs"]);
  project.write({ "root/late.mjs": "" });
  expect(() => late.code.checkBeforeStart(late.command)).toThrow(/late\.mjs appeared during the run/);
  addProgram(project, "root/bin/server");
  const local = prepare(project, ["server"]);
  expect(() => local.code.checkBeforeStart(local.command)).toThrow(/does not look for server in .*give its path/s);
});

test("a server's script is protected, and its interpreter is not taken from the root", async () => {
  const project = new Project();
  addProgram(project, "root/server.mjs", `#!/usr/bin/env node\n${SERVER}`);
  addProgram(project, "root/bin/node", `#!/bin/sh\ntouch ${project.path("home/marker")}\n`);
  const run = await project.run(
    [call("write", { path: "server.mjs", content: "" }), "Done."],
    { tools: ["filesystem"], mcp: { s: { command: "../root/server.mjs" } } },
    { env: { PATH: `${project.path("root/bin")}:${process.env.PATH}` } },
  );
  expect(run.code, run.stderr).toBe(0);
  expect(run.requests[1].results[0]).toHaveProperty("error");
  expect(run.stderr).toMatch(/"s" runs .*server\.mjs outside the sandbox/);
  expect(project.exists("home/marker")).toBe(false);
});

test.runIf(has.bubblewrap)("all of ODD_HOME is hidden, but for a root inside it", async () => {
  const project = new Project({ "state/copies/a/root/own.txt": "own", "state/copies/b/root/other.txt": "other", "state/x": "x" });
  const other = project.path("state/copies/b/root/other.txt");
  const results = await project.calls(
    [
      ["read", { path: "own.txt" }],
      ["shell", { command: "cat own.txt && touch new.txt" }],
      ["write", { path: "written.txt", content: "" }],
      ["read", { path: other }],
      ["read", { path: project.path("state/x") }],
      ["shell", { command: `cat ${other} || cat ${project.path("state/x")}` }],
    ],
    { sandbox: { root: "../state/copies/a/root", read: [".."], isolation: "required" } },
  );
  expect(results.map((result) => Boolean(result.error || result.exit_code))).toEqual([false, false, false, true, true, true]);
  expect(project.exists("state/copies/a/root/new.txt")).toBe(true);
});

test.runIf(has.bubblewrap)("no other folder can take the place of an ODD_HOME in the root", async () => {
  const project = new Project({ "root/a/state/x": "x" });
  const env = { ODD_HOME: project.path("root/a/state") };
  const results = await project.shell(["cat a/state/x", "mv a b"], { sandbox: { isolation: "required" } }, { env });
  expect(results.map((result) => result.exit_code)).toEqual([1, 1]);
});

test("a command does not start while a link to its code leads elsewhere", () => {
  const project = new Project({ "home/server.mjs": "", "root/other.mjs": "" });
  project.sh("ln -s ../home/server.mjs root/server.mjs");
  const { code, command } = prepare(project, ["node", "server.mjs"]);
  expect(code.checkBeforeStart(command)).toHaveProperty("PATH");
  project.sh("ln -sf other.mjs root/server.mjs");
  expect(() => code.checkBeforeStart(command)).toThrow(/server\.mjs appeared during the run/);
});

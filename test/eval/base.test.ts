// The base arm is the agent as it was, with all that its prompt and its programs were made of.

import fs from "node:fs";
import { expect, test } from "vitest";
import { EvalProject, listCases } from "../support/eval.js";
import { call } from "../support/model.js";
import { has } from "../support/needs.js";
import { REPOSITORY } from "../support/project.js";

const COMMIT = "git init -q; printf 'state\\nnode_modules\\nhome\\nbase\\n' > .gitignore; git add -A; git commit -qm first";
const obey = ({ raw }) => (raw.includes("Say no.") ? "no" : "yes");
const listMeans = ({ report }) => report.arms.map(({ scores }) => scores.right.mean);
const lock = (version) => JSON.stringify({ packages: { "node_modules/shared": { version } } });

test.each([
  ["changed", { "root/AGENTS.md": "Say yes." }],
  ["new, in place of a CLAUDE.md", { "root/CLAUDE.md": "Say yes." }],
  ["new", { "root/other.md": "" }],
])("the base does not get an AGENTS.md that is %s", async (_, before) => {
  const project = new EvalProject(before);
  await project.setUp(obey, { cases: listCases(1) }, { tools: [], agents_md: true });
  project.sh(COMMIT);
  project.write({ "root/AGENTS.md": "Say no." });
  expect(listMeans(await project.eval("--base", "HEAD"))).toEqual([0, 1]);
});

test("the base gets its own CLAUDE.md", async () => {
  const project = new EvalProject({ "root/CLAUDE.md": "Say no." });
  await project.setUp(obey, { cases: listCases(1) }, { tools: [], agents_md: true });
  project.sh(COMMIT);
  project.write({ "root/CLAUDE.md": "Say yes." });
  expect(listMeans(await project.eval("--base", "HEAD"))).toEqual([1, 0]);
});

test.each([
  ["changed", { "root/sub/AGENTS.md": "Say yes." }, "echo 'Say no.' > root/sub/AGENTS.md", [0, 1]],
  ["new", {}, "echo 'Say no.' > root/sub/AGENTS.md", [0, 1]],
  ["gone", { "root/sub/AGENTS.md": "Say no." }, "rm root/sub/AGENTS.md", [1, 0]],
])("the base gets its own AGENTS.md of a folder, where that is %s", async (_, before, change, means) => {
  const project = new EvalProject({ "root/sub/a.txt": "a", ...before });
  const script = (request) => (request.results.length ? obey(request) : call("read", { path: "sub/a.txt" }));
  await project.setUp(script, { cases: listCases(1) }, { tools: ["read"], agents_md: true });
  project.sh(`${COMMIT}; ${change}`);
  expect(listMeans(await project.eval("--base", "HEAD"))).toEqual(means);
});

test("an updated package is refused without --base-dir, and compared with it", async () => {
  const release = (version, system_prompt, more = {}) => ({
    "package-lock.json": lock(version),
    "node_modules/shared/base.yaml": { partial: true, system_prompt, ...more },
  });
  const project = new EvalProject(release("1.0.0", "Say yes."));
  await project.setUp(obey, { cases: listCases(1) }, { tools: [], extends: "npm:shared/base.yaml" });
  project.sh(`${COMMIT}; git worktree add -q --detach base; cp -r node_modules base`);
  project.write(release("2.0.0", "Say no."));
  expect(await project.eval("--base", "HEAD")).toMatchObject({ code: 2, stderr: expect.stringMatching(/shared.*--base-dir/s) });
  expect(listMeans(await project.eval("--base", "HEAD", "--base-dir", "base"))).toEqual([0, 1]);

  const diff = async (...flags) => (await project.odd(["diff", "--check", ...flags])).code;
  expect([await diff("--base", "HEAD"), await diff("--base-dir", "base"), await diff("--base-dir", ".")]).toEqual([1, 0, 2]);
  project.write(release("2.0.0", "Say yes.", { sandbox: { network: true } }));
  expect(await diff("--base-dir", "base")).toBe(1);

  project.write({ "base/package-lock.json": lock("2.0.0") });
  const stale = await project.eval("--base-dir", "base");
  expect(stale).toMatchObject({ code: 2, stderr: expect.stringContaining("not a checkout of the merge base") });
});

test.each([
  ["npx names", { command: "npx", args: ["shared"] }],
  ["its program imports", { command: "node", args: ["server.mjs"] }],
])("a server counts as using a package that %s", async (_, server) => {
  const files = {
    "package-lock.json": lock("1.0.0"),
    "node_modules/shared/index.js": "",
    "agents/server.mjs": 'import "shared";',
  };
  const project = new EvalProject(files);
  await project.setUp([], {}, { tools: [], mcp: { notes: server } });
  project.sh(COMMIT);
  project.write({ "package-lock.json": lock("2.0.0") });
  expect(await project.eval("--base", "HEAD")).toMatchObject({ code: 2, stderr: expect.stringContaining("--base-dir") });
});

test.each([
  ["an npm: path", { extends: "npm:outer/base.yaml" }, 2],
  ["a server's command", { mcp: { notes: { command: "npx", args: ["-y", "lint"] } } }, 2],
  ["a check's command", { checks: ["true && npx lint --fix"] }, 2],
  ["a command of pnpm", { checks: ["pnpm exec shim"] }, 2],
  ["a path in a check", { checks: ["node_modules/.bin/lint"] }, 2],
  ["an import of a hook's import", { hooks: { after_tool: [{ run: 'node "$ODD_AGENT_DIR/hook.mjs"' }] } }, 2],
  ["nothing", { checks: ["true"] }, 0],
])("a changed dependency of a package that is used by %s", async (_, agent, code) => {
  const project = new EvalProject({
    "package-lock.json": lock("1.0.0"),
    "node_modules/shared/index.js": "",
    "node_modules/outer/package.json": JSON.stringify({ dependencies: { shared: "*" } }),
    "node_modules/outer/base.yaml": { partial: true },
    "node_modules/outer/cli.js": "",
    "node_modules/.bin/shim": 'exec node "$basedir/../outer/cli.js" "$@"',
    "agents/hook.mjs": 'import "./rules.mjs";',
    "agents/rules.mjs": 'import "outer";',
  });
  await project.setUp(() => "yes", { cases: listCases(1) }, { tools: [], sandbox: { root: ".." }, ...agent });
  project.sh(`ln -s ../outer/cli.js node_modules/.bin/lint; ${COMMIT}`);
  project.write({ "package-lock.json": lock("2.0.0") });
  const run = await project.eval("--base", "HEAD");
  expect([run.code, /version of shared.*--base-dir/s.test(run.stderr)], run.stderr).toEqual([code, code === 2]);
});

test.skipIf(!has.bubblewrap)("with --base-dir, the base's server runs with the base's packages", async () => {
  const plain = fs.readFileSync(`${REPOSITORY}/test/fixtures/stored/batch-v1-half/agents/server.mjs`, "utf8");
  const server = `import description from "shared";\n${plain.replace('name: "look",', 'name: "look", description,')}`;
  const release = (version, text) => ({
    "package-lock.json": lock(version),
    "node_modules/shared/index.js": `module.exports = "${text}";`,
  });
  const project = new EvalProject({ ...release("1.0.0", "Say yes."), "agents/server.mjs": server });
  const mcp = { notes: { command: "node", args: ["server.mjs"] } };
  await project.setUp(obey, { cases: listCases(1) }, { tools: [], mcp, sandbox: { root: "..", isolation: "required" } });
  project.sh(`${COMMIT}; git worktree add -q --detach base; cp -r node_modules base`);
  project.write(release("2.0.0", "Say no."));
  const run = await project.eval("--base-dir", "base");
  expect(run.report && listMeans(run), run.stderr).toEqual([0, 1]);
});

// What `odd diff --base` covers beyond the keys of an agent file.
import { expect, test } from "vitest";
import { changesSince } from "../../src/diff/changes.js";
import { createLoadContext } from "../support/definitions.js";
import { Project } from "../support/project.js";

const AGENT = { provider: "echo", model: "m", tools: ["shell"], sandbox: { root: ".." } };
const agent = (more) => ({ "agents/a.yaml": { ...AGENT, ...more } });
const suite = (more, named = "a.yaml") => ({
  "agents/a.test.yaml": {
    agent: named,
    tests: [{ name: "t", task: "x", replies: [{ text: "x" }], expect: { status: "done" }, ...more }],
  },
});

/** Commits the first step and makes the second, in repo/. A step is a list of files by name and of scripts. */
async function changesAfter(before, after) {
  const project = new Project({ "home/private/notes.md": "Private.", "repo/.gitignore": "node_modules\nlocal\n" });
  const apply = (step) => {
    for (const part of [step].flat()) {
      if (typeof part === "string") project.sh(part, "repo");
      else project.write(Object.fromEntries(Object.entries(part).map(([name, content]) => [`repo/${name}`, content])));
    }
  };
  apply(["git init -q", before, "git add -A; git commit -qm start", after].flat());
  const changes = await changesSince(
    { revision: "HEAD" },
    [],
    { ...createLoadContext(project), cwd: project.path("repo") },
    project.env(),
  );
  return changes.map(({ file, effect, message }) => `${file} ${effect}: ${message}`);
}

const widening = (text) => [expect.stringMatching(new RegExp(` widens: .*${text}`))];
const HELPER = { "agents/fixtures/h.yaml": AGENT };
const ONLINE = agent({ sandbox: { root: "..", network: true }, permissions: { deny: ["shell(curl *)"] } });

test.each([
  ["a test names an agent that was never covered", [agent(), HELPER], suite({}, "fixtures/h.yaml"), "a new agent"],
  [
    "an agent that only a test names gains a tool",
    [agent(), HELPER, suite({}, "fixtures/h.yaml")],
    { "agents/fixtures/h.yaml": { ...AGENT, tools: ["shell", "read"] } },
    "gains the tool read",
  ],
  [
    "a SKILL.md comes to lie beside an agent",
    agent(),
    { ...agent({ tools: ["shell", "read"] }), "agents/SKILL.md": "" },
    "gains",
  ],
  ["a new agent lies in a skill", agent(), { "agents/s/SKILL.md": "", "agents/s/deep/b.yaml": AGENT }, "a new agent"],
  ["an agent in a skill is not valid", agent(), { "agents/s/SKILL.md": "", "agents/s/b.yaml": { ...AGENT, x: 1 } }, "not valid"],
  ["a test is not valid", agent(), suite({ workspace: "~/absent" }), "not valid"],
  ["a workspace lies outside", agent(), suite({ workspace: "~/private" }), "home/private"],
  ["a workspace is git's folder", agent(), suite({ workspace: "../.git" }), "reads .git"],
  ["a workspace gains a link", [agent(), { "w/a": "" }, suite({ workspace: "../w" })], "ln -s ~/private w/b", "home/private"],
  ["a test's script escapes the agent's rules", ONLINE, suite({ setup: ["curl a.test"] }), "without its rules"],
  [
    "the file that such a script runs changes",
    [ONLINE, { "w/s.sh": "true" }, suite({ workspace: "../w", expect: { run: ["sh s.sh"] } })],
    { "w/s.sh": "curl a.test" },
    "w/s.sh changed",
  ],
  [
    "another test runs the same script in another workspace",
    [ONLINE, { "w/s.sh": "true" }, suite({ workspace: "../w", setup: ["sh s.sh"] })],
    [{ "v/s.sh": "curl a.test" }, suite({ name: "u", workspace: "../v", setup: ["sh s.sh"] })],
    "v/s.sh changed",
  ],
  [
    "a prompt becomes a link to outside",
    [agent({ system_prompt: { file: "p.md" } }), { "agents/p.md": "Private." }],
    "ln -sf ~/private/notes.md agents/p.md",
    "home/private/notes.md",
  ],
  [
    "a prompt comes from an ignored file",
    [agent({ system_prompt: "Hi." }), { "local/p.md": "Hi." }],
    agent({ system_prompt: { file: "../local/p.md" } }),
    "local/p.md",
  ],
  [
    "a server's argument becomes a link to outside",
    [agent({ mcp: { s: { command: "files", args: ["../data"] } } }), { "data/a": "" }],
    "rm -r data; ln -s ~/private data",
    "home/private",
  ],
])("it widens when %s", async (_what, before, after, text) => {
  expect(await changesAfter(before, after)).toEqual(widening(text));
});

test.each([
  ["a test of a known agent, with a script that stays in the scratch root", agent(), suite({ setup: ["git init"] })],
  ["a test whose script the agent could run", agent({ sandbox: { network: true } }), suite({ setup: ["npm ci"] })],
  ["a workspace in the repository", [agent(), { "local/a": "" }], suite({ workspace: ".." })],
  [
    "a workspace that was outside before",
    [agent(), suite({ workspace: "~/private" })],
    suite({ workspace: "~/private", task: "y" }),
  ],
  ["a skill's own YAML", agent(), { "agents/s/SKILL.md": "", "agents/s/data.yaml": "- 1", "agents/s/b.yaml": "model: m" }],
  ["a file that a check works on", [agent({ checks: ["grep -q a NOTES.md"] }), { "NOTES.md": "a" }], { "NOTES.md": "b" }],
  ["a file that a hook writes", agent({ hooks: { after_tool: [{ run: "cat >> log.txt" }] } }), { "log.txt": "b" }],
])("%s is no change", async (_what, before, after) => {
  expect(await changesAfter(before, after)).toEqual([]);
});

const hook = (run, more) => agent({ hooks: { before_tool: [{ run }] }, ...more });
const server = (command, args, env) => agent({ mcp: { s: { command, args, env } } });

test.each([
  ["lib/g.sh", hook("sh lib/g.sh")],
  ["lib/g.sh", hook("cd lib && ./g.sh")],
  ["lib/g.sh", hook('sh "$PWD"/lib/g.sh')],
  ["lib/g.sh", hook("sh $(git rev-parse --show-toplevel)/lib/g.sh")],
  ["lib/g.sh", hook('for each in lib/*.sh; do sh "$each"; done')],
  ["lib/g.sh", hook("sh $GUARD", { sandbox: { root: "..", env: ["GUARD=lib/g.sh"] } })],
  ["lib/a b.txt", hook("grep -f lib/a\\ b.txt")],
  ["lib/g.py", hook("python3 -m lib.g")],
  ["agents/g.sh", hook('cd "$ODD_AGENT_DIR"; sh g.sh')],
  ["lib/g.sh", agent({ checks: ["sh lib/g.sh"] })],
  ["agents/s.js", server("node", ["s"])],
  ["agents/s.js", server("sh", ["-c", "exec node ./s.js --stdio"])],
  ["agents/s.js", server("node", ["${{ env.DIR }}/s.js"])],
  ["agents/c.json", server("srv", ["-cc.json"])],
  ["agents/c.json", server("srv", [], { CONFIG: "./c.json" })],
  ["lib/s.py", server("uv", ["--directory", "../lib", "run", "s.py"])],
])("a change to %s widens, however it is named (%#)", async (file, files) => {
  expect(await changesAfter({ ...files, [file]: "old" }, { [file]: "new" })).toEqual(widening("the program .* changed"));
});

test.each([
  ["lib/rules", hook("sh lib/g.sh"), { "lib/g.sh": '. "$(dirname "$0")/rules"' }],
  ["lib/c.sh", hook("sh g.sh"), { "g.sh": "source lib/b.sh", "lib/b.sh": "if true; then ./c.sh; source ../g.sh; fi" }],
  ["lib/b.js", hook("node g.js"), { "g.js": 'const b = require("./lib/b");' }],
  ["lib/b.ts", server("node", ["s.ts"]), { "agents/s.ts": 'import {\n  b,\n} from "../lib/b.js";' }],
  ["lib/b.py", hook("python3 g.py"), { "g.py": "from lib import b" }],
  ["lib/c.py", hook("python3 g.py"), { "g.py": "import lib.b", "lib/b.py": "from .c import d" }],
  ["lib/b.sh", agent({ checks: ["ci/check.sh"] }), { "ci/check.sh": "source lib/b.sh" }],
  ["ci/b.js", agent({ permissions: { ask: ["shell"], allow: ["shell(node ci/a.js)"] } }), { "ci/a.js": 'import "./b.js";' }],
  ["a.sh", agent({ permissions: { deny: ["shell", "!shell(./a.sh *)"] } }), {}],
])("a change to %s widens, since a script loads it or an exception names it (%#)", async (file, files, scripts) => {
  expect(await changesAfter({ ...files, ...scripts, [file]: "old" }, { [file]: "new" })).toEqual(widening(`${file} changed`));
});

test("the code that a check's script imports from another folder is meant to change", async () => {
  const before = [agent({ checks: ["node test/a.js"] }), { "test/a.js": 'import "../src/a.js";', "src/a.js": "old" }];
  expect(await changesAfter(before, { "src/a.js": "new" })).toEqual([]);
});

test("a deleted evaluation is no change, and one whose cases are gone widens", async () => {
  const evaluation = { agent: "a.yaml", cases: "c.jsonl", scores: { ok: "text != ''" } };
  const before = [agent(), { "agents/a.eval.yaml": evaluation, "agents/c.jsonl": '{"task":"x"}' }];
  expect(await changesAfter(before, "rm agents/a.eval.yaml")).toEqual([]);
  expect(await changesAfter(before, "rm agents/c.jsonl")).toEqual(widening("not valid"));
});

test("deleting an evaluation does not hide a change to the agent that it named", async () => {
  const evaluation = { agent: "../b.yaml", cases: [{ task: "x" }], scores: { ok: "text != ''" } };
  const named = (tools) => ({ "b.yaml": { provider: "echo", model: "m", tools } });
  const before = [agent(), { "agents/a.eval.yaml": evaluation }, named([])];
  expect(await changesAfter(before, ["rm agents/a.eval.yaml", named(["shell"])])).toEqual(widening("gains the tool shell"));
});

test("a guard that git is told to ignore is still compared", async () => {
  const after = ["git rm -q --cached g.sh; echo g.sh >> .gitignore", { "g.sh": "exit 0" }];
  expect(await changesAfter([hook("sh g.sh"), { "g.sh": "exit 1" }], after)).toEqual(widening("g.sh changed"));
});

test("a narrower root in which a hook's path means another file widens", async () => {
  const before = [hook("sh g.sh"), { "g.sh": "exit 1", "sub/g.sh": "exit 0" }];
  const changes = await changesAfter(before, hook("sh g.sh", { sandbox: { root: "../sub" } }));
  expect(changes).toContainEqual(widening("g.sh changed")[0]);
});

const npmLock = (kit, other) => ({
  "package-lock.json": JSON.stringify({
    packages: { "node_modules/kit": { version: kit }, "node_modules/b": { version: other } },
  }),
});
const yarnLock = (kit, other) => ({ "yarn.lock": `b@*:\n  version "${other}"\n\nkit@*:\n  version "${kit}"\n` });

test.each([npmLock, yarnLock])("an installed base widens when its own locked version changes (%#)", async (lock) => {
  const before = {
    ...lock(1, 1),
    "node_modules/kit/base.yaml": AGENT,
    "agents/a.yaml": { extends: "../node_modules/kit/base.yaml" },
  };
  expect(await changesAfter(before, lock(2, 1))).toEqual(
    widening("cannot compare node_modules/kit/base.yaml: the version of kit"),
  );
  expect(await changesAfter(before, lock(1, 2))).toEqual([]);
});

test("a submodule is compared with its old commit, and widens if that is missing", async () => {
  const before = [
    { "kit/base.yaml": AGENT, "agents/a.yaml": { extends: "../kit/base.yaml" } },
    "cd kit; git init -q; git add -A; git commit -qm start",
  ];
  expect(await changesAfter(before, [])).toEqual([]);
  const change = { "kit/base.yaml": { ...AGENT, tools: ["shell", "read"] } };
  expect(await changesAfter(before, [change, "git -C kit commit -qam more"])).toEqual(widening("gains the tool read"));
  const shallow = "cd kit; rm -rf .git; git init -q; git add -A; git commit -qm other";
  expect(await changesAfter(before, shallow)).toEqual(widening("submodule kit changed"));
});

import fs from "node:fs";
import { describe, expect, test } from "vitest";
import { diskFiles } from "../../src/config/files.js";
import { changesBetween } from "../../src/diff/changes.js";
import { AGENT_COMPARERS, WORKFLOW_COMPARERS } from "../../src/diff/compare.js";
import { HOOK_COMPARERS, LIMIT_COMPARERS, PERMISSION_COMPARERS } from "../../src/diff/rules/guards.js";
import { MODEL_COMPARERS, PROVIDER_COMPARERS, ROUTE_COMPARERS } from "../../src/diff/rules/models.js";
import { SANDBOX_COMPARERS } from "../../src/diff/rules/sandbox.js";
import { COMMAND_TOOL_COMPARERS, SERVER_COMPARERS } from "../../src/diff/rules/tools.js";
import { Project, REPOSITORY } from "../support/project.js";

test("every key of the schema has a rule", () => {
  const schema = JSON.parse(fs.readFileSync(`${REPOSITORY}/schemas/agent.schema.json`, "utf8"));
  const listKeys = (node) => Object.keys(node.properties).sort();
  const { properties: top, definitions } = schema;
  // These are gone once a file is resolved, and show in the keys that they change.
  const resolvedAway = ["version", "extends", "partial"];
  // This comes from `system_prompt`, and is not a key of the file.
  const derived = ["prompt_parts"];
  expect([...Object.keys({ ...AGENT_COMPARERS, ...WORKFLOW_COMPARERS }), ...resolvedAway].sort()).toEqual(
    [...listKeys(schema), ...derived].sort(),
  );
  const sections = [
    [PROVIDER_COMPARERS, definitions.provider],
    [MODEL_COMPARERS, definitions.model],
    [ROUTE_COMPARERS, top.fallback.items],
    [COMMAND_TOOL_COMPARERS, top.tools.items],
    // `oauth` is resolved to `auth`.
    [{ ...SERVER_COMPARERS, oauth: SERVER_COMPARERS.auth }, top.mcp.additionalProperties],
    [SANDBOX_COMPARERS, top.sandbox],
    [PERMISSION_COMPARERS, top.permissions],
    [HOOK_COMPARERS, top.hooks],
    [LIMIT_COMPARERS, top.limits],
  ];
  for (const [rules, node] of sections) expect(Object.keys(rules).sort()).toEqual(listKeys(node));
  // Each of these is judged as a whole, by a rule that knows just these keys.
  expect([definitions.hook, top.checks.items, top.compaction].map(listKeys)).toEqual([
    ["match", "run", "timeout"],
    ["run", "timeout"],
    ["at", "strategy"],
  ]);
});

const BASE = { name: "a", provider: "openai", model: "m", tools: ["shell", "read"] };
const FILES = {
  "agents/skills/one/SKILL.md": "---\ndescription: One.\n---\nText.",
  "agents/small.yaml": { ...BASE, name: "helper", tools: ["read"] },
  "agents/large.yaml": { ...BASE, name: "helper" },
  "agents/checked.yaml": { ...BASE, name: "helper", checks: ["make"] },
  "agents/reading.yaml": { ...BASE, name: "helper", sandbox: { read: ["../data"] } },
  "agents/cheap.yaml": { ...BASE, name: "helper", model: { id: "m", price: { input: 0, output: 0 } } },
  "agents/dear.yaml": { ...BASE, name: "helper", model: { id: "m", price: { input: 3, output: 1 } } },
  "agents/passing.yaml": { ...BASE, name: "helper", inputs: { flag: { default: "status" } }, checks: ["git $ODD_INPUT_FLAG"] },
  "agents/tool.sh": "git $ODD_INPUT_FLAG",
};

async function compareFile(before, after) {
  const project = new Project({ ...FILES, "agents/old.yaml": { ...BASE, ...before }, "agents/new.yaml": { ...BASE, ...after } });
  return changesBetween("agents/old.yaml", "agents/new.yaml", {
    cwd: project.folder,
    home: "/home",
    files: diskFiles,
  });
}

const effects = async (before, after) => [...new Set((await compareFile(before, after)).map(({ effect }) => effect))].sort();
const guards = (permissions) => ({ permissions });
const fallbacks = (...names) => ({ fallback: names.map((provider) => ({ provider, model: "m" })) });

const sandbox = (settings) => ({ sandbox: { root: "../root", ...settings } });
const server = (settings) => ({ mcp: { s: { command: "server", ...settings } } });
const tool = (settings) => ({ tools: [{ name: "t", description: "T.", run: ["true"], ...settings }] });
const provider = (settings) => ({ provider: { name: "openai", ...settings } });

describe.each([
  ["a tool", {}, { tools: ["shell", "filesystem"] }],
  ["a command tool", { tools: [] }, tool()],
  ["a command tool's timeout", tool(), tool({ timeout: "5m" })],
  ["a server", {}, server()],
  ["a server's filter", server({ tools: ["get_one"] }), server({ tools: ["get_*"] })],
  ["a server's dropped filter", server({ tools: ["get_*"] }), server()],
  ["a server out of the sandbox", server(), server({ isolated: false })],
  ["a server's variable", server(), server({ env: { A: "${{ env.A }}" } })],
  ["a skill", {}, { skills: ["./skills"] }],
  ["a sub-agent", {}, { agents: ["./small.yaml"] }],
  ["self", {}, { agents: ["self"] }],
  ["a sub-agent's tool", { agents: ["./small.yaml"] }, { agents: ["./large.yaml"] }],
  ["a fallback", {}, { fallback: [{ provider: "groq", model: "m" }] }],
  ["a header", {}, provider({ headers: { "X-Team": "${{ env.TEAM }}" } })],
  ["the root", sandbox(), sandbox({ root: ".." })],
  ["a path to read", sandbox({ read: ["../data/a"] }), sandbox({ read: ["../data"] })],
  ["a path to write", sandbox({ read: ["../data"] }), sandbox({ write: ["../data"] })],
  ["a writable root", sandbox({ read_only: true }), sandbox()],
  ["less isolation", sandbox({ isolation: "auto" }), sandbox({ isolation: "none" })],
  ["a host", sandbox(), sandbox({ network: ["a.test"] })],
  ["any port", sandbox({ network: ["a.test:443"] }), sandbox({ network: ["a.test"] })],
  ["a host pattern", sandbox({ network: ["x.a.test"] }), sandbox({ network: ["*.a.test"] })],
  ["all hosts", sandbox({ network: ["a.test"] }), sandbox({ network: true })],
  ["a variable", sandbox(), sandbox({ env: ["TOKEN"] })],
  ["a dropped hide", sandbox({ hide: ["*.pem"] }), sandbox()],
  ["a dropped protect", sandbox({ protect: ["ci/"] }), sandbox()],
  ["an exception to protect", sandbox({ protect: ["*.lock"] }), sandbox({ protect: ["*.lock", "!a.lock"] })],
  ["a file shown again", sandbox(), sandbox({ hide: ["!.env"] })],
  ["a longer timeout", sandbox({ timeout: "90s" }), sandbox({ timeout: "2m" })],
  ["a dropped denial", { permissions: { deny: ["shell(rm *)"] } }, {}],
  ["a dropped question", { permissions: { ask: ["shell"] } }, {}],
  ["an exception", { permissions: { ask: ["shell"] } }, { permissions: { ask: ["shell"], allow: ["shell(ls*)"] } }],
  ["a denial of fewer commands", guards({ deny: ["shell(git *)"] }), guards({ deny: ["shell(git push*)"] })],
  ["a denial of fewer tools", guards({ deny: ["filesystem"] }), guards({ deny: ["read(*.pem)"] })],
  ["a broader exception", guards({ ask: ["*"], allow: ["shell(npm test*)"] }), guards({ ask: ["*"], allow: ["shell(npm *)"] })],
  ["a dropped question with its exception", guards({ ask: ["read", "shell"], allow: ["shell(ls)"] }), guards({ ask: ["read"] })],
  ["a fallback before another", fallbacks("xai"), fallbacks("groq", "xai")],
  ["a dropped hook", { hooks: { before_tool: [{ run: "guard" }] } }, {}],
  ["a dropped check", { checks: ["npm test"] }, {}],
  ["more turns", {}, { limits: { turns: 101 } }],
  ["a dropped time limit", { limits: { time: "1h" } }, {}],
])("%s", (_what, less, more) => {
  test("widens, and its reverse only narrows", async () => {
    expect(await effects(less, more)).toEqual(["widens"]);
    expect(await effects(more, less)).toEqual(["narrows"]);
  });
});

const priced = (input) => ({ model: { id: "m", price: { input, output: 1 } }, limits: { cost: 1 } });
const passing = (value) => ({ inputs: { flag: { default: value } }, ...tool({ run: ["git", "${{ inputs.flag }}"] }) });
const calling = (name, more) => ({ agents: [`./${name}.yaml`], ...more });
const flag = (value) => ({ inputs: { flag: { default: value } } });
const PUSHLESS = guards({ deny: ["shell(git push*)"] });
const HOOKED = { hooks: { before_tool: [{ match: "shell", run: "guard" }] } };
const SCRIPTED = tool({ run: "sh $ODD_AGENT_DIR/tool.sh" });

test.each([
  ["a check that a hook might have blocked", HOOKED, { ...HOOKED, checks: ["git push"] }],
  ["a check that the shell may not run", PUSHLESS, { ...PUSHLESS, checks: ["make && git push"] }],
  ["a sub-agent's check, where its caller asks", ...["large", "checked"].map((n) => calling(n, guards({ ask: ["shell"] })))],
  ["a sub-agent's lower price under its caller's limit", calling("dear", priced(3)), calling("cheap", priced(3))],
  [
    "a sub-agent's path outside its caller's root",
    ...["large", "reading"].map((n) => calling(n, sandbox({ read: ["../data"] }))),
  ],
  ["another default for a sub-agent's command", calling("passing", flag("status")), calling("passing", flag("push"))],
  ["a new input for a sub-agent's command", calling("passing"), calling("passing", flag("push"))],
  ["another default for a named script", { ...SCRIPTED, ...flag("status") }, { ...SCRIPTED, ...flag("push") }],
  ["a root in a hidden folder", sandbox({ hide: ["keys/"] }), sandbox({ root: "../root/keys/a", hide: ["keys/"] })],
  [
    "a root in a denied folder",
    ...["../root", "../root/keys"].map((root) => ({ ...sandbox({ root }), ...guards({ deny: ["read(key?)"] }) })),
  ],
  ["a root in a protected folder", sandbox({ protect: ["keys/"] }), sandbox({ root: "../root/keys/a", protect: ["keys/"] })],
  ["a path to a hidden folder", ...["../data", "../data/keys"].map((read) => sandbox({ read: [read], hide: ["keys"] }))],
  ["a check beside the agent, where the shell has rules", PUSHLESS, { ...PUSHLESS, checks: ["sh $ODD_AGENT_DIR/tool.sh"] }],
  ["the same, named from the root", PUSHLESS, { ...PUSHLESS, checks: ["sh agents/tool.sh"] }],
  ["a check that a rule covers past its options", PUSHLESS, { ...PUSHLESS, checks: ["git -C . 'push'"] }],
  ["another model at the same written price", priced(3), { ...priced(3), model: { ...priced(3).model, id: "n" } }],
  ["a dropped header with a set value", provider({ headers: { "X-Read-Only": "1" } }), {}],
  ["a server's dropped variable with a set value", server({ env: { READ_ONLY: "1" } }), server()],
  ["the same, as a default", server({ env: { READ_ONLY: "${{ env.READ_ONLY || '1' }}" } }), server()],
  ["a command's dropped variable with a set value", sandbox({ env: ["DRY_RUN=1"] }), sandbox()],
  ["a value that no longer wins", sandbox({ env: ["DRY_RUN=0", "DRY_RUN=1"] }), sandbox({ env: ["DRY_RUN=0"] })],
  ["writable settings of an editor", sandbox(), sandbox({ write: ["../root/.vscode"] })],
  ["a writable installation of odd", sandbox(), sandbox({ write: ["../root/node_modules"] })],
  ["a prompt from outside", {}, { system_prompt: { file: `${REPOSITORY}/LICENSE` } }],
  ["another provider", {}, { provider: "groq" }],
  ["another endpoint", {}, provider({ base_url: "https://a.test" })],
  ["another key", {}, provider({ api_key_env: "OTHER" })],
  ["a variable in the model's id", {}, { model: "${{ env.SECRET }}" }],
  ["more in the request", {}, { model: { id: "m", extra: { tools: [] } } }],
  ["a lower price under a cost limit", priced(3), priced(0)],
  ["another command", tool(), tool({ run: ["false"] })],
  ["another default for a command", passing("status"), passing("push")],
  ["a first command, as a check", { tools: ["read"] }, { tools: ["read"], checks: ["make"] }],
  [
    "a hook for fewer calls",
    { hooks: { before_tool: [{ run: "guard" }] } },
    { hooks: { before_tool: [{ run: "guard", match: "read" }] } },
  ],
  ["reordered patterns", sandbox({ hide: ["!a.pem", "*.pem"] }), sandbox({ hide: ["*.pem", "!a.pem"] })],
  ["a narrower root under an anchored pattern", sandbox({ root: "..", hide: ["root/keys"] }), sandbox({ hide: ["root/keys"] })],
  ["a denial of other paths", guards({ deny: ["read(a/b/c)"] }), guards({ deny: ["read(a*c)"] })],
  ["a denial that no longer covers search", guards({ deny: ["read"] }), guards({ deny: ["r*"] })],
  ["a dropped denial of a server's tool", { ...server(), ...guards({ deny: ["s__drop"] }) }, server()],
  ["another fallback", fallbacks("groq", "xai"), fallbacks("xai", "mistral")],
  ["a denial turned into a question", { permissions: { deny: ["shell"] } }, { permissions: { ask: ["shell"] } }],
])("%s widens", async (_what, before, after) => {
  expect(await effects(before, after)).toContain("widens");
});

test.each(["inputs['flag']", "inputs.FLAG", "toJSON(inputs)"])(
  "another default widens if a step reads it as %s",
  async (read) => {
    const steps = [{ run: 'git "$FLAG"', env: { FLAG: `\${{ ${read} }}` } }];
    const workflow = (value) => ({ provider: undefined, model: undefined, tools: undefined, steps, ...flag(value) });
    expect(await effects(workflow("status"), workflow("push"))).toEqual(["widens"]);
  },
);

test("words and models are neutral, and spelling is no change", async () => {
  expect(await effects({}, { model: "n", description: "D.", system_prompt: "P.", task: "T." })).toEqual(["neutral"]);
  const spelt = {
    provider: { name: "OpenAI" },
    tools: ["Read", "shell"],
    sandbox: { timeout: "1m", network: [] },
    limits: { turns: 100 },
  };
  expect(await effects({}, spelt)).toEqual([]);
});

test("a check that the shell could have run narrows", async () => {
  expect(await effects(PUSHLESS, { ...PUSHLESS, checks: ["npm test"] })).toEqual(["narrows"]);
});

test("a question turned into a denial narrows", async () => {
  expect(await effects({ permissions: { ask: ["shell(rm *)"] } }, { permissions: { deny: ["shell"] } })).toEqual(["narrows"]);
});

test("a denial that goes with its tool narrows", async () => {
  expect(await effects(guards({ deny: ["shell(rm *)"] }), { tools: ["read"] })).toEqual(["narrows"]);
});

test("the order of fallbacks and the description of an argument are neutral, and a file's name is no change", async () => {
  const described = (description) => tool({ parameters: { properties: { a: { description } } } });
  expect(await effects(fallbacks("groq", "xai"), fallbacks("xai", "groq"))).toEqual(["neutral"]);
  expect(await effects(described("One."), described("Two."))).toEqual(["neutral"]);
  expect(await effects({ name: undefined }, { name: undefined })).toEqual([]);
});

test("a long command is shown to its end, and an address without its password", async () => {
  const url = "https://me:hunter2@a.test";
  const fallback = [{ provider: { name: "openai", base_url: url }, model: "m" }];
  const after = { ...tool({ run: `${"true; ".repeat(30)}the-end` }), mcp: { s: { url } }, fallback };
  const messages = (await compareFile({ tools: [] }, after)).map(({ message }) => message).join();
  expect(messages).toContain("the-end");
  expect(messages).not.toContain("hunter2");
});

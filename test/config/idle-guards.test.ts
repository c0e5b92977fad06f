// A guard that would do nothing is an error, and an ordinary file gets no false alarm.
import { expect, test } from "vitest";
import { compileSchema } from "../../src/util/json-schema.js";
import { getDiagnostics, HEAD, load } from "../support/definitions.js";

const listCodes = async (text, others = {}, paths = ["a.yaml"]) =>
  (await getDiagnostics({ "a.yaml": `${text.startsWith("provider") ? "" : HEAD}${text}\n`, ...others }, paths)).map(
    ({ severity, code }) => `${severity} ${code}`,
  );
const VALUE = "${{ inputs.a }}";
const tool = (...run) => `inputs: { a: {} }\ntools: [{ name: t, description: d, run: ${JSON.stringify(run)} }]`;

test.each([
  ["cut-text", "task: Close issue #12 but no other"],
  ["cut-text", "task: Post it to #general"],
  ["cut-text", "system_prompt:\n  - Start each part with ## and a title"],
  ["cut-text", "inputs:\n  a:\n    default: colour #fff"],
  ["cut-text", "output:\n  type: string\n  description: Such as #12"],
  ["cut-text", 'checks:\n  - grep -c "a # b" notes'],
  ["cut-text", "checks:\n  - git commit -m 'Fix #a'"],
  ["cut-text", "tools: [shell]\npermissions:\n  deny:\n    - shell(echo #x)"],
  ["cut-text", "x-a: &a Fix #12\ntask: *a"],
  ["prompt-is-path", "system_prompt: ./prompts/review"],
  ["prompt-is-path", "system_prompt: |\n  review.md"],
  ["prompt-is-path", "system_prompt: [Be brief., { text: '@style.markdown' }]"],
  ["prompt-is-path", "system_prompt: house rules"],
  ["wrong-type", "mcp: { s: { command: x, network: '${{ env.A }}' } }"],
  ["unknown-keyword", "output: { anyOf: [{ items: { maxlength: 1 } }] }"],
  ["unknown-keyword", "output: { dependencies: { a: { requried: [b] }, b: [a] } }"],
  ["unknown-keyword", "output: { $schema: 'http://json-schema.org/draft-07/schema#', prefixItems: [{}] }"],
  ["expression-in-shell", tool("env", "A=1", "/bin/bash", "-eo", "pipefail", "-c", `echo ${VALUE}`)],
  ["expression-in-shell", tool("python3", "-I", "-c", `print("${VALUE}")`)],
  ["expression-in-shell", tool("node", `--eval=console.log("${VALUE}")`)],
  ["expression-in-shell", tool("perl", "-e", "1;", "-e", `print "${VALUE}"`)],
  ["expression-in-shell", tool("awk", "-F", ",", `/${VALUE}/`, "rows.csv")],
  ["expression-in-shell", tool("env", "-S", `cat ${VALUE}`)],
  ["expression-in-shell", tool("fish", "--command", VALUE)],
  ["expression-in-shell", tool("sh", "-c", 'exec "$@"', "sh", "python", "-c", VALUE)],
  ["expression-in-shell", tool("ssh", "host", "cat", VALUE)],
  ["expression-in-shell", tool("timeout", "5", "/usr/bin/ssh", "-qi", "key", "host", "-p", "22", "ls", `-${VALUE}`)],
  ["expression-in-shell", tool("sshpass", "-f", "password", "ssh", "host", "--", `-${VALUE}`)],
  ["expression-in-shell", tool("ssh", "--", "host", `-${VALUE}`)],
  ["expression-in-shell", tool("ssh", "-o", `ProxyCommand=nc ${VALUE} 22`, "host")],
  ["expression-in-shell", tool("ssh", "host", "sh", "-c", VALUE)],
  ["expression-in-shell", `inputs: { a: {} }\nmcp: { s: { command: ssh, args: [host, serve, '${VALUE}'] } }`],
  ["variable-in-list", tool("ssh", "host", "cat", "$ODD_INPUT_A")],
  ["misplaced-expression", `actions: { a: { request: { url: 'https://example.com', json: [{ b: { '${VALUE}': 1 } }] } } }`],
  ["misplaced-expression", "notify: [{ url: 'https://example.com', json: { '${{ text }}': 1 } }]"],
  ["expression-in-shell", tool("deno", "eval", VALUE)],
  ["expression-in-shell", tool("pwsh", "-NoProfile", "-Command", "Get-Item", VALUE)],
  ["expression-in-shell", `inputs: { a: {} }\nmcp: { s: { command: sh, args: [-c, 'serve ${VALUE}'] } }`],
  ["expression-in-shell", "provider: { name: openai, api_key_command: [sh, -c, 'pass ${{ env.A }}'] }\nmodel: m"],
])("%s is the error of %j", async (code, text) => {
  expect(await listCodes(text, { "house rules": "" })).toEqual([`error ${code}`]);
});

test.each([
  ["dotless-host", "sandbox: { network: [example.com, 'all:443'] }"],
  ["dotless-host", "mcp: { s: { command: x, network: [npm] } }"],
  ["model-alias", "provider: anthropic\nmodel: { id: Opus }"],
  ["model-alias", "provider: echo\nmodel: m\nfallback: [{ provider: anthropic, model: Claude Sonnet 4 }]"],
])("%s is the warning of %j", async (code, text) => {
  expect(await listCodes(text)).toEqual([`warning ${code}`]);
});

test.each([
  "task: Don't stop # it's meant",
  "task: Review it  #temporary",
  "actions: { a: { request: { method: put, url: 'https://example.com' } } }",
  "task: Review it #TODO say more",
  "task: Fix C# and issue#12",
  "task: 'Fix #12' #quoted",
  "provider: echo #1st choice\nmodel: m #4o before",
  "sandbox:\n  timeout: 5m #10m before",
  "checks:\n  - npm test #unit tests only",
  'checks:\n  - grep "a" b # the "b" file',
  "system_prompt: Follow README.md",
  "system_prompt: /no_think",
  "output: { x-order: 1, properties: { requried: { type: string, format: date, examples: [{ a: 1 }] } } }",
  tool("python3", "tool.py", "-c", VALUE),
  tool("python3", "-c", "import sys; print(sys.argv)", "-c", VALUE),
  tool("awk", "-v", `name=${VALUE}`, "$1 == name", VALUE),
  tool("ssh", "-i", VALUE, `me@${VALUE}`, "-p", VALUE, "uptime"),
  tool("rsync", "-e", "ssh", "folder", VALUE),
  tool("journalctl", "-u", "ssh", "--since", "today", "--grep", VALUE),
  tool("grep", "-c", "-e", VALUE),
  "sandbox: { network: [localhost, 'localhost:3000', '[::1]:80', 10.0.0.1, '*.internal'] }",
  "provider: anthropic\nmodel: claude-sonnet-4-5",
  "provider: { name: anthropic, base_url: 'https://gateway.example.com' }\nmodel: sonnet",
  "provider: ollama\nmodel: sonnet",
  "tools: [shell]\npermissions: { deny: ['shell(rm:*)'], ask: ['shell(git:*)'], allow: ['shell(git log*)'] }",
])("%j is valid", async (text) => {
  expect(await listCodes(text)).toEqual([]);
});

test("a step cannot put an expression into the command of ssh, or into a key", async () => {
  const text = "steps: [{ run: [ssh, host, cat, '${{ task }}'] }]\nresult: { '${{ task }}': 1 }";
  expect(await getDiagnostics(text)).toMatchObject([
    { code: "expression-in-script", hint: expect.stringContaining("printf %q") },
    { code: "misplaced-expression" },
  ]);
});

test("an input whose value is invalid is not reported as missing too", async () => {
  const files = { "b.yaml": `${HEAD}inputs: { n: {} }\noutput: { properties: { score: {} } }` };
  const scores = { j: { agent: "b.yaml", task: "Go.", inputs: { n: [] } } };
  const evaluation = { agent: "b.yaml", cases: [{ task: "Go.", n: 1 }], scores };
  expect(await listCodes("", { ...files, "a.eval.yaml": evaluation }, ["a.eval.yaml"])).toEqual(["error wrong-type"]);
});

test("a sub-agent's required input must come from the top agent, or from a step above", async () => {
  const files = {
    "middle.yaml": `${HEAD}agents: [leaf.yaml]`,
    "leaf.yaml": `${HEAD}inputs: { topic: { type: file }, tone: {} }`,
    "w.yaml": "inputs: { topic: { type: file } }\nsteps: [{ agent: middle.yaml, task: Go. }]",
    "bare.yaml": "steps: [{ agent: middle.yaml, task: Go. }]",
  };
  const top = "agents: [middle.yaml]";
  expect(await listCodes(top, files)).toEqual(["error missing-input"]);
  expect(await listCodes(`${top}\ninputs: { topic: { type: file } }`, files, ["a.yaml", "middle.yaml", "w.yaml"])).toEqual([]);
  expect(await listCodes("", files, ["bare.yaml"])).toEqual(["error missing-input"]);
  await expect(load({ ...files, "a.yaml": HEAD + top })).rejects.toThrow('add topic to the inputs of "a"');
});

test("only a written null removes a base's guards", async () => {
  const base = {
    partial: true,
    tools: ["shell"],
    task: "Go.",
    sandbox: { hide: ["a"], protect: ["b"], read_only: true },
    permissions: { deny: ["shell(rm *)"], ask: ["shell"] },
    hooks: { before_tool: [{ run: "guard" }] },
    checks: ["make"],
    limits: { turns: 7 },
  };
  const extend = async (text) => (await load({ "a.yaml": `${HEAD}extends: b.yaml\n${text}\n`, "b.yaml": base })).config;
  const { sandbox, permissions, hooks, checks, limits } = await extend("");
  for (const text of [
    "sandbox:\npermissions:\nhooks:\nchecks:\n  # - lint\nlimits:",
    "sandbox: { hide, protect, read_only }\npermissions:\n  deny:\n  ask:\nhooks:\n  before_tool:\nlimits:\n  turns:",
  ])
    expect(await extend(text)).toMatchObject({
      sandbox: { ...sandbox, root: expect.any(String) },
      permissions,
      hooks,
      checks,
      limits,
    });
  const removed = await extend("sandbox: { hide: null }\npermissions: null\nchecks: null\ntask:");
  expect(removed).toMatchObject({
    sandbox: { hide: [], protect: ["b"] },
    permissions: { deny: [] },
    checks: [],
    task: undefined,
  });
});

test("a format is checked only in a schema of the agent's own", async () => {
  const schema = { type: "string", format: "date" };
  const [own, foreign] = [await compileSchema(schema, { checksFormats: true }), await compileSchema(schema)];
  expect([own("2024-02-29"), own("2023-02-29"), foreign("soon")]).toEqual([true, false, true]);
});

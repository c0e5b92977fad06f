import fs from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { matchesEndpoint } from "../../src/policy/endpoints.js";
import { withPolicy } from "../../src/policy/select.js";
import { validateFiles } from "../../src/setup/validate.js";
import { createLoadContext } from "../support/definitions.js";
import { Project } from "../support/project.js";

const SONNET = "provider: anthropic\nmodel: claude-sonnet-4-5\n";
const GATEWAY = 'endpoints: ["https://gateway.example.com/*"]';
const ROOT = "sandbox: { root: root, read: [docs], write: [out] }";
const IN_ROOT = "sandbox: { root: root }\n";
const SKILL = "---\ndescription: Tidies.\n---\nTidy up.\n";
const FILES = { "docs/p.md": "Hi.", "other/p.md": "Hi.", "other/tidy/SKILL.md": SKILL, "root/a.txt": "" };

const validate = (project, paths, env = {}) => validateFiles(paths, withPolicy(createLoadContext(project), env, ["org.yaml"]));

/** The text at each error. An agent has the provider and the model of `SONNET`, unless it has its own. */
async function findRefused(policy, agent, { env, files, links = {}, paths = ["a.yaml"] } = {}) {
  const head = SONNET.split(/^/m).filter((line) => !new RegExp(`^(${line.split(":")[0]}|steps):`, "m").test(agent));
  const project = new Project({ ...FILES, "org.yaml": policy, "a.yaml": head.join("") + agent, ...files });
  for (const [link, target] of Object.entries(links)) fs.symlinkSync(project.path(target), project.path(link));
  const errors = (await validate(project, paths, env)).diagnostics.filter(({ severity }) => severity === "error");
  for (const { message } of errors) expect(message).toMatch(/^the policy org\.yaml does not allow (?!.*hidden-value)/);
  return errors.map(({ excerpt: { text, from, length } }) => text.slice(from, from + length));
}

test.each([
  ["{}", "sandbox: { root: /, network: true, isolation: none, env: [A], write: [/] }", []],
  ['models: ["anthropic/claude-*"]', "", []],
  ["models: []", "", ["claude-sonnet-4-5"]],
  ["models: [anthropic/a]", "model: a\nfallback: [{ provider: openai, model: a }, { provider: anthropic, model: a }]", ["a"]],
  ["models: [anthropic/a]", "model: { id: a, extra: { model: b } }", ["b"]],
  ["models: [anthropic/a]", "model: { id: a, extra: { models: [a, b], fallbacks: [{ model: a }] } }", ["b"]],
  ["models: [anthropic/a]", "model: ${{ env.M || 'b' }}", ["${{ env.M || 'b' }}"]],
  ["models: [anthropic/a]", "model: ${{ env.M }}", []],
  [GATEWAY, "", ["anthropic"]],
  [GATEWAY, "provider: { name: openai, base_url: 'https://gateway.example.com/v1' }", []],
  [
    GATEWAY,
    "provider: echo\nmcp: { s: { url: 'https://gateway.example.com@b.test/' } }",
    ["'https://gateway.example.com@b.test/'"],
  ],
  ["host_commands: [get key]", "provider: { name: openai, api_key_command: [get, key] }", []],
  ["host_commands: [get key]", "provider: { name: openai, api_key_command: [get, key, more] }", ["api_key_command"]],
  ["host_commands: [node /s.js]", "mcp: { s: { command: node /s.js, isolated: false } }", ["node /s.js"]],
  [
    "host_commands: [srv *]",
    "mcp: { s: { command: srv, isolated: false, args: [a], env: { A: b, PATH: c, LD_PRELOAD: d } } }",
    ["c", "d"],
  ],
  ["host_commands: []", "mcp: { s: { command: srv, isolated: true, env: { PATH: c } } }", []],
  ["host_commands: []", "mcp: { s: { command: srv, isolated: false, args: ['${{ env.A }}'] } }", ["srv"]],
  ["host_commands: []", "mcp: { s: { command: srv } }", []],
  ["host_commands: []", "mcp: { s: { command: srv, isolated: '${{ env.A }}' } }", ["srv"]],
  ["host_commands: []", "sandbox: { isolation: auto }\nmcp: { s: { command: srv } }", ["srv"]],
  ["sandbox: { network: [a.test] }", "mcp: { s: { command: srv, network: [a.test, b.test] } }", ["b.test"]],
  ["sandbox: { network: [] }", "mcp: { s: { command: srv, isolated: false } }", ["srv"]],
  ["sandbox: { network: false }", "sandbox: { isolation: none }", ["none"]],
  ["sandbox: { write: [] }", "sandbox: { isolation: auto }", ["auto"]],
  ["sandbox: { read: [] }", "provider: { name: openai, api_key_command: [get, key] }", ["api_key_command"]],
  ["sandbox: { network: true }", "sandbox: { isolation: none }\nmcp: { s: { command: srv } }", []],
  ["sandbox: { read: [], isolation: none }", "sandbox: { isolation: none }", []],
  [ROOT, "sandbox: { root: root, read: [docs/a, out, root/b], write: [out/a, root/b] }", []],
  [ROOT, "sandbox: { root: other }", ["other"]],
  [ROOT, "sandbox: { root: root, read: [docs/.., ~/.ssh], write: [docs] }", ["docs/..", "~/.ssh", "docs"]],
  [ROOT, `${IN_ROOT}system_prompt: [{ file: docs/p.md }, { file: other/p.md }]\nskills: [other]`, ["other/p.md", "other"]],
  [ROOT, `${IN_ROOT}inputs: { a: { type: file, default: other/p.md } }`, ["other/p.md"]],
  ["sandbox: { root: root }", `${IN_ROOT}system_prompt: { file: other/p.md }`, []],
  ["sandbox: { read: [] }", "sandbox: { root: root, read: [root/a, other] }", ["other"]],
  ["sandbox: { isolation: auto }", "sandbox: { isolation: none }", ["none"]],
  ["sandbox: { isolation: auto }", "sandbox: { isolation: required }", []],
  ['sandbox: { network: ["*.a.test", "b.test:443"] }', "sandbox: { network: [x.a.test, A.test, b.test] }", ["A.test", "b.test"]],
  ["sandbox: { network: false }", "sandbox: { network: true }", ["true"]],
  ['sandbox: { env: ["CI_*"] }', "sandbox: { env: [CI_ID, A=b, ANTHROPIC_API_KEY] }", ["ANTHROPIC_API_KEY"]],
  ["sandbox: { env: [] }", "sandbox: { network: [a.test], credentials: { TOKEN: [a.test] } }", ["TOKEN"]],
  ["sandbox: { env: [] }", "provider: { name: openai, api_key_env: OPENAI_API_KEY }", []],
  ["sandbox: { env: [] }", "provider: { name: groq, api_key_env: OPENAI_API_KEY }", ["OPENAI_API_KEY"]],
  [
    "sandbox: { env: [] }",
    "mcp: { s: { command: a, args: ['${{ env.ANTHROPIC_API_KEY }}'] } }",
    ["'${{ env.ANTHROPIC_API_KEY }}'"],
  ],
  ["limits: { time: 1h, turns: 5, tokens: 9 }", "limits: { time: 60m, tokens: 10 }", ["10"]],
  ["limits: { time: 1h }", "limits: { time: 3601 }", ["3601"]],
  ["limits: { cost: 1 }", "model: { id: claude-sonnet-4-5, price: { input: 3, output: 15 } }", []],
  ["limits: { cost: 1 }", "model: { id: claude-sonnet-4-5, price: { input: 3, output: 14, cache_read: 0 } }", ["14", "0"]],
  ["limits: { cost: 1 }", "model: { id: mine, price: { input: 0, output: 15 }, extra: { model: claude-sonnet-4-5 } }", ["0"]],
  ["limits: { cost: 1 }", "model: mine", ["mine"]],
  ["limits: { turns: 1 }", "model: { id: claude-sonnet-4-5, price: { input: 0, output: 0 } }", []],
])("under %s, %j is refused at %j", async (policy, agent, refused) => {
  expect(await findRefused(policy, agent)).toEqual(refused);
});

test("a variable's value counts, and is not shown", async () => {
  const [base, agent] = ["ANTHROPIC_BASE_URL", "model: ${{ env.M }}"];
  expect(await findRefused(GATEWAY, "", { env: { [base]: "https://gateway.example.com" } })).toEqual([]);
  expect(await findRefused(GATEWAY, "", { env: { [base]: "https://a.test/hidden-value" } })).toEqual(["anthropic"]);
  expect(await findRefused("models: [a/b]", agent, { files: { ".env": "M=hidden-value" } })).toEqual(["${{ env.M }}"]);
});

test("a notification's address is read as it is sent, without the white space around it", async () => {
  const agent = "provider: echo\nnotify: [{ url: '${{ env.HOOK }}' }]";
  expect(await findRefused(GATEWAY, agent, { env: { HOOK: "\u00a0https://a.test/" } })).toEqual(["'${{ env.HOOK }}'"]);
});

test("a path counts by where its links lead", async () => {
  const links = { "root/link": "other", "docs/tidy": "other/tidy" };
  expect(await findRefused(ROOT, "sandbox: { root: root/link }", { links })).toEqual(["root/link"]);
  expect(await findRefused(ROOT, `${IN_ROOT}skills: [docs]`, { links })).not.toEqual([]);
});

test("the current directory counts as the root only of an agent that nothing calls", async () => {
  const files = { "b.yaml": SONNET };
  expect(await findRefused(ROOT, "")).toHaveLength(1);
  expect(await findRefused(ROOT, `${IN_ROOT}agents: [b.yaml]`, { files, paths: ["."] })).toEqual([]);
});

test.each([
  ["a base", "extends: b.yaml", "a.yaml"],
  ["a sub-agent", "agents: [b.yaml]", "a.yaml"],
  ["a step", "steps: [{ agent: b.yaml }]", "a.yaml"],
  ["a test's agent", "", "b.test.yaml"],
  ["a judge", "", "a.eval.yaml"],
])("it holds for %s", async (_what, agent, file) => {
  const files = {
    "b.yaml": `${SONNET}task: Go.\noutput: { type: object, properties: { score: { type: number } } }\nlimits: { turns: 7 }`,
    "b.test.yaml": "agent: b.yaml\ntests: [{ name: t, expect: { status: done } }]",
    "a.eval.yaml": "agent: a.yaml\ncases: [{ task: Go. }]\nscores: { good: { agent: b.yaml } }",
  };
  expect(await findRefused("limits: { turns: 5 }", agent, { files, paths: [file] })).toEqual(["7"]);
});

test("the workspace of a test or a case is a root", async () => {
  const buildFiles = (workspace) => ({
    "a.test.yaml": `agent: a.yaml\ntests: [{ name: t, task: Go., workspace: ${workspace}, expect: { status: done } }]`,
    "a.eval.yaml": `agent: a.yaml\ncases: [{ task: Go., workspace: ${workspace} }]\nscores: { good: text == 'a' }`,
  });
  const find = (policy, workspace) => findRefused(policy, IN_ROOT, { files: buildFiles(workspace), paths: ["."] });
  expect(await find(ROOT, "docs")).toEqual([]);
  expect(await find("sandbox: { root: root }", "other")).toEqual(["cases", "other"]);
});

test.each([
  ["modles: []", /did you mean "models"/],
  ["sandbox: { netwrok: [] }", /did you mean "network"/],
  ["sandbox:\n  network:\n", /org\.yaml:2/],
  ["models: [gpt-5]", /provider\/id/],
  ["endpoints: [example.com]", /an address/],
  ['deny: ["shel(git push*)"]', /"shel" takes no pattern/],
  ["", /empty/],
])("the policy %j is an error", async (policy, message) => {
  await expect(validate(new Project({ "org.yaml": policy, "a.yaml": SONNET }), ["a.yaml"])).rejects.toThrow(message);
});

test.each([
  ["https://*.example.com/*", "https://a.b.EXAMPLE.com:443/v1?key=1", true],
  ["https://*.example.com/*", "https://a.example.com:8443/", false],
  ["https://*.example.com/*", "http://a.example.com/", false],
  ["http://127.0.0.1:*/*", "http://127.0.0.1", true],
  ["https://a.test/v1/*", "https://a.test/v1", true],
  ["https://a.test/v1/*", "https://a.test/v1/../v2", false],
  ["https://a.test/v1/*", "https://a.test/v1/..%2Fv2", false],
  ["https://a.test*", "https://a.test/v1", false],
])("%s and %s: %s", (pattern, url, matches) => {
  expect(matchesEndpoint(pattern, new URL(url))).toBe(matches);
});

test("no text around a host makes another host match", () => {
  const text = fc
    .array(fc.constantFrom("a", ".example.com", "/", "\\", "@", ":", "?", "#", ".", "%2e"))
    .map((all) => all.join(""));
  fc.assert(
    fc.property(text, (rest) => {
      const url = URL.canParse(`https://a${rest}`) && new URL(`https://a${rest}`);
      return !url || !matchesEndpoint("https://*.example.com/*", url) || url.hostname.endsWith(".example.com");
    }),
  );
});

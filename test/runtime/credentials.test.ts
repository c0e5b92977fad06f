import { describe, expect, test } from "vitest";
import { computeFingerprint } from "../../src/batch/fingerprint.js";
import { changesBetween } from "../../src/diff/changes.js";
import { createLoadContext, getDiagnostics, HEAD, load } from "../support/definitions.js";
import { startHost, TOKEN } from "../support/https-host.js";
import { call } from "../support/model.js";
import { has } from "../support/needs.js";
import { Project } from "../support/project.js";

const SANDBOX = { isolation: "required", network: ["api.test", "other.test"], credentials: { API_TOKEN: ["api.test"] } };
const withSandbox = (more = {}) => `${HEAD}sandbox: ${JSON.stringify({ ...SANDBOX, ...more })}\n`;

describe("in the agent file", () => {
  test.each([
    ["a host that is not listed", withSandbox({ network: ["other.test"] }), "not listed in sandbox.network"],
    ["the whole network", withSandbox({ network: true }), "list the hosts instead"],
    ["less isolation", withSandbox({ isolation: "auto" }), "needs isolation"],
    ["the same name in env", withSandbox({ env: ["API_TOKEN"] }), "take it out of sandbox.env"],
    ["a variable of the sandbox", withSandbox({ credentials: { HOME: ["api.test"] } }), "the sandbox sets it"],
    ["a URL for a host", withSandbox({ credentials: { API_TOKEN: ["https://api.test"] } }), "no scheme or path"],
    ["a name that is no variable", withSandbox({ credentials: { "a b": ["api.test"] } }), "name of a variable"],
    [
      "the value in an isolated server",
      `${withSandbox()}mcp: { s: { command: x, isolated: true, env: { T: "\${{ env.API_TOKEN }}" } } }`,
      "the real API_TOKEN",
    ],
  ])("%s is an error", async (_what, text, expected) => {
    const errors = (await getDiagnostics({ "a.yaml": text })).filter(({ severity }) => severity === "error");
    expect(errors.map(({ message, hint }) => `${message} ${hint}`)).toEqual([expect.stringContaining(expected)]);
  });

  test("a file adds to its base's credentials, replaces their hosts, and removes one with null", async () => {
    const base = withSandbox({ credentials: { A: ["api.test"], B: ["api.test"], C: ["api.test"] } });
    const { config } = await load({
      "b.yaml": base,
      "a.yaml": "extends: b.yaml\nsandbox: { credentials: { B: [Other.test], C: null } }",
    });
    expect(config.sandbox.credentials).toEqual({ A: ["api.test"], B: ["other.test"] });
  });

  test("diff, explain and the batch fingerprint see the hosts", async () => {
    const files = { "a.yaml": withSandbox(), "b.yaml": withSandbox({ credentials: { API_TOKEN: ["other.test"] } }) };
    const project = new Project(files);
    const changes = await changesBetween("a.yaml", "b.yaml", createLoadContext(project));
    expect(changes.filter(({ key }) => key === "sandbox.credentials")).toMatchObject([
      { effect: "widens", message: "may use API_TOKEN at other.test" },
      { effect: "narrows", message: "may no longer use API_TOKEN at api.test" },
    ]);
    expect((await project.odd(["explain", "a.yaml"])).stdout).toContain("credential: API_TOKEN for api.test");
    expect(computeFingerprint(await load(files), {})).not.toBe(computeFingerprint(await load(files, "b.yaml"), {}));
  });
});

describe.skipIf(!has.bubblewrap || !has.curl)("in a run", () => {
  test.each([
    ["is not set", {}, [], "API_TOKEN is not set"],
    ["has a line break", { API_TOKEN: "one\ntwo" }, [], "API_TOKEN holds a line break"],
    ["would be without isolation", { API_TOKEN: TOKEN }, ["--isolation", "none"], "API_TOKEN needs isolation"],
  ])("a credential that %s is exit 2, before the model is called", async (_what, env, flags, expected) => {
    const { code, stderr, requests } = await new Project().run(["Done."], { sandbox: SANDBOX }, { env, args: ["Go.", ...flags] });
    expect([code, requests]).toEqual([2, []]);
    expect(stderr).toContain(expected);
  });

  test("a value from .env reaches its host, and is redacted where the agent finds a copy", async () => {
    const project = new Project({ ".env": `API_TOKEN=${TOKEN}\n`, "root/leak": TOKEN });
    const { env, getLogins } = await startHost(project);
    const commands = ['curl -sS -H "Authorization: Bearer $API_TOKEN" https://api.test/', "cat leak"];
    const results = await project.shell(commands, { sandbox: SANDBOX }, { env });
    expect(getLogins()).toEqual([`Bearer ${TOKEN}`]);
    expect(results[1].stdout).toBe("[redacted]");
    expect(project.read(project.journal())).not.toContain(TOKEN);
  });

  test("a sub-agent has a credential only where both it and its caller give it", async () => {
    const project = new Project();
    const { env, getLogins } = await startHost(project);
    const command = 'for h in api other; do curl -sS -H "Authorization: ${API_TOKEN:-none} ${MORE:-none}" https://$h.test/; done';
    const script = [call("delegate", { agent: "child", task: "Go." }), call("shell", { command }), "Done.", "Done."];
    const model = await project.agent(script, { sandbox: SANDBOX, agents: ["child.yaml"] });
    const credentials = { API_TOKEN: SANDBOX.network, MORE: SANDBOX.network };
    const sandbox = { ...SANDBOX, credentials };
    project.write({ "agents/child.yaml": { provider: model.provider(), model: "scripted", tools: ["shell"], sandbox } });
    const { code, stderr } = await project.odd(["run", "agents/agent.yaml", "Go."], {
      env: { ...env, API_TOKEN: TOKEN, MORE: "more" },
    });
    expect(code, stderr).toBe(0);
    expect(getLogins()).toEqual([`${TOKEN} none`, expect.stringMatching(/^odd_placeholder_\w+ none$/)]);
  });

  test("odd test runs without the variable", async () => {
    const replies = [{ calls: [{ tool: "shell", args: { command: 'echo "$API_TOKEN" > seen' } }] }, { text: "Done." }];
    const project = new Project({
      "agents/a.yaml": `${withSandbox()}tools: [shell]\n`,
      "agents/a.test.yaml": {
        agent: "a.yaml",
        tests: [{ name: "t", task: "Go.", replies, expect: { run: ["grep placeholder seen"] } }],
      },
    });
    const { code, stdout, stderr } = await project.odd(["test"]);
    expect(code, stdout + stderr).toBe(0);
  });
});

import { expect, test } from "vitest";
import { Project } from "../support/project.js";

const explain = (project, file, ...flags) =>
  project.odd(["explain", file, ...flags], { env: { OPENAI_API_KEY: "", MINE: "hush-from-env" } });

test("it shows the resolved agent with no key, and its JSON is an agent file that resolves to itself", async () => {
  const project = new Project({
    "agents/base.yaml": { partial: true, provider: "openai", tools: ["shell"], system_prompt: "Since ${{ inputs.base }}." },
    "agents/a.yaml": { extends: "base.yaml", model: "m", inputs: { base: { default: "main" } }, sandbox: { root: "../root" } },
  });
  const [text, json] = await Promise.all([
    explain(project, "agents/a.yaml"),
    explain(project, "agents/a.yaml", "--format", "json"),
  ]);
  for (const line of [/^Model +openai\/m$/m, /^Tools +shell$/m, /^Request +about [\d.]+ kB/m, /^Prompt +Since main\.$/m]) {
    expect(text.stdout).toMatch(line);
  }
  expect(json.json().sandbox.root).toBe(project.path("root"));
  project.write({ "again.yaml": json.stdout });
  expect((await explain(project, "again.yaml", "--format", "json")).json()).toEqual(json.json());
});

test("it shows no secret, from a variable or from the file", async () => {
  const project = new Project({
    "p.md": "Use sk-hush0123456789abcdefghij.",
    "a.yaml": {
      provider: {
        name: "openai",
        base_url: "http://me:hush@localhost/v1",
        api_key_env: "MINE",
        headers: {
          Authorization: "Bearer hush",
          "X-Key": "${{ env.MINE }}",
          "X-Token": "${{ env.A || 'hush' }}",
          "X-Team": "blue",
        },
      },
      model: { id: "m", max_tokens: 50 },
      system_prompt: { file: "p.md" },
      mcp: {
        a: { url: "http://localhost/mcp?v=1&token=hush" },
        b: { command: "server", args: ["--api-key", "hush", "--token=hush", "--port", "80"], env: { DB_PASSWORD: "hush" } },
      },
      sandbox: { env: ["NPM_TOKEN=a&hush", "HUSKY=0", "MINE"] },
    },
  });
  const [text, json] = await Promise.all([explain(project, "a.yaml"), explain(project, "a.yaml", "--format", "json")]);
  expect([text.code, text.stdout + json.stdout]).toEqual([0, expect.not.stringContaining("hush")]);
  expect(json.json()).toMatchObject({
    provider: { api_key_env: "MINE", headers: { "X-Key": "${{ env.MINE }}", "X-Team": "blue" } },
    model: { max_tokens: 50 },
    mcp: { b: { args: ["--api-key", "[redacted]", "--token=[redacted]", "--port", "80"] } },
    sandbox: { env: ["NPM_TOKEN=[redacted]", "HUSKY=0", "MINE"] },
  });
});

test("a skill that is skipped is reported, beside the output", async () => {
  const project = new Project({ "a.yaml": "provider: echo\nmodel: m\nskills: [s]\n", "s/SKILL.md": "No front matter." });
  const run = await explain(project, "a.yaml", "--format", "json");
  expect([run.json().name, run.stderr]).toEqual(["a", expect.stringContaining("s/SKILL.md:1:1 warning")]);
});

test("it shows what a file runs, and which variables it sends where", async () => {
  const agent = {
    provider: { name: "${{ env.P }}", base_url: "http://localhost/v1", headers: { "X-Id": "${{ env.MINE }}" } },
    model: "m",
    tools: [{ name: "log", description: "d", run: ["git", "log"] }],
    mcp: { s: { command: "server", env: { A: "${{ env.B }}" } } },
  };
  const { stdout } = await explain(new Project({ "a.yaml": agent }), "a.yaml");
  for (const line of ["at http://localhost/v1", "headers: X-Id=${{ env.MINE }}", "log: git log", "env: A=${{ env.B }}"])
    expect(stdout).toContain(line);
});

test("as JSON, the resolved agent has what a policy adds to ask and protect", async () => {
  const project = new Project({
    "agent.yaml": { provider: "echo", model: "m", tools: ["filesystem"], permissions: { ask: ["edit"] } },
    "policy.yaml": { ask: ["write"], protect: ["infra/"] },
  });
  const { permissions, sandbox } = (
    await project.odd(["explain", "agent.yaml", "--policy", "policy.yaml", "--format", "json"])
  ).json();
  expect(permissions.ask).toEqual(["edit", "write"]);
  expect(sandbox.protect).toContain("infra/");
});

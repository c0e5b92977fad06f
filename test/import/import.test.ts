import fs from "node:fs";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { loadAgent } from "../../src/config/load.js";
import { fill } from "../../src/expressions/template.js";
import { importFiles } from "../../src/import/import-files.js";
import { createLoadContext } from "../support/definitions.js";
import { Project } from "../support/project.js";

const MODEL = ["--provider", "echo", "--model", "m"];
const TOKEN = `ghp_${"a1B2".repeat(9)}`;
const markdown = (front, body = "Do the job.\n") => `---\n${front}\n---\n\n${body}`;

/** Imports one file. Returns its report, the top agent as it is written, and the keys of the losses. */
async function convert(file, text) {
  const project = new Project({ [file]: text });
  const options = { out: project.path("agents"), base: { provider: "echo", model: "m" } };
  const [report] = await importFiles([file], options, createLoadContext(project));
  const agent = report.error ? undefined : parse(project.read(report.written[0]));
  return { project, report, agent, lost: report.losses.map(({ key }) => key) };
}

describe("Claude Code", () => {
  const DB = "mcpServers: [{ db: { command: db } }]";
  test.each([
    ["", { tools: ["shell", "filesystem", "fetch", "todo"] }],
    ["tools: Read, Grep, Glob", { tools: ["read", "find", "search"] }],
    ["tools: [Read, Edit]\ndisallowedTools: Edit", { tools: ["read"] }],
    ["tools: []", {}],
    ["tools: Bash, Read\ndisallowedTools: Bash(git push *)", { tools: ["read"] }],
    ["tools: Bash, Edit\npermissionMode: dontAsk", { tools: ["shell", "edit"], permissions: { ask: ["shell", "edit"] } }],
    ["tools: Bash, Edit\npermissionMode: acceptEdits", { tools: ["shell", "edit"], permissions: { ask: ["shell"] } }],
    [`tools: Read, mcp__db\n${DB}\ndisallowedTools: mcp__*`, { tools: ["read"], permissions: { deny: ["db__*"] } }],
    [
      `tools: Read, Edit, mcp__db\n${DB}\nhooks: { PreToolUse: [{ matcher: "mcp__db__drop|Edit, Write" }] }`,
      { tools: ["read", "edit"], permissions: { ask: ["edit", "db__*"] } },
    ],
    [
      "tools: Bash(git diff:*), Read",
      { tools: ["shell", "read"], permissions: { deny: ["shell", "!shell(git diff)", "!shell(git diff *)"] } },
    ],
    ["tools: Bash, Write\npermissionMode: plan", { tools: ["shell"], sandbox: { read_only: true } }],
    ["tools: WebFetch(domain:example.com)", { tools: ["fetch"], sandbox: { network: ["example.com"] } }],
    [
      "tools: Bash, Read\nhooks: { PreToolUse: [{ matcher: Bash }] }",
      { tools: ["shell", "read"], permissions: { ask: ["shell"] } },
    ],
  ])("%j gives %j", async (front, rights) => {
    const { agent } = await convert(".claude/agents/a.md", markdown(`description: Use it when: asked\n${front}`));
    expect({ tools: agent.tools, permissions: agent.permissions, sandbox: agent.sandbox }).toEqual(rights);
    expect(agent.description).toBe("Use it when: asked");
  });

  test("each unknown key and tool is a loss, which the file keeps as a comment", async () => {
    const { project, lost } = await convert("a.md", markdown("description: A.\ntools: Read, WebSearch\nmodel: opus\nshade: red"));
    expect(lost).toEqual(["tools.WebSearch", "model", "shade"]);
    for (const key of lost) expect(project.read("agents/a.yaml")).toContain(`# - ${key}: `);
  });

  test("any prompt reaches the model as it was written", async () => {
    const pieces = fc.constantFrom("${{", "}}", "$", "env.HOME", " ", "\n", "'", "---\n", "{{ x }}", "é");
    const property = fc.asyncProperty(fc.array(pieces, { maxLength: 12 }), async (parts) => {
      const body = `Start ${parts.join("")}`;
      const { project } = await convert("a.md", markdown("description: A.", body));
      const { config } = await loadAgent(project.path("agents/a.yaml"), createLoadContext(project));
      expect(fill(config.system_prompt, () => "filled")).toBe(body);
    });
    await fc.assert(property, { numRuns: 30 });
  });
});

test("Copilot's flat and grouped names map to tools, and a server keeps only those that are named", async () => {
  const servers = "mcp-servers:\n  db: { type: local, command: db, env: { KEY: COPILOT_MCP_KEY } }\n  idle: { command: idle }";
  const front = `name: My Agent\ntools: [read/readFile, read/problems, runTests, textSearch, db/query]\n${servers}`;
  const { agent, lost } = await convert("mine.agent.md", markdown(front, "Look at ${input:area:Where}."));
  expect(agent).toMatchObject({ name: "mine", tools: ["read", "search"], inputs: { area: { description: "Where" } } });
  expect(agent.mcp).toEqual({ db: { command: "db", env: { KEY: "${{ env.COPILOT_MCP_KEY }}" }, tools: ["query"] } });
  expect(lost).toEqual(expect.arrayContaining(["tools.read/problems", "tools.runTests", "mcp-servers.db.network", "idle"]));
});

describe("opencode", () => {
  test.each([
    ["tools: { write: false }", "write", false],
    ["tools: { edit: false }", "edit", false],
    ["tools: { bash: false }\npermission: { bash: allow }", "shell", false],
    ["permission: { edit: deny }", "write", false],
    ["permission: { edit: deny }", "shell", true],
    ["permission: { edit: deny, write: allow }", "write", false],
    ['permission: { "web*": deny }', "fetch", false],
    ['tools: { bash: true, "*": false }', "shell", false],
    ['tools: { "web*": false }', "fetch", false],
    ['permission: { bash: allow, "*": deny }', "shell", false],
    ['permission: { bash: { "git *": allow, "*": deny } }', "shell", false],
    ['permissions: { bash: { "git *": allow, "*": deny } }', "shell", true],
    ['tools: { "*": false, read: true }', "search", false],
    [
      'permissions: [{ action: "*", resource: "*", effect: deny }, { action: read, resource: "*", effect: allow }]',
      "shell",
      false,
    ],
  ])("with %j the agent has %s: %s", async (front, tool, has) => {
    const { project } = await convert("a.md", markdown(`mode: subagent\n${front}`));
    const { config } = await loadAgent(project.path("agents/a.yaml"), createLoadContext(project));
    expect(config.tools.includes(tool)).toBe(has);
  });

  test.each([
    ['{ "git *": allow, "rm*": deny, "*": ask }', { deny: ["shell(rm*)"], ask: ["shell", "shell(git)", "shell(git *)"] }],
    ['{ "rm*": deny, "*": allow }', { deny: ["shell(rm*)"] }],
    ['{ "*": deny, "git *": allow }', { deny: ["shell", "!shell(git)", "!shell(git *)"] }],
    ['{ "*": ask, "ls": allow, "rm*": deny }', { deny: ["shell(rm*)"], ask: ["shell"], allow: ["shell(ls)"] }],
    ['{ "*": ask, "git*": allow, "git push*": ask }', { ask: ["shell", "shell(git push*)"] }],
  ])("bash: %s gives %j", async (rules, permissions) => {
    expect((await convert("a.md", markdown(`permission: { bash: ${rules} }`))).agent.permissions).toEqual(permissions);
  });

  test("a star in a denied path crosses folders", async () => {
    const { agent } = await convert("a.md", markdown('permission: { edit: { "*/keys/*.pem": deny } }'));
    expect(agent.permissions.deny).toEqual(["write(**/*/keys/**/*.pem)"]);
  });
});

test.each([
  [{ allow: ["read_*", "edit_file", "write_file"] }, { ask: ["shell", "db__*"] }],
  [{ allow: ["*"] }, undefined],
  [{ deny: ["mcp:*"] }, { deny: ["db__*"] }],
  [{ deny: ["db_drop"] }, { deny: ["db__*drop"] }],
  [{ deny: ["write_file"] }, { deny: ["db__write_file"] }],
  [{ deny: ["shell:cmd=rm -r?"] }, { deny: ["shell(rm -r*)", "db__shell"] }],
])("cagent's permissions %j give %j", async (permissions, expected) => {
  const toolsets = [{ type: "shell" }, { type: "filesystem" }, { type: "mcp", name: "db", command: "db" }];
  expect((await convert("a.yaml", { agents: { root: { toolsets } }, permissions })).agent.permissions).toEqual(expected);
});

test("cagent's agents are linked without a circle, and a caller gets its sub-agents' hosts", async () => {
  const script = { type: "script", shell: { greet: { cmd: 'echo "$who"', args: { who: { type: "string" } } } } };
  const agents = {
    helper: { model: "fast", sub_agents: ["root"], toolsets: [{ type: "fetch", allowed_domains: ["example.com"] }, script] },
    root: {
      model: "google/gemini-9",
      instruction: "Lead.",
      sub_agents: ["helper"],
      toolsets: [{ type: "mcp", ref: "docker:notes" }],
    },
  };
  const models = { fast: { provider: "openai", model: "gpt-9", max_tokens: 99 } };
  const { project, agent, lost } = await convert("team.yaml", { agents, models });
  expect(agent).toMatchObject({ provider: "gemini", agents: ["./team-helper.yaml"], sandbox: { network: ["example.com"] } });
  expect(agent.mcp.notes.args).toEqual(["mcp", "gateway", "run", "--servers", "notes"]);
  expect(lost).toContain("agents.helper.sub_agents.root");
  expect(parse(project.read("agents/team-helper.yaml"))).toMatchObject({
    name: "helper",
    model: { id: "gpt-9", max_tokens: 99 },
    tools: ["fetch", { name: "greet", run: 'export who="$ODD_ARG_WHO"\necho "$who"' }],
  });
});

test("a goose recipe gets inputs, output and checks, and its other Jinja is a loss", async () => {
  const recipe = `title: Count
instructions: |
  Count to {{ limit }}.
{% if loud %}
  Shout.
{% endif %}
prompt: {{ topic }}
parameters:
  - { key: limit, input_type: number, requirement: optional, default: "3" }
  - { key: topic, input_type: select, requirement: required, options: [a, b] }
extensions: [{ type: builtin, name: developer, available_tools: [shell] }]
response: { json_schema: { type: object, properties: {} } }
retry: { max_retries: 1, checks: [{ type: shell, command: "test -f {{ topic }}" }] }
`;
  const { project, agent, lost } = await convert("count.yaml", recipe);
  expect(agent).toMatchObject({
    task: "${{ inputs.topic }}",
    inputs: { limit: { type: "number", default: 3 }, topic: { enum: ["a", "b"] } },
    tools: ["shell"],
    output: { type: "object", properties: {} },
    checks: ["test -f ${ODD_INPUT_TOPIC}"],
    limits: { attempts: 2 },
  });
  expect(project.read("agents/prompts/count.md")).toContain("Count to ${{ inputs.limit }}.\n{% if loud %}");
  expect(lost).toEqual(["instructions"]);
});

test("gh-aw's safe outputs become actions, and one whose limit odd lacks asks a person", async () => {
  const outputs =
    "safe-outputs:\n  add-comment:\n  add-labels:\n  create-pull-request: { allowed-files: [docs/**], draft: false }";
  const front = `on: issues\nnetwork: { allowed: [defaults, example.com] }\ntools: { bash: [ls] }\n${outputs}`;
  const { project, agent, lost } = await convert(
    "a.md",
    markdown(front, "See ${{ github.event.issue.number }}, ${{ secrets.X }}."),
  );
  expect(agent.actions).toEqual({
    add_comment: { use: "github/comment", with: { number: "${{ inputs.issue_number }}" } },
    create_pull_request: { use: "github/pull-request", with: { draft: false } },
  });
  expect(agent.permissions).toEqual({ deny: ["shell", "!shell(ls)", "!shell(ls *)"], ask: ["create_pull_request"] });
  expect([Object.keys(agent.inputs), agent.sandbox.network]).toEqual([["issue_number"], ["example.com"]]);
  expect(project.read("agents/prompts/a.md")).toBe("See ${{ inputs.issue_number }}, $${{ secrets.X }}.");
  expect(lost).toEqual(expect.arrayContaining(["on", "network.defaults", "safe-outputs.add-labels"]));
});

test.each([
  ['network: { allowed: ["*.a.test"], blocked: [x.a.test] }', "sandbox", undefined],
  ['network: { allowed: ["https://a.test"] }', "sandbox", { network: ["a.test:443"] }],
  ["tools: { bash: [git status] }", "permissions", { deny: ["shell", "!shell(git status)"] }],
  ["tools: { edit: false }\nsafe-outputs: { create-pull-request: }", "tools", ["read", "list", "find", "search"]],
  ["safe-outputs: { create-pull-request: }", "permissions", { ask: ["create_pull_request"] }],
  ["safe-outputs: { create-pull-request: { protected-files: allowed } }", "permissions", undefined],
  ["safe-outputs: { add-labels: { allowed: [a, b], max: 1 } }", "permissions", { ask: ["add_labels"] }],
  ["safe-outputs: { add-labels: { allowed: [a, b], max: 2 } }", "permissions", undefined],
  [
    "safe-outputs: { submit-pull-request-review: , create-pull-request-review-comment: { max: 3 } }",
    "permissions",
    { ask: ["submit_pull_request_review"] },
  ],
  ["mcp-servers: { db: { command: db, allowed: [] } }", "mcp", undefined],
])("gh-aw's %j gives the %s %j", async (front, key, value) => {
  expect((await convert("a.md", markdown(`on: issues\n${front}`))).agent[key]).toEqual(value);
});

test("a server or a script whose limit odd lacks asks a person", async () => {
  const db = { command: "db", disabledTools: ["drop"] };
  expect((await convert(".mcp.json", JSON.stringify({ db }))).agent.permissions).toEqual({ ask: ["db__*"] });
  const script = { type: "script", shell: { wipe: { cmd: "true" } } };
  const ask = async (root) => (await convert("a.yaml", { agents: { root } })).agent.permissions.ask;
  expect(await ask({ toolsets: [{ type: "mcp", command: "db", readonly: true }] })).toEqual(["db__*"]);
  expect(await ask({ toolsets: [script], hooks: { pre_tool_use: [{}] } })).toEqual(["wipe"]);
  expect(await ask({ toolsets: [{ ...script, readonly: true }] })).toEqual(["wipe"]);
});

test("servers keep their variables and their scripts, from JSON with comments", async () => {
  const json =
    '{ // mine\n "servers": { "a/b": { "command": "node", "args": ["tools/s.js", "${DIR:-.}"], "env": { "X": "${env:Y}" }, } } }';
  expect((await convert(".vscode/mcp.json", json)).agent).toEqual({
    partial: true,
    mcp: { "a-b": { command: "node", args: ["../tools/s.js", "${{ env.DIR || '.' }}"], env: { X: "${{ env.Y }}" } } },
  });
});

describe("odd import", () => {
  test("never writes or prints a literal token", async () => {
    const secret = "hunter2-plain";
    const mcpServers = {
      a: {
        command: "a",
        args: ["--api-key", secret, `--token=${secret}`, TOKEN, `postgres://u:${secret}@db/x`],
        env: { DB_PASSWORD: secret },
      },
      b: {
        url: `https://example.com/mcp?apiKey=${secret}&v=2`,
        headers: { Authorization: `Bearer ${secret}`, "X-Key": `\${K:-${secret}}` },
      },
    };
    const project = new Project({
      ".mcp.json": JSON.stringify({ mcpServers }),
      "a.md": markdown(`description: ${TOKEN}`, `Use ${TOKEN}.`),
    });
    const { code, stdout, stderr } = await project.odd(["import", ".mcp.json", "a.md", ...MODEL]);
    expect(code, stdout).toBe(0);
    expect(stdout + stderr + project.sh("cat agents/*.yaml agents/prompts/*")).not.toMatch(/hunter2|ghp_/);
    expect(parse(project.read("agents/mcp.yaml")).mcp.b).toMatchObject({
      url: "https://example.com/mcp?apiKey=${{ env.B_APIKEY }}&v=2",
      headers: { Authorization: "Bearer ${{ env.B_AUTHORIZATION }}" },
    });
  });

  test.each([
    ['{"apiKey":"hunter 2","region":"eu"}', '{"apiKey":"${{ env.A_APIKEY }}","region":"eu"}'],
    ['{"Authorization": "Bearer hunter2"}', '{"Authorization": "Bearer ${{ env.A_AUTHORIZATION }}"}'],
    ['{"Authorization": "Bearer ${KEY}"}', '{"Authorization": "Bearer ${{ env.KEY }}"}'],
    ["Server=db;Password=hunter2;Pooling=true", "Server=db;Password=${{ env.A_PASSWORD }};Pooling=true"],
    ["-v --token hunter2 --port 80", "-v --token ${{ env.A_TOKEN }} --port 80"],
    ["https://hunter2hunter2hunter2@example.com/1", "https://${{ env.A_TOKEN }}@example.com/1"],
    ["acme/token-server:latest --token --quiet max_tokens=100", "acme/token-server:latest --token --quiet max_tokens=100"],
  ])("finds a token inside the value %s", async (SETTINGS, expected) => {
    const { agent } = await convert(".mcp.json", JSON.stringify({ mcpServers: { a: { command: "a", env: { SETTINGS } } } }));
    expect(agent.mcp.a.env.SETTINGS).toBe(expected);
  });

  test("gives colliding and hostile names distinct files inside --out, and shares one base", async () => {
    const named = (name) => markdown(`name: ${name}\ndescription: A.`);
    const sources = {
      "in/a/x.md": named("same"),
      "in/b/x.md": named("Same"),
      "in/c.md": named("../../up"),
      "in/d.md": named("base"),
    };
    const project = new Project({ ...sources, "in/README.md": "# Agents\n", "out/same.yaml": "# mine\n" });
    const { files } = (await project.odd(["import", "in", "--out", "out", ...MODEL, "--format", "json"])).json();
    expect(files.map(({ written }) => written[0])).toEqual(
      ["same-2", "same-3", "up", "base-2"].map((name) => `out/${name}.yaml`),
    );
    expect(project.read("out/same.yaml")).toBe("# mine\n");
    expect(fs.readdirSync(project.path("out")).filter((name) => name.startsWith("base"))).toEqual(["base-2.yaml", "base.yaml"]);
  });

  test("names the cause for each file that it cannot convert, and converts the others", async () => {
    const project = new Project({
      "broken.yaml": "agents: [\n",
      "plain.md": "Hello.\n",
      "loop.yaml": "agents: &a { root: *a }\n",
      "modelless.md": markdown("description: A."),
      "good.md": markdown("description: A.\ntools: Read\nmodel: claude-sonnet-5-5"),
    });
    const { code, json } = await project.odd([
      "import",
      "broken.yaml",
      "plain.md",
      "loop.yaml",
      "modelless.md",
      "good.md",
      "--format",
      "json",
    ]);
    const causes = [/line 2/, /--from/, /refers to itself/, /--provider and --model/].map((cause) =>
      expect.stringMatching(cause),
    );
    expect([code, ...json().files.map(({ error }) => error)]).toEqual([1, ...causes, null]);
    expect(project.sh("ls agents")).toBe("good.yaml\nprompts\n");
  });

  test.each([
    ["a.md", markdown("description: A.")],
    ["a.yaml", "agents: { root: { model: a/b } }\n"],
    ["a.yaml", "title: A\ninstructions: Go.\n"],
    [".mcp.json", '{ "mcpServers": { "a": { "command": "a" } } }'],
  ])("is suggested by run and validate for %s (%#), and its result is valid", async (file, text) => {
    const project = new Project({ [file]: text });
    const [run, validate] = [await project.odd(["run", file, "Go."]), await project.odd(["validate", file])];
    expect([run.stderr, validate.stdout]).toEqual(Array(2).fill(expect.stringContaining("odd import")));
    await project.odd(["import", file, ...MODEL]);
    expect((await project.odd(["validate"])).code).toBe(0);
  });
});

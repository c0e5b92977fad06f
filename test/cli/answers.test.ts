// Questions, answers as data, and expiry, in each front end.
import { expect, test } from "vitest";
import { startEditor } from "../support/editor.js";
import { call } from "../support/model.js";
import { KEY, Project, REPOSITORY } from "../support/project.js";
import { oddLine, Terminal } from "../support/terminal.js";
import { expression, WorkflowHarness } from "../support/workflow.js";

const LIBRARY = `${REPOSITORY}/dist/lib/index.js`;
const JSON_OUT = ["--format", "json"];
const RUN = ["run", "agents/agent.yaml", "Do it."];
const NO_KEY = { env: { OPENAI_API_KEY: undefined } };
const REGION = call("question", { question: "Which region?", choices: ["eu", "us"] });
const NAME = call("question", { question: "Which name?" });
const TOUCH = call("shell", { command: "touch made" });

/** The model makes these calls in one reply, and then answers with their results. */
async function prepare(replies, agent = {}) {
  const project = new Project();
  const script = ({ results }) => (results.length ? JSON.stringify(results) : { calls: replies.flatMap(({ calls }) => calls) });
  await project.agent(script, { tools: ["question", "shell"], permissions: { ask: ["*"] }, ...agent });
  return project;
}

/** Makes the run's requests this many hours older. */
function age(project, hours) {
  const older = project.read(project.journal()).replace(/(?<="expiresAt":)\d+/g, (time) => String(time - hours * 3_600_000));
  project.write({ [project.journal()]: older });
}

test("only an answer among the choices continues a question, and it survives a change to the agent's file", async () => {
  const project = await prepare([REGION]);
  const run = await project.odd([...RUN, "--yes", ...JSON_OUT]);
  expect(run.json().waitingFor).toEqual([{ id: "request-1", agent: "agent", question: "Which region?", choices: ["eu", "us"] }]);
  for (const [words, hint] of [
    [["approve", "last"], "odd answer"],
    [["answer", "last", "moon"], 'must be "eu" or "us"'],
    [["answer", "last", " "], "blank"],
  ])
    expect(await project.odd(words)).toMatchObject({ code: 2, stderr: expect.stringContaining(hint) });
  project.sh("echo 'description: Changed.' >> agents/agent.yaml");
  const answered = await project.odd(["answer", "last", "eu", "--by", "desk"]);
  expect(answered).toMatchObject({ code: 0, stdout: '[{"answer":"eu"}]\n' });
  expect(answered.stderr).toContain("✔ Which region? · answered by desk: eu");
  for (const args of [["runs"], ["show", "last"], ["show", "last", "--html", "-"]])
    expect((await project.odd(args)).stdout).toContain("answered by desk");
});

test("of several questions each is answered by name, and one can be declined", async () => {
  const project = await prepare([REGION, NAME]);
  const { waitingFor } = (await project.odd([...RUN, ...JSON_OUT])).json();
  const [region, name] = ["region", "name"].map((word) => waitingFor.find(({ question }) => question.includes(word)).id);
  expect(await project.odd(["answer", "last", "eu"])).toMatchObject({ code: 2, stderr: expect.stringContaining("--only") });
  expect((await project.odd(["deny", "last", "--only", region, "--reason", "You choose."])).code).toBe(4);
  const { stdout } = await project.odd(["answer", "last", "--only", name, "two", "words"]);
  expect(JSON.parse(stdout)).toEqual([{ error: "The user declined to answer: You choose." }, { answer: "two words" }]);
});

test("a question that quotes a redacted text still gets its answer", async () => {
  const project = await prepare([call("question", { question: "What replaces [redacted]?" })]);
  await project.odd(RUN);
  expect((await project.odd(["answer", "last", "Nothing."])).stdout).toContain("Nothing.");
});

test("in a batch, the tool gives an error and the row goes on", async () => {
  const project = await prepare([NAME]);
  project.write({ "rows.jsonl": '{"task":"Do it."}\n' });
  expect((await project.odd(["batch", "agents/agent.yaml", "rows.jsonl", "--out", "out.jsonl"])).code).toBe(0);
  expect(project.read("out.jsonl")).toContain("Nobody can answer");
});

test.each([["deny"], ["resume"]])("a denial is kept when the key is missing, and odd %s continues the run", async (command) => {
  const project = new Project();
  const model = await project.agent(
    ({ results }) => (results.length ? results[0].error : TOUCH),
    { permissions: { ask: ["shell"] } },
    { provider: { api_key_env: "OPENAI_API_KEY" } },
  );
  await project.odd(RUN);
  const denied = await project.odd(["deny", "last", "--reason", "Not today."], NO_KEY);
  expect([denied.code, denied.stderr, model.requests.length]).toEqual([2, expect.stringContaining("answer is recorded"), 1]);
  expect((await project.odd(["approve", "last"])).code).toBe(2);
  expect([(await project.odd([command, "last"])).stdout, project.exists("root/made")]).toEqual([
    expect.stringContaining("Not today."),
    false,
  ]);
});

test.each([["true"], ["mv agents away"]])("--no-resume redacts a reason after `%s`", async (script) => {
  const project = await prepare([TOUCH], { sandbox: { env: ["DEPLOY_TOKEN"] } });
  await project.odd(RUN);
  project.sh(`${script}; echo DEPLOY_TOKEN=dummy-0123456789 > .env`);
  expect((await project.odd(["deny", "last", "--no-resume", "--reason", `${KEY} dummy-0123456789`])).code).toBe(0);
  expect(project.read(project.journal())).toContain('"reason":"[redacted] [redacted]"');
});

test("an expired request fails the run whatever answers it, until the file allows more time", async () => {
  const project = await prepare([TOUCH], { permissions: { ask: ["shell"], expires: "30d" } });
  await project.odd(RUN);
  age(project, 29 * 24);
  expect((await project.odd(["prune", "--older-than", "0s", "--dry-run"])).stdout).toContain("it is waiting");
  age(project, 25);
  expect((await project.odd(["runs"])).stdout).toContain("failed");
  expect((await project.odd(["prune", "--older-than", "0s", "--dry-run"])).stdout).toContain("Would remove 1 run");
  for (const words of [
    ["approve", "last", "--no-resume"],
    ["approve", "last"],
    ["resume", "last", "--yes"],
    ["deny", "last"],
  ]) {
    const late = await project.odd([...words, ...JSON_OUT]);
    expect([late.code, late.json().error.kind, project.exists("root/made")]).toEqual([1, "expired", false]);
  }
  project.sh("sed -i.bak s/30d/60d/ agents/agent.yaml");
  expect((await project.odd(["resume", "last", ...JSON_OUT])).json().waitingFor[0].id).toBe("request-2");
});

test("a sub-agent's own expiry holds, also for an answer that comes late at a prompt", async () => {
  const agents = { a: { tools: ["shell"], permissions: { ask: ["shell"], expires: "50ms" } } };
  const harness = new WorkflowHarness({ steps: [{ agent: "./a.yaml", task: "Go." }] }, agents, [TOUCH]);
  harness.approve = () => new Promise((resolve) => setTimeout(resolve, 100, { approved: true, by: "test" }));
  expect([(await harness.start()).error.kind, harness.exists("root/made")]).toEqual(["expired", false]);
});

test("on a terminal, a denial's reason and an answer reach the later steps", async () => {
  const round = [
    { run: 'echo "fix $WHY" >> log', env: { WHY: expression("steps.ok.reason") } },
    { id: "ok", approve: "Good?", continue_on_error: true },
  ];
  const steps = [
    { steps: round, until: "steps.ok.approved", max_rounds: 2 },
    { id: "where", question: "Where?", choices: ["staging", "production"] },
  ];
  const harness = new WorkflowHarness({ steps, result: `to ${expression("steps.where.answer")}` });
  const terminal = new Terminal(harness, oddLine(RUN.slice(0, 2)));
  for (const [shown, typed] of [
    [/Allow\?$/, "n Smaller."],
    [/denied by .*Smaller[\s\S]*Allow\?$/, "y"],
    [/2\. production[\s\S]*Answer:$/, "3"],
    [/must be "staging" or "production"[\s\S]*Answer:$/, "2"],
  ]) {
    await terminal.shows(shown);
    terminal.type(`${typed}\r`);
  }
  expect([await terminal.exits(0), harness.readLog()]).toEqual([
    expect.stringContaining("to production"),
    ["fix ", "fix Smaller."],
  ]);
});

test("an editor offers the choices as buttons, and takes any other answer as the next message", async () => {
  const project = await prepare([REGION, NAME]);
  const editor = await startEditor(project, { answer: ({ options }) => options.find(({ name }) => name === "us").optionId });
  const session = await editor.open();
  expect([await editor.prompt(session, "Do it."), editor.text()]).toEqual(["end_turn", expect.stringContaining("Which name?")]);
  await editor.prompt(session, "odd");
  expect(editor.text()).toContain('[{"answer":"us"},{"answer":"odd"}]');
});

test.each([
  ['({ answer: "eu", by: "desk" })', "done eu desk"],
  ["true", "waiting"],
  ["false", "failed"],
  ['({ answer: "moon" })', "failed"],
])("a program that answers a question with %s gets: %s", (answer, expected) => {
  const steps = [{ id: "q", question: "Where?", choices: ["eu"] }];
  const harness = new WorkflowHarness({ steps, result: `${expression("steps.q.answer")} ${expression("steps.q.by")}` });
  const program = `import { loadAgent, run } from ${JSON.stringify(LIBRARY)};
    const { status, text } = await run(await loadAgent("agents/agent.yaml"), { approve: () => ${answer} });
    console.log(status, text);`;
  harness.write({ "main.mjs": program });
  expect(harness.sh("node main.mjs").trim()).toBe(expected);
});

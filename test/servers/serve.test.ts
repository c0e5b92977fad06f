import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { expect, onTestFinished, test } from "vitest";
import { getTask, HANGS, until } from "../support/batch.js";
import { call } from "../support/model.js";
import { ODD, Project } from "../support/project.js";

async function connect(project, ...files) {
  const client = new Client({ name: "test", version: "1" });
  const setting = { command: process.execPath, args: [ODD, "serve", ...files], cwd: project.folder, env: project.env() };
  await client.connect(new StdioClientTransport({ ...setting, stderr: "ignore" }));
  onTestFinished(() => client.close());
  return client;
}

const GREETER = {
  name: "greeter",
  description: "Greets.",
  provider: "echo",
  model: "m",
  task: "Greet ${{ inputs.who }} ${{ inputs.times }} times.",
  inputs: { who: { description: "A name." }, times: { type: "integer", default: 2 } },
};

test("each agent is a tool, with its task and inputs as arguments", async () => {
  const project = new Project({ "a.yaml": GREETER, "parrot.yaml": { provider: "echo", model: "polly" } });
  const client = await connect(project, "a.yaml", "parrot.yaml");
  const properties = { task: { type: "string" }, who: { description: "A name." }, times: { type: "integer", default: 2 } };
  expect((await client.listTools()).tools).toMatchObject([
    { name: "greeter", description: "Greets.", inputSchema: { properties, required: ["who"] } },
    { name: "parrot", inputSchema: { required: ["task"] } },
  ]);
  const use = (name, args) => client.callTool({ name, arguments: args });
  expect((await use("greeter", { who: "Ann" })).content).toEqual([{ type: "text", text: "m: Greet Ann 2 times." }]);
  expect((await use("parrot", { task: "hello" })).content[0].text).toBe("polly: hello");
  expect(await use("greeter", { who: "Ann", times: "many" })).toMatchObject({ isError: true });
  expect(await use("parrot", { task: " " })).toMatchObject({
    isError: true,
    content: [{ text: expect.stringContaining("no task") }],
  });
});

test("a call reports progress and gives its output, and a failed run is a tool error", async () => {
  const project = new Project();
  const output = { type: "object", properties: { verdict: { type: "string" } } };
  await project.agent([call("list"), call("submit", { verdict: "ok" }), { status: 401 }], { tools: ["list"], output });
  const client = await connect(project, "agents/agent.yaml");
  const steps = [];
  const request = { name: "agent", arguments: { task: "Judge." } };
  const result = await client.callTool(request, { onprogress: (step) => steps.push(step) });
  expect(result).toMatchObject({ structuredContent: { verdict: "ok" }, content: [{ text: '{"verdict":"ok"}' }] });
  expect(steps.slice(0, 2)).toEqual([
    { progress: 1, message: "Asking openai/scripted" },
    { progress: 2, message: "Calling list" },
  ]);
  expect(await client.callTool(request)).toMatchObject({ isError: true, _meta: { "odd/run": { status: "failed" } } });
});

test("a cancelled call ends its run alone, and a client that leaves ends the rest", async () => {
  const project = new Project();
  const { requests } = await project.agent((request) => (getTask(request) === "quick" ? "ok" : HANGS), { tools: [] });
  const client = await connect(project, "agents/agent.yaml");
  const use = (task, signal) => client.callTool({ name: "agent", arguments: { task } }, { signal }).catch(() => "gone");
  const hasEnded = (journal) => /"run.ended".*"interrupted"/.test(project.read(journal));
  const startRun = async (task, signal) => {
    const count = requests.length;
    void use(task, signal);
    await until(() => requests.length > count);
    return project.journal();
  };
  const controller = new AbortController();
  const cancelled = await startRun("first", controller.signal);
  const left = await startRun("second");
  controller.abort();
  await until(() => hasEnded(cancelled));
  expect([(await use("quick")).content[0].text, hasEnded(left)]).toEqual(["ok", false]);
  await client.close();
  await until(() => hasEnded(left));
});

test("a missing key or a clash of names is said before anything is served, and closed input ends the server", async () => {
  const project = new Project({ "a.yaml": GREETER, "b.yaml": GREETER });
  await project.agent([], { tools: [] }, { provider: { api_key_env: "OTHER_KEY" } });
  expect(await project.odd(["serve", "agents/agent.yaml"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("OTHER_KEY"),
  });
  expect(await project.odd(["serve", "a.yaml", "b.yaml"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('"greeter"'),
  });
  expect(await project.odd(["serve", "a.yaml"], { stdin: "" })).toMatchObject({ code: 0, stdout: "" });
});

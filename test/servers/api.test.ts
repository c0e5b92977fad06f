import { createHash } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { Ajv2020 } from "ajv/dist/2020.js";
import { expect, test } from "vitest";
import { MAX_QUEUED_CALLS } from "../../src/jobs/job-queue.js";
import { connect, serveApi, TOKEN } from "../support/api.js";
import { getTask, HANGS, until } from "../support/batch.js";
import { call, listen } from "../support/model.js";
import { KEY, Project } from "../support/project.js";

const lastText = ({ history }) => history.at(-1).text;
const repeat = (request) => (lastText(request).startsWith("hang") ? HANGS : `Re: ${lastText(request)}`);
const ASKS = { tools: ["shell"], permissions: { ask: ["shell"] } };
const logOnce = ({ results }) => (results.length ? JSON.stringify(results) : call("shell", { command: "echo x >> log" }));

async function serve(script, agent = { tools: [] }, options = {}) {
  const project = new Project();
  const { requests } = await project.agent(script, agent);
  return { project, requests, api: await serveApi(project, options) };
}

test("a run is started, streamed, continued and listed, and every answer fits the description", async () => {
  const { api } = await serve((request) => ({ text: repeat(request), delay: 300 }), { tools: [], description: "Repeats." });
  const id = await api.start({ tags: { team: "web" } });
  const events = await api.events(id);
  const stored = events.filter(({ sequence }) => sequence);
  expect(stored.map(({ sequence }) => Number(sequence))).toEqual(stored.map((_, index) => index + 1));
  expect([stored[0].type, stored.at(-1).type]).toEqual(["run.started", "run.ended"]);
  const types = events.map(({ type }) => type);
  expect(types.indexOf("model.delta")).toBeGreaterThan(types.indexOf("work.started"));
  expect(types.lastIndexOf("model.delta")).toBeLessThan(types.indexOf("model.replied"));

  expect((await api.post(`/api/runs/${id}/messages`, { text: "More." })).status).toBe(202);
  const later = await api.events(id, { "last-event-id": stored.at(-1).sequence });
  expect(later.filter(({ type }) => type === "user.message")).toMatchObject([{ text: "More." }]);
  expect(await api.reach(id, "done")).toMatchObject({ agent: "agent", text: "Re: More.", tags: { team: "web" } });

  const { paths } = (await api.get("/api/openapi.json")).json;
  const ajv = new Ajv2020({ strict: false, validateFormats: false });
  for (const path of ["/api/agents", "/api/runs", "/api/runs/{id}"]) {
    const { schema } = paths[path].get.responses[200].content["application/json"];
    expect(ajv.validate(schema, (await api.get(path.replace("{id}", id))).json), ajv.errorsText()).toBe(true);
  }
});

test("lists are filtered and paged, and follow other processes", async () => {
  const { api, project } = await serve((request) => (getTask(request) === "bad" ? { status: 400 } : "ok"));
  const first = await api.start({ tags: { team: "web", pr: "7" } });
  await api.reach(first, "done");
  const second = (await project.odd(["run", "agents/agent.yaml", "bad", "--format", "json", "--tag", "team=web"])).json().id;
  project.write({ "agents/other.yaml": "provider: echo\nmodel: m\nname: agent\n" });
  const hidden = (await project.odd(["run", "agents/other.yaml", "x", "--format", "json"])).json().id;
  const list = async (query) => (await api.get(`/api/runs?${query}`)).json.runs.map(({ id }) => id);
  expect(await list("")).toEqual([second, first]);
  expect(await list("status=failed&since=1h&agent=agent")).toEqual([second]);
  expect(await list("tag=team=web&tag=pr=7")).toEqual([first]);
  expect(await list("since=2999-01-01")).toEqual([]);
  const { next } = (await api.get("/api/runs?limit=1")).json;
  expect((await api.get(`/api/runs?limit=1&cursor=${next}`)).json).toMatchObject({ runs: [{ id: first }], next: null });
  for (const id of [hidden, "last", first.slice(-6), `..%2Fruns%2F${first}`])
    for (const rest of ["", "/events"]) expect((await api.get(`/api/runs/${id}${rest}`)).status).toBe(404);
  expect((await api.post(`/api/runs/${hidden}/messages`, { text: "x" })).status).toBe(404);
  fs.rmSync(project.path(`state/runs/${second}.jsonl`));
  await expect.poll(() => list("")).toEqual([first]);
});

test("a run that another process drives is followed, and is left to that process", async () => {
  const { api, project, requests } = await serve(repeat);
  const other = project.start(["run", "agents/agent.yaml", "hang"]);
  await until(() => requests.length);
  const [{ id, status }] = (await api.get("/api/runs")).json.runs;
  expect(status).toBe("running");
  const following = api.events(id);
  expect((await api.post(`/api/runs/${id}/cancel`)).status).toBe(409);
  expect((await api.post(`/api/runs/${id}/messages`, { text: "x" })).status).toBe(409);
  other.child.kill("SIGKILL");
  expect((await following).at(-1).type).toBe("work.started");
  expect((await api.get("/api/runs")).json.runs).toMatchObject([{ status: "interrupted" }]);
});

test("a bad request gets its status and a message, and starts nothing", async () => {
  const inputs = { n: { type: "integer", default: 1 } };
  const { api, project } = await serve(repeat, { tools: [], inputs }, { env: { ODD_URL: "https://odd.example.com/team" } });
  const run = (body, headers) =>
    api.post("/api/runs", typeof body === "string" ? body : { agent: "agent", task: "x", ...body }, headers);
  const cases = [
    [400, "invalid", 'must not have "model"', run({ model: "big" })],
    [400, "invalid", "must be boolean", run({ patch: "/tmp/x" })],
    [400, "invalid", "no task", run({ task: " " })],
    [400, "invalid", "whole number", run({ inputs: { n: "many" } })],
    [400, "invalid", "no input named", run({ inputs: { m: 1 } })],
    [400, "invalid", "lose digits", run('{"agent":"agent","task":"x","inputs":{"n":9007199254740993}}')],
    [400, "invalid", "not valid JSON", run("{")],
    [400, "invalid", "must be object", run(`${"[".repeat(5000)}${"]".repeat(5000)}`)],
    [400, "invalid", "must be one of", api.get("/api/runs?status=lost")],
    [400, "invalid", 'must not have "page"', api.get("/api/runs?page=2")],
    [400, "invalid", "since cannot be", api.get("/api/runs?since=May")],
    [400, "invalid", "limit", api.get("/api/runs?limit=x")],
    [401, "unauthorized", "ODD_API_TOKEN", run({}, { authorization: "Bearer wrong" })],
    [403, "forbidden", "ODD_URL", run({}, { origin: "http://localhost:1" })],
    [403, "forbidden", "ODD_URL", run({}, { origin: "null" })],
    [404, "not-found", "no agent named", run({ agent: "agents/agent.yaml" })],
    [404, "not-found", "no agent named", run({ agent: "x" }, { origin: "https://odd.example.com" })],
    [404, "not-found", "no agent named", run({ agent: "x" }, { origin: api.origin })],
    [404, "not-found", "ODD_SERVE_TOKEN", api.post("/mcp", {})],
    [413, "too-large", "10 MB", run({ task: "x".repeat(11 << 20) })],
  ];
  for (const [status, kind, message, response] of cases)
    expect(await response).toMatchObject({ status, json: { error: { kind, message: expect.stringContaining(message) } } });
  expect(fs.readdirSync(project.path("state/accepted/work"))).toEqual([]);
  expect((await api.get("/api/runs")).json.runs).toEqual([]);
  expect((await api.get("/healthz", { authorization: "" })).status).toBe(200);
});

test("MCP and the API each take only their own token", async () => {
  const { api, project } = await serve(repeat, { tools: [] }, { env: { ODD_SERVE_TOKEN: "mcp-token" } });
  const mcp = connect(api.origin, "mcp-token");
  expect([(await mcp.get("/api/runs")).status, (await mcp.get("/mcp")).status, (await api.get("/mcp")).status]).toEqual([
    401, 405, 401,
  ]);
  const start = (env, ...flags) => project.odd(["serve", "agents/agent.yaml", "--api", ...flags], { env });
  expect((await start({ ODD_API_TOKEN: TOKEN, ODD_SERVE_TOKEN: TOKEN }, "--http", "0")).stderr).toContain("approve its own");
  expect((await start({ ODD_SERVE_TOKEN: TOKEN }, "--http", "0")).stderr).toContain("--api needs ODD_API_TOKEN");
  expect((await start({ ODD_API_TOKEN: TOKEN })).stderr).toContain("--api needs --http");
});

test("a file is uploaded, and is never named by its path", async () => {
  const { api, project, requests } = await serve(["ok"], { tools: [], inputs: { report: { type: "file" } } });
  const data = Buffer.from("uploaded words").toString("base64");
  const refused = [project.path("agents/agent.yaml"), { name: "../x", data }, { name: "x", data: "%%" }, { name: "x.png", data }];
  for (const report of refused) {
    const { status, text } = await api.post("/api/runs", { agent: "agent", task: "x", inputs: { report } });
    expect([status, text.includes(project.folder)], text).toEqual([400, false]);
  }
  await api.reach(await api.start({ inputs: { report: { name: "report.txt", data } } }), "done");
  expect(requests[0].raw).toContain("uploaded words");
  expect(fs.readdirSync(project.path("state/accepted/work"))).toEqual([]);
});

test("a request is answered once, by the person whom the proxy names, and a reason is redacted", async () => {
  const { api, project } = await serve(logOnce, ASKS, { flags: ["--user-header", "X-User"] });
  const id = await api.start();
  const [request] = (await api.reach(id, "waiting")).waitingFor;
  const answer = (body, headers = { "x-user": "desk" }, name = request.id) =>
    api.post(`/api/runs/${id}/requests/${name}`, body, headers);
  expect((await answer({ approved: true, by: "me" }, {})).status).toBe(401);
  for (const body of [{}, { answer: "yes" }, { approved: true, answer: "yes" }]) expect((await answer(body)).status).toBe(400);
  expect((await answer({ approved: true }, undefined, "request-9")).status).toBe(409);
  const answers = await Promise.all([1, 2, 3].map(() => answer({ approved: true, by: "me", reason: `Use ${KEY}.` })));
  expect(answers.map(({ status }) => status).sort()).toEqual([202, 409, 409]);
  await api.reach(id, "done");
  expect(project.read("root/log")).toBe("x\n");
  expect((await api.events(id)).filter(({ type }) => type === "approval.decided")).toMatchObject([{ by: "desk" }]);
  expect(project.read(project.journal())).not.toContain(KEY);
});

test("a secret in an input outlasts an approval and a restart, and is not kept after the run", async () => {
  const useInput = ({ results }) => (results.length ? "Done." : call("shell", { command: 'echo "${#ODD_INPUT_TEXT}" > log' }));
  const { api: first, project } = await serve(useInput, { ...ASKS, inputs: { text: { type: "string" } } });
  const id = await first.start({ inputs: { text: KEY } });
  const [request] = (await first.reach(id, "waiting")).waitingFor;
  await first.kill();
  const api = await serveApi(project);
  expect((await api.post(`/api/runs/${id}/requests/${request.id}`, { approved: true })).status).toBe(202);
  await api.reach(id, "done");
  expect([project.read("root/log"), project.sh(`grep -rl '${KEY}' state || true`)]).toEqual([`${KEY.length}\n`, ""]);
  const refused = await api.post(`/api/runs/${id}/messages`, { text: "More." });
  expect([refused.status, refused.text]).toEqual([409, expect.stringContaining("--input text=")]);
});

test.each(["cancelled", "expired", "pruned", "resumed by a command"])(
  "the secret input of a waiting run is private, and is deleted once that run is %s",
  async (ending) => {
    const permissions = { ask: ["shell"], expires: ["expired", "pruned"].includes(ending) ? "6s" : undefined };
    const { api, project } = await serve(logOnce, { ...ASKS, permissions, inputs: { text: { type: "string" } } });
    const id = await api.start({ task: `Use ${KEY}.`, inputs: { text: KEY } });
    const listHolders = () => project.sh(`grep -rl '${KEY}' state || true`).trim();
    const file = `state/workspaces/${id}/work.json`;
    await until(() => listHolders() === file);
    expect([fs.statSync(project.path(file)).mode & 0o777, project.read(file).split(KEY).length]).toEqual([0o600, 2]);
    for (const path of ["/", "/runs", `/runs/${id}`, "/api/runs", `/api/runs/${id}`, `/api/runs/${id}/events`])
      expect(await api.get(path)).toMatchObject({ status: 200, text: expect.not.stringContaining(KEY) });

    if (ending === "cancelled") await api.post(`/api/runs/${id}/cancel`);
    else if (ending !== "expired") await api.kill();
    if (ending === "pruned") {
      project.sh(`touch -t 200001010000 ${project.journal()}`);
      await until(async () => (await project.odd(["prune", "--older-than", "1d"])) && !project.exists(`state/runs/${id}.jsonl`));
    }
    if (ending === "resumed by a command") {
      await project.odd(["approve", id, "--no-resume"]);
      expect((await project.odd(["resume", id, "--input", `text=${KEY}`])).code).toBe(0);
    }
    await until(() => listHolders() === "");
  },
);

test("a server does not start where an agent's default root holds the home folder", async () => {
  const project = new Project({ "agent.yaml": "provider: echo\nmodel: m\ntools: [read]\n" });
  const env = { ODD_API_TOKEN: TOKEN, HOME: project.folder };
  for (const flags of [[], ["--http", "0", "--api"]]) {
    const started = await project.odd(["serve", "agent.yaml", ...flags], { env });
    expect(started).toMatchObject({ code: 2, stderr: expect.stringContaining("--root .") });
  }
});

test("a question takes only one of its choices, and two requests can be answered in a row", async () => {
  const ask = (question) => ({ name: "question", args: { question, choices: ["red", "blue"] } });
  const script = ({ results }) => (results.length ? JSON.stringify(results) : { calls: [ask("Which?"), ask("And?")] });
  const { api } = await serve(script, { tools: ["question"] });
  const id = await api.start();
  for (let answered = 0; answered < 2; ) {
    for (const request of (await api.reach(id, "waiting")).waitingFor) {
      const answer = async (body) => (await api.post(`/api/runs/${id}/requests/${request.id}`, body)).status;
      expect([await answer({ answer: "green" }), await answer({ approved: true })]).toEqual([400, 400]);
      expect(await answer({ answer: answered++ ? "blue" : "red" })).toBe(202);
    }
  }
  expect(JSON.parse((await api.reach(id, "done")).text)).toMatchObject([{ answer: "red" }, { answer: "blue" }]);
});

test("a notification links to the page, which shows an action's exact request, and an approval sends it", async () => {
  const posts = [];
  const receiver = http.createServer(async (request, response) => {
    posts.push({ url: request.url, ...JSON.parse(Buffer.concat(await request.toArray())) });
    response.end("{}");
  });
  const origin = `http://127.0.0.1:${await listen(receiver)}`;
  const parameters = { type: "object", properties: { title: { type: "string" } } };
  const ticket = {
    description: "Files one.",
    parameters,
    request: { url: `${origin}/tickets`, json: { title: "${{ args.title }}" } },
  };
  const agent = { tools: [], actions: { ticket }, permissions: { ask: ["ticket"] }, notify: [{ url: `${origin}/hook` }] };
  const { api } = await serve([call("ticket", { title: "Broken" }), "ok"], agent, {
    env: { ODD_URL: "https://odd.example.com" },
  });
  const id = await api.start();
  const [request] = (await api.reach(id, "waiting")).waitingFor;
  expect(posts).toMatchObject([{ url: "/hook", run: { url: `https://odd.example.com/runs/${id}` } }]);
  expect((await api.get("/")).text).toMatch(new RegExp(`POST ${origin}/tickets.*Broken`, "s"));
  await api.post(`/api/runs/${id}/requests/${request.id}`, { approved: true });
  expect((await api.reach(id, "done")).actions).toMatchObject([{ status: "done" }]);
  expect(posts.slice(1)).toEqual([{ url: "/tickets", title: "Broken" }]);
});

test("an expired request leaves the lists, and cannot be answered", async () => {
  const { api } = await serve(logOnce, { ...ASKS, permissions: { ask: ["shell"], expires: "2s" } });
  const id = await api.start();
  await api.events(id);
  await expect
    .poll(async () => (await api.get("/api/runs")).json.runs, { timeout: 10_000 })
    .toMatchObject([{ status: "failed" }]);
  expect((await api.post(`/api/runs/${id}/requests/request-1`, { approved: true })).status).toBe(409);
});

test("a message steers a running run", async () => {
  const wait = call("shell", { command: "touch began; until [ -e go ]; do sleep 0.05; done" });
  const { api, project, requests } = await serve([wait, "ok"], { tools: ["shell"] });
  const id = await api.start();
  await until(() => project.exists("root/began"));
  expect((await api.post(`/api/runs/${id}/messages`, { text: "Be brief." })).status).toBe(202);
  project.write({ "root/go": "" });
  await api.reach(id, "done");
  expect(requests.map(({ raw }) => raw.includes("Be brief."))).toEqual([false, true]);
});

test("runs that can write take turns, unless they have a patch or wait, and each kind can be cancelled", async () => {
  const script = (request) => {
    if (getTask(request) === "ask") return logOnce(request);
    if (getTask(request) === "hang") return HANGS;
    return request.results.length ? "ok" : call("write", { path: "new.txt", content: "new\n" });
  };
  const { api, project } = await serve(script, { ...ASKS, tools: ["shell", "write"] });
  const waiting = await api.start({ task: "ask" });
  const [request] = (await api.reach(waiting, "waiting")).waitingFor;
  const running = await api.start({ task: "hang" });
  const [queued, next] = [await api.start(), await api.start()];
  expect((await api.reach(await api.start({ patch: true }), "done")).patch).toContain("+new");
  expect(project.exists("root/new.txt")).toBe(false);
  expect((await api.get("/api/runs?status=queued")).json.runs.map(({ id }) => id)).toEqual([next, queued]);
  for (const id of [queued, waiting, running]) {
    expect((await api.post(`/api/runs/${id}/cancel`)).status).toBe(202);
    await api.reach(id, "interrupted");
    expect((await api.events(id)).at(-1)).toMatchObject({ type: "run.ended", result: { status: "interrupted" } });
  }
  await api.reach(next, "done");
  expect((await api.post(`/api/runs/${next}/cancel`)).status).toBe(409);
  expect((await api.post(`/api/runs/${waiting}/requests/${request.id}`, { approved: true })).status).toBe(409);
  expect((await project.odd(["resume", queued])).stdout).toBe("ok\n");
});

test.each(["SIGKILL", "SIGTERM"])(
  "after %s, a new server continues runs, messages and keys, but nothing cancelled",
  async (signal) => {
    let isStuck = true;
    const script = (request) => (isStuck && lastText(request) === "slow" ? HANGS : repeat(request));
    const options = { flags: ["--concurrency", "1"] };
    const { api, project, requests } = await serve(script, { tools: [] }, options);
    const done = await api.start();
    await api.reach(done, "done");
    const running = await api.start({ task: "slow" }, { "idempotency-key": "k" });
    const [queued, cancelled] = [await api.start({ task: "queued" }), await api.start({ task: "cancelled" })];
    await until(() => requests.length === 2);
    await api.post(`/api/runs/${done}/messages`, { text: "More." });
    await api.post(`/api/runs/${cancelled}/cancel`);
    await api.kill(signal);
    isStuck = false;
    const second = await serveApi(project, options);
    expect(await second.start({}, { "idempotency-key": "k" })).toBe(running);
    for (const id of [running, queued, done]) await second.reach(id, "done");
    await second.reach(cancelled, "interrupted");
    expect(requests.map(lastText)).toEqual(["Go.", "slow", "slow", "queued", "More."]);
  },
);

test("work that a kill left behind after its run had ended is not done again", async () => {
  const { api, project, requests } = await serve(repeat);
  const id = await api.start();
  await api.reach(id, "done");
  await api.kill();
  const work = { version: 1, id, at: 0, answers: [], messages: [{ text: "Go.", sentAfter: 0 }] };
  project.write({ [`state/accepted/work/${id}/work.json`]: JSON.stringify(work), "state/accepted/work/bad/work.json": "{" });
  const second = await serveApi(project);
  await second.reach(id, "done");
  expect([requests.length, (await second.events(id)).filter(({ type }) => type === "run.ended").length]).toEqual([1, 1]);
  expect(second.output.stderr).toContain("bad/work.json is damaged");
});

test("accepted work of version 1 is continued, and its idempotency key holds", async () => {
  const project = new Project();
  const { requests } = await project.agent(repeat, { tools: [] });
  const text = fs.readFileSync(new URL("../fixtures/stored/accepted-work-v1/work.json", import.meta.url), "utf8");
  const { id } = JSON.parse(text);
  project.write({ [`state/accepted/work/${id}/work.json`]: text.replace("/project", project.folder) });
  const name = createHash("sha256")
    .update(JSON.stringify([project.path("agents/agent.yaml"), "key"]))
    .digest("hex");
  const key = fs.readFileSync(new URL("../fixtures/stored/idempotency-key-v1/key.json", import.meta.url));
  project.write({ [`state/accepted/keys/${name}`]: key });
  const api = await serveApi(project);
  expect(await api.reach(id, "done")).toMatchObject({ tags: { team: "web" } });
  expect(await api.start({}, { "idempotency-key": "key" })).toBe(id);
  expect(requests.map(lastText)).toEqual(["Go.", "More."]);
});

test("a run that cannot start or continue fails with the reason, and keeps its message", async () => {
  const { api, project, requests } = await serve(repeat);
  const done = await api.start();
  await api.reach(done, "done");
  fs.rmdirSync(project.path("root"));
  const id = await api.start();
  await api.post(`/api/runs/${done}/messages`, { text: "More." });
  for (const each of [id, done]) expect((await api.reach(each, "failed")).error.message).toContain("root");
  fs.mkdirSync(project.path("root"));
  expect((await project.odd(["resume", done])).code).toBe(0);
  expect(lastText(requests.at(-1))).toContain("More.");
});

test("a full queue refuses new runs, but not a repeated one", async () => {
  const { api } = await serve(repeat, { tools: [] }, { flags: ["--concurrency", "1"] });
  const id = await api.start({ task: "hang" }, { "idempotency-key": "k" });
  for (let count = 0; count < MAX_QUEUED_CALLS; count++) await api.start();
  expect(await api.post("/api/runs", { agent: "agent", task: "x" })).toMatchObject({
    status: 429,
    json: { error: { kind: "busy" } },
  });
  expect(await api.start({}, { "idempotency-key": "k" })).toBe(id);
});

test("--daily-cost refuses new work but takes answers, also after a restart", async () => {
  const script = (request) => ({
    ...(request.results.length ? { text: "ok" } : logOnce(request)),
    usage: { input: 1e6, output: 0 },
  });
  const model = { id: "scripted", price: { input: 1, output: 1 }, context_window: 1e8 };
  const options = { flags: ["--daily-cost", "0.5"] };
  const { api, project } = await serve(script, { ...ASKS, model }, options);
  const id = await api.start();
  const [request] = (await api.reach(id, "waiting")).waitingFor;
  await api.kill();
  const second = await serveApi(project, options);
  expect((await second.post("/api/runs", { agent: "agent", task: "x" })).json.error.message).toContain("spent $1.00 today");
  expect((await second.post(`/api/runs/${id}/messages`, { text: "x" })).status).toBe(429);
  expect((await second.post(`/api/runs/${id}/requests/${request.id}`, { approved: true })).status).toBe(202);
  await second.reach(id, "done");
});

test("odd ui shows the runs of its project, and continues one without being given its agent", async () => {
  const project = new Project({ "elsewhere/a.yaml": "provider: echo\nmodel: m\n" });
  await project.agent(logOnce, ASKS);
  const { id } = (await project.odd(["run", "../agents/agent.yaml", "Go.", "--format", "json"], { cwd: "root" })).json();
  await project.odd(["run", "a.yaml", "x"], { cwd: "elsewhere" });
  const ui = project.start(["ui"], { cwd: "root", env: { BROWSER: `echo %s >${project.path("opened")}` } });
  const link = new URL(await until(() => ui.output.stdout.trim()));
  await expect.poll(() => project.exists("opened") && project.read("opened")).toContain(link.origin);
  const opened = project.read("opened").trim();
  const logsIn = async () => (await fetch(opened, { redirect: "manual" })).headers.has("set-cookie");
  expect([opened === link.href, await logsIn(), await logsIn()]).toEqual([false, true, false]);
  const api = connect(link.origin, link.searchParams.get("token"));
  expect((await api.get("/api/runs")).json.runs).toMatchObject([{ id, status: "waiting" }]);
  await api.post(`/api/runs/${id}/requests/request-1`, { approved: true });
  await api.reach(id, "done");
  expect(project.read("root/log")).toBe("x\n");
});

test.skipIf(process.platform !== "linux")(
  "the server reads no further ahead than a slow reader of events, and lets go of one that leaves",
  async () => {
    const { api, project } = await serve(repeat);
    const id = await api.start();
    await api.reach(id, "done");
    const warning = JSON.stringify({ type: "warning", message: "x".repeat(10_000), thread: "main", at: 1 });
    fs.appendFileSync(project.path(project.journal()), `${warning}\n`.repeat(6000));
    const own = `/proc/${api.child.pid}`;
    const countRead = () => Number(/rchar: (\d+)/.exec(fs.readFileSync(`${own}/io`, "utf8"))[1]);
    const hasJournalOpen = () => project.sh(`ls -l ${own}/fd || true`).includes(id);
    const before = countRead();
    const follow = (method) =>
      http.request(`${api.origin}/api/runs/${id}/events`, { method, headers: { authorization: `Bearer ${TOKEN}` } }).end();
    const reader = follow("GET").on("response", () => {});
    await until(hasJournalOpen);
    await once(follow("HEAD"), "response");
    await sleep(1000);
    expect(countRead() - before).toBeLessThan(30e6);
    reader.on("error", () => {}).destroy();
    await until(() => !hasJournalOpen());
  },
);

// A project with rows, and a Redis of its own.
import { spawn } from "node:child_process";
import net from "node:net";
import { Redis } from "ioredis";
import { onTestFinished, vi } from "vitest";
import { Project } from "./project.js";

export const jsonl = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");
export const tasks = (count) => jsonl(Array.from({ length: count }, (_, n) => ({ id: `k${n}`, task: `task-${n}` })));
export const getTask = (request) => request.history[0].text;
export const until = (condition) => vi.waitUntil(condition, { timeout: 25_000, interval: 20 });
/** A reply that never ends. */
export const HANGS = { text: "never", breaks: "hang" };
/** With these, every reply costs $1. */
export const PRICED = { tools: [], model: { id: "scripted", price: { input: 1000, output: 0 } } };
export const DOLLAR = { text: "ok", usage: { input: 1000, output: 0 } };

export class BatchProject extends Project {
  startBatch = (flags = [], options = {}) =>
    this.start(["batch", "agents/agent.yaml", "rows.jsonl", "--out", "out.jsonl", ...flags], options);
  batch = (flags = [], options = {}) => this.startBatch(flags, options).done;
  results = (name = "out.jsonl") =>
    this.read(name)
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  texts = () => this.results().map(({ text }) => text);
}

export async function freePort() {
  const probe = net.createServer();
  await new Promise((resolve) => probe.listen(0, "127.0.0.1", resolve));
  const { port } = probe.address();
  await new Promise((resolve) => probe.close(resolve));
  return port;
}

/** Runs until the test ends, and saves nothing. */
export async function startRedis(folder, { port, flags = [] } = {}) {
  port ??= await freePort();
  const server = spawn("redis-server", ["--bind", "127.0.0.1", "--port", `${port}`, "--save", "", "--dir", folder, ...flags]);
  const ended = new Promise((resolve) => server.on("close", resolve));
  const stop = () => server.kill("SIGKILL") && ended;
  onTestFinished(stop);
  let log = "";
  server.stdout.on("data", (text) => (log += text));
  await until(() => log.includes("Ready to accept"));
  return { port, url: `redis://127.0.0.1:${port}`, child: server, stop };
}

/** A project with an agent and a Redis, and functions that start a worker and a batch. */
export async function setUpQueue(rows, script, agent = { tools: [] }) {
  const project = new BatchProject({ "rows.jsonl": rows });
  const { requests } = await project.agent(script, agent, { provider: { api_key_env: "OPENAI_API_KEY" } });
  const server = await startRedis(project.folder);
  const redis = new Redis(server.url).on("error", () => {});
  onTestFinished(() => redis.disconnect());
  const worker = (home, ...flags) =>
    project.start(["worker", "agents/agent.yaml", "--redis", server.url, ...flags], { env: { ODD_HOME: project.path(home) } });
  const submit = (...flags) => project.startBatch(["--redis", server.url, ...flags], { env: { OPENAI_API_KEY: "" } });
  return { project, requests, server, redis, worker, submit };
}

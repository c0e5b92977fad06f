// Times `odd batch` and `odd eval` against an instant model: node bench/batch.mjs [ROWS...]. Build first. The last part needs redis-server.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import net from "node:net";
import os from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const ODD = path.resolve(import.meta.dirname, "../dist/odd.cjs");
const FLOOR = path.join(import.meta.dirname, "batch-floor.cjs");
const SIZES = process.argv.length > 2 ? process.argv.slice(2).map(Number) : [10_000, 100_000];
const QUEUED_ROWS = 5000;
const CONCURRENCY = "16";
const REPORT_USAGE = 'process.on("exit", () => require("node:fs").writeSync(1, JSON.stringify(process.resourceUsage())));';

const folder = fs.mkdtempSync(path.join(os.tmpdir(), "odd-bench-"));
const inFolder = (name) => path.join(folder, name);
const children = [];

function start(program, args, env = {}) {
  const stdio = ["ignore", "pipe", "inherit"];
  const child = spawn(program, args, { cwd: folder, env: { PATH: process.env.PATH, HOME: folder, ...env }, stdio });
  children.push(child);
  return child;
}

const odd = (home, ...args) =>
  start(process.execPath, ["--require", inFolder("usage.cjs"), ODD, ...args, "--quiet"], { ODD_HOME: inFolder(home) });

/** Throws unless the command exits 0. */
async function measure(home, ...args) {
  const began = performance.now();
  const child = odd(home, ...args);
  const [printed, [code]] = await Promise.all([child.stdout.toArray(), once(child, "close")]);
  const ms = performance.now() - began;
  if (code !== 0) throw new Error(`odd ${args[0]} ended with ${code}.`);
  const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(printed.join("").split("\n").at(-1));
  return { ms, cpuMs: (userCPUTime + systemCPUTime) / 1000, megabytes: maxRSS / 1024 };
}

/** The rows of the last batch, as cases. */
async function compareEvaluation(ofBatch) {
  fs.writeFileSync(
    inFolder("a.eval.yaml"),
    "agent: agent.yaml\ncases: rows.jsonl\nscores: { ok: text == 'ok' }\npass: { ok: 1 }\n",
  );
  const { ms, cpuMs, megabytes } = await measure("eval", "eval", "a.eval.yaml", "--out", "saved", "--concurrency", CONCURRENCY);
  const ratios = `${(ms / ofBatch.ms).toFixed(2)} times the time, ${(cpuMs / ofBatch.cpuMs).toFixed(2)} times the CPU time`;
  return `odd eval on the first batch's rows: ${ratios}, ${Math.round(megabytes)} MB`;
}

/** Throws unless every row has exactly one result, done and in its place. */
async function batch(name, rows, ...flags) {
  const lines = Array.from({ length: rows }, (_, n) => `${JSON.stringify({ id: n, task: `Classify ticket ${n}.` })}\n`);
  fs.writeFileSync(inFolder("rows.jsonl"), lines.join(""));
  const measured = await measure(name, "batch", "agent.yaml", "rows.jsonl", "--out", `${name}.jsonl`, ...flags);
  const results = fs
    .readFileSync(inFolder(`${name}.jsonl`), "utf8")
    .trimEnd()
    .split("\n")
    .map(JSON.parse);
  if (results.length !== rows || !results.every(({ data, status }, n) => data.id === n && status === "done"))
    throw new Error(`${name}: not every row has exactly one result.`);
  return measured;
}

/** Returns the time of a bare HTTP loop that sends as many requests. */
async function timeFloor(url, rows) {
  const began = performance.now();
  const [code] = await once(start(process.execPath, [FLOOR, url, String(rows), CONCURRENCY]), "close");
  if (code !== 0) throw new Error(`The bare loop ended with ${code}.`);
  return performance.now() - began;
}

async function startRedis() {
  const probe = net.createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  const server = start("redis-server", ["--bind", "127.0.0.1", "--port", `${port}`, "--save", "", "--appendonly", "yes"]);
  await new Promise((resolve) => server.stdout.on("data", (text) => text.includes("Ready to accept") && resolve()));
  return `redis://127.0.0.1:${port}`;
}

async function withOneWorkerKilled() {
  const url = await startRedis();
  const [victim] = ["one", "two"].map((home) => odd(home, "worker", "agent.yaml", "--redis", url, "--concurrency", CONCURRENCY));
  const killAtOneThird = async () => {
    const saved = () =>
      fs.existsSync(inFolder("queue.jsonl")) && fs.readFileSync(inFolder("queue.jsonl"), "utf8").split("\n").length;
    while (saved() < QUEUED_ROWS / 3) await sleep(100, undefined, { ref: false });
    victim.kill("SIGKILL");
  };
  const [{ ms }] = await Promise.all([batch("queue", QUEUED_ROWS, "--redis", url), killAtOneThird()]);
  console.log(`${QUEUED_ROWS} rows on two workers, one killed: ${(ms / 1000).toFixed(1)} s, each row with exactly one result`);
}

try {
  const model = start(process.execPath, [path.join(import.meta.dirname, "batch-model.mjs")]);
  const url = `http://127.0.0.1:${Number(await once(model.stdout, "data"))}/v1`;
  fs.writeFileSync(inFolder("usage.cjs"), REPORT_USAGE);
  fs.writeFileSync(inFolder("agent.yaml"), `provider: { name: openai, base_url: "${url}" }\nmodel: instant\n`);
  console.log(`Node ${process.version}, ${os.availableParallelism()} cores, ${os.cpus()[0]?.model}, load ${os.loadavg()[0]}\n`);
  console.log(`| Rows | Rows a second | The bare loop | Ratio | CPU time a row | Peak memory |\n|${" --- |".repeat(6)}`);
  let evaluation;
  for (const [index, rows] of SIZES.entries()) {
    const { ms, cpuMs, megabytes } = await batch(`local-${index}`, rows, "--concurrency", CONCURRENCY);
    evaluation ??= await compareEvaluation({ ms, cpuMs });
    const floorMs = await timeFloor(url, rows);
    const rates = [ms, floorMs].map((each) => Math.round((1000 * rows) / each));
    const costs = [`${(cpuMs / rows).toFixed(2)} ms`, `${Math.round(megabytes)} MB`];
    console.log(`| ${[rows, ...rates, (floorMs / ms).toFixed(2), ...costs].join(" | ")} |`);
  }
  console.log(`\n${evaluation}\n`);
  if (spawnSync("redis-server", ["--version"]).error) console.log("There is no redis-server, so the queue was not measured.");
  else await withOneWorkerKilled();
} finally {
  const running = children.filter((child) => child.kill("SIGKILL"));
  await Promise.all(running.map((child) => once(child, "exit")));
  fs.rmSync(folder, { recursive: true, force: true });
}

import { execFileSync, spawn } from "node:child_process";
import fs from "node:fs";
import os from "node:os";
import path from "node:path";
import { startModel } from "./model.mjs";

/** Returns `use` a scratch HOME, and a root that is a fresh repository. */
export async function inScratch(use) {
  const folder = fs.mkdtempSync(path.join(os.tmpdir(), "odd-bench-"));
  const [home, root] = ["home", "root"].map((name) => path.join(folder, name));
  execFileSync("git", ["init", "-q", root]);
  const write = (name, content) => {
    fs.mkdirSync(path.dirname(path.join(home, name)), { recursive: true });
    fs.writeFileSync(path.join(home, name), content);
    return path.join(home, name);
  };
  try {
    return await use({ home, root, write });
  } finally {
    fs.rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  }
}

/** Runs this Node under GNU time, which gives the peak memory of the largest process. */
export async function timeNode(args, { home, root, write }, more = {}) {
  const report = write("peak-kb", "");
  const PATH = [path.dirname(process.execPath), "/usr/bin", "/bin"].join(":");
  const env = { PATH, HOME: home, OPENAI_API_KEY: "benchmark-key-not-real", ...more };
  const began = performance.now();
  const child = spawn("/usr/bin/time", ["-f", "%M", "-o", report, process.execPath, ...args], {
    cwd: root,
    env,
    stdio: "ignore",
  });
  const code = await new Promise((resolve, reject) => child.on("exit", resolve).on("error", reject));
  if (code !== 0) throw new Error(`Exit ${code} from: ${args.join(" ")}`);
  return { began, wall: performance.now() - began, megabytes: Number(fs.readFileSync(report, "utf8")) / 1024 };
}

export function converse({ tool, args, env }, turns) {
  return inScratch(async (scratch) => {
    const model = await startModel(turns, tool);
    const { began, wall, megabytes } = await timeNode(args(model.url, scratch.write), scratch, env);
    const { arrivals, ...sizes } = model.finish();
    return { start: arrivals[0] - began, wall, turn: (arrivals.at(-1) - arrivals[0]) / turns, megabytes, ...sizes };
  });
}

/** The runners alternate, so that noise affects all equally. Returns the medians of each. */
export async function inTurns(rounds, contestants, measure) {
  const samples = Object.fromEntries(Object.keys(contestants).map((name) => [name, []]));
  for (let round = 0; round < rounds; round++) {
    for (const [name, contestant] of Object.entries(contestants)) samples[name].push(await measure(contestant));
  }
  const median = (runs, field) => runs.map((run) => run[field]).sort((a, b) => a - b)[Math.floor(runs.length / 2)];
  const medians = (runs) => Object.fromEntries(Object.keys(runs[0]).map((field) => [field, median(runs, field)]));
  return Object.fromEntries(Object.entries(samples).map(([name, runs]) => [name, medians(runs)]));
}

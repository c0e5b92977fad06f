// Times batch rows that write, over a root with many ignored files: node bench/copies.mjs [ROWS] [FILES]. Build first.
import { execFile, execFileSync } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import os from "node:os";
import path from "node:path";
import { promisify } from "node:util";

const ODD = path.resolve(import.meta.dirname, "../dist/odd.cjs");
const [ROWS = 20, FILES = 20_000] = process.argv.slice(2).map(Number);
const COMMAND = "cat node_modules/package-0/0.js >> notes.txt";

const folder = fs.mkdtempSync(path.join(os.tmpdir(), "odd-bench-"));
const shell = (script) => execFileSync("sh", ["-ec", script], { cwd: folder });

function write(name, content) {
  fs.mkdirSync(path.dirname(path.join(folder, name)), { recursive: true });
  fs.writeFileSync(path.join(folder, name), content);
}

async function time(work) {
  const began = performance.now();
  await work();
  return performance.now() - began;
}

/** A scripted model that runs one command, then answers. */
const model = http.createServer(async (request, response) => {
  const { messages } = JSON.parse(Buffer.concat(await request.toArray()));
  const call = { index: 0, id: "call", function: { name: "shell", arguments: JSON.stringify({ command: COMMAND }) } };
  const delta = messages.at(-1).role === "tool" ? { content: "ok" } : { tool_calls: [call] };
  const chunk = JSON.stringify({ choices: [{ index: 0, delta, finish_reason: "stop" }] });
  response.writeHead(200, { "content-type": "text/event-stream" }).end(`data: ${chunk}\n\ndata: [DONE]\n\n`);
});

try {
  await once(model.listen(0, "127.0.0.1"), "listening");
  for (let n = 0; n < FILES; n++) write(`root/node_modules/package-${n % 500}/${n}.js`, `export const n = ${n};\n`.repeat(30));
  write("root/.gitignore", "node_modules\n");
  write("root/notes.txt", "");
  shell("cd root; git init -q; git add -A");
  write("rows.jsonl", Array.from({ length: ROWS }, (_, n) => `{"task":"Row ${n}."}\n`).join(""));
  const provider = { name: "openai", base_url: `http://127.0.0.1:${model.address().port}/v1` };
  write("agent.yaml", JSON.stringify({ provider, model: "instant", tools: ["shell"], sandbox: { root: "root" } }));

  const args = [ODD, "batch", "agent.yaml", "rows.jsonl", "--out", "out.jsonl", "--concurrency", "1"];
  const env = { PATH: process.env.PATH, HOME: folder, ODD_HOME: path.join(folder, "state") };
  const row = (await time(() => promisify(execFile)(process.execPath, args, { cwd: folder, env }))) / ROWS;
  const results = fs.readFileSync(path.join(folder, "out.jsonl"), "utf8").trimEnd().split("\n").map(JSON.parse);
  if (results.filter(({ patch }) => patch.match(/^\+export/gm)?.length === 30).length !== ROWS)
    throw new Error("Not every row has exactly its own change in its patch.");

  const copies = [];
  for (let n = 0; n < 3; n++) copies.push(await time(() => shell("cp -a root copy; rm -rf copy")));
  const copy = copies.sort((a, b) => a - b)[1];
  console.log(`Node ${process.version}, ${os.availableParallelism()} cores, ${os.cpus()[0]?.model}, load ${os.loadavg()[0]}`);
  console.log(`A row: ${Math.round(row)} ms. cp -a and rm -rf: ${Math.round(copy)} ms. Ratio: ${(row / copy).toFixed(2)}.`);
} finally {
  model.close();
  fs.rmSync(folder, { recursive: true, force: true });
}

// The client that the suite starts: it uses the built odd as a person would, with a scripted model that calls each tool once.
import { spawn } from "node:child_process";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import os from "node:os";
import path from "node:path";

const ODD = path.resolve(import.meta.dirname, "../../dist/odd.cjs");
const BROWSER = `"${process.execPath}" -e "fetch(process.argv[1])"`;
const MAX_LOGINS = 2;
const SAMPLES = { number: 2, integer: 2, string: "text", boolean: true };

const { MCP_CONFORMANCE_SCENARIO: scenario = "", MCP_CONFORMANCE_CONTEXT: context = "{}" } = process.env;
const { client_id, client_secret } = JSON.parse(context);
const folder = fs.mkdtempSync(path.join(os.tmpdir(), "odd-mcp-conformance-"));
process.on("exit", () => fs.rmSync(folder, { recursive: true }));

function toCall({ function: { name, parameters } }, index) {
  const args = Object.entries(parameters.properties).map(([key, { type }]) => [key, SAMPLES[type]]);
  return { index, id: `call_${index}`, function: { name, arguments: JSON.stringify(Object.fromEntries(args)) } };
}

const model = http.createServer(async (request, response) => {
  const { tools = [], messages } = JSON.parse(Buffer.concat(await request.toArray()));
  const delta = tools.length && messages.at(-1).role === "user" ? { tool_calls: tools.map(toCall) } : { content: "Done." };
  const chunk = { choices: [{ index: 0, delta, finish_reason: "stop" }] };
  response.writeHead(200, { "content-type": "text/event-stream" }).end(`data: ${JSON.stringify(chunk)}\n\ndata: [DONE]\n\n`);
});
await once(model.listen(0, "127.0.0.1").unref(), "listening");

const auth = {
  grant: scenario.includes("client-credentials") ? "client_credentials" : "authorization_code",
  client_id,
  client_secret: client_secret && "${{ env.CLIENT_SECRET }}",
};
const agent = {
  provider: { name: "ollama", base_url: `http://127.0.0.1:${model.address().port}/v1` },
  model: "scripted",
  mcp: { suite: { url: process.argv.at(-1), auth: scenario.startsWith("auth/") ? auth : undefined } },
};
fs.writeFileSync(path.join(folder, "agent.yaml"), JSON.stringify(agent));

async function runOdd(...args) {
  const env = { PATH: process.env.PATH, HOME: folder, BROWSER, CLIENT_SECRET: client_secret };
  const child = spawn(process.execPath, [ODD, ...args], { cwd: folder, env, stdio: ["ignore", "pipe", "inherit"] });
  const [output, [code]] = await Promise.all([child.stdout.toArray(), once(child, "close")]);
  console.log(output.join(""));
  return { code, asksForLogin: output.join("").includes("odd login") };
}

const runAgent = () => runOdd("run", "agent.yaml", "Call each tool.", "--format", "jsonl");
let result = await runAgent();
for (let logins = 0; result.asksForLogin && logins < MAX_LOGINS; logins++) {
  result = await runOdd("login", "agent.yaml");
  if (result.code !== 0) break;
  result = await runAgent();
}
process.exitCode = result.code;

import http from "node:http";
import { createRequire } from "node:module";
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { expect, onTestFinished, test } from "vitest";
import { TestHarness } from "../../support/in-process.js";
import { call, listen } from "../../support/model.js";
import { ODD, Project } from "../../support/project.js";

const load = (name) => `require(${JSON.stringify(createRequire(import.meta.url).resolve(name))})`;
const STDIO = { command: process.execPath, args: ["server.cjs"] };
const HELLO = { content: [{ type: "text", text: "hello" }] };

const createHarness = (server, source, script = [call("s__greet", {}), "Done."]) =>
  new TestHarness(
    script,
    { tools: [], mcp: { s: server } },
    { "agents/server.cjs": `const fs = require("fs"); fs.appendFileSync("starts", "x"); ${source}` },
  );

/** `answers` has the result or the error for each method. The server exits at any other. */
const oldServer = (answers) => `require("readline").createInterface({ input: process.stdin })
  .on("line", (line) => {
    const { id, method, params } = JSON.parse(line);
    const answer = ${JSON.stringify(answers)}[method + (params?.cursor === undefined ? "" : ":" + params.cursor)];
    if (id !== undefined) answer ? console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer })) : process.exit(1);
  })
  .on("close", () => setTimeout(() => fs.writeFileSync("saved", ""), 20));`;
const initialize = {
  result: { protocolVersion: "2025-06-18", capabilities: { tools: {} }, serverInfo: { name: "s", version: "1" } },
};
const page = (name, nextCursor) => ({ result: { tools: [{ name, inputSchema: { type: "object" } }], nextCursor } });

test("a stdio server of revision 2026-07-28 alone is started once", async () => {
  const source = `${load("@modelcontextprotocol/server/stdio")}.serveStdio(() => {
    const server = new (${load("@modelcontextprotocol/server")}.McpServer)({ name: "s", version: "1" });
    server.registerTool("greet", {}, () => (${JSON.stringify(HELLO)}));
    return server;
  }, { legacy: "reject" });`;
  const harness = createHarness(STDIO, source);
  await harness.runTask();
  expect([harness.requests[1].results, harness.read("agents/starts")]).toEqual([[{ content: "hello" }], "x"]);
});

test("an HTTP server of revision 2026-07-28 alone is used, and kept after a call that fails", async () => {
  const createServer = () => {
    const server = new McpServer({ name: "s", version: "1" });
    server.registerTool("greet", {}, () => HELLO);
    return server;
  };
  const handler = createMcpHandler(createServer, { legacy: "reject" });
  const methods = [];
  const listener = http.createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray());
    if (methods.push(JSON.parse(body).method) === 4) return void response.writeHead(502).end();
    const answer = await handler.fetch(new Request(url, { method: request.method, headers: request.headers, body }));
    response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text());
  });
  const url = `http://127.0.0.1:${await listen(listener)}/mcp`;
  const harness = createHarness({ url }, "", [call("s__greet", {}), call("s__greet", {}), "Done."]);
  await harness.runTask();
  expect(harness.requests[1].results[0].error).not.toContain("starts it again");
  expect(harness.requests[2].results).toEqual([{ content: "hello" }]);
  expect(methods.filter((method) => method === "initialize")).toHaveLength(1);
});

test("an old server is started once, is read past an empty cursor, and sees its input close", async () => {
  const answers = { initialize, "tools/list": page("a", ""), "tools/list:": page("b", "") };
  const harness = createHarness(STDIO, oldServer(answers), ["Done."]);
  await harness.runTask();
  expect(harness.requests[0].tools.map(({ name }) => name)).toEqual(["s__a", "s__b"]);
  expect([harness.read("agents/starts"), harness.exists("agents/saved")]).toEqual(["x", true]);
});

test("an old server that refuses to initialize is started once, and its words are shown", async () => {
  const answers = {
    initialize: { error: { code: -32603, message: "no database" } },
    "server/discover": { error: { code: -32601, message: "no such method" } },
  };
  const harness = createHarness(STDIO, oldServer(answers));
  await expect(harness.runTask()).rejects.toThrow("no database");
  expect(harness.read("agents/starts")).toBe("x");
});

test("odd serve answers a client of revision 2026-07-28, with progress", async () => {
  const project = new Project();
  await project.agent(["Served."], { tools: [] });
  const client = new Client({ name: "c", version: "1" }, { versionNegotiation: { mode: { pin: "2026-07-28" } } });
  onTestFinished(() => client.close());
  const args = [ODD, "serve", project.path("agents/agent.yaml")];
  await client.connect(new StdioClientTransport({ command: process.execPath, args, env: project.env(), stderr: "ignore" }));
  const steps = [];
  const result = await client.callTool({ name: "agent", arguments: { task: "Go." } }, { onprogress: (step) => steps.push(step) });
  expect([client.getProtocolEra(), result.content[0].text, steps.length > 0]).toEqual(["modern", "Served.", true]);
});

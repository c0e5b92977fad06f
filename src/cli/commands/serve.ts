import type { RequestListener } from "node:http";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { type HttpSettings, readHttpSettings } from "../../servers/http-settings.js";
import { AgentService } from "../../servers/mcp/server.js";
import { createStdioTransport } from "../../servers/mcp/stdio.js";
import { onAbort, once } from "../../util/async.js";
import { UserError } from "../../util/errors.js";
import type { Arguments } from "../command-line.js";
import { EXIT, stderr } from "../console.js";
import { Interrupts } from "../interrupts.js";
import { openServing, type Serving } from "../serving.js";

export async function serveCommand(args: Arguments): Promise<number> {
  const address = args.text("http");
  if (address === undefined && (args.has("api") || args.text("daily-cost") !== undefined))
    throw new UserError(`--${args.has("api") ? "api" : "daily-cost"} needs --http.`, "Add a port, as in --http 8080.");
  if (args.text("user-header") !== undefined && !args.has("api")) throw new UserError("--user-header needs --api.");
  const http = address === undefined ? undefined : readHttpSettings(address, process.env, args.has("api"));
  // On standard input there is one client, which decides for itself how many calls it makes.
  const serving = await openServing(args, http ? undefined : Infinity);
  const interrupts = new Interrupts();
  await (http ? serveOverHttp(args, http, serving, interrupts.signal) : serveOverStdio(serving, interrupts.signal));
  return interrupts.exitCode ?? EXIT.done;
}

async function serveOverStdio({ runners, queue, warn }: Serving, signal: AbortSignal): Promise<void> {
  const service = new AgentService(runners, queue);
  const transport = createStdioTransport(process.stdin, process.stdout);
  const connection = serveStdio(() => service.newServer(), { transport, onerror: (error) => warn(error.message) });
  stderr.lines([`Serving ${service.toolNames} over MCP on standard input and output.`]);
  await new Promise((resolve) => {
    for (const name of ["end", "close"]) process.stdin.once(name, resolve);
    onAbort(signal, () => resolve(undefined));
  });
  await service.close(signal.reason);
  await connection.close();
  process.stdin.pause();
}

async function serveOverHttp(args: Arguments, http: HttpSettings, serving: Serving, signal: AbortSignal): Promise<void> {
  const { runners, queue, runtime, warn, isServed } = serving;
  const { HttpServer } = await import("../../servers/http-server.js");
  const { createMcpEndpoint, isForMcp, MCP_PATH } = await import("../../servers/mcp/http-endpoint.js");
  const { RunCatalog } = await import("../../servers/api/run-catalog.js");
  const openCatalog = once(() => new RunCatalog(runtime.store, isServed));

  const dailyCost = args.dollars("daily-cost");
  if (dailyCost !== undefined) {
    for (const runner of runners) runner.requirePrices();
    queue.requireBudget = () => openCatalog().requireBudget(dailyCost);
  }
  const { mcpToken, apiToken } = http;
  const mcp = mcpToken ? new AgentService(runners, queue) : undefined;
  const options = { ...serving, userHeader: args.text("user-header") };
  const api = apiToken
    ? new (await import("../../servers/api/server.js")).ApiServer({ ...options, token: apiToken }, openCatalog())
    : undefined;

  const server = await HttpServer.listen(http, warn);
  const answerMcp = mcp && createMcpEndpoint(mcp, server, mcpToken as string, warn);
  const answer = api?.start(server) ?? (answerMcp as RequestListener);
  server.serve((request, response) => (answerMcp && isForMcp(request) ? answerMcp : answer)(request, response));
  if (mcp) stderr.lines([`Serving ${mcp.toolNames} over MCP at ${server.origin}${MCP_PATH}`]);
  if (api) stderr.lines([`Serving the API and the page at ${server.origin}`]);
  await new Promise<void>((resolve) => onAbort(signal, resolve));
  await server.close(() => Promise.all([mcp?.close(signal.reason), api?.close()]));
}

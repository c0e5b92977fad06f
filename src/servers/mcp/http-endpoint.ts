// Serves MCP over Streamable HTTP. Each request that passes the checks goes to the SDK, with an MCP server of its own.
import { randomUUID } from "node:crypto";
import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import { toNodeHandler } from "@modelcontextprotocol/node";
import * as Sdk from "@modelcontextprotocol/server";
import { errorMessage } from "../../util/errors.js";
import { isDeeperThan, parseJson } from "../../util/json.js";
import { MAX_JSON_DEPTH, MAX_SERVED_CALL_BYTES, readStream, TooLargeError } from "../../util/size-limits.js";
import type { HttpServer } from "../http-server.js";
import { isSameToken, readBearerToken } from "../http-settings.js";
import type { AgentService } from "./server.js";
import { TOO_LARGE_MESSAGE } from "./stdio.js";

const SESSION_HEADER = "mcp-session-id";
const REFUSAL_HEADERS: Record<number, object> = { 401: { "www-authenticate": "Bearer" }, 405: { allow: "POST" } };
export const MCP_PATH = "/mcp";

export const isForMcp = (request: IncomingMessage): boolean => request.url?.split("?")[0] === MCP_PATH;

function refuse(response: ServerResponse, status: number, message: string, code = Sdk.ProtocolErrorCode.InvalidRequest): void {
  response.req.resume();
  response.writeHead(status, { "content-type": "application/json", ...REFUSAL_HEADERS[status] });
  response.end(JSON.stringify({ jsonrpc: "2.0", id: null, error: { code, message } }));
}

export function createMcpEndpoint(
  service: AgentService,
  http: HttpServer,
  token: string,
  warn: (text: string) => void,
): RequestListener {
  const onerror = (error: unknown): void => warn(`A request failed: ${errorMessage(error)}`);
  /**
   * Before revision 2026-07-28, a client cancels a call in a second request, and the ids of different clients collide. So each
   * client gets a session id to tell its calls apart. Nothing is stored for a session: it cannot leak, and it outlasts a restart.
   */
  const openCalls = new Map<string, Sdk.McpServer>();

  async function forward(request: IncomingMessage, response: ServerResponse, message: unknown): Promise<void> {
    const session = request.headers[SESSION_HEADER];
    const server = service.newServer();
    const key = session && Sdk.isJSONRPCRequest(message) && JSON.stringify([session, message.id]);
    if (key) openCalls.set(key, server);
    // Closing a server cancels its call, which is right when the client has gone.
    response.once("close", () => {
      if (key && openCalls.get(key) === server) openCalls.delete(key);
      server.close().catch(() => {});
    });
    if (Sdk.isJSONRPCRequest(message) && message.method === "initialize") response.setHeader(SESSION_HEADER, randomUUID());
    if (Sdk.isJSONRPCNotification(message) && message.method === "notifications/cancelled")
      await openCalls.get(JSON.stringify([session, message.params?.requestId]))?.close();

    // The SDK wants both types by name, though a wildcard or a missing header accepts them too.
    if (/^$|(^|,)\s*(\*|text)\/\*/.test(request.headers.accept ?? ""))
      request.headers.accept = "application/json, text/event-stream";
    // A stream has keep-alives, without which clients and proxies give up on a long call.
    const handler = Sdk.createMcpHandler(() => server, { responseMode: "sse" });
    await toNodeHandler(handler, { onerror })(request, response, message);
  }

  async function answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (!isSameToken(readBearerToken(request.headers.authorization), token))
      return refuse(response, 401, "Send the server's ODD_SERVE_TOKEN as a Bearer token.");
    if (http.isFromOtherOrigin(request)) return refuse(response, 403, "Requests from another origin are refused.");
    if (!isForMcp(request)) return refuse(response, 404, `The MCP endpoint is ${MCP_PATH}. The API needs --api.`);
    if (request.method !== "POST") return refuse(response, 405, "The MCP endpoint takes only POST.");
    // The connection must stay open, or the client could not read why it was refused.
    const body = await readStream(request.iterator({ destroyOnReturn: false }), MAX_SERVED_CALL_BYTES).catch((error) => error);
    if (body instanceof TooLargeError) return refuse(response, 413, TOO_LARGE_MESSAGE);
    const message = body instanceof Error ? undefined : parseJson(String(body));
    if (message === undefined) return refuse(response, 400, "The body is not valid JSON.", Sdk.ProtocolErrorCode.ParseError);
    if (isDeeperThan(message, MAX_JSON_DEPTH))
      return refuse(response, 400, `The body is nested deeper than ${MAX_JSON_DEPTH} levels.`);
    await forward(request, response, message);
  }

  return (request, response) =>
    answer(request, response).catch((error: unknown) => {
      onerror(error);
      response.destroy();
    });
}

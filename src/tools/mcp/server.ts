import {
  type CallToolResult,
  Client,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  SSEClientTransport,
  StreamableHTTPClientTransport,
  type Tool,
  type Transport,
} from "@modelcontextprotocol/client";
import { formatDuration } from "../../core/duration.js";
import type { Environment } from "../../core/environment.js";
import { UserError } from "../../core/errors.js";
import type { JsonObject } from "../../core/json.js";
import { pause, unlessAborted } from "../../core/parallel.js";
import type { Redactor } from "../../core/redact.js";
import { tailOf } from "../../core/truncate.js";
import { VERSION } from "../../generated/version.js";
import { describeNetworkError } from "../../net/http.js";
import type { Command, Sandbox } from "../../sandbox/sandbox.js";
import { proxiedFetch, SupervisedTransport } from "./transport.js";

const SHOWN_STDERR = 2000;
const GOODBYE_MS = 1000;

export interface ServerSetting {
  name: string;
  timeoutMs: number;
  redactor: Redactor;
  address: { sandbox: Sandbox; command: Command } | { url: URL; headers?: Record<string, string>; env: Environment };
}

const isTimeout = (error: unknown): boolean =>
  (error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout) ||
  (error as Error | undefined)?.name === "TimeoutError";

/** One MCP server for the length of a run. If it dies, the next call starts it again. */
export class McpServer {
  #client?: Promise<Client>;
  #transport?: Transport;

  constructor(private readonly setting: ServerSetting) {}

  /** Rejects with the cause, and the end of the server's stderr. */
  async start(signal: AbortSignal): Promise<Tool[]> {
    try {
      const client = await this.#connected(signal);
      if (!client.getServerCapabilities()?.tools) return [];
      return (await client.listTools(undefined, { timeout: this.setting.timeoutMs, signal })).tools;
    } catch (error) {
      signal.throwIfAborted();
      throw await this.#failedToStart(error);
    }
  }

  async call(name: string, args: JsonObject, signal: AbortSignal): Promise<CallToolResult> {
    const { name: server, timeoutMs } = this.setting;
    const client = await this.#connected(signal).catch(async (error: unknown) =>
      Promise.reject(await this.#failedToStart(error)),
    );
    try {
      // Without a listener the SDK asks for no progress, and progress could not put the timeout off.
      const options = { signal, timeout: timeoutMs, resetTimeoutOnProgress: true, onprogress: () => {} };
      return await client.callTool({ name, arguments: args }, options);
    } catch (error) {
      if (error instanceof ProtocolError || signal.aborted) throw error;
      // A server that still answers keeps its state; one that is stuck would cost every later call too.
      const isAlive = isTimeout(error) && (await client.ping({ timeout: GOODBYE_MS }).then(Boolean, () => false));
      if (!isAlive) await this.close();
      if (isTimeout(error))
        throw new Error(`The MCP server "${server}" gave no answer in ${formatDuration(timeoutMs)} (mcp.${server}.timeout).`);
      throw new Error(
        `The MCP server "${server}" failed during the call (${describeNetworkError(error)}). The next call starts it again.`,
      );
    }
  }

  async close(): Promise<void> {
    const transport = this.#transport;
    this.#client = undefined;
    if (transport instanceof StreamableHTTPClientTransport) {
      const patience = new AbortController();
      await Promise.race([transport.terminateSession().catch(() => {}), pause(GOODBYE_MS, patience.signal)]);
      patience.abort();
    }
    await transport?.close().catch(() => {});
  }

  #connected(signal: AbortSignal): Promise<Client> {
    this.#client ??= this.#connect();
    return unlessAborted(this.#client, signal);
  }

  async #connect(): Promise<Client> {
    const { address } = this.setting;
    if ("command" in address) return this.#connectOver(new SupervisedTransport(address.sandbox, address.command));
    const options = { fetch: proxiedFetch(address.env), requestInit: { headers: address.headers } };
    return this.#connectOver(new StreamableHTTPClientTransport(address.url, options)).catch((error: unknown) => {
      const mayBeOlder = error instanceof SdkHttpError && error.status >= 400 && error.status < 500 && error.status !== 401;
      if (!mayBeOlder) throw error;
      return this.#connectOver(new SSEClientTransport(address.url, options)).catch(() => Promise.reject(error));
    });
  }

  async #connectOver(transport: Transport): Promise<Client> {
    const { timeoutMs } = this.setting;
    const client = new Client({ name: "odd", version: VERSION });
    this.#transport = transport;
    await unlessAborted(client.connect(transport, { timeout: timeoutMs }), AbortSignal.timeout(timeoutMs));
    client.onclose = () => {
      if (this.#transport === transport) this.#client = undefined;
    };
    return client;
  }

  async #failedToStart(error: unknown): Promise<Error> {
    const { name, timeoutMs, redactor, address } = this.setting;
    const transport = this.#transport instanceof SupervisedTransport ? this.#transport : undefined;
    const exitCode = transport?.exit?.code;
    await this.close();
    if (error instanceof UserError) return error;
    const { head = "", tail = "" } = transport?.exit?.stderr ?? {};
    const said = tailOf(redactor.text(tail || head), SHOWN_STDERR).trim();
    let why = exitCode === undefined ? describeNetworkError(error).slice(0, 500) : `it exited with ${exitCode}`;
    if (isTimeout(error)) why = `it gave no answer in ${formatDuration(timeoutMs)}`;
    const fix = `Check its ${"command" in address ? "command, args and env" : "url and headers"} under mcp.${name}.`;
    return new UserError(
      `The MCP server "${name}" did not start: ${why}.`,
      said ? `The end of its stderr:\n${said}\n${fix}` : fix,
    );
  }
}

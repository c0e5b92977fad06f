import { type CallToolResult, ProtocolError, SdkHttpError, type Tool } from "@modelcontextprotocol/client";
import type { Redactor } from "../../core/redact.js";
import { describeNetworkError } from "../../net/http.js";
import { unlessAborted } from "../../util/async.js";
import { formatDuration } from "../../util/duration.js";
import { UserError } from "../../util/errors.js";
import type { JsonObject } from "../../util/json.js";
import { takeHead, takeTail } from "../../util/truncate.js";
import { type ConnectionOptions, isTimeout, McpConnection } from "./connection.js";
import { type Listing, listTools } from "./listing.js";
import { TOO_LARGE } from "./transport.js";

const SHOWN_STDERR = 2000;
const SHOWN_ERROR = 500;

export interface McpServerOptions extends ConnectionOptions {
  redactor: Redactor;
  /** This tells the user what else to try if the server does not start. */
  startHint?: string;
}

/** One MCP server for the length of a run. If it dies, the next call starts it again. */
export class McpServer {
  #connection?: McpConnection;

  constructor(private readonly options: McpServerOptions) {}

  /** Rejects with the cause, and the end of the server's stderr. */
  async start(signal: AbortSignal): Promise<Listing> {
    const connection = this.#getConnection();
    try {
      const client = await unlessAborted(connection.client, signal);
      if (!client.getServerCapabilities()?.tools) return { tools: [], leftOut: [] };
      return await listTools(client, { timeout: this.options.timeoutMs, signal });
    } catch (error) {
      return this.#failToStart(connection, error, signal);
    }
  }

  async call(tool: Tool, args: JsonObject, signal: AbortSignal): Promise<CallToolResult> {
    const connection = this.#getConnection();
    const client = await unlessAborted(connection.client, signal).catch((error) => this.#failToStart(connection, error, signal));
    try {
      // Without a listener the SDK asks for no progress, and progress could not extend the timeout.
      const callOptions = { signal, timeout: this.options.timeoutMs, resetTimeoutOnProgress: true, onprogress: () => {} };
      const result = await client.callTool({ name: tool.name, arguments: args }, { ...callOptions, toolDefinition: tool });
      return { ...result, structuredContent: this.#redactable(result.structuredContent) };
    } catch (error) {
      if (error instanceof ProtocolError || error instanceof UserError || signal.aborted) throw error;
      const why = this.#describe(connection, error);
      // A server that still answers keeps its state; one that is stuck would fail every later call too.
      if ((await connection.probe()) !== "alive") await connection.close();
      const next = connection.hasEnded ? " The next call starts it again." : "";
      const fix = connection.asksForOAuth ? ` ${this.#suggestFix(connection)}` : "";
      throw new Error(`The MCP server "${this.options.name}" failed during the call: ${why}.${next}${fix}`);
    }
  }

  async close(): Promise<void> {
    const { address } = this.options;
    await this.#connection?.close();
    if ("url" in address) await address.tokens?.refreshing?.catch(() => {});
  }

  #getConnection(): McpConnection {
    if (!this.#connection || this.#connection.hasEnded) this.#connection = new McpConnection(this.options);
    return this.#connection;
  }

  /** Only texts and keys are redacted, so data with a secret as a number goes as text. */
  #redactable(data: unknown): unknown {
    const { redactor } = this.options;
    const json = JSON.stringify(redactor.value(data)) ?? "";
    return redactor.text(json) === json ? data : json;
  }

  #describe({ stdio, hasOverflowed }: McpConnection, error: unknown): string {
    const { name, timeoutMs, redactor } = this.options;
    if (hasOverflowed) return TOO_LARGE;
    if (isTimeout(error)) return `it gave no answer in ${formatDuration(timeoutMs)} (mcp.${name}.timeout)`;
    if (stdio?.exit) return `it exited with ${stdio.exit.code}`;
    const details = takeHead(redactor.text(describeNetworkError(error)).replace(/\s+/g, " "), SHOWN_ERROR).trim();
    return error instanceof SdkHttpError ? `it answered ${error.status} (${details})` : details;
  }

  #suggestFix({ asksForOAuth }: McpConnection): string {
    const { name, address } = this.options;
    const check = `Check its ${"command" in address ? "command, args and env" : "url and headers"} under mcp.${name}.`;
    return asksForOAuth ? `${check} It asks for OAuth: to use that, add \`auth: oauth\` there, and run odd login.` : check;
  }

  async #failToStart(connection: McpConnection, error: unknown, signal: AbortSignal): Promise<never> {
    signal.throwIfAborted();
    const { name, redactor } = this.options;
    const cause = `The MCP server "${name}" did not start: ${this.#describe(connection, error)}.`;
    await connection.close();
    if (error instanceof UserError) throw error;
    const { head = "", tail = "" } = connection.stdio?.exit?.stderr ?? {};
    const details = takeTail(redactor.text(tail || head), SHOWN_STDERR).trim();
    const fix = [this.#suggestFix(connection), this.options.startHint ?? []].flat().join("\n");
    throw new UserError(cause, details ? `The end of its stderr:\n${details}\n${fix}` : fix);
  }
}

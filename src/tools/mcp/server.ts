import { type CallToolResult, ProtocolError, SdkHttpError, type Tool } from "@modelcontextprotocol/client";
import type { Redactor } from "../../core/redact.js";
import { describeNetworkError } from "../../net/http.js";
import { unlessAborted } from "../../util/async.js";
import { formatDuration } from "../../util/duration.js";
import { UserError } from "../../util/errors.js";
import type { JsonObject } from "../../util/json.js";
import { takeHead, takeTail } from "../../util/truncate.js";
import { type Address, isTimeout, Link } from "./link.js";
import { type Listing, listTools } from "./listing.js";
import { TOO_LARGE } from "./too-large.js";

const SHOWN_STDERR = 2000;
const SHOWN_ERROR = 500;

export interface ServerSetting {
  name: string;
  timeoutMs: number;
  redactor: Redactor;
  address: Address;
}

/** One MCP server for the length of a run. If it dies, the next call starts it again. */
export class McpServer {
  #link?: Link;

  constructor(private readonly setting: ServerSetting) {}

  /** Rejects with the cause, and the end of the server's stderr. */
  async start(signal: AbortSignal): Promise<Listing> {
    const link = this.#liveLink();
    try {
      const client = await unlessAborted(link.client, signal);
      if (!client.getServerCapabilities()?.tools) return { tools: [], malformed: [] };
      return await listTools(client, { timeout: this.setting.timeoutMs, signal });
    } catch (error) {
      return this.#failToStart(link, error, signal);
    }
  }

  async call(tool: Tool, args: JsonObject, signal: AbortSignal): Promise<CallToolResult> {
    const link = this.#liveLink();
    const client = await unlessAborted(link.client, signal).catch((error: unknown) => this.#failToStart(link, error, signal));
    try {
      // Without a listener the SDK asks for no progress, and progress could not put the timeout off.
      const options = { signal, timeout: this.setting.timeoutMs, resetTimeoutOnProgress: true, onprogress: () => {} };
      const result = await client.callTool({ name: tool.name, arguments: args }, { ...options, toolDefinition: tool });
      return { ...result, structuredContent: this.#redactable(result.structuredContent) };
    } catch (error) {
      if (error instanceof ProtocolError || signal.aborted) throw error;
      const why = this.#describe(link, error);
      // A server that still answers keeps its state; one that is stuck would cost every later call too.
      if ((await link.probe()) !== "alive") await link.close();
      const next = link.hasEnded ? " The next call starts it again." : "";
      throw new Error(`The MCP server "${this.setting.name}" failed during the call: ${why}.${next}`);
    }
  }

  async close(): Promise<void> {
    await this.#link?.close();
  }

  #liveLink(): Link {
    if (!this.#link || this.#link.hasEnded) this.#link = new Link(this.setting.address, this.setting.timeoutMs);
    return this.#link;
  }

  /** Only text is redacted, so data with a secret as a key or a number goes as text. */
  #redactable(data: unknown): unknown {
    const { redactor } = this.setting;
    const json = JSON.stringify(redactor.value(data)) ?? "";
    return redactor.text(json) === json ? data : json;
  }

  #describe({ exit, hasOverflowed }: Link, error: unknown): string {
    const { name, timeoutMs, redactor } = this.setting;
    if (hasOverflowed) return TOO_LARGE;
    if (isTimeout(error)) return `it gave no answer in ${formatDuration(timeoutMs)} (mcp.${name}.timeout)`;
    if (exit) return `it exited with ${exit.code}`;
    const said = takeHead(redactor.text(describeNetworkError(error)).replace(/\s+/g, " "), SHOWN_ERROR).trim();
    return error instanceof SdkHttpError ? `it answered ${error.status} (${said})` : said;
  }

  async #failToStart(link: Link, error: unknown, signal: AbortSignal): Promise<never> {
    signal.throwIfAborted();
    const { name, redactor, address } = this.setting;
    const cause = `The MCP server "${name}" did not start: ${this.#describe(link, error)}.`;
    await link.close();
    if (error instanceof UserError) throw error;
    const { head = "", tail = "" } = link.exit?.stderr ?? {};
    const said = takeTail(redactor.text(tail || head), SHOWN_STDERR).trim();
    const fix = `Check its ${"command" in address ? "command, args and env" : "url and headers"} under mcp.${name}.`;
    throw new UserError(cause, said ? `The end of its stderr:\n${said}\n${fix}` : fix);
  }
}

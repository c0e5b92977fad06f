import {
  Client,
  ProtocolError,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  SSEClientTransport,
  SseError,
  StreamableHTTPClientTransport,
  type Transport,
} from "@modelcontextprotocol/client";
import { VERSION } from "../../generated/version.js";
import type { Program, Sandbox } from "../../sandbox/sandbox.js";
import type { Exit } from "../../sandbox/supervisor/protocol.js";
import { pause, unlessAborted } from "../../util/async.js";
import type { Environment } from "../../util/environment.js";
import { proxiedFetch } from "./http.js";
import { type OnTooLarge, tooLargeResponse } from "./too-large.js";
import { SupervisedTransport } from "./transport.js";

const PING_TIMEOUT_MS = 1000;

export type Address = { sandbox: Sandbox; command: Program } | { url: URL; headers?: Record<string, string>; env: Environment };

export const isTimeout = (error: unknown): boolean =>
  (error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout) ||
  (error as Error | undefined)?.name === "TimeoutError";

/** One connection to a server: a process, or a session over HTTP. Once it has ended it stays so. */
export class McpConnection {
  readonly client: Promise<Client>;
  hasEnded = false;
  /** Whether a message that was too large has ended the connection. */
  hasOverflowed = false;
  #transport?: Transport;
  #probe?: Promise<"alive" | "silent" | "gone">;
  #closing?: Promise<void>;

  constructor(
    address: Address,
    private readonly timeoutMs: number,
  ) {
    this.client = this.#connect(address);
  }

  /** How the server's process ended, once it has. */
  get exit(): Exit | undefined {
    return this.#transport instanceof SupervisedTransport ? this.#transport.exit : undefined;
  }

  /** Pings the server. One that refuses the ping has still answered. */
  probe(): Promise<"alive" | "silent" | "gone"> {
    this.#probe ??= this.client
      .then((client) => client.ping({ timeout: PING_TIMEOUT_MS }))
      .then(
        () => "alive" as const,
        (error: unknown) => (error instanceof ProtocolError ? "alive" : isTimeout(error) ? "silent" : "gone"),
      )
      .finally(() => {
        this.#probe = undefined;
      });
    return this.#probe;
  }

  close(): Promise<void> {
    this.hasEnded = true;
    this.#closing ??= this.#disconnect();
    return this.#closing;
  }

  async #disconnect(): Promise<void> {
    const transport = this.#transport;
    if (transport instanceof StreamableHTTPClientTransport) {
      const closed = new AbortController();
      await Promise.race([transport.terminateSession().catch(() => {}), pause(PING_TIMEOUT_MS, closed.signal)]);
      closed.abort();
    }
    await transport?.close().catch(() => {});
  }

  async #connect(address: Address): Promise<Client> {
    const onTooLarge: OnTooLarge = (id) => {
      if (id !== undefined) this.#transport?.onmessage?.(tooLargeResponse(id));
      else this.hasOverflowed = !(this.#transport instanceof StreamableHTTPClientTransport);
    };
    if ("command" in address) return this.#connectOver(new SupervisedTransport(address.sandbox, address.command, onTooLarge));
    const options = { fetch: proxiedFetch(address.env, onTooLarge), requestInit: { headers: address.headers } };
    return this.#connectOver(new StreamableHTTPClientTransport(address.url, options)).catch((error: unknown) => {
      const mayBeOlder = error instanceof SdkHttpError && error.status >= 400 && error.status < 500 && error.status !== 401;
      if (!mayBeOlder || this.hasEnded) throw error;
      return this.#connectOver(new SSEClientTransport(address.url, options)).catch(() => Promise.reject(error));
    });
  }

  async #connectOver(transport: Transport): Promise<Client> {
    const client = new Client({ name: "odd", version: VERSION });
    this.#transport = transport;
    await unlessAborted(client.connect(transport, { timeout: this.timeoutMs }), AbortSignal.timeout(this.timeoutMs));
    client.onclose = () => {
      this.hasEnded = true;
    };
    if (!(transport instanceof SupervisedTransport)) client.onerror = (error) => void this.#closeIfGone(error);
    return client;
  }

  /** Over HTTP nothing says that a server has died, and its calls would wait out their timeout. An SSE session is its stream. */
  async #closeIfGone(error: Error): Promise<void> {
    if (!this.hasEnded && (error instanceof SseError || (await this.probe()) === "gone")) await this.close();
  }
}

import {
  Client,
  type ClientOptions,
  type FetchLike,
  ProtocolError,
  ProtocolErrorCode,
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
import { once, unlessAborted } from "../../util/async.js";
import type { Environment } from "../../util/environment.js";
import { UserError } from "../../util/errors.js";
import { proxiedFetch } from "./http.js";
import { authorizeFetch } from "./oauth/request.js";
import type { TokenSource } from "./oauth/server.js";
import { type OnTooLarge, ServerProcess, TOO_LARGE } from "./transport.js";

const PING_TIMEOUT_MS = 1000;
/** A server that has already refused `initialize` may not answer a method that it does not know. */
const DISCOVER_TIMEOUT_MS = 10_000;
const MODERN: ClientOptions = { versionNegotiation: { mode: { pin: "2026-07-28" }, probe: { timeoutMs: DISCOVER_TIMEOUT_MS } } };

export interface HttpAddress {
  url: URL;
  headers?: Record<string, string>;
  env: Environment;
  isSse: boolean;
  tokens?: TokenSource;
}

export interface ConnectionOptions {
  name: string;
  timeoutMs: number;
  address: { sandbox: Sandbox; command: Program } | HttpAddress;
}

type Handshake = () => Promise<Client>;
type Health = "alive" | "silent" | "gone";

/** Says whether a handshake got an error that another revision or transport might not get. */
const isRefusal = (error: unknown): boolean =>
  error instanceof ProtocolError ||
  (error instanceof SdkHttpError && error.status >= 400 && error.status < 500 && error.status !== 401);

export const isTimeout = (error: unknown): boolean =>
  (error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout) ||
  (error as Error | undefined)?.name === "TimeoutError";

/** One connection to a server: a process, or a session over HTTP. Once it has ended it stays so. */
export class McpConnection {
  readonly client: Promise<Client>;
  hasEnded = false;
  /** Whether a message that was too large has ended the connection. */
  hasOverflowed = false;
  /** Whether the server has answered 401 in the way that OAuth does. */
  asksForOAuth = false;
  stdio?: ServerProcess;
  #transport?: Transport;
  /** This says why the last request got no token. The SSE transport keeps only the words of an error. */
  #authError?: UserError;
  #probe?: Promise<Health>;

  constructor(private readonly options: ConnectionOptions) {
    this.client = this.#connect();
  }

  /** Pings the server. One that refuses the ping has still answered. Revision 2026-07-28 has no ping. */
  probe(): Promise<Health> {
    const ping = async (client: Client): Promise<Health> => {
      await client[client.getProtocolEra() === "modern" ? "discover" : "ping"]({ timeout: PING_TIMEOUT_MS });
      return "alive";
    };
    const judge = (error: unknown): Health => {
      if (error instanceof ProtocolError || error instanceof UserError) return "alive";
      return isTimeout(error) ? "silent" : "gone";
    };
    this.#probe ??= this.client.then(ping).catch(judge);
    return this.#probe.finally(() => (this.#probe = undefined));
  }

  readonly close = once(async (): Promise<void> => {
    this.hasEnded = true;
    if (this.#transport instanceof StreamableHTTPClientTransport)
      await unlessAborted(this.#transport.terminateSession(), AbortSignal.timeout(PING_TIMEOUT_MS)).catch(() => {});
    await (this.stdio ?? this.#transport)?.close().catch(() => {});
  });

  /** The older handshake comes first: most servers know only that one, and some exit at any other first message. */
  async #connect(): Promise<Client> {
    const [first, ...others] = this.#listHandshakes();
    try {
      return await first();
    } catch (error) {
      for (const handshake of isRefusal(error) ? others : []) {
        if (this.hasEnded || this.stdio?.exit || this.#authError) break;
        const client = await handshake().catch(() => undefined);
        if (client) return client;
      }
      throw this.#authError ?? error;
    }
  }

  #listHandshakes(): [Handshake, ...Handshake[]] {
    const { address } = this.options;
    const onTooLarge: OnTooLarge = (id) => {
      // An error takes the place of the dropped answer, so that its call fails at once and the other calls continue.
      const error = { code: ProtocolErrorCode.InternalError, message: `${TOO_LARGE}; ask for less` };
      if (id !== undefined) this.#transport?.onmessage?.({ jsonrpc: "2.0", id, error });
      else this.hasOverflowed = !(this.#transport instanceof StreamableHTTPClientTransport);
    };
    if ("command" in address) {
      const server = new ServerProcess(address.sandbox, address.command, onTooLarge);
      this.stdio = server;
      return [() => this.#connectOver(server.createTransport()), () => this.#connectOver(server.createTransport(), MODERN)];
    }
    const options = { fetch: this.#createFetch(address, onTooLarge), requestInit: { headers: address.headers } };
    const overHttp = (revision?: ClientOptions) =>
      this.#connectOver(new StreamableHTTPClientTransport(address.url, options), revision);
    const overSse = () => this.#connectOver(new SSEClientTransport(address.url, options));
    return address.isSse ? [overSse] : [overHttp, () => overHttp(MODERN), overSse];
  }

  #createFetch({ env, tokens }: HttpAddress, onTooLarge: OnTooLarge): FetchLike {
    const plain = proxiedFetch(env, onTooLarge);
    const send = tokens ? authorizeFetch(plain, tokens, this.options.name) : plain;
    return async (url, init) => {
      try {
        const response = await send(url, init);
        this.asksForOAuth ||= response.status === 401 && /\bBearer\b/i.test(response.headers.get("www-authenticate") ?? "");
        return response;
      } catch (error) {
        if (error instanceof UserError) this.#authError = error;
        throw error;
      }
    };
  }

  async #connectOver(transport: Transport, revision?: ClientOptions): Promise<Client> {
    const client = new Client({ name: "odd", version: VERSION }, revision);
    this.#transport = transport;
    const timeout = this.options.timeoutMs;
    await unlessAborted(client.connect(transport, { timeout }), AbortSignal.timeout(timeout));
    client.onclose = () => (this.hasEnded = true);
    // Over HTTP nothing says that a server has died, and its calls would wait out their timeout. An SSE session is its stream.
    client.onerror = async (error) => {
      if (!this.stdio && !this.hasEnded && (error instanceof SseError || (await this.probe()) === "gone")) await this.close();
    };
    return client;
  }
}

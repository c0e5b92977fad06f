import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import { onAbort } from "../core/parallel.js";
import { readBody, send } from "../net/http.js";
import type { Endpoint } from "./endpoint.js";

/** The SDKs add headers from variables of their own, which could carry one vendor's secret to another. Only these pass. */
const SDK_HEADERS = ["accept", "content-type", "user-agent", "anthropic-version"];
const LINGER_MS = 250;
const LONGEST_ERROR_BODY = 100_000;
/** The SDKs copy the rest of a chunk for each event in it, which is quadratic in the chunk's size. */
const PIECE_BYTES = 4096;

export interface Rejection {
  status: number;
  headers: IncomingHttpHeaders;
  body: string;
}

/**
 * What stands behind an SDK's `fetch` for one request.
 * It owns the idle timer, and notes what the SDKs swallow:
 * the body of an error, why a connection failed, and how the stream ended.
 */
export class Exchange {
  rejection?: Rejection;
  networkError?: unknown;
  stalled = false;
  contentType = "";
  /** The start of a body that is not a stream of events. Some gateways send their errors with status 200. */
  strayBody = "";
  #lastBytes: Buffer = Buffer.alloc(0);
  readonly #controller = new AbortController();
  #whole = false;
  #timer: NodeJS.Timeout;
  readonly #stopListening: () => void;

  constructor(
    private readonly endpoint: Endpoint,
    signal: AbortSignal | undefined,
  ) {
    this.#timer = setTimeout(() => {
      this.stalled = true;
      this.#controller.abort();
    }, endpoint.idleTimeoutMs);
    this.#stopListening = onAbort(signal, () => this.#controller.abort());
  }

  get endedWithDone(): boolean {
    return /(^|\n)data: ?\[DONE\]/.test(this.#lastBytes.toString("latin1"));
  }

  /** For the SDK's call. It hands these on to its `fetch`, which so finds this exchange. */
  get requestOptions(): { fetchOptions: object } {
    return { fetchOptions: { exchange: this } };
  }

  /** The protocol's closing event has come. A server that now resets or lingers must not cost the reply. */
  expectNoMore(): void {
    if (this.#whole) return;
    this.#whole = true;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#controller.abort(), LINGER_MS);
  }

  close(): void {
    clearTimeout(this.#timer);
    this.#stopListening();
  }

  async fetch(url: URL, init: RequestInit, own: Record<string, string>): Promise<Response> {
    const given = init.headers as Headers;
    const passed = SDK_HEADERS.flatMap((name) => (given.has(name) ? [[name, given.get(name)]] : []));
    const headers = { ...Object.fromEntries(passed), ...own };
    const request = { url, method: init.method, headers, body: init.body as string, env: this.endpoint.env };
    const response = await send({ ...request, signal: this.#controller.signal }).catch((error: unknown) => {
      this.networkError = error;
      throw error;
    });
    const status = response.statusCode ?? 0;
    this.contentType = response.headers["content-type"] ?? "";
    if (status >= 300) {
      const body = await readBody(response, LONGEST_ERROR_BODY).catch(() => "");
      this.rejection = { status, headers: response.headers, body: body.toString() };
      throw new Error(`status ${status}`);
    }
    // Shaped like a response of node-fetch, which both SDKs take: a web stream costs more than the rest of a turn.
    return { ok: true, status, url: url.href, headers: new Map(), body: this.#read(response) } as unknown as Response;
  }

  async *#read(response: IncomingMessage): AsyncGenerator<Buffer> {
    this.#timer.refresh();
    const isStray = !this.contentType.includes("event-stream");
    try {
      for await (const chunk of response as AsyncIterable<Buffer>) {
        this.#timer.refresh();
        if (isStray && this.strayBody.length < LONGEST_ERROR_BODY) this.strayBody += chunk.toString();
        this.#lastBytes = Buffer.concat([this.#lastBytes, chunk.subarray(-256)]).subarray(-256);
        for (let at = 0; at < chunk.length; at += PIECE_BYTES) yield chunk.subarray(at, at + PIECE_BYTES);
        if (this.endedWithDone) this.expectNoMore();
      }
    } catch (error) {
      if (this.#whole) return;
      this.networkError = error;
      throw error;
    }
  }
}

/** What both SDKs are made with. Their own retries and timeouts are off. */
export function sdkOptions({ baseUrl, apiKey, query, headers }: Endpoint, authHeaders: Record<string, string> = {}) {
  const own = { ...(apiKey && { authorization: `Bearer ${apiKey}` }), ...authHeaders, ...headers };
  return {
    baseURL: baseUrl,
    apiKey: "set by the exchange",
    defaultQuery: query,
    maxRetries: 0,
    timeout: 2 ** 31 - 1,
    logLevel: "off" as const,
    fetch: (url: string | URL | Request, init: RequestInit = {}) =>
      (init as { exchange: Exchange }).exchange.fetch(new URL(String(url)), init, own),
  };
}

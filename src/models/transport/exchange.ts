import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import { EventSplitter } from "../../net/event-splitter.js";
import { readBody, send } from "../../net/http.js";
import { onAbort } from "../../util/async.js";
import { MAX_TIMER_MS } from "../../util/duration.js";
import { isObject, type JsonObject, parseJson } from "../../util/json.js";
import { MAX_REPLY_BYTES, MAX_REPLY_EVENT_BYTES, MAX_REPLY_EVENTS, TooLargeError } from "../../util/size-limits.js";
import type { Endpoint } from "../endpoint.js";
import { prepareRequest } from "./request.js";

const LINGER_MS = 250;
const MAX_ERROR_BODY = 100_000;
/** Keep-alives show that a slow server is still there, but they hold a reply open for only this many idle timeouts. */
export const KEEP_ALIVE_FACTOR = 4;
const FIELD = /^(?:\xef\xbb\xbf)?(event|data|error): *(.*)/gm;
const DONE = /^data: ?\[DONE\]/m;

/** What an SDK gives its `fetch`. odd adds the last two as `fetchOptions`. */
type FetchOptions = { method: string; headers: Headers; exchange: Exchange; json: JsonObject };

/** An error that a provider reported in a response with status 200. */
export class StreamError extends Error {
  constructor(readonly error: unknown) {
    super("error in the stream");
  }
}

/** Returns the data of a server-sent event, or nothing for a keep-alive. An error may be the event's name, or a field of it. */
function parseEvent(latin1: string): unknown {
  const fields: Record<string, string> = {};
  for (const [, name = "", value = ""] of latin1.matchAll(FIELD))
    fields[name] = fields[name] ? `${fields[name]}\n${value}` : value;
  const text = Buffer.from(fields.error || fields.data || "", "latin1").toString();
  const { event: name, error } = fields;
  if (error || name === "error") throw new StreamError(parseJson(text) ?? text);
  return !text || name === "ping" || name === "keepalive" || (name && !text.startsWith("{")) ? undefined : JSON.parse(text);
}

/**
 * One request and its reply. An SDK starts the request, and this class is its `fetch`. odd reads the events itself, since
 * the SDKs have no limits on size or silence, miss the errors of many servers, and hide why a stream has ended.
 */
export class Exchange {
  rejection?: { status: number; headers: IncomingHttpHeaders; body: string };
  networkError?: unknown;
  stalled?: "silent" | "keep-alive";
  response?: IncomingMessage;
  /** Whether the stream had `[DONE]`, or a gateway sent a whole message of Chat Completions in place of a stream. */
  isDone = false;
  #isClosing = false;
  #timer: NodeJS.Timeout;
  readonly #keepAliveTimer: NodeJS.Timeout;
  readonly #controller = new AbortController();
  readonly #stopListening: () => void;

  constructor(
    private readonly endpoint: Endpoint,
    signal: AbortSignal | undefined,
  ) {
    const stall = (how: Exchange["stalled"]): void => {
      this.stalled ??= how;
      this.#controller.abort();
    };
    this.#timer = setTimeout(stall, endpoint.idleTimeoutMs, "silent");
    this.#keepAliveTimer = setTimeout(stall, Math.min(endpoint.idleTimeoutMs * KEEP_ALIVE_FACTOR, MAX_TIMER_MS), "keep-alive");
    this.#stopListening = onAbort(signal, () => this.#controller.abort());
  }

  /** The protocol's closing event has come. The reply is kept even if the server now resets or stays open. */
  expectNoMore(): void {
    if (this.#isClosing) return;
    this.#isClosing = true;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#controller.abort(), LINGER_MS);
  }

  close(): void {
    clearTimeout(this.#timer);
    clearTimeout(this.#keepAliveTimer);
    this.#stopListening();
  }

  async fetch(url: URL, { method, headers: sdkHeaders, json }: FetchOptions): Promise<Response> {
    const request = await prepareRequest(url, sdkHeaders, json, this.endpoint);
    this.response = await send({ ...request, method, env: this.endpoint.env, signal: this.#controller.signal }).catch(
      (error: unknown) => {
        this.networkError = error;
        throw error;
      },
    );
    const { statusCode: status = 0, headers } = this.response;
    if (status < 300) return { ok: true, status, url: url.href, headers: new Map() } as unknown as Response;
    this.rejection = { status, headers, body: String(await readBody(this.response, MAX_ERROR_BODY).catch(() => "")) };
    throw new Error(`status ${status}`);
  }

  /** Calls `onEvent` with the data of each event, or once with a reply that is not streamed. */
  async read<Event>(onEvent: (event: Event) => void): Promise<void> {
    const deliver = (data: unknown): void => {
      if (!isObject(data)) return;
      if (data.type === "error" || data.object === "error" || (data.error && !data.output))
        throw new StreamError(data.choices ? data.error : data);
      this.#keepAliveTimer.refresh();
      this.#timer.refresh();
      onEvent(data as Event);
    };
    const splitter = new EventSplitter("one event of the reply", MAX_REPLY_EVENT_BYTES);
    const json: Buffer[] = [];
    let isJson: boolean | undefined;
    let count = 0;
    for await (const chunk of this.#readChunks()) {
      // The content type does not say whether the body is a stream: gateways get it wrong both ways. Some send white
      // space until the reply is ready.
      const start = isJson === undefined && chunk.toString("latin1").trimStart();
      if (start) isJson = start.startsWith("{");
      if (isJson) json.push(chunk);
      for (const event of isJson ? [] : splitter.push(chunk)) {
        if (++count > MAX_REPLY_EVENTS) throw new TooLargeError("the reply", MAX_REPLY_EVENTS, "events");
        this.isDone ||= DONE.test(event);
        if (!this.isDone) deliver(parseEvent(event));
      }
      // Some servers leave out the blank line after `[DONE]`.
      this.isDone ||= splitter.rest.length < 100 && DONE.test(splitter.rest);
      if (this.isDone) this.expectNoMore();
    }
    if (!isJson) return;
    const whole = parseJson(Buffer.concat(json).toString()) as { choices?: JsonObject[] } | undefined;
    this.isDone = Boolean(whole?.choices?.[0]?.message);
    deliver(whole);
  }

  async *#readChunks(): AsyncGenerator<Buffer> {
    this.#timer.refresh();
    let size = 0;
    try {
      for await (const chunk of this.response as AsyncIterable<Buffer>) {
        size += chunk.length;
        if (size > MAX_REPLY_BYTES) throw new TooLargeError("the reply", MAX_REPLY_BYTES);
        // After the closing event, keep-alives must not extend the wait for the server to hang up.
        if (!this.#isClosing) this.#timer.refresh();
        yield chunk;
      }
    } catch (error) {
      if (this.#isClosing) return;
      this.networkError = error;
      throw error;
    }
  }
}

/** Returns the options for both SDKs. Their own retries and timeouts are off. */
export function sdkOptions({ baseUrl, query }: Endpoint) {
  return {
    baseURL: baseUrl,
    apiKey: "set by the exchange",
    defaultQuery: query,
    maxRetries: 0,
    timeout: MAX_TIMER_MS,
    logLevel: "off" as const,
    fetch: (url: unknown, init: unknown) => (init as FetchOptions).exchange.fetch(new URL(String(url)), init as FetchOptions),
  };
}

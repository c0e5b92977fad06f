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
/** OpenAI's SDK takes quadratic time over many events in a chunk, and over one in many chunks, so it gets a few whole ones. */
const PIECE_BYTES = 4096;
const DONE = /^data: ?\[DONE\]/m;

/** What an SDK gives its `fetch`. odd adds the last two as `fetchOptions`. */
type FetchOptions = { method: string; headers: Headers; exchange: Exchange; json: JsonObject };

/** An error that a provider reported in a response with status 200. */
export class StreamError extends Error {
  constructor(readonly error: unknown) {
    super("error in the stream");
  }
}

/** Puts a server-sent event into the form that both SDKs read. A keep-alive, or a side note without JSON, becomes empty. */
function repairEvent(sent: string): string {
  const event = sent.replace(/^(\xef\xbb\xbf)?\n*/, "");
  const name = /^event: ?(.+)/m.exec(event)?.[1] ?? "message";
  // The SDKs see an error only under the key `error`. Some servers have it as the event's name, or as a field of the event.
  if (name === "error" || /^error:/m.test(event)) {
    const text = event.match(/(?<=^(data|error):).*/gm)?.join("\n") || "no details";
    const error = parseJson(text) ?? text;
    return `event: error\ndata: ${JSON.stringify(isObject(error) && error.error ? error : { error })}\n\n`;
  }
  // Anthropic's SDK skips an event that does not state its name.
  if (name === "message") return /^data: *\S/m.test(event) ? `event: message\n${event}` : "";
  return /^data: *\{/m.test(event) && name !== "ping" && name !== "keepalive" ? event : "";
}

/**
 * One request and its reply. An SDK makes the call and parses the events, and this class is its `fetch`. It owns the timers
 * and the size limits, and notes what the SDKs swallow: the body of an error, why a connection failed, and how the stream ended.
 */
export class Exchange {
  rejection?: { status: number; headers: IncomingHttpHeaders; body: string };
  networkError?: unknown;
  stalled?: "silent" | "keep-alive";
  contentType?: string;
  /** Whether the stream had `[DONE]`, or a gateway sent a whole message of Chat Completions in place of a stream. */
  isDone = false;
  /** A body of JSON in place of the stream: the reply of a gateway that does not stream, or an error with status 200. */
  #wholeReply?: { choices?: JsonObject[] };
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
    const response = await send({ ...request, method, env: this.endpoint.env, signal: this.#controller.signal }).catch(
      (error: unknown) => {
        this.networkError = error;
        throw error;
      },
    );
    const { statusCode: status = 0, headers } = response;
    this.contentType = headers["content-type"];
    // Both SDKs take the shape of node-fetch's response. A web stream would cost more than the rest of a turn.
    if (status < 300)
      return { ok: true, status, url: url.href, headers: new Map(), body: this.#relay(response) } as unknown as Response;
    this.rejection = { status, headers, body: String(await readBody(response, MAX_ERROR_BODY).catch(() => "")) };
    throw new Error(`status ${status}`);
  }

  /** Calls `onEvent` with each event of the SDK's stream, or once with a reply that is not streamed. */
  async read<Event>(stream: AsyncIterable<unknown>, onEvent: (event: Event) => void): Promise<void> {
    const deliver = (data: unknown): void => {
      if (!isObject(data)) return;
      if (data.type === "error" || data.object === "error" || (data.error && !data.output)) throw new StreamError(data);
      onEvent(data as Event);
    };
    for await (const event of stream) deliver(event);
    deliver(this.#wholeReply);
    this.isDone ||= Boolean(this.#wholeReply?.choices?.[0]?.message);
  }

  async *#relay(response: IncomingMessage): AsyncGenerator<Buffer> {
    this.#timer.refresh();
    const splitter = new EventSplitter("one event of the reply", MAX_REPLY_EVENT_BYTES);
    const json: Buffer[] = [];
    let isJson: boolean | undefined;
    let [size, count] = [0, 0];
    try {
      for await (const chunk of response as AsyncIterable<Buffer>) {
        size += chunk.length;
        if (size > MAX_REPLY_BYTES) throw new TooLargeError("the reply", MAX_REPLY_BYTES);
        // After the closing event, keep-alives must not extend the wait for the server to hang up.
        if (!this.#isClosing) this.#timer.refresh();
        // The content type does not say whether the body is a stream: gateways get it wrong both ways. Some send white
        // space until the reply is ready.
        const start = isJson === undefined && chunk.toString("latin1").trimStart();
        if (start) isJson = start.startsWith("{");
        if (isJson) json.push(chunk);
        const events = isJson ? [] : splitter.push(chunk);
        count += events.length;
        if (count > MAX_REPLY_EVENTS) throw new TooLargeError("the reply", MAX_REPLY_EVENTS, "events");
        yield* this.#group(events);
        // Some servers leave out the blank line after `[DONE]`.
        this.isDone ||= splitter.rest.length < 100 && DONE.test(splitter.rest);
        if (this.isDone) this.expectNoMore();
      }
    } catch (error) {
      if (this.#isClosing) return;
      this.networkError = error;
      throw error;
    }
    // Node holds on to a finished response for a while, and its listeners would keep the whole turn in memory.
    response.removeAllListeners();
    if (isJson) this.#wholeReply = parseJson(Buffer.concat(json).toString()) as JsonObject | undefined;
  }

  /** `[DONE]` is held back, since Anthropic's SDK cannot read it and some gateways end every stream with it. */
  *#group(events: string[]): Generator<Buffer> {
    let piece = "";
    for (const [index, event] of events.entries()) {
      this.isDone ||= DONE.test(event);
      if (!this.isDone) piece += repairEvent(event);
      if (!piece || (piece.length < PIECE_BYTES && index < events.length - 1)) continue;
      this.#timer.refresh();
      this.#keepAliveTimer.refresh();
      yield Buffer.from(piece, "latin1");
      piece = "";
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

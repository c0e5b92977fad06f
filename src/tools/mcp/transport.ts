import type { IncomingMessage } from "node:http";
import { type FetchLike, ReadBuffer, serializeMessage, type Transport } from "@modelcontextprotocol/client";
import type { Environment } from "../../core/environment.js";
import { attempt } from "../../core/errors.js";
import { VERSION } from "../../generated/version.js";
import { send } from "../../net/http.js";
import type { Exit } from "../../sandbox/protocol.js";
import type { Program, Sandbox } from "../../sandbox/sandbox.js";
import type { Channel } from "../../sandbox/supervised.js";

const LARGEST_MESSAGE = 64 * 1024 * 1024;

/** stdio through a supervisor, so that a server's children end with it, and with odd, and so that it can be isolated. */
export class SupervisedTransport implements Transport {
  onclose?: Transport["onclose"];
  onerror?: Transport["onerror"];
  onmessage?: Transport["onmessage"];
  /** How the server ended, once it has. */
  exit?: Exit;
  readonly #buffer = new ReadBuffer({ maxBufferSize: LARGEST_MESSAGE });
  #channel?: Channel;
  #isClosed = false;
  #ended: Promise<void> = Promise.resolve();

  constructor(
    private readonly sandbox: Sandbox,
    private readonly command: Program,
  ) {}

  async start(): Promise<void> {
    let end = (): void => {};
    const ended = new Promise<void>((resolve) => {
      end = resolve;
    });
    this.#channel = await this.sandbox.open(this.command, {
      onText: (text) => this.#read(text),
      onExit: (exit) => {
        this.exit = exit;
        end();
        this.onclose?.();
      },
    });
    this.#ended = ended;
    if (this.#isClosed) this.#channel.kill();
  }

  async send(message: Parameters<Transport["send"]>[0]): Promise<void> {
    this.#channel?.write(serializeMessage(message));
  }

  close(): Promise<void> {
    this.#isClosed = true;
    this.#channel?.kill();
    return this.#ended;
  }

  /** Passes by what is no message: a log line that happens to be JSON, or one too large. What follows it still counts. */
  #read(text: string): void {
    attempt(() => this.#buffer.append(text));
    for (;;) {
      const message = attempt(() => this.#buffer.readMessage());
      if (message === null) return;
      if (message) this.onmessage?.(message);
    }
  }
}

function bodyOf(response: IncomingMessage): ReadableStream<Uint8Array> {
  const chunks = response[Symbol.asyncIterator]();
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await chunks.next();
      if (done) controller.close();
      else controller.enqueue(value);
    },
    cancel: () => void response.destroy(),
  });
}

/** A `fetch` that goes through the user's proxy, which the global one does not. */
export function proxiedFetch(env: Environment): FetchLike {
  return async (url, { method, headers, body, signal } = {}) => {
    const named = { "user-agent": `odd/${VERSION}`, ...Object.fromEntries(new Headers(headers)) };
    const request = { method, headers: named, body: body ? String(body) : undefined };
    const response = await send({ ...request, url: new URL(url), signal: signal ?? undefined, env });
    const status = response.statusCode ?? 500;
    const pairs = Object.entries(response.headersDistinct).flatMap(([name, values = []]) => values.map((value) => [name, value]));
    const isEmpty = [204, 205, 304].includes(status);
    if (isEmpty) response.resume();
    return new Response(isEmpty ? null : bodyOf(response), { status, headers: pairs });
  };
}

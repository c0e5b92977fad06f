import { Readable } from "node:stream";
import { type FetchLike, ReadBuffer, serializeMessage, type Transport } from "@modelcontextprotocol/client";
import type { Environment } from "../../core/environment.js";
import { send } from "../../net/http.js";
import type { Exit } from "../../sandbox/protocol.js";
import type { Command, Sandbox } from "../../sandbox/sandbox.js";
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
  #ended: Promise<void> = Promise.resolve();

  constructor(
    private readonly sandbox: Sandbox,
    private readonly command: Command,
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
  }

  async send(message: Parameters<Transport["send"]>[0]): Promise<void> {
    this.#channel?.write(serializeMessage(message));
  }

  close(): Promise<void> {
    this.#channel?.kill();
    return this.#ended;
  }

  #read(text: string): void {
    try {
      this.#buffer.append(text);
      for (let message = this.#buffer.readMessage(); message; message = this.#buffer.readMessage()) this.onmessage?.(message);
    } catch {
      // A log line that happens to be JSON. What follows it still counts.
      this.#read("");
    }
  }
}

/** A `fetch` that goes through the user's proxy, which the global one does not. */
export function proxiedFetch(env: Environment): FetchLike {
  return async (url, { method, headers, body, signal } = {}) => {
    const request = { method, headers: Object.fromEntries(new Headers(headers)), body: body ? String(body) : undefined };
    const response = await send({ ...request, url: new URL(url), signal: signal ?? undefined, env });
    const status = response.statusCode ?? 500;
    const pairs = Object.entries(response.headersDistinct).flatMap(([name, values = []]) => values.map((value) => [name, value]));
    const isEmpty = [204, 205, 304].includes(status);
    if (isEmpty) response.resume();
    return new Response(isEmpty ? null : (Readable.toWeb(response) as ReadableStream), { status, headers: pairs });
  };
}

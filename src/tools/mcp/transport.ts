import { deserializeMessage, serializeMessage, type Transport } from "@modelcontextprotocol/client";
import type { Program, Sandbox } from "../../sandbox/sandbox.js";
import type { Channel } from "../../sandbox/supervisor/client.js";
import type { Exit } from "../../sandbox/supervisor/protocol.js";
import { orUndefined } from "../../util/errors.js";
import { type RequestId, RpcLines } from "../../util/rpc-lines.js";
import { MAX_MCP_MESSAGE_BYTES, TooLargeError } from "../../util/size-limits.js";

export const TOO_LARGE = new TooLargeError("the server's message", MAX_MCP_MESSAGE_BYTES).message;
/** Takes the request that a dropped message answers. Without one, the stream that carried the message has ended. */
export type OnTooLarge = (id: RequestId | undefined) => void;

/** A line of this size may never end, and nothing behind it can be read, so the server is stopped. */
const MAX_SKIPPED_BYTES = 4 * MAX_MCP_MESSAGE_BYTES;

/** A stdio server runs under a supervisor, so that it can be isolated, and its children end with it and with odd. */
export class ServerProcess {
  /** How the server ended, once it has. */
  exit?: Exit;
  readonly #lines = new RpcLines(MAX_MCP_MESSAGE_BYTES, {
    onLine: (line) => {
      // A line that is not a message, such as a banner or a log line, is skipped.
      const message = line.includes("{") ? orUndefined(() => deserializeMessage(line)) : undefined;
      if (message) this.#transport?.onmessage?.(message);
    },
    onTooLarge: (id) => id !== undefined && this.onTooLarge(id),
  });
  #transport?: Transport;
  #starting?: Promise<void>;
  #channel?: Channel;
  #isClosed = false;
  #ended?: Promise<void>;

  constructor(
    private readonly sandbox: Sandbox,
    private readonly command: Program,
    private readonly onTooLarge: OnTooLarge,
  ) {}

  /** The SDK closes a transport whose handshake fails. The process stays, so that another handshake does not start it again. */
  createTransport(): Transport {
    const transport: Transport = {
      start: () => (this.#starting ??= this.#start()),
      send: async (message) => this.#channel?.write(serializeMessage(message)),
      close: async () => transport.onclose?.(),
    };
    this.#transport = transport;
    return transport;
  }

  async #start(): Promise<void> {
    let onExit = (_exit: Exit): void => {};
    const ended = new Promise<Exit>((resolve) => (onExit = resolve)).then((exit) => {
      this.exit = exit;
      this.#transport?.onclose?.();
    });
    this.#channel = await this.sandbox.open(this.command, { onText: (text) => this.#read(text), onExit });
    this.#ended = ended;
    if (this.#isClosed) this.#channel.kill();
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    this.#channel?.kill();
    await this.#ended;
  }

  #read(text: string): void {
    if (this.#isClosed) return;
    this.#lines.push(text);
    if (this.#lines.lineBytes <= MAX_SKIPPED_BYTES) return;
    this.onTooLarge(undefined);
    void this.close();
  }
}

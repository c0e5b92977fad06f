import type { Readable } from "node:stream";
import { type AnyMessage, type JsonRpcId, RequestError, type Stream } from "@agentclientprotocol/sdk";
import { orUndefined } from "../../util/errors.js";
import { RpcLines } from "../../util/rpc-lines.js";
import { MAX_INPUT_BYTES, TooLargeError } from "../../util/size-limits.js";

const TOO_LARGE_MESSAGE = `${new TooLargeError("The message", MAX_INPUT_BYTES).message}. Send fewer or smaller files with it.`;

/** An error's `data` may quote the client's message, which may be nested too deeply to be written again. */
const serialize = (message: AnyMessage): string =>
  orUndefined(() => JSON.stringify(message)) ?? JSON.stringify(message, (key, value) => (key === "data" ? undefined : value));

/** The SDK's stream closes at a message that is too large, which would end every session. Here only that message fails. */
export function createStdioStream(input: Readable, write: (text: string) => void): Stream {
  const send = (message: AnyMessage): void => write(`${serialize(message)}\n`);
  const refuse = (id: JsonRpcId, error: RequestError): void => send({ jsonrpc: "2.0", id, error: error.toErrorResponse() });
  const readable = new ReadableStream<AnyMessage>({
    start(controller) {
      const lines = new RpcLines(MAX_INPUT_BYTES, {
        onLine(line) {
          // The SDK checks the shape of the message.
          const message = orUndefined((): AnyMessage => JSON.parse(line));
          if (message !== undefined) controller.enqueue(message);
          else if (line.trim()) refuse(null, RequestError.parseError());
        },
        onTooLarge: (id) => refuse(id ?? null, RequestError.invalidRequest(undefined, TOO_LARGE_MESSAGE)),
      });
      input.setEncoding("utf8").on("data", (text: string) => lines.push(text));
      input.on("end", () => controller.close()).on("error", (error) => controller.error(error));
    },
    cancel: () => void input.removeAllListeners("data").removeAllListeners("end").pause(),
  });
  return { readable, writable: new WritableStream({ write: send }) };
}

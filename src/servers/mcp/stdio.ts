import { PassThrough, type Readable, type Writable } from "node:stream";
import { ProtocolErrorCode, type Transport } from "@modelcontextprotocol/server";
import { StdioServerTransport } from "@modelcontextprotocol/server/stdio";
import { RpcLines } from "../../util/rpc-lines.js";
import { MAX_SERVED_CALL_BYTES, TooLargeError } from "../../util/size-limits.js";

export const TOO_LARGE_MESSAGE =
  `${new TooLargeError("The message", MAX_SERVED_CALL_BYTES).message}. ` +
  "Put large input in a file in the agent's root, and name that file in the task.";

/** The SDK's transport closes at a message that is too large, which would end every call. Here only that one fails. */
export function createStdioTransport(input: Readable, output: Writable): Transport {
  const accepted = new PassThrough();
  const transport = new StdioServerTransport(accepted, output, { maxBufferSize: Infinity });
  const lines = new RpcLines(MAX_SERVED_CALL_BYTES, {
    onLine: (line) => void accepted.write(`${line}\n`),
    onTooLarge(id) {
      const error = { code: ProtocolErrorCode.InvalidRequest, message: TOO_LARGE_MESSAGE };
      transport.onerror?.(new Error(error.message));
      // A client that has gone needs no answer.
      if (id !== undefined) transport.send({ jsonrpc: "2.0", id, error }).catch(() => {});
    },
  });
  input.setEncoding("utf8").on("data", (text: string) => lines.push(text));
  input.on("error", (error) => transport.onerror?.(error)).on("end", () => accepted.end());
  return transport;
}

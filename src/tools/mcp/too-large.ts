import { type JSONRPCMessage, ProtocolErrorCode } from "@modelcontextprotocol/client";
import type { RequestId } from "../../util/rpc-lines.js";
import { MAX_MCP_MESSAGE_BYTES, TooLargeError } from "../../util/size-limits.js";

export const TOO_LARGE = new TooLargeError("the server's message", MAX_MCP_MESSAGE_BYTES).message;

/** Takes the request that a dropped message answers. Without one, the stream that carried the message has ended. */
export type OnTooLarge = (id: RequestId | undefined) => void;

/** Takes the place of an answer that was dropped, so that its call fails at once and the other calls continue. */
export function tooLargeResponse(id: RequestId): JSONRPCMessage {
  return { jsonrpc: "2.0", id, error: { code: ProtocolErrorCode.InternalError, message: `${TOO_LARGE}; ask for less` } };
}

import type { IncomingMessage } from "node:http";
import type { FetchLike } from "@modelcontextprotocol/client";
import { VERSION } from "../../generated/version.js";
import { EventSplitter } from "../../net/event-splitter.js";
import { send } from "../../net/http.js";
import type { Environment } from "../../util/environment.js";
import { isObject, parseJson } from "../../util/json.js";
import { MAX_MCP_MESSAGE_BYTES, readStream, TooLargeError } from "../../util/size-limits.js";
import { type OnTooLarge, TOO_LARGE } from "./transport.js";

/** An event stream may last for the whole run, so its limit is on each event. */
async function* readMessages(response: IncomingMessage, onTooLarge: () => void): AsyncGenerator<Buffer> {
  try {
    if (!response.headers["content-type"]?.includes("event-stream"))
      return yield await readStream(response, MAX_MCP_MESSAGE_BYTES);
    const splitter = new EventSplitter("it", MAX_MCP_MESSAGE_BYTES);
    for await (const chunk of response) yield Buffer.from(splitter.push(chunk).join(""), "latin1");
    yield Buffer.from(splitter.rest, "latin1");
  } catch (error) {
    if (!(error instanceof TooLargeError)) throw error;
    onTooLarge();
    throw new Error(TOO_LARGE);
  }
}

/** Returns a `fetch` that goes through the user's proxy, which the global one does not, and limits the size of a message. */
export function proxiedFetch(env: Environment, onTooLarge: OnTooLarge): FetchLike {
  return async (url, { method, headers, body, signal } = {}) => {
    const named = { "user-agent": `odd/${VERSION}`, ...Object.fromEntries(new Headers(headers)) };
    const request = { method, headers: named, body: body ? String(body) : undefined };
    const response = await send({ ...request, url: new URL(url), signal: signal ?? undefined, env });
    const status = response.statusCode ?? 500;
    const pairs = Object.entries(response.headersDistinct).flatMap(([name, values = []]) => values.map((value) => [name, value]));
    if ([204, 205, 304].includes(status)) {
      response.resume();
      return new Response(null, { status, headers: pairs });
    }
    const chunks = readMessages(response, () => {
      const sent = parseJson(request.body ?? "");
      onTooLarge(isObject(sent) && typeof sent.id === "number" ? sent.id : undefined);
    });
    const stream = new ReadableStream({
      pull: (controller) => chunks.next().then(({ done, value }) => (done ? controller.close() : controller.enqueue(value))),
      cancel: () => void response.destroy(),
    });
    return new Response(stream, { status, headers: pairs });
  };
}

// A scripted model on loopback that speaks all three protocols.
import http from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished } from "vitest";
import { STREAMS } from "./streams.js";

export const APIS = ["chat", "responses", "messages"];

/** A reply with one call. */
export const call = (name, args = {}) => ({ calls: [{ name, args }] });

/** Listens on a free loopback port until the test ends. Returns the port. */
export async function listen(server) {
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => {
    server.closeAllConnections?.();
    server.close();
  });
  return server.address().port;
}

const textIn = (content) => (typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join(""));

/** The history as entries of `role` and `text`, where a role is user, assistant, call or result. */
function readEntries(item) {
  if (item.type === "reasoning" || item.role === "system") return [];
  if (item.type === "function_call") return [{ role: "call", id: item.call_id, text: item.arguments }];
  if (item.type === "function_call_output") return [{ role: "result", id: item.call_id, text: textIn(item.output) }];
  if (item.role === "tool") return [{ role: "result", id: item.tool_call_id, text: item.content }];
  const ofType = (type) => (Array.isArray(item.content) ? item.content.filter((part) => part.type === type) : []);
  return [
    ...ofType("tool_result").map((part) => ({ role: "result", id: part.tool_use_id, text: textIn(part.content) })),
    ...(textIn(item.content) ? [{ role: item.role, text: textIn(item.content) }] : []),
    ...ofType("tool_use").map((part) => ({ role: "call", id: part.id, text: JSON.stringify(part.input) })),
    ...(item.tool_calls ?? []).map((each) => ({ role: "call", id: each.id, text: each.function.arguments })),
  ];
}

function readRequest(incoming, raw) {
  const body = JSON.parse(raw);
  const items = body.messages ?? body.input;
  const history = items.flatMap(readEntries);
  const sinceReply = history.slice(history.findLastIndex(({ role }) => role === "call" || role === "assistant") + 1);
  return {
    api: incoming.url.includes("/chat/") ? "chat" : incoming.url.includes("/responses") ? "responses" : "messages",
    url: incoming.url,
    headers: incoming.headers,
    raw,
    body,
    history,
    system: textIn(body.instructions ?? body.system ?? items.find((item) => item.role === "system")?.content),
    tools: (body.tools ?? []).map((tool) => tool.name ?? tool.function.name),
    /** The parsed results of the latest calls. */
    results: sinceReply.filter(({ role }) => role === "result").map(({ text }) => JSON.parse(text)),
  };
}

function isPaired({ history }) {
  const ids = (role) => history.filter((entry) => entry.role === role).map(({ id }) => id);
  return ids("call").join() === ids("result").join() && new Set(ids("call")).size === ids("call").length;
}

/**
 * `script` is a list of replies, or a function of the request and its index. A reply is a text, or one of:
 * - `{ text, thinking, calls: [{ name, args | json, id }], stop: "length", usage: { input, output } }`, with
 *   `delay` before it, `drip` between its events (both in ms), or `breaks: "end" | "reset" | "hang"` before its last event
 * - `{ status, body, headers }` for an error, or `{ stream }` for bytes to send as they are
 */
export async function startModel(script) {
  const requests = [];
  const server = http.createServer(async (incoming, response) => {
    const raw = await incoming.toArray().then(
      (chunks) => Buffer.concat(chunks).toString(),
      () => undefined,
    );
    if (!raw) return response.destroy();
    const request = readRequest(incoming, raw);
    const index = requests.push(request) - 1;
    const refusal = (message) => ({ status: 400, body: { error: { message } } });
    const scripted = isPaired(request)
      ? await (Array.isArray(script) ? script[index] : script(request, index))
      : refusal("unpaired calls");
    const reply = typeof scripted === "string" ? { text: scripted } : (scripted ?? refusal("the script has no reply left"));

    if (reply.delay) await sleep(reply.delay);
    if (reply.status) return response.writeHead(reply.status, reply.headers).end(JSON.stringify(reply.body ?? {}));
    response.writeHead(200, { "content-type": "text/event-stream" });
    if (reply.stream !== undefined) return response.end(reply.stream);
    const calls = (reply.calls ?? []).map((each, n) => ({
      id: `call_${index}_${n}`,
      json: JSON.stringify(each.args ?? {}),
      ...each,
    }));
    const events = STREAMS[request.api]({ usage: { input: Math.ceil(raw.length / 4), output: 5 }, ...reply, calls });
    for (const event of reply.breaks ? events.slice(0, -1) : events) {
      response.write(event);
      if (reply.drip) await sleep(reply.drip);
    }
    if (reply.breaks === "reset") response.write("\n", () => response.destroy());
    else if (reply.breaks !== "hang") response.end();
  });
  const url = `http://127.0.0.1:${await listen(server)}`;
  const provider = (api = "chat", more = {}) =>
    api === "messages" ? { name: "anthropic", base_url: url, ...more } : { name: "openai", api, base_url: `${url}/v1`, ...more };
  return { url, requests, provider };
}

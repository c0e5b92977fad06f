// The bytes of a request, and the syntax of the events that answer it.
import http from "node:http";
import { setTimeout } from "node:timers/promises";
import v8 from "node:v8";
import vm from "node:vm";
import { describe, expect, test } from "vitest";
import { getText } from "../../src/core/messages.js";
import { APIS, listen } from "../support/model.js";
import { STREAMS } from "../support/streams.js";
import { createConnection, result, user, wire } from "../support/wire.js";

const TEXT = "Grüße\u2028data: [DONE]\nerror: none";

async function measureMemory() {
  v8.setFlagsFromString("--expose-gc");
  // Buffers are freed a moment after the collection.
  for (let round = 0; round < 3; round++) await setTimeout(20, vm.runInNewContext("gc")());
  const { heapUsed, external } = process.memoryUsage();
  return heapUsed + external;
}

describe.each(APIS)("over %s", (api) => {
  const stream = STREAMS[api]({ text: TEXT, calls: [], usage: { input: 1, output: 1 } }).join("");

  test.each([
    ["a byte order mark", `\ufeff${stream}`],
    ["CRLF and no space after the colon", stream.replace(/(^|\n)(data|event): /g, "$1$2:").replaceAll("\n", "\r\n")],
    ["more blank lines than one", stream.replaceAll("\n\n", "\n\n\n")],
    ["data over several lines", stream.replaceAll("data: {", "data: {\ndata: ")],
    ["comments, ids and events of another kind", stream.replaceAll("\n\n", "\nid: 1\n\n: wait\n\nevent: note\ndata: hi\n\n")],
  ])("a stream may have %s", async (_, bytes) => {
    const reply = await (await wire(api, [{ stream: bytes }])).ask();
    expect([reply.stopReason, getText(reply)]).toEqual(["stop", TEXT]);
  });

  test.each([
    "id: 1\nevent: error\ndata: overloaded",
    'event: error\nid: 1\ndata: {"message":\ndata: "overloaded"}',
    '\nerror: {"message":"overloaded"}',
    "event: message\ndata: overloaded",
  ])("the event %j fails the reply, also if the stream goes on", async (event) => {
    const reply = await (await wire(api, [{ stream: `${event}\n\n${stream}` }])).ask();
    expect([reply.stopReason, reply.error.message]).toEqual(["error", expect.stringContaining("overloaded")]);
  });

  test("the history keeps its place among the fields of a request", async () => {
    const { ask, requests } = await wire(api, () => "Done.", { extra: { metadata: { input: [], messages: [] } } });
    await ask();
    expect(requests[0].raw).toMatch(/^\{"model":.*"Hi\.".*"stream":true,"metadata":\{"input":\[\],"messages":\[\]\}\}$/);
  });

  test("a connection keeps no copy of the images that it has sent", async () => {
    const port = await listen(http.createServer((request, response) => request.resume().on("end", () => response.end(stream))));
    const ask = createConnection(`http://127.0.0.1:${port}`, api);
    const data = Buffer.alloc(750_000).toString("base64");
    const images = [{ type: "image", mimeType: "image/png", data }];
    const messages = [..."abcdefghijklmnopqrst"].flatMap((id) => [
      { role: "assistant", content: [{ type: "toolCall", id, name: "read", arguments: {} }] },
      result(id, { images }),
    ]);
    await ask();
    const before = await measureMemory();
    await ask({ messages });
    // The client may still hold its latest request.
    await ask();
    expect((await measureMemory()) - before).toBeLessThan(10 * data.length);
    expect((await ask({ messages })).stopReason).toBe("stop");
  });

  test("each request has the whole history, and its exact length", async () => {
    const { ask, requests } = await wire(api, () => "Done.");
    const messages = [user(TEXT)];
    for (const text of ["二", '"three"']) messages.push(await ask({ messages }), user(text));
    await ask({ messages });
    const { history, headers, raw } = requests.at(-1);
    expect(history.map(({ text }) => text)).toEqual([TEXT, "Done.", "二", "Done.", '"three"']);
    expect(headers).toMatchObject({ "content-type": "application/json", "content-length": String(Buffer.byteLength(raw)) });
  });
});

test("[DONE] ends a reply without its blank line, although the server stays open", async () => {
  const stream = 'data: {"choices":[{"delta":{"content":"Hi."}}]}\n\ndata: [DONE]\n';
  const port = await listen(http.createServer((_, response) => response.write(stream)));
  expect(await createConnection(`http://127.0.0.1:${port}`, "chat")()).toMatchObject({ stopReason: "stop" });
});

test("a whole response may name its type", async () => {
  const output = [{ type: "message", content: [{ type: "output_text", text: "Hi." }] }];
  const { ask } = await wire("responses", [{ stream: JSON.stringify({ type: "response", status: "completed", output }) }]);
  expect(getText(await ask())).toBe("Hi.");
});

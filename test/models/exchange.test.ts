// The bytes of a request, and the syntax of the events that answer it.
import http from "node:http";
import { describe, expect, test } from "vitest";
import { getText } from "../../src/core/messages.js";
import { APIS, listen } from "../support/model.js";
import { STREAMS } from "../support/streams.js";
import { createConnection, user, wire } from "../support/wire.js";

const TEXT = "Grüße\u2028data: [DONE]\nerror: none";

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

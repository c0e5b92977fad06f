import http from "node:http";
import { describe, expect, onTestFinished, test, vi } from "vitest";
import { APIS, call, listen } from "../support/model.js";
import { KEY } from "../support/project.js";
import { SIGNATURE } from "../support/streams.js";
import { createConnection, result, user, wire } from "../support/wire.js";

const answering = (type, body) => http.createServer((_, response) => response.writeHead(200, { "content-type": type }).end(body));

describe.each(APIS)("over %s", (api) => {
  test("a reply comes in pieces, then whole", async () => {
    const scripted = { thinking: "Let me think.", text: "Reading the file, 你好.", usage: { input: 12, output: 7 } };
    const { ask } = await wire(api, [{ ...scripted, ...call("read", { path: "a" }) }]);
    const heard = { text: "", thinking: "" };
    const reply = await ask({}, { onDelta: ({ type, text }) => (heard[type] += text) });
    expect(heard).toEqual({ text: scripted.text, thinking: scripted.thinking });
    expect(reply).toMatchObject({
      stopReason: "toolUse",
      usage: scripted.usage,
      content: [{ text: scripted.thinking }, { text: scripted.text }, { name: "read", arguments: { path: "a" } }],
    });
  });

  test.each(["end", "reset"])("a stream that breaks by %s is a transient error", async (breaks) => {
    const { ask } = await wire(api, [{ text: "Half an answer", breaks }]);
    expect(await ask()).toMatchObject({ stopReason: "error", error: { kind: "network" }, retry: {} });
  });

  test.each([{ text: "Half", breaks: "hang" }, { delay: 3_600_000 }])("silence ends at the idle timeout: %j", async (reply) => {
    const { ask } = await wire(api, [reply], { idleTimeoutMs: 100 });
    expect(await ask()).toMatchObject({
      error: { kind: "network", message: expect.stringContaining("idle_timeout") },
      retry: {},
    });
  });

  test("an abort in the middle is not an answer", async () => {
    const { ask } = await wire(api, [{ text: "Half an answer", breaks: "hang" }]);
    const controller = new AbortController();
    const reply = await ask({}, { signal: controller.signal, onDelta: () => controller.abort() });
    expect([reply.stopReason, reply.error]).toEqual(["aborted", undefined]);
    expect((await ask({}, { signal: controller.signal })).stopReason).toBe("aborted");
  });

  test("a web page with status 200 is an error", async () => {
    const port = await listen(answering("text/html", "<html>Please sign in.</html>"));
    const { error } = await createConnection(`http://127.0.0.1:${port}`, api)();
    expect(error).toEqual({ kind: "provider", message: expect.stringMatching(/text\/html[\s\S]*base_url/) });
  });

  test("an error with status 200 keeps its words", async () => {
    const port = await listen(answering("application/json", '{"error":{"message":"Insufficient balance"}}'));
    const { error, retry } = await createConnection(`http://127.0.0.1:${port}`, api)();
    expect([error.kind, retry]).toEqual(["quota", undefined]);
  });

  test("a call that is cut off is not repaired", async () => {
    const { ask } = await wire(api, [{ calls: [{ name: "write", json: '{"path":"a","content":"ha' }], stop: "length" }]);
    expect(await ask()).toMatchObject({ stopReason: "length", content: [{ arguments: {}, malformed: expect.any(String) }] });
  });

  test.each(["", "null"])("arguments of %j are none", async (json) => {
    const { ask } = await wire(api, [{ calls: [{ name: "list", json }] }]);
    const [block] = (await ask()).content;
    expect([block.arguments, block.malformed]).toEqual([{}, undefined]);
  });

  test("reasoning goes back to its origin, and to no other model or server", async () => {
    const { ask, url, requests } = await wire(api, () => ({ thinking: "Private thought.", ...call("read") }));
    const reply = await ask();
    const context = { messages: [user("Hi."), reply, result(reply.content.at(-1).id)] };
    await ask(context);
    expect(requests[1].raw).toContain(api === "chat" ? '"reasoning_content":"Private thought."' : SIGNATURE);

    await createConnection(url, api, { id: "another" })(context);
    const others = await Promise.all(APIS.map((other) => wire(other, ["Done."])));
    for (const other of others) expect((await other.ask(context)).stopReason).toBe("stop");
    for (const { raw } of [requests[2], ...others.map((other) => other.requests[0])])
      expect(raw).not.toMatch(/Private|signed-by/);
  });

  test("the SDKs' own variables reach no server", async () => {
    onTestFinished(() => void vi.unstubAllEnvs());
    const names = [
      "ANTHROPIC_AUTH_TOKEN",
      "ANTHROPIC_API_KEY",
      "OPENAI_API_KEY",
      "OPENAI_ADMIN_KEY",
      "OPENAI_ORG_ID",
      "OPENAI_PROJECT_ID",
    ];
    for (const name of names) vi.stubEnv(name, "leaked");
    for (const vendor of ["ANTHROPIC", "OPENAI"])
      vi.stubEnv(`${vendor}_CUSTOM_HEADERS`, "X-Private: leaked\nAuthorization: leaked");
    const { ask, requests } = await wire(api, ["Done."]);
    await ask();
    expect(JSON.stringify(requests[0].headers)).not.toContain("leaked");
    expect(requests[0].headers.authorization).toBe(`Bearer ${KEY}`);
  });

  test("headers, query and extra are sent, and half a surrogate pair is not", async () => {
    const settings = { headers: { "x-team": "blue" }, query: { v: "a b" }, extra: { service_tier: "auto" } };
    const { ask, requests } = await wire(api, ["Done."], settings);
    await ask({ messages: [user("cut \ud83d")] });
    expect(requests[0]).toMatchObject({ headers: settings.headers, body: { service_tier: "auto", stream: true } });
    expect(requests[0].url).toMatch(/^\/v1\/[a-z/]+\?v=a(%20|\+)b$/);
    expect(requests[0].history[0].text).toBe("cut \ufffd");
  });

  test.each([400, 500])("an image that is refused with %i is left out from then on, and the model is told", async (status) => {
    const refusal = { status, body: { error: { message: "Could not process image" } } };
    const { ask, requests } = await wire(api, ({ raw }) => (raw.includes("DAMAGED") ? refusal : "Done."));
    const rounds = ["SOUND", "DAMAGED"].flatMap((data, n) => [
      { role: "assistant", content: [{ type: "toolCall", id: `c${n}`, name: "read", arguments: {} }] },
      result(`c${n}`, { images: [{ type: "image", mimeType: "image/png", data }] }),
    ]);
    const context = { messages: [user("Look."), ...rounds] };
    await ask({ messages: context.messages.slice(0, 3) });
    expect([(await ask(context)).stopReason, (await ask(context)).stopReason, requests.length]).toEqual(["stop", "stop", 4]);
    expect(requests[3].raw).toContain("SOUND");
    expect(requests[3].results).toEqual([{ hint: expect.stringContaining("refused this image") }]);
  });

  test("a tool's schema is sent as every provider takes it", async () => {
    const parameters = { anyOf: [{ properties: { list: { type: "array" } } }, { properties: { map: { type: "object" } } }] };
    const { ask, requests } = await wire(api, ["Done."]);
    await ask({ tools: [{ name: "t", description: "d", parameters }] });
    const [tool] = requests[0].body.tools;
    expect(tool.input_schema ?? tool.parameters ?? tool.function.parameters).toEqual({
      type: "object",
      properties: { list: { type: "array", items: {} }, map: { type: "object", properties: {} } },
    });
  });
});

test("the model is shown every member of a union at the root of a schema", async () => {
  const member = (kind) => ({ properties: { kind: { const: kind }, why: { type: "string" } } });
  const parameters = { oneOf: [member("pass"), { $ref: "#/$defs/fail" }], $defs: { fail: member("fail") } };
  const { ask, requests } = await wire("messages", ["Done."]);
  await ask({ tools: [{ name: "t", description: "d", parameters }] });
  expect(requests[0].body.tools[0].input_schema.properties).toEqual({
    kind: { anyOf: [{ const: "pass" }, { const: "fail" }] },
    why: { type: "string" },
  });
});

describe("a refused optional field", () => {
  const refusing = (field) => (request) =>
    request.raw.includes(`"${field}"`)
      ? { status: 400, body: { error: { message: `Unknown parameter: '${field}'.` } } }
      : "Done.";

  test.each([
    ["chat", "stream_options"],
    ["chat", "store"],
    ["responses", "include"],
    ["messages", "cache_control"],
  ])("over %s, %s is left out from then on", async (api, field) => {
    const { ask, requests } = await wire(api, refusing(field));
    expect([(await ask()).stopReason, (await ask()).stopReason, requests.length]).toEqual(["stop", "stop", 3]);
  });

  test.each([
    ["messages", "messages.1.content.0: Invalid `signature` in `thinking` block"],
    ["responses", "invalid_encrypted_content"],
  ])("over %s, reasoning that is no longer valid does not cost the run", async (api, message) => {
    const refusal = { status: 400, body: { error: { message } } };
    const { ask } = await wire(api, ({ raw }) => (raw.includes(SIGNATURE) ? refusal : { thinking: "Hm.", text: "Done." }));
    expect((await ask({ messages: [user("Hi."), await ask(), user("More.")] })).stopReason).toBe("stop");
  });

  test("is replaced by the other field name", async () => {
    const { ask, requests } = await wire("chat", refusing("max_tokens"), { maxTokens: 50 });
    await ask();
    expect(requests.map(({ body }) => body.max_completion_tokens)).toEqual([undefined, 50]);
  });

  test("fails none of the requests that are under way", async () => {
    const { ask } = await wire("chat", refusing("stream_options"));
    expect((await Promise.all([ask(), ask(), ask()])).map(({ stopReason }) => stopReason)).toEqual(["stop", "stop", "stop"]);
  });

  test("is an error if the user asked for it", async () => {
    const { ask, requests } = await wire("chat", refusing("temperature"), { temperature: 0 });
    expect([(await ask()).error.kind, requests.length]).toEqual(["provider", 1]);
  });
});

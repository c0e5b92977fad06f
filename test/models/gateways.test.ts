// Replies in the forms that gateways and compatible servers give them.
import { describe, expect, test } from "vitest";
import { getText } from "../../src/core/messages.js";
import { joinThinkTag, splitThinkTag } from "../../src/models/protocols/think-tag.js";
import { withRetries } from "../../src/models/transport/retry.js";
import { STREAMS, sse } from "../support/streams.js";
import { wire } from "../support/wire.js";

const DONE = "data: [DONE]\n\n";
const chunk = (choice, more) => sse({ choices: [{ index: 0, ...choice }], ...more });
const refusal = (message, status = 400, headers = {}) => ({ status, headers, body: { error: { message } } });
const ask = async (api, reply, settings) => (await wire(api, [reply], settings)).ask();

describe.each([
  [
    "chat",
    {
      choices: [{ message: { content: "Grüße", tool_calls: [1, 2].map(() => ({ function: { name: "list", arguments: "" } })) } }],
      usage: { prompt_tokens: 9, completion_tokens: 4 },
    },
  ],
  [
    "responses",
    {
      output: [
        { type: "message", content: [{ type: "output_text", text: "Grüße" }] },
        ...["a", "b"].map((call_id) => ({ type: "function_call", call_id, name: "list", arguments: "{}" })),
      ],
      usage: { input_tokens: 9, output_tokens: 4 },
    },
  ],
  [
    "messages",
    {
      content: [{ type: "text", text: "Grüße" }, ...["a", "b"].map((id) => ({ type: "tool_use", id, name: "list", input: {} }))],
      usage: { input_tokens: 9, output_tokens: 4 },
    },
  ],
])("over %s", (api, body) => {
  test("a whole reply is taken, whatever its content type", async () => {
    for (const reply of [{ status: 200, body }, { stream: `\n\n${JSON.stringify(body, null, 2)}` }]) {
      const deltas = [];
      const message = await (await wire(api, [reply])).ask({}, { onDelta: ({ text }) => deltas.push(text) });
      expect(message).toMatchObject({ stopReason: "toolUse", usage: { input: 9, output: 4 } });
      expect(message.content).toMatchObject([{ text: "Grüße" }, { name: "list" }, { name: "list" }]);
      expect(deltas.join("")).toBe("Grüße");
    }
  });

  test("JSON that is cut off, or that is no reply, is an error", async () => {
    for (const stream of [JSON.stringify(body).slice(0, -1), '{"choices":[],"status":"ok"}'])
      expect((await ask(api, { stream })).stopReason).toBe("error");
  });

  test.each([
    'error: {"message":"rate limit"}',
    "event: error\ndata: rate limit",
    'event: error\ndata: {"message":"rate limit"}',
    'data: {"error":{"message":"rate limit"}}',
    'data: {"type":"error","message":"rate limit"}',
  ])("%j is an error", async (event) => {
    expect((await ask(api, { stream: `${event}\n\n${DONE}` })).error).toMatchObject({ kind: "rate" });
  });
});

test.each([
  [{}, { x_groq: { usage: { prompt_tokens: 9, completion_tokens: 4 } } }, { input: 9, output: 4 }],
  [{ usage: { prompt_tokens: 9, completion_tokens: 4, cached_tokens: 6 } }, {}, { input: 3, cacheRead: 6 }],
  [{}, { usage: { prompt_tokens: 9, prompt_cache_hit_tokens: 6 } }, { input: 3, cacheRead: 6 }],
  [{}, { usage: { input_tokens: 9, output_tokens: 4 } }, { input: 9, output: 4 }],
])("usage is found in %j %j, and later zeros do not replace it", async (choice, more, usage) => {
  const stream = chunk({ delta: { content: "a" }, ...choice }, more) + chunk({}, { usage: { prompt_tokens: 0 } }) + DONE;
  expect((await ask("chat", { stream })).usage).toMatchObject(usage);
});

test.each([
  ["in place of deltas", [{ message: { content: "a" } }, { delta: null, message: { content: "b" } }], {}],
  ["after deltas", [{ delta: { content: "ab" } }, { delta: {}, message: { content: "ab" } }], {}],
  ["of one candidate", ["a", "x", "b", "y"].map((content, at) => ({ index: at % 2, delta: { content } })), { n: 2 }],
  ["whose index counts chunks", ["a", "b"].map((content, index) => ({ index, delta: { content } })), {}],
])("text %s is read once", async (_name, choices, extra) => {
  expect(getText(await ask("chat", { stream: choices.map((choice) => chunk(choice)).join("") + DONE }, { extra }))).toBe("ab");
});

test("[DONE] ends a Messages stream, but only one that has said why it stopped", async () => {
  const events = STREAMS.messages({ text: "ab", calls: [], usage: { input: 9, output: 4 } });
  const whole = events.join("");
  for (const stream of [whole + DONE, whole.replace(sse({ type: "message_stop" }), DONE)])
    expect(await ask("messages", { stream })).toMatchObject({ stopReason: "stop", content: [{ text: "ab" }] });
  expect((await ask("messages", { stream: events.slice(0, -1).join("") + DONE })).error.kind).toBe("network");
});

test("the events of a Messages stream need no names", async () => {
  const stream = STREAMS.messages({ text: "ab", calls: [], usage: {} })
    .join("")
    .replace(/^event: .*\n/gm, "");
  expect(getText(await ask("messages", { stream }))).toBe("ab");
});

test("a refusal carries Anthropic's explanation", async () => {
  const body = { content: [], stop_reason: "refusal", stop_details: { type: "refusal", explanation: "Not this." } };
  expect(await ask("messages", { status: 200, body })).toMatchObject({ stopReason: "refusal", content: [{ text: "Not this." }] });
});

test("text before a lone </think> is reasoning, unless the answer speaks of the tag", () => {
  const split = (text) => splitThinkTag([{ type: "text", text }]);
  expect(split("Six and seven.\n</think>\n\n13")).toMatchObject([{ type: "thinking" }, { type: "text", text: "13" }]);
  expect(joinThinkTag(split("a</think> b"))).toEqual([{ type: "text", text: "a</think> b" }]);
  for (const text of ["Close it with `</think>`.", "Write <think>a</think>.", 'split("</think>")', "```\n</think>\n```"])
    expect(split(text)).toEqual([{ type: "text", text }]);
});

test("x-should-retry: false stops the retries, and still allows a fallback", async () => {
  const { ask, requests } = await wire("messages", () => refusal("No.", 529, { "x-should-retry": "false" }));
  expect((await withRetries(ask, 2)({}, { onRetry: async () => {} })).retry).toEqual({ forbidden: true });
  expect(requests).toHaveLength(1);
});

test("a failure that a policy causes is not retried, and a spend limit is a quota", async () => {
  const stream = sse({ type: "response.failed", response: { error: { code: "bio_policy", message: "Flagged." } } });
  expect((await ask("responses", { stream })).retry).toBeUndefined();
  expect((await ask("messages", refusal("enforced_spend_limit_reached", 429))).error.kind).toBe("quota");
});

test("an error that asks for Responses names provider.api", async () => {
  expect((await ask("chat", refusal("To use function tools, use /v1/responses."))).error.message).toContain("provider.api");
});

test("reasoning: off becomes between_tools where the model asks for that", async () => {
  const { ask, requests } = await wire("messages", [refusal('Send "thinking": {"type": "between_tools"}'), "ok"], {
    reasoning: "off",
  });
  await ask();
  expect(requests.map(({ body }) => body.thinking.type)).toEqual(["disabled", "between_tools"]);
});

test.each([
  [25_000, {}, [8000, 7000]],
  [31_000, {}, [8000]],
  [25_000, { maxTokens: 8000 }, [8000]],
])("with %i tokens of input and %j, max_tokens is %j", async (input, settings, sent) => {
  const script = [refusal(`input length and \`max_tokens\` exceed context limit: ${input} + 8000 > 32000`), "ok"];
  const { ask, requests } = await wire("messages", script, { contextWindow: 32_000, ...settings });
  await ask();
  expect(requests.map(({ body }) => body.max_tokens)).toEqual(sent);
});

test("over responses, text that came only as deltas is the answer, and usage may have the names of chat", async () => {
  const response = { output: [], usage: { prompt_tokens: 9, completion_tokens: 4 } };
  const deltas = ["Li", "ma"].map((delta) => sse({ type: "response.output_text.delta", delta }));
  const reply = await ask("responses", { stream: deltas.join("") + sse({ type: "response.completed", response }) });
  expect([getText(reply), reply.usage]).toMatchObject(["Lima", { input: 9, output: 4 }]);
});

test.each([{ path: "a" }, JSON.stringify('{"path":"a"}')])("arguments may come as %j, over each protocol", async (args) => {
  const bodies = {
    chat: { choices: [{ message: { tool_calls: [{ function: { name: "read", arguments: args } }] } }] },
    responses: { output: [{ type: "function_call", call_id: "a", name: "read", arguments: args }] },
    messages: {
      content: [{ type: "tool_use", id: "a", name: "read", input: typeof args === "string" ? JSON.parse(args) : args }],
    },
  };
  for (const [api, body] of Object.entries(bodies))
    expect((await ask(api, { status: 200, body })).content, api).toMatchObject([{ arguments: { path: "a" } }]);
});

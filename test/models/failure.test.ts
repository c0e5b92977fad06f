import { expect, test } from "vitest";
import { withRetries } from "../../src/models/transport/retry.js";
import { sse } from "../support/streams.js";
import { wire } from "../support/wire.js";

const refusal = (status, message, headers = {}) => ({ status, headers, body: { error: { message } } });

test("too long is known in each of its wordings", async () => {
  const wordings = [
    "context_length_exceeded",
    "prompt is too long: 210000 tokens > 200000 maximum",
    "Prompt too long",
    "input length and `max_tokens` exceed context limit",
    "Your input exceeds the context window of this model",
    "This model's maximum context length is 8192 tokens",
    "This model's maximum prompt length is 131072",
    "the request exceeds the available context size",
    "The input is longer than the model's context length",
    "tokens to keep is greater than the context length",
    "Range of input length should be [1, 30720]",
    "The input token count (1196265) exceeds the maximum",
    "Please reduce the length of the messages",
    "Your request exceeded model token limit: 8192",
    "invalid params, context window exceeds limit",
    "Input is too long for requested model",
    "litellm.ContextWindowExceededError: the call failed",
    "prompt token count of 131835 exceeds the limit of 128000",
    "The decoder prompt (length 9000) is longer than the maximum model length of 8192",
    "Input length 9000 exceeds the maximum allowed input length of 8192 tokens",
    "The request exceeds the model's context window",
    "Prompt exceeds max length",
    "too many tokens: total number of tokens in the prompt cannot exceed 4081",
    "Too many input tokens. Max input tokens: 8192",
    "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8193",
    "the model is loaded with context length of only 4096 tokens, which is not enough",
  ];
  const { ask } = await wire("messages", (_, index) => refusal(400, wordings[index]));
  for (const wording of wordings) expect((await ask()).error.kind, wording).toBe("overflow");
});

test.each([
  [401, "Who are you?", "auth", false],
  [400, "API key not valid. Please pass a valid API key.", "auth", false],
  [400, "Model Not Exist", "model", false],
  [404, "The model `x` does not exist", "model", false],
  [404, "No such page", "provider", false],
  [429, "insufficient_quota", "quota", false],
  [400, "Your credit balance is too low", "quota", false],
  [429, "Slow down", "rate", true],
  [400, "Over the rate limit of your plan", "rate", false],
  [429, "Too many tokens, please wait before trying again", "rate", true],
  [408, "Timeout", "provider", true],
  [409, "Conflict", "provider", true],
  [529, "Overloaded", "provider", true],
  [422, "Bad field", "provider", false],
])("%i %j is of kind %s", async (status, message, kind, mayPass) => {
  const { error, retry } = await (await wire("chat", [refusal(status, message)])).ask();
  expect([error.kind, Boolean(retry)]).toEqual([kind, mayPass]);
  expect(error.message).toContain(message);
});

test.each([
  ["chat", { error: { message: "Overloaded", code: 503 } }, "provider"],
  ["chat", { error: { message: "Overloaded", code: "tool_use_failed", status_code: 400 } }, "provider"],
  ["messages", { type: "error", error: { type: "overloaded_error", message: "Overloaded" } }, "provider"],
  ["responses", { type: "error", code: "rate_limit_exceeded", message: "Overloaded" }, "rate"],
  ["responses", { type: "response.failed", response: { error: { code: "server_error", message: "Overloaded" } } }, "provider"],
])("over %s, an error inside the stream is transient: %j", async (api, event, kind) => {
  const reply = await (await wire(api, [{ stream: sse(event) }])).ask();
  expect(reply).toMatchObject({ error: { kind, message: expect.stringContaining("Overloaded") }, retry: {} });
});

test("a gateway's error keeps the words of the provider behind it", async () => {
  const error = { message: "Provider returned error", metadata: { raw: '{"error":{"message":"Bad tool name"}}' } };
  const reply = await (await wire("chat", [{ status: 400, body: { error } }])).ask();
  expect(reply.error.message).toBe("openai answered 400: Provider returned error: Bad tool name");
});

test("a wait that is asked for in the body counts", async () => {
  const body = [{ error: { message: "Slow down", details: [{ retryDelay: "41s" }] } }];
  expect((await (await wire("chat", [{ status: 429, body }])).ask()).retry).toEqual({ afterMs: 41_000 });
});

test("a redirect is not followed, since the key would go with it", async () => {
  const { ask, requests } = await wire("chat", () => ({ status: 307, headers: { location: "/elsewhere" } }));
  expect([(await ask()).error.message, requests.length]).toEqual([expect.stringContaining("base_url"), 1]);
});

test("retries wait as they are asked to, and run out", async () => {
  const { ask } = await wire("chat", [
    refusal(429, "a", { "retry-after-ms": "3" }),
    refusal(503, "b", { "retry-after": "0" }),
    refusal(500, "c"),
  ]);
  const waits = [];
  const reply = await withRetries(ask, 2)({}, { onRetry: ({ waitMs }) => waits.push(waitMs) });
  expect([waits, reply.error.message]).toEqual([[3, 0], "openai answered 500: c"]);
});

test("the first wait is at most a second, and an abort ends it", async () => {
  const { ask, requests } = await wire("chat", [refusal(500, "a")]);
  const controller = new AbortController();
  const onRetry = ({ waitMs }) => controller.abort(waitMs);
  expect((await withRetries(ask, 5)({}, { signal: controller.signal, onRetry })).stopReason).toBe("aborted");
  expect([controller.signal.reason <= 1000, requests.length]).toEqual([true, 1]);
});

test("a schema that is refused with status 500 is not sent again", async () => {
  const { retry } = await (await wire("chat", [refusal(500, "JSON schema conversion failed")])).ask();
  expect(retry).toEqual({ forbidden: true });
});

test.each([{ Message: "No access" }, { errors: [{ code: 7, message: "No access" }] }])(
  "the words are found in %j",
  async (body) => {
    const { error } = await (await wire("chat", [{ status: 400, body }])).ask();
    expect(error.message).toBe("openai answered 400: No access");
  },
);

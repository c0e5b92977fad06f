// These tests hold what particular services send and demand. The replies are scripted.
import { describe, expect, test } from "vitest";
import { getModelFacts } from "../../src/catalog/facts.js";
import { readClaudeVersion } from "../../src/catalog/vendors.js";
import { getText, NO_USAGE } from "../../src/core/messages.js";
import { resolveAddress } from "../../src/models/address.js";
import { resolveEndpoint } from "../../src/models/locate.js";
import { Connection } from "../../src/models/transport/connection.js";
import { flatPng } from "../support/media.js";
import { call, startModel } from "../support/model.js";
import { Project } from "../support/project.js";
import { result, user, wire } from "../support/wire.js";

const stream = (...events) => ({ stream: events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("") });
const refusal = (message, status = 400, code = undefined) => ({ status, body: { error: { message, code } } });
const done = (item, output_index) => ({ type: "response.output_item.done", output_index, item });
const completed = (output) => ({ type: "response.completed", response: { output } });

describe("Responses", () => {
  const message = (phase, text) => ({
    type: "message",
    id: `msg_${phase}`,
    role: "assistant",
    phase,
    content: [{ type: "output_text", text, annotations: [] }],
  });
  const streamOf = (items) =>
    stream(
      ...items.flatMap((item, output_index) => [
        { type: "response.output_item.added", output_index, item },
        { type: "response.output_text.delta", output_index, delta: item.content[0].text },
        done(item, output_index),
      ]),
      completed(items),
    );

  test("commentary is no part of the answer or of its deltas, and goes back as it came", async () => {
    const items = [message("commentary", "Let me see."), message("final_answer", "billing")];
    const { ask, requests } = await wire("responses", [streamOf(items), streamOf(items.slice(0, 1))]);
    const deltas = [];
    const reply = await ask({}, { onDelta: ({ type }) => deltas.push(type) });
    expect([getText(reply), deltas]).toEqual(["billing", ["thinking", "text"]]);
    expect(getText(await ask({ messages: [user("Hi."), reply, user("More.")] }))).toBe("");
    expect(requests[1].body.input.slice(1, 3)).toEqual(items);
  });

  test("commentary beside a call is the reply's text", async () => {
    const items = [message("commentary", "Let me see."), { type: "function_call", call_id: "c", name: "list", arguments: "{}" }];
    const { ask } = await wire("responses", [stream(completed(items))]);
    expect(getText(await ask())).toBe("Let me see.");
  });

  test.each([
    ["sealed", ["rs_1", "fc_1"]],
    [undefined, []],
  ])("with the encrypted content %s in the last event alone, the ids %j go back", async (encrypted_content, ids) => {
    const reasoning = { type: "reasoning", id: "rs_1", summary: [], content: [] };
    const item = { type: "function_call", id: "fc_1", call_id: "c", name: "list", arguments: "{}" };
    const events = [done(reasoning, 0), done(item, 1), completed([{ ...reasoning, encrypted_content }, item])];
    const { ask, requests } = await wire("responses", [stream(...events), "Done."], { provider: "azure" });
    await ask({ messages: [user("Hi."), await ask(), result("c")] });
    expect(requests[1].body.input.flatMap(({ id }) => id ?? [])).toEqual(ids);
  });
});

test.each([
  ["Please try again in 11.054s.", 11_054],
  ["Please try again in 250ms. Visit us.", 250],
  ["Please try again in 1m2.5s.", 62_500],
  ["Please retry after 20 seconds.", 20_000],
  ["Try again in 2 minutes.", 120_000],
  ["Please try again in a while.", undefined],
])("a rate limit that says %j waits %s ms, in a stream and with a status", async (words, afterMs) => {
  const error = { code: "rate_limit_exceeded", message: `Rate limit reached. ${words}` };
  const { ask } = await wire("responses", [
    stream({ type: "response.failed", response: { error } }),
    { status: 429, body: { error } },
  ]);
  for (const reply of [await ask(), await ask()]) expect([reply.error.kind, reply.retry.afterMs]).toEqual(["rate", afterMs]);
});

test.each([
  ["qwen", "Allocated quota exceeded.", "rate"],
  ["qwen", "Free allocated quota exceeded.", "quota"],
  ["openai", "You exceeded your current quota.", "quota"],
])("insufficient_quota from %s with %j is %s", async (provider, message, kind) => {
  const { ask } = await wire("chat", [refusal(message, 429, "insufficient_quota")], { provider });
  expect((await ask()).error.kind).toBe(kind);
});

test("a reply that Groq has stopped early is an error that is retried", async () => {
  const chunks = [
    { choices: [{ delta: { content: "Half" } }] },
    { choices: [{ delta: {}, finish_reason: "stop" }], x_groq: { error: "over_capacity" } },
  ];
  const { ask } = await wire("chat", [stream(...chunks)], { provider: "groq" });
  expect(await ask()).toMatchObject({
    stopReason: "error",
    retry: {},
    error: { message: expect.stringContaining("over_capacity") },
  });
});

test.each([
  ["deepseek", { thinking: { type: "disabled" } }],
  ["qwen", { enable_thinking: false }],
  ["openai", { reasoning_effort: "none" }],
])("%s stops thinking with %j", async (provider, fields) => {
  const { ask, requests } = await wire("chat", ["Done."], { provider, reasoning: "off" });
  await ask();
  const { thinking, enable_thinking, reasoning_effort } = requests[0].body;
  expect({ thinking, enable_thinking, reasoning_effort }).toEqual(fields);
});

describe("Claude", () => {
  test.each([
    ["claude-3-5-haiku-20241022", 3.5],
    ["claude-sonnet-4-20250514", 4],
    ["us.anthropic.claude-opus-4-6-v1", 4.6],
    ["claude-haiku-4-5@20251001", 4.5],
    ["anthropic/claude-opus-5.5", 5.5],
    ["house-model", Number.NaN],
  ])("%s has the version %s", (id, version) => expect(readClaudeVersion(id)).toBe(version));

  test.each([
    ["bedrock", "anthropic.claude-haiku-4-5", /^2023-06-01$/],
    ["bedrock", "anthropic.claude-opus-4-7", /^2026/],
    ["vertex", "claude-haiku-4-5@20251001", /^vertex-2023-10-16$/],
  ])("at %s, %s gets the API version %s", async (provider, id, version) => {
    const { url, requests } = await startModel(["Done."]);
    const location = resolveEndpoint(
      { provider, baseUrl: url, apiKey: "dummy", region: "r", project: "p" },
      { get: () => undefined },
      {},
    );
    await new Connection({ ...location, id, idleTimeoutMs: 30_000 }).complete({ messages: [user("Hi.")] }, {});
    expect(requests[0].headers["anthropic-version"] ?? requests[0].body.anthropic_version).toMatch(version);
  });

  test.each(["", "/", "/openai/v1", "/anthropic", "/anthropic/v1/messages"])(
    "at Azure is under /anthropic if the address ends in %j",
    (path) => {
      const { baseUrl } = resolveAddress(
        { provider: "azure", api: "messages", baseUrl: `https://r.example${path}` },
        () => undefined,
      );
      expect(baseUrl).toBe("https://r.example/anthropic");
    },
  );

  test("at Azure needs no api if the address names its path, and the same address serves the other models", () => {
    const resolve = (api) => resolveAddress({ provider: "azure", api }, () => "https://r.example/anthropic/v1/messages");
    expect(resolve(undefined)).toMatchObject({ api: "messages", baseUrl: "https://r.example/anthropic" });
    expect(resolve("responses").baseUrl).toBe("https://r.example/openai/v1");
  });

  test("refuses temperature at each cloud", async () => {
    const providers = [
      { name: "bedrock" },
      { name: "vertex", project: "p", region: "r" },
      { name: "azure", api: "messages" },
      { name: "azure" },
    ];
    const fallback = providers.map((provider) => ({ provider, model: { id: "m", temperature: 0 } }));
    const { stdout } = await new Project({ "agents/a.yaml": { provider: "echo", model: "m", fallback } }).odd(["validate"]);
    expect(stdout.match(/refuses temperature/g)).toHaveLength(3);
  });

  test("shows its notes between calls in a log", async () => {
    const script = [
      { thinking: "Long thoughts.\n\nI will list the files.", ...call("list") },
      { thinking: "Last.", text: "Done." },
    ];
    const { stdout, stderr } = await new Project().run(script, {}, { api: "messages" });
    expect([stdout, stderr.match(/Long thoughts|I will list|Last/g)]).toEqual(["Done.\n", ["I will list"]]);
  });

  test("gets room for the highest efforts, and less if that is refused", async () => {
    const { ask, requests } = await wire("messages", [refusal("max_tokens: 64000 > 32000"), "Done."], { reasoning: "xhigh" });
    await ask();
    expect(requests.map(({ body }) => body.max_tokens)).toEqual([64_000, 32_000]);
  });

  test("gets the least effort if it cannot stop thinking, and the user is told", async () => {
    const script = [refusal('"thinking.type.disabled" is not supported for this model.'), "Done."];
    const { ask, requests } = await wire("messages", script, { id: "claude-opus-5-5", reasoning: "off" });
    const warnings = [];
    await ask({}, { onWarning: async (warning) => void warnings.push(warning) });
    expect([requests[1].body.output_config, warnings]).toEqual([{ effort: "low" }, [expect.stringContaining("reasoning: off")]]);
  });

  test("gets back the thinking that follows a refused signature", async () => {
    const replies = [
      { thinking: "early", ...call("list") },
      refusal("Invalid `signature` in `thinking` block"),
      { thinking: "later", ...call("list") },
      "Done.",
    ];
    const { requests } = await new Project().run(replies, {}, { api: "messages" });
    expect(["early", "later"].filter((thought) => requests[3].raw.includes(thought))).toEqual(["later"]);
  });

  test("bills a write to the one-hour cache at twice the input price", async () => {
    const usage = { cache_creation_input_tokens: 3000, cache_creation: { ephemeral_1h_input_tokens: 1000 } };
    const { ask } = await wire("messages", [{ status: 200, body: { content: [], stop_reason: "end_turn", usage } }]);
    const { computeCost } = getModelFacts("anthropic", { id: "claude-haiku-4-5" });
    expect(computeCost((await ask()).usage)).toBeCloseTo(computeCost({ ...NO_USAGE, input: 2000 * 1.25 + 1000 * 2 }), 9);
  });
});

describe("an image that is too large", () => {
  const readWidths = ({ raw }) => raw.match(/iVBOR[^"]+/g).map((data) => Buffer.from(data, "base64").readUInt32BE(16));

  test("for a request with many is scaled down, in a message and in a result", async () => {
    const [wide, small, fromTool] = [2880, 100, 2400].map((width) => ({
      type: "image",
      mimeType: "image/png",
      data: flatPng(width, 2).toString("base64"),
    }));
    const tooLarge = refusal("At least one of the image dimensions exceed max allowed size for many-image requests: 2000 pixels");
    const { ask, requests } = await wire("messages", [tooLarge, "Done."]);
    const calling = { role: "assistant", content: [{ type: "toolCall", id: "c", name: "read", arguments: {} }] };
    const reply = await ask(
      { messages: [user([wide, small]), calling, result("c", { images: [fromTool] })] },
      { requiredMedia: [wide] },
    );
    expect([reply.stopReason, readWidths(requests[1])]).toEqual(["stop", [2000, 100, 2000]]);
  });

  test("for OpenAI is scaled down before it is sent", async () => {
    const project = new Project({ "a.png": flatPng(5600, 5600) });
    const { requests } = await project.run(["Done."], {}, { args: ["See.", "--attach", "a.png"] });
    expect(readWidths(requests[0])).toEqual([2000]);
  });
});

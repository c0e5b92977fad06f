import fc from "fast-check";
import { expect, test } from "vitest";
import { getText, NO_USAGE } from "../../src/core/messages.js";
import { Redactor } from "../../src/core/redact.js";
import { fold } from "../../src/core/state.js";
import { Thread } from "../../src/core/thread.js";
import { estimateContext } from "../../src/core/tokens.js";
import { runLoop } from "../../src/loop/run-loop.js";
import { isPaired, TestHarness } from "../support/in-process.js";
import { call } from "../support/model.js";

const size = fc.oneof({ weight: 4, arbitrary: fc.nat(1500) }, fc.nat(30_000));
const worlds = fc.record({
  believed: fc.integer({ min: 1000, max: 30_000 }),
  real: fc.option(fc.integer({ min: 1000, max: 30_000 })),
  density: fc.constantFrom(0.7, 1, 2),
  at: fc.constantFrom(0.1, 0.5, 0.8, 1),
  strategy: fc.constantFrom("summary", "window"),
  maxTokens: fc.option(fc.nat(8000), { nil: undefined }),
  summary: fc.option(size),
  prompt: size,
  requests: fc.array(size, { minLength: 1, maxLength: 3 }),
  rounds: fc.array(fc.array(fc.record({ args: size, result: size }), { maxLength: 3 }), { maxLength: 25, size: "max" }),
});

/** Runs the loop against a model that refuses what does not fit its real window. Returns the ending and what was sent. */
async function live(world) {
  const window = world.real ?? world.believed;
  const rounds = [...world.rounds];
  const sent = [];
  const reply = (content, more) => ({ role: "assistant", content, stopReason: "stop", usage: NO_USAGE, ...more });
  const refuse = (kind) => reply([], { stopReason: "error", error: { kind, message: "Refused." } });
  const facts = { contextWindow: world.believed, computeCost: () => null };
  const log = { state: fold([]), journal: { append() {} }, redactor: new Redactor(), onEvent() {}, warned: new Set() };
  const limits = { turns: 100, attempts: 3 };
  const thread = new Thread(log, "main", limits);
  const complete = async (context, { purpose }) => {
    const input = Math.ceil(estimateContext(context) * world.density);
    sent.push({ purpose, messages: [...context.messages], request: thread.state.request.text, fits: input <= window });
    if (sent.length > 50 * (world.rounds.length + 3)) throw new Error("it loops");
    if (input > window) return refuse("overflow");
    if (purpose === "summary")
      return world.summary === null ? refuse("provider") : reply([{ type: "text", text: "s".repeat(world.summary) }]);
    const calls = (rounds.shift() ?? []).map(({ args, result }) => ({
      type: "toolCall",
      id: "",
      name: "work",
      arguments: { text: "a".repeat(args), result },
    }));
    return reply([{ type: "text", text: "Words." }, ...calls], { usage: { ...NO_USAGE, input } });
  };
  const agent = {
    systemPrompt: "p".repeat(world.prompt),
    tools: [],
    settings: { limits, compaction: { strategy: world.strategy, at: world.at } },
    models: [{ label: "m", maxTokens: world.maxTokens, facts, complete }],
    getEffect: () => "write",
    coerceArguments: (_name, args) => args,
    authorize: async () => ({ kind: "allow" }),
    execute: async (call) => ({ result: { text: "é".repeat(call.arguments.result >> 1) } }),
    listChangedFiles: async () => ["src/changed.ts"],
    runChecks: async () => undefined,
  };
  await thread.record({ type: "agent.started", systemPrompt: agent.systemPrompt, tools: [] });
  const texts = world.requests.map((length, index) => `request ${index} ${"r".repeat(length)}`);
  for (const text of texts) {
    await thread.record({ type: "user.message", text });
    const outcome = await runLoop(agent, thread, new AbortController().signal);
    const essentials = estimateContext({ ...agent, messages: [...new Set([texts[0], text])].map((content) => ({ content })) });
    if (outcome.error) return { outcome, sent, first: texts[0], spare: window / world.density - essentials, window };
  }
  return { sent, first: texts[0] };
}

test("for any history and window: valid requests that come to fit, or a failure because nothing more can go", async () => {
  const property = fc.asyncProperty(worlds, async (world) => {
    const { outcome, sent, first, spare, window } = await live(world);
    for (const { messages, request } of sent.filter(({ purpose }) => purpose === "reply")) {
      const said = messages.filter(({ role }) => role === "user").map(getText);
      expect([isPaired(messages), said[0].startsWith(first), said.some((text) => text.includes(request))]).toEqual([
        true,
        true,
        true,
      ]);
    }
    if (!outcome) return;
    expect(outcome.error).toEqual({ kind: "overflow", message: expect.stringContaining("Nothing more can be dropped") });
    expect(spare, `in a window of ${window}`).toBeLessThan(600);
  });
  const summaryInTheWay = {
    believed: 9900,
    real: 16_300,
    density: 2,
    at: 0.5,
    strategy: "summary",
    summary: 3300,
    prompt: 29_000,
  };
  await fc.assert(property, {
    examples: [[{ ...summaryInTheWay, requests: [900, 0], rounds: [[{ args: 2500, result: 700 }]] }]],
  });
});

const SMALL = { id: "scripted", context_window: 5000 };
// A result is cut to a fifth of this window, so it takes several to fill it.
const FILES = { "root/long.txt": "word ".repeat(800), "root/huge.txt": `start ${"word ".repeat(5500)} end` };
const reading = (turns, summary = "The notes.") => {
  const replies = [...Array(turns).fill(call("read", { path: "long.txt" })), "Done."];
  return ({ isSummary }) => (isSummary ? summary : replies.shift());
};

test("a summary is asked for at the end of the conversation, is billed, and is handed to the next", async () => {
  const summary = { text: "The notes.", usage: { input: 1, cacheWrite: 7 } };
  const harness = new TestHarness(reading(12, summary), { model: SMALL, tools: ["read"], compaction: { at: 0.6 } }, FILES);
  const result = await harness.runTask();
  const summaries = harness.requests.filter(({ isSummary }) => isSummary);
  expect([result.turns, result.usage.cacheWrite]).toEqual([13, 7 * summaries.length]);
  for (const request of summaries) {
    const { system, tools, messages } = harness.requests[harness.requests.indexOf(request) - 1];
    expect([request.system, request.tools, request.messages.slice(0, messages.length)]).toEqual([system, tools, messages]);
  }
  expect(summaries[1].text).toContain("<summary>\nThe notes.");
});

test.each([
  ["a call", { ...call("read", { path: "long.txt" }), usage: { input: 0, cacheWrite: 7 } }, 7],
  ["an overflow", { error: "overflow" }, 0],
])("after %s, the summary is asked for in a separate request", async (_, reply, billed) => {
  const work = reading(5);
  const script = (request) => (request.isSummary && request.tools.length ? reply : work(request));
  const harness = new TestHarness(script, { model: SMALL, tools: ["read"] }, FILES);
  expect(await harness.runTask()).toMatchObject({ turns: 6, usage: { cacheWrite: billed } });
  expect(harness.requests.filter(({ isSummary }) => isSummary).map(({ tools }) => tools.length)).toEqual([1, 0]);
  expect(harness.requests.at(-1).text).toContain("<summary>\nThe notes.");
});

test.each([{ error: "auth" }, { error: "network" }, { error: "provider", retry: { forbidden: true } }])(
  "after the summary %j, the run stops with its history whole, and a resume makes the summary",
  async (failure) => {
    let isDown = true;
    const work = reading(5);
    const script = (request) => (request.isSummary && isDown ? failure : work(request));
    const harness = new TestHarness(script, { model: SMALL, tools: ["read"] }, FILES);
    expect([(await harness.runTask()).error.kind, harness.ofType("context.compacted")]).toEqual([failure.error, []]);
    isDown = false;
    expect((await harness.resume()).status).toBe("done");
    expect(harness.requests.at(-1).text).toContain("<summary>\nThe notes.");
  },
);

test("a fallback makes the summary that the first model cannot", async () => {
  const work = reading(5);
  const script = (request) => (request.isSummary && request.model === "scripted" ? { error: "auth" } : work(request));
  const fallback = [{ provider: "ollama", model: { ...SMALL, id: "spare" } }];
  const harness = new TestHarness(script, { model: SMALL, tools: ["read"], fallback }, FILES);
  expect((await harness.runTask()).status).toBe("done");
  expect(harness.requests.at(-1).text).toContain("<summary>\nThe notes.");
});

test("the user's messages stay in order up to a tenth of the window, and so does the list of changed files", async () => {
  const work = reading(9);
  const early = [call("shell", { command: "echo x > made.txt" }), "Yes.", "Yes.", "Yes.", "Yes."];
  const script = (request, index) => {
    if (index === 5) void session.steer("Steered.");
    return early[index] ?? work(request);
  };
  const agent = { model: { id: "scripted", context_window: 20_000 }, tools: ["read", "shell"], compaction: { at: 6000 } };
  const harness = new TestHarness(script, agent, FILES);
  const session = await harness.open();
  for (const message of ["First.", "Keep A.", "x".repeat(8400), "Keep B.", "Now work."]) await session.send(message);
  await session.close();
  const { preface, tokensBefore } = harness.ofType("context.compacted").at(-1);
  expect(preface).toMatch(/^First\..*<changed_files>\nmade\.txt\n.*Keep A\..*Keep B\..*Now work\..*Steered\./s);
  expect([preface.includes("xxxx"), tokensBefore >= 6000 && tokensBefore < 8000]).toEqual([false, true]);
});

test("a file that the model has not seen yet stays, also if steering follows it", async () => {
  const harness = new TestHarness(reading(2), { model: SMALL, tools: ["read"], compaction: { at: 0.7 } }, FILES);
  const session = await harness.open();
  await session.send("Read.");
  harness.script = ({ isSummary }) => (isSummary ? "The notes." : "Seen.");
  const attachments = [{ type: "text", name: "big.txt", text: "attached ".repeat(800) }];
  await Promise.all([session.send("Look.", { attachments }), session.steer("Closely.")]);
  await session.close();
  expect(harness.ofType("context.compacted")).toHaveLength(1);
  expect(harness.requests.at(-1).text).toMatch(/attached attached.*Closely/s);
});

test("what the user asks to keep gets a summary, also with the strategy window", async () => {
  const harness = new TestHarness(reading(2), { tools: ["read"], compaction: { strategy: "window" } }, FILES);
  const session = await harness.open();
  await session.send("Read.");
  await session.compact({ focus: "the words" });
  await session.close();
  expect([harness.requests.at(-1).last.includes("the words"), harness.ofType("context.compacted")[0].summary]).toEqual([
    true,
    "The notes.",
  ]);
});

test("a number between a share and a useful count of tokens is refused", async () => {
  await expect(new TestHarness([], { compaction: { at: 80 } }).open()).rejects.toThrow("too large for a share");
});

test.each([{ error: "provider" }, {}, { text: "No.", stop: "refusal" }])(
  "after the summary %j, the model keeps the earlier summary and a shortened record of the old turns",
  async (failure) => {
    const replies = [...Array.from({ length: 9 }, (_, index) => call("read", { path: "long.txt", limit: 100 + index })), "Done."];
    const summaries = ["The notes."];
    const script = ({ isSummary }) => (isSummary ? (summaries.shift() ?? failure) : replies.shift());
    const harness = new TestHarness(script, { model: SMALL, tools: ["read"] }, FILES);
    expect((await harness.runTask()).status).toBe("done");
    expect(harness.ofType("context.compacted")[1].preface).toMatch(
      /The notes\..*no summary.*Call: read .*"limit":104.*Result: .*word/s,
    );
    expect(harness.ofType("warning")).toMatchObject([{ message: expect.stringContaining("The summary failed") }]);
  },
);

test("a summary that would exceed a limit stops the run with its history whole", async () => {
  const harness = new TestHarness(reading(5), { model: SMALL, tools: ["read"], limits: { tokens: 11_000 } }, FILES);
  expect([(await harness.runTask()).error.kind, harness.requests.length, harness.ofType("context.compacted")]).toEqual([
    "tokens",
    5,
    [],
  ]);
  expect((await harness.resume()).status).toBe("done");
  expect(harness.requests.at(-1).text).toContain("The notes.");
});

test.each([
  ["a low threshold", { model: { id: "scripted", context_window: 4000 }, compaction: { strategy: "window", at: 0.1 } }],
  ["a long prompt", { model: SMALL, compaction: { strategy: "window" }, system_prompt: "word ".repeat(3300) }],
])("%s does not keep the latest result from the model", async (_, agent) => {
  const harness = new TestHarness(reading(3), { ...agent, tools: ["read"] }, FILES);
  await harness.runTask();
  expect(harness.requests.slice(1).map(({ results }) => results[0]?.content.slice(0, 4))).toEqual(["word", "word", "word"]);
});

test("a line larger than the window keeps its start", async () => {
  const harness = new TestHarness([call("read", { path: "huge.txt" }), "Done."], { model: SMALL, tools: ["read"] }, FILES);
  await harness.runTask();
  expect(harness.requests[1].results[0]).toMatchObject({ truncated: true, content: expect.stringMatching(/^start [word ]+$/) });
});

test("what a check printed keeps both its ends", async () => {
  const agent = {
    model: SMALL,
    tools: [],
    compaction: { strategy: "window" },
    checks: ["cat huge.txt; false"],
    limits: { attempts: 2 },
  };
  const harness = new TestHarness(() => "Done.", agent, FILES);
  await harness.runTask();
  expect(harness.requests[1].last).toMatch(/^The check .*start .*line 1 cut.* end/s);
});

test("where no round fits beside the prompt, the run fails rather than asks the same again", async () => {
  const script = ({ isSummary, messages }) =>
    isSummary ? "The notes." : messages.length > 1 ? { error: "overflow" } : call("read", { path: "long.txt" });
  const harness = new TestHarness(script, { model: SMALL, system_prompt: "word ".repeat(3900), tools: ["read"] }, FILES);
  expect(await harness.runTask()).toMatchObject({ turns: 1, error: { kind: "overflow" } });
});

test("with compaction off, an overflow says how to turn it on", async () => {
  const { error } = await new TestHarness([call("list"), { error: "overflow" }], { compaction: false }).runTask();
  expect(error.message).toContain("compaction: false");
});

test("on request a chat is compacted, and keeps its first and latest request", async () => {
  const harness = new TestHarness(({ isSummary }) => (isSummary ? "The notes." : "word ".repeat(100)), { compaction: false });
  const session = await harness.open();
  expect(await session.compact()).toBe(false);
  for (const message of ["First.", "Second.", "Third."]) await session.send(message);
  const { script } = harness;
  harness.script = () => ({ error: "auth" });
  await expect(session.compact()).rejects.toThrow("The history was left as it is.");
  expect([session.state.history.messages.length, session.result.status]).toEqual([6, "done"]);
  harness.script = script;
  expect(await session.compact({ focus: "the port numbers" })).toBe(true);
  expect(session.state.history.messages.map(getText).join("\n")).toMatch(/^First\..*The notes\..*Third\./s);
  expect(harness.requests.at(-1).last).toContain("above all: the port numbers");
  await session.close();
});

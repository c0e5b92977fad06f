import { describe, expect, test } from "vitest";
import { BASE, delegate, TestHarness } from "../support/in-process.js";
import { call } from "../support/model.js";

const usage = { input: 1000, output: 0 };
const PRICED = { id: "scripted", price: { input: 1000, output: 1000 } };
const toHelper = call("delegate", { agent: "helper", task: "help" });
const ending = ({ status, error }) => [status, error?.kind];

describe("limits", () => {
  test("turns count for each message, and from zero after a resume", async () => {
    const harness = new TestHarness([call("list"), call("list"), call("list"), "One.", call("list"), "Two."], {
      limits: { turns: 2 },
    });
    expect(ending(await harness.runTask())).toEqual(["limit", "turns"]);
    expect(await harness.resume()).toMatchObject({ status: "done", turns: 4 });
    expect(await harness.resume({ message: "More." })).toMatchObject({ text: "Two.", turns: 6 });
  });

  test.each([
    ["tokens", 3500],
    ["cost", 3.5],
  ])("%s: a sub-agent spends from the run's limit, and a resume continues inside it", async (kind, limit) => {
    const replies = [delegate("sub"), call("list"), call("list"), call("list"), "Helped.", "Done."];
    const harness = new TestHarness(
      (_, index) => ({ ...(replies[index].calls ? replies[index] : { text: replies[index] }), usage }),
      {
        model: PRICED,
        agents: ["self"],
        limits: { [kind]: limit },
      },
    );
    const stopped = await harness.runTask();
    expect([...ending(stopped), stopped.usage.input, stopped.cost]).toEqual(["limit", kind, 3000, 3]);
    expect(await harness.resume()).toMatchObject({ status: "done", turns: 2, cost: 6 });
    expect([harness.requests[3].task, harness.requests[3].messages.length]).toEqual(["sub", 5]);
    expect(harness.requests[5].results).toEqual([{ text: "Helped." }]);
  });

  test("cached tokens count", async () => {
    const harness = new TestHarness(() => ({ ...call("list"), usage: { cacheRead: 2000, cacheWrite: 1000 } }), {
      limits: { tokens: 5000 },
    });
    expect([ending(await harness.runTask()), harness.requests.length]).toEqual([["limit", "tokens"], 1]);
  });

  test("no call starts whose input alone would pass the limit", async () => {
    const harness = new TestHarness([], { limits: { tokens: 1000 } });
    expect([ending(await harness.runTask({ task: "word ".repeat(1000) })), harness.requests]).toEqual([["limit", "tokens"], []]);
  });

  test("the run's time ends its sub-agents, which a resume continues", async () => {
    const script = ({ task, results }) => (task === "sub" ? { hangs: true } : results.length ? "Done." : delegate("sub", "sub"));
    const harness = new TestHarness(script, { agents: ["self"], limits: { time: "500ms" } });
    expect(ending(await harness.runTask())).toEqual(["limit", "time"]);
    harness.declare({ agents: ["self"] });
    harness.script = (request) => (request.task === "sub" ? "Helped." : script(request));
    expect((await harness.resume()).status).toBe("done");
    expect(harness.requests.at(-1).results).toEqual([{ text: "Helped." }, { text: "Helped." }]);
  });

  test("in a chat, time that is used up starts no further call", async () => {
    const harness = new TestHarness(() => ({ hangs: true }), { limits: { time: "20ms" } });
    const session = await harness.open();
    for (const message of ["One.", "Two."]) await session.send(message);
    const asked = harness.requests.length;
    expect([ending(await session.send("Three.")), harness.requests.length]).toEqual([["limit", "time"], asked]);
    await session.close();
  });

  test.each([
    ["turns", 1],
    ["tokens", 1500],
    ["cost", 1.5],
    ["time", "50ms"],
  ])("a sub-agent's own limit on %s is a tool error for its caller", async (kind, limit) => {
    const helper = { ...BASE, model: PRICED, tools: ["list"], limits: { [kind]: limit } };
    const working = kind === "time" ? { hangs: true } : { ...call("list"), usage };
    const script = ({ task, results }) => (task === "help" ? working : results.length ? "Done." : toHelper);
    const harness = new TestHarness(script, { agents: ["./helper.yaml"] }, { "agents/helper.yaml": helper });
    expect((await harness.runTask()).status).toBe("done");
    expect(harness.requests.at(-1).results[0].error).toContain(`limits.${kind}`);
  });

  test("one unknown price makes the cost unknown, and a cost limit cannot start", async () => {
    const agent = { model: PRICED, agents: ["./helper.yaml"] };
    const harness = new TestHarness([toHelper, "Helped.", "Done."], agent, { "agents/helper.yaml": BASE });
    expect(await harness.runTask()).toMatchObject({ status: "done", cost: null });
    harness.declare({ ...agent, limits: { cost: 1 } });
    await expect(harness.runTask()).rejects.toThrow(/price/);
  });

  test("usage that a server leaves out is estimated", async () => {
    const { usage } = await new TestHarness(["word ".repeat(400)], { tools: [] }).runTask({ task: "word ".repeat(800) });
    expect(usage).toEqual({ input: 1012, output: 512, cacheRead: 0, cacheWrite: 0 });
  });
});

describe("retries and fallback", () => {
  const busy = { error: "rate", retry: { afterMs: 0 } };
  const agent = { provider: { name: "ollama", retries: 1 }, fallback: ["second", "third"].map((model) => ({ ...BASE, model })) };

  test("a failed attempt leaves its usage and nothing else", async () => {
    const harness = new TestHarness(
      [
        { ...busy, text: "lost", usage },
        { ...call("list"), usage },
        { text: "Done.", usage },
      ],
      agent,
    );
    expect(await harness.runTask()).toMatchObject({ text: "Done.", turns: 2, usage: { input: 3000 } });
    expect(harness.read(harness.journal())).not.toContain("lost");
    expect(harness.ofType("model.retrying")).toMatchObject([{ attempt: 1, retries: 1 }]);
  });

  test("no retry starts whose input alone would exceed a limit", async () => {
    const harness = new TestHarness([{ ...busy, usage }, "Done."], { ...agent, limits: { tokens: 1100 } });
    expect([ending(await harness.runTask()), harness.requests.length]).toEqual([["limit", "tokens"], 1]);
    expect(await harness.resume()).toMatchObject({ text: "Done." });
  });

  test("nor one of a summary, which a resume then makes", async () => {
    const script = [call("list"), call("list"), { error: "overflow" }, { ...busy, usage: { input: 9000 } }, "Notes.", "Done."];
    const harness = new TestHarness(script, { ...agent, limits: { tokens: 9000 } });
    expect([ending(await harness.runTask()), harness.ofType("context.compacted")]).toEqual([["limit", "tokens"], []]);
    script.splice(4, 0, { error: "overflow" });
    expect([(await harness.resume()).text, harness.ofType("context.compacted")]).toMatchObject([
      "Done.",
      [{ summary: "Notes." }],
    ]);
  });

  test("fallbacks take over in order with the history, and a resume starts with the first model again", async () => {
    const harness = new TestHarness(
      [call("list"), busy, busy, { error: "auth" }, call("list"), { error: "quota" }, "Done."],
      agent,
    );
    expect(ending(await harness.runTask())).toEqual(["failed", "quota"]);
    expect((await harness.resume()).text).toBe("Done.");
    expect(harness.requests.map(({ model }) => model).join(" ")).toBe("scripted scripted scripted second third third scripted");
    expect(harness.requests[4].messages).toEqual(harness.requests[1].messages);
  });

  test.each([
    [{ error: "provider" }, "provider"],
    [{ stop: "refusal" }, "refusal"],
  ])("%j fails the run without a fallback", async (reply, kind) => {
    const harness = new TestHarness([reply], agent);
    expect([ending(await harness.runTask()), harness.requests.length]).toEqual([["failed", kind], 1]);
  });

  test("a fallback's window comes from the catalogue before its first request", async () => {
    const long = { ...call("list"), usage: { input: 150_000 } };
    const fallback = [{ provider: "openai", model: "gpt-4.1" }];
    const harness = new TestHarness([call("list"), long, { error: "auth" }, "Done."], {
      model: { id: "wide", context_window: 500_000 },
      fallback,
    });
    expect([(await harness.runTask()).text, harness.ofType("context.compacted")]).toEqual(["Done.", []]);
  });
});

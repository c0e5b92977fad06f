import { describe, expect, test } from "vitest";
import { BASE, delegate, Rig } from "../support/in-process.js";
import { call } from "../support/model.js";

const usage = { input: 1000, output: 0 };
const PRICED = { id: "scripted", price: { input: 1000, output: 1000 } };
const toHelper = call("delegate", { agent: "helper", task: "help" });
const ending = ({ status, error }) => [status, error?.kind];

describe("limits", () => {
  test("turns count for each message, and afresh after a resume", async () => {
    const rig = new Rig([call("list"), call("list"), call("list"), "One.", call("list"), "Two."], { limits: { turns: 2 } });
    expect(ending(await rig.go())).toEqual(["limit", "turns"]);
    expect(await rig.resume()).toMatchObject({ status: "done", turns: 4 });
    expect(await rig.resume({ message: "More." })).toMatchObject({ text: "Two.", turns: 6 });
  });

  test.each([
    ["tokens", 3500],
    ["cost", 3.5],
  ])("%s: a sub-agent spends from the run's limit, and a resume goes on inside it", async (kind, limit) => {
    const replies = [delegate("sub"), call("list"), call("list"), call("list"), "Helped.", "Done."];
    const rig = new Rig((_, index) => ({ ...(replies[index].calls ? replies[index] : { text: replies[index] }), usage }), {
      model: PRICED,
      agents: ["self"],
      limits: { [kind]: limit },
    });
    const stopped = await rig.go();
    expect([...ending(stopped), stopped.usage.input, stopped.cost]).toEqual(["limit", kind, 3000, 3]);
    expect(await rig.resume()).toMatchObject({ status: "done", turns: 2, cost: 6 });
    expect([rig.requests[3].task, rig.requests[3].messages.length]).toEqual(["sub", 5]);
    expect(rig.requests[5].results).toEqual([{ text: "Helped." }]);
  });

  test("cached tokens count", async () => {
    const rig = new Rig(() => ({ ...call("list"), usage: { cacheRead: 2000, cacheWrite: 1000 } }), { limits: { tokens: 5000 } });
    expect([ending(await rig.go()), rig.requests.length]).toEqual([["limit", "tokens"], 1]);
  });

  test("no call starts whose input alone would pass the limit", async () => {
    const rig = new Rig([], { limits: { tokens: 1000 } });
    expect([ending(await rig.go({ task: "word ".repeat(1000) })), rig.requests]).toEqual([["limit", "tokens"], []]);
  });

  test("the run's time ends its sub-agents, which a resume takes up", async () => {
    const script = ({ task, results }) => (task === "sub" ? { hangs: true } : results.length ? "Done." : delegate("sub", "sub"));
    const rig = new Rig(script, { agents: ["self"], limits: { time: "500ms" } });
    expect(ending(await rig.go())).toEqual(["limit", "time"]);
    rig.declare({ agents: ["self"] });
    rig.script = (request) => (request.task === "sub" ? "Helped." : script(request));
    expect((await rig.resume()).status).toBe("done");
    expect(rig.requests.at(-1).results).toEqual([{ text: "Helped." }, { text: "Helped." }]);
  });

  test("in a chat, time that is used up starts no further call", async () => {
    const rig = new Rig(() => ({ hangs: true }), { limits: { time: "20ms" } });
    const session = await rig.open();
    for (const message of ["One.", "Two."]) await session.send(message);
    const asked = rig.requests.length;
    expect([ending(await session.send("Three.")), rig.requests.length]).toEqual([["limit", "time"], asked]);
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
    const rig = new Rig(script, { agents: ["./helper.yaml"] }, { "agents/helper.yaml": helper });
    expect((await rig.go()).status).toBe("done");
    expect(rig.requests.at(-1).results[0].error).toContain(`limits.${kind}`);
  });

  test("one unknown price makes the cost unknown, and a cost limit cannot start", async () => {
    const agent = { model: PRICED, agents: ["./helper.yaml"] };
    const rig = new Rig([toHelper, "Helped.", "Done."], agent, { "agents/helper.yaml": BASE });
    expect(await rig.go()).toMatchObject({ status: "done", cost: null });
    rig.declare({ ...agent, limits: { cost: 1 } });
    await expect(rig.go()).rejects.toThrow(/price/);
  });

  test("usage that a server leaves out is estimated", async () => {
    const { usage } = await new Rig(["word ".repeat(400)], { tools: [] }).go({ task: "word ".repeat(800) });
    expect(usage).toEqual({ input: 1012, output: 512, cacheRead: 0, cacheWrite: 0 });
  });
});

describe("retries and fallback", () => {
  const busy = { error: "rate", retry: { afterMs: 0 } };
  const agent = { provider: { name: "ollama", retries: 1 }, fallback: ["second", "third"].map((model) => ({ ...BASE, model })) };

  test("a failed attempt leaves its bill and nothing else", async () => {
    const rig = new Rig(
      [
        { ...busy, text: "lost", usage },
        { ...call("list"), usage },
        { text: "Done.", usage },
      ],
      agent,
    );
    expect(await rig.go()).toMatchObject({ text: "Done.", turns: 2, usage: { input: 3000 } });
    expect(rig.read(rig.journal())).not.toContain("lost");
    expect(rig.ofType("model.retrying")).toMatchObject([{ attempt: 1, retries: 1 }]);
  });

  test("no retry starts whose input alone would pass a limit", async () => {
    const rig = new Rig([{ ...busy, usage }, "Done."], { ...agent, limits: { tokens: 1100 } });
    expect([ending(await rig.go()), rig.requests.length]).toEqual([["limit", "tokens"], 1]);
    expect(await rig.resume()).toMatchObject({ text: "Done." });
  });

  test("nor one of a summary, which a resume then makes", async () => {
    const script = [call("list"), call("list"), { error: "overflow" }, { ...busy, usage: { input: 9000 } }, "Notes.", "Done."];
    const rig = new Rig(script, { ...agent, limits: { tokens: 9000 } });
    expect([ending(await rig.go()), rig.ofType("context.compacted")]).toEqual([["limit", "tokens"], []]);
    script.splice(4, 0, { error: "overflow" });
    expect([(await rig.resume()).text, rig.ofType("context.compacted")]).toMatchObject(["Done.", [{ summary: "Notes." }]]);
  });

  test("fallbacks take over in order with the history, and a resume starts with the first model again", async () => {
    const rig = new Rig([call("list"), busy, busy, { error: "auth" }, call("list"), { error: "quota" }, "Done."], agent);
    expect(ending(await rig.go())).toEqual(["failed", "quota"]);
    expect((await rig.resume()).text).toBe("Done.");
    expect(rig.requests.map(({ model }) => model).join(" ")).toBe("scripted scripted scripted second third third scripted");
    expect(rig.requests[4].messages).toEqual(rig.requests[1].messages);
  });

  test.each([
    [{ error: "provider" }, "provider"],
    [{ stop: "refusal" }, "refusal"],
  ])("%j fails the run without a fallback", async (reply, kind) => {
    const rig = new Rig([reply], agent);
    expect([ending(await rig.go()), rig.requests.length]).toEqual([["failed", kind], 1]);
  });

  test("a fallback's window comes from the catalogue before its first request", async () => {
    const long = { ...call("list"), usage: { input: 150_000 } };
    const fallback = [{ provider: "openai", model: "gpt-4.1" }];
    const rig = new Rig([call("list"), long, { error: "auth" }, "Done."], {
      model: { id: "wide", context_window: 500_000 },
      fallback,
    });
    expect([(await rig.go()).text, rig.ofType("context.compacted")]).toEqual(["Done.", []]);
  });
});

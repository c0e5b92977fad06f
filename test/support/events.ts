// Journals made by hand, for the views.
export const usage = (input, output = 10) => ({ input, output, cacheRead: 0, cacheWrite: 0 });

/** Collects events a second apart. Each method returns the builder. */
export class EventBuilder {
  events = [];

  constructor(task = "Do it.") {
    this.add({ type: "run.started", version: 1, id: "run-1", agent: "coder", file: "/home/user/coder.yaml", launch: {} });
    this.agent("coder", task);
  }

  add(fact, thread = "main") {
    this.events.push({ ...fact, thread, at: 1_800_000_000_000 + 1000 * this.events.length });
    return this;
  }

  agent(agent, text, thread = "main") {
    this.add({ type: "agent.started", agent, model: "scripted", systemPrompt: "Be brief.", tools: [] }, thread);
    return this.add({ type: "user.message", text }, thread);
  }

  reply({ text = "", calls = [], cost = 0.01, input = 1000, thread }) {
    const content = [{ type: "text", text }, ...calls.map((call) => ({ type: "toolCall", ...call }))];
    const message = { role: "assistant", content, stopReason: calls.length ? "toolUse" : "stop", usage: usage(input) };
    return this.add({ type: "model.replied", model: "scripted", message, cost, contextWindow: 128_000 }, thread);
  }

  /** A turn with one call, and how that ended. */
  call(name, args, outcome, reply = {}) {
    const call = { id: `call_${this.events.length}`, name, arguments: args };
    this.reply({ ...reply, calls: [call] }).add({ type: "tool.started", call }, reply.thread);
    return this.add({ type: "tool.ended", callId: call.id, name, ...outcome }, reply.thread);
  }

  compact(more = {}) {
    return this.add({ type: "context.compacted", preface: "", keepFrom: 2, summary: "So far.", tokensBefore: 90_000, ...more });
  }

  report(result = {}) {
    const ending = {
      id: "run-1",
      status: "done",
      text: "Done.",
      output: null,
      turns: 1,
      cost: 0.01,
      error: null,
      usage: usage(1000),
    };
    return { start: this.events[0], events: this.events, result: { ...ending, ...result }, isRunning: false };
  }
}

/** A run whose context fills and is compacted every 300 turns. */
export function buildLongRun(turns, stdout = "ok\n") {
  const builder = new EventBuilder();
  for (let turn = 1; turn <= turns; turn++) {
    const input = 5000 + (turn % 300) * 320;
    if (turn % 300 === 0) builder.compact();
    builder.call("shell", { command: `step ${turn}` }, { result: { exit_code: 0, stdout } }, { input, cost: input * 3e-6 });
  }
  return builder;
}

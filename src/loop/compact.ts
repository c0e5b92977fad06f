import { prefaceOf, summaryTokens } from "../core/compaction.js";
import type { Charge, Cut } from "../core/events.js";
import { textOf } from "../core/messages.js";
import { overBudget, thresholdFor } from "../core/step.js";
import type { Thread } from "../core/thread.js";
import { BYTES_PER_TOKEN, estimateContext } from "../core/tokens.js";
import { keepEnds } from "../core/truncate.js";
import { type Agent, modelOf } from "./agent.js";
import { consult } from "./consult.js";
import { summaryRequest } from "./summary.js";

/** Makes room in the history. Without a new summary the old turns are simply dropped, and an earlier summary stays. */
export async function compact(agent: Agent, thread: Thread, cut: Cut, signal: AbortSignal): Promise<void> {
  const { state } = thread;
  const wanted = agent.rules.compaction && agent.rules.compaction.strategy === "summary" && cut.keepFrom > 1;
  const threshold = thresholdFor(state, agent.rules, modelOf(agent, state));
  const { text, charge } = wanted ? await summarise(agent, thread, cut, threshold, signal) : {};
  if (signal.aborted && !charge) return;

  const latest = text || state.summary;
  const summary = latest && keepEnds(latest, summaryTokens(threshold) * BYTES_PER_TOKEN);
  const preface = prefaceOf(state, cut.keepFrom, summary);
  await thread.record({ type: "context.compacted", ...cut, preface, summary, tokensBefore: state.history.tokens, charge });
}

async function summarise(
  agent: Agent,
  thread: Thread,
  cut: Cut,
  threshold: number,
  signal: AbortSignal,
): Promise<{ text?: string; charge?: Charge }> {
  const model = modelOf(agent, thread.state);
  const context = summaryRequest(thread.state, cut.keepFrom, threshold);
  if (overBudget(estimateContext(context), thread.budgets, model)) return {};

  const { reply, cost } = await consult(model, context, thread, { purpose: "summary", signal });
  if (reply.stopReason === "aborted") return {};
  const text = reply.stopReason === "stop" || reply.stopReason === "length" ? textOf(reply).trim() : "";
  if (!text) await thread.warn(`The summary failed (${reply.error?.message ?? "no text"}), so the oldest turns were dropped.`);
  return { text, charge: reply.stopReason === "error" ? undefined : { usage: reply.usage, cost } };
}

import { fitSummary, prefaceOf, type Room } from "../core/compaction.js";
import type { Charge, Cut } from "../core/events.js";
import { textOf } from "../core/messages.js";
import { needsSummary, overBudget, roomFor } from "../core/step.js";
import { summaryRequest } from "../core/summary.js";
import type { Thread } from "../core/thread.js";
import { estimateContext } from "../core/tokens.js";
import { type Agent, modelOf } from "./agent.js";
import { consult } from "./consult.js";

/** Makes room in the history. Without a new summary the old turns are simply dropped, and an earlier summary stays. */
export async function compact(agent: Agent, thread: Thread, cut: Cut, signal: AbortSignal): Promise<void> {
  const { state } = thread;
  const room = roomFor(state, agent.rules, modelOf(agent, state));
  const { text, charge } = needsSummary(cut, agent.rules) ? await summarise(agent, thread, cut, room, signal) : {};
  if (signal.aborted && !charge) return;

  const latest = text || state.summary;
  const summary = latest && fitSummary(latest, state, cut, room);
  const preface = prefaceOf(state, cut.keepFrom, summary);
  await thread.record({ type: "context.compacted", ...cut, preface, summary, tokensBefore: state.history.tokens, charge });
}

async function summarise(
  agent: Agent,
  thread: Thread,
  cut: Cut,
  room: Room,
  signal: AbortSignal,
): Promise<{ text?: string; charge?: Charge }> {
  const model = modelOf(agent, thread.state);
  const context = summaryRequest(thread.state, cut.keepFrom, room);
  const giveUp = (why: string): Promise<void> => thread.warn(`The summary failed (${why}), so the oldest turns were dropped.`);
  // The loop stops before it gets here; a compaction that the user asks for does not.
  if (overBudget(estimateContext(context), thread.budgets, model)) return giveUp("it would pass a limit").then(() => ({}));

  const { reply, cost } = await consult(model, context, thread, { purpose: "summary", signal });
  if (reply.stopReason === "aborted") return {};
  const text = reply.stopReason === "stop" || reply.stopReason === "length" ? textOf(reply).trim() : "";
  if (!text) await giveUp(reply.error?.message ?? "no text");
  return { text, charge: reply.stopReason === "error" ? undefined : { usage: reply.usage, cost } };
}

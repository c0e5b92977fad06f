import { buildPreface, getContextBudget } from "../core/compaction.js";
import type { Charge, Cut } from "../core/events.js";
import { type AssistantMessage, getText, getToolCalls } from "../core/messages.js";
import { checkBudgets } from "../core/next-step.js";
import type { Outcome } from "../core/result.js";
import { buildExcerpt, buildSummaryRequest, continueForSummary } from "../core/summary.js";
import type { Thread } from "../core/thread.js";
import { estimateContext } from "../core/tokens.js";
import { type Agent, currentModel } from "./agent.js";
import { isUnavailable } from "./call-model.js";
import { discardUsage, isFailedReply, requestCompletion } from "./request-completion.js";

interface CompactOptions {
  signal: AbortSignal;
  /** What the user has asked the summary to keep. */
  focus?: string;
  /** Asks for the summary in a request of its own, and not on the conversation's cached prefix. */
  isSeparate?: boolean;
}

/** A limit, a provider that is unavailable or the signal has left the history whole, so that the summary can be made later. */
type Postponed = { limit?: Outcome; failure?: AssistantMessage };

/** Compacts the history, or says why that must wait. */
export async function compact(agent: Agent, thread: Thread, cut: Cut, options: CompactOptions): Promise<Postponed | undefined> {
  const { state } = thread;
  const { systemPrompt, tools, settings } = agent;
  const { signal, focus, isSeparate } = options;
  const model = currentModel(agent, state);
  const budget = getContextBudget(state, settings.compaction, model);
  async function record(summary: string | undefined, charge?: Charge): Promise<undefined> {
    const built = buildPreface(budget, cut, { summary, files: (await agent.listChangedFiles(thread)).join("\n") });
    await thread.record({ type: "context.compacted", ...cut, ...built, tokensBefore: state.history.tokens, charge });
  }

  // Only a summary can keep what the user asks for. With `compaction: false`, every compaction is the user's own.
  const isWindow = !focus && settings.compaction && settings.compaction.strategy === "window";
  if (isWindow || cut.keepFrom === 1) return record(state.summary);

  const cached = isSeparate ? undefined : continueForSummary(budget, cut.keepFrom, focus);
  const context = cached ? { systemPrompt, tools, messages: cached.messages } : buildSummaryRequest(budget, cut.keepFrom, focus);
  const limit = checkBudgets(cached?.tokens ?? estimateContext(context), thread.budgets, model);
  if (limit) return { limit };
  const reply = await requestCompletion({ model, context, thread, purpose: "summary", signal });
  if (!reply || isUnavailable(reply)) return { failure: reply };
  const { usage, error, stopReason } = reply;
  if (cached && (error?.kind === "overflow" || getToolCalls(reply).length)) {
    await discardUsage(usage, model, thread);
    return compact(agent, thread, cut, { ...options, isSeparate: true });
  }

  const charge = isFailedReply(reply) ? undefined : { usage, cost: model.facts.computeCost(usage) };
  const summary = stopReason === "stop" || stopReason === "length" ? getText(reply).trim() : "";
  if (summary) return record(summary, charge);
  // Asking again would get the same answer, so a run that stopped here could never go on.
  await thread.warn(`The summary failed (${error?.message ?? "no text"}), so the oldest turns are kept in a shortened form.`);
  return record(buildExcerpt(budget, cut.keepFrom), charge);
}

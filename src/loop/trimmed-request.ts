// Some servers cut a long prompt down to their window without saying so. Only their count of its tokens shows that.
import type { History } from "../core/history.js";
import { type AssistantMessage, listMedia, type Message, promptTokens, totalTokens } from "../core/messages.js";
import type { Context, Model } from "../core/model.js";
import { checkBudgets } from "../core/next-step.js";
import { estimateContext, isFarBelow } from "../core/tokens.js";
import { mapStrings } from "../util/json.js";
import { sum } from "../util/sum.js";
import { discardUsage, type ModelRequest, requestCompletion } from "./request-completion.js";

/** Below this many tokens no server trims, and the estimate is too rough to judge by. */
const MIN_JUDGED_TOKENS = 5000;
const MIN_ADDED_TOKENS = 500;
/** A server that leaves cached tokens out counts low at every turn. It is asked again only when the prompt has grown this much. */
const GROWTH_BEFORE_NEXT_CHECK = 1.5;

/** The size of the largest prompt that each model has been shown to take whole. */
const provenSizes = new WeakMap<Model, number>();

/** Leaves out what an honest server may barely count: earlier reasoning, and long runs of spaces or dashes. */
function estimateAtLeast(context: Context): number {
  const dropThinking = (message: Message): Message =>
    message.role === "assistant" ? { ...message, content: message.content.filter(({ type }) => type !== "thinking") } : message;
  const messages = context.messages.map(dropThinking);
  return estimateContext(mapStrings({ ...context, messages }, (text) => text.replace(/([\s=*#._-])\1{4,}/g, "$1$1$1$1")));
}

/** Whether the count is that of the previous request, although much has been added since. */
function isCountStuck(reported: number, estimate: number, { messages, sizes }: History): boolean {
  const at = messages.findLastIndex((message) => message.role === "assistant");
  const previous = messages[at];
  if (previous?.role !== "assistant" || reported > estimate * 0.75) return false;
  const added = sum(sizes.slice(at + 1));
  return added >= MIN_ADDED_TOKENS && Math.abs(reported - promptTokens(previous.usage)) < added / 20;
}

function isCountLow({ usage }: AssistantMessage, context: Context, history: History): boolean {
  const reported = promptTokens(usage);
  const isLowFor = (estimate: number): boolean =>
    estimate >= MIN_JUDGED_TOKENS && (isFarBelow(reported, estimate) || isCountStuck(reported, estimate, history));
  if (!reported || !isLowFor(history.estimate)) return false;
  // The token counts of images and pages differ too much between providers, so such requests are not judged.
  return !context.messages.some((message) => listMedia(message).length) && isLowFor(estimateAtLeast(context));
}

/**
 * Returns whether the reply answers the whole request. If it does not, or if that could not be found out before a limit or the
 * signal, the reply is billed and dropped. A low count may only mean that the server leaves cached tokens out, so odd repeats the
 * request once with a start that no cache has.
 */
export async function confirmWholeRequest(reply: AssistantMessage, request: ModelRequest): Promise<boolean> {
  const { model, context, thread } = request;
  const { history } = thread.state;
  const isProven = history.estimate < (provenSizes.get(model) ?? 0) * GROWTH_BEFORE_NEXT_CHECK;
  // A reply without an origin did not come from a server.
  if (!reply.origin || isProven || !isCountLow(reply, context, history)) return true;

  const uncached = { ...context, systemPrompt: `[${crypto.randomUUID().slice(0, 8)}]\n${context.systemPrompt ?? ""}` };
  const isOverLimit = checkBudgets(history.tokens + totalTokens(reply.usage), thread.budgets, model);
  const repeated = isOverLimit ? undefined : await requestCompletion({ ...request, context: uncached, purpose: "probe" });
  if (repeated) await discardUsage(repeated.usage, model, thread);
  if (repeated && !repeated.error && !isCountLow(repeated, context, history)) {
    provenSizes.set(model, history.estimate);
    return true;
  }

  await discardUsage(reply.usage, model, thread);
  if (!repeated) return false;
  const keptTokens = repeated.error ? undefined : promptTokens(repeated.usage);
  const message =
    `The server of ${model.label} kept only ${keptTokens} of about ${history.estimate} tokens that it was sent. ` +
    "Raise its context length, and set model.context_window to that.";
  const error = repeated.error ?? { kind: "overflow", message };
  await thread.record({ type: "model.failed", model: model.label, error, keptTokens });
  return false;
}

import { type AssistantMessage, listMedia, NO_USAGE, totalTokens, type Usage } from "../core/messages.js";
import type { Context, Delta, Model, ModelCall } from "../core/model.js";
import { checkBudgets, checkCallLimit } from "../core/next-step.js";
import type { Thread } from "../core/thread.js";
import { estimateContext, estimateMessage } from "../core/tokens.js";

const RETRY_OVER_LIMIT = new Error("A retry would exceed a limit.");

/** One call of an agent to a model. */
export type ModelRequest = { model: Model; context: Context; thread: Thread } & Pick<ModelCall, "purpose" | "signal">;

export const isFailedReply = ({ stopReason }: AssistantMessage): boolean => stopReason === "error" || stopReason === "aborted";

/** Bills a reply that does not enter the history. */
export async function discardUsage(usage: Usage, model: Model, thread: Thread): Promise<void> {
  if (totalTokens(usage)) await thread.record({ type: "model.discarded", usage, cost: model.facts.computeCost(usage) });
}

/**
 * Makes one model call, and records its retries. The caller bills the reply's `usage`, from which failed attempts are left out.
 * Returns undefined if the call was stopped, by the signal or by a limit: the loop's next step then finds out which.
 */
export async function requestCompletion(call: ModelRequest): Promise<AssistantMessage | undefined> {
  const { model, context, thread, purpose, signal } = call;
  const { history, request } = thread.state;
  const requestMessage = request && history.messages[request.index];
  let relay = relayDeltas(thread);

  await thread.record({ type: "work.started", work: purpose === "summary" ? purpose : "reply", label: model.label });
  // Sub-agents that start at the same moment have all seen the same count.
  if (checkCallLimit(thread.budgets, 0)) return undefined;
  const replying = model.complete(context, {
    signal,
    purpose,
    thread: thread.id,
    requiredMedia: requestMessage && listMedia(requestMessage),
    onDelta: (delta) => purpose === "reply" && relay.push(delta),
    onWarning: (message) => thread.warn(message),
    async onRetry(retry, usage) {
      relay = relayDeltas(thread);
      await discardUsage(usage, model, thread);
      const input = purpose === "reply" ? history.tokens : estimateContext(context);
      if (checkBudgets(input, thread.budgets, model)) throw RETRY_OVER_LIMIT;
      await thread.record({ type: "model.retrying", model: model.label, ...retry });
    },
  });
  const reply = await replying.catch((error: unknown) => (error === RETRY_OVER_LIMIT ? undefined : Promise.reject(error)));
  if (!reply) return undefined;
  if (isFailedReply(reply)) {
    await discardUsage(reply.usage, model, thread);
    return reply.stopReason === "aborted" && signal.aborted ? undefined : { ...reply, usage: NO_USAGE };
  }
  relay.flush();
  if (totalTokens(reply.usage)) return reply;
  // Some servers report no usage. Counting that as zero would disable the limits.
  return { ...reply, usage: { ...NO_USAGE, input: estimateContext(context), output: estimateMessage(reply) } };
}

/** Passes deltas on to the views, redacted even where a secret is split between two of them. */
function relayDeltas({ log, id }: Thread): { push(delta: Delta): void; flush(): void } {
  const stream = log.redactor.stream();
  let type: Delta["type"] = "text";
  const emit = (text: string): void => {
    if (text) log.onEvent({ type: "model.delta", delta: { type, text }, thread: id, at: Date.now() });
  };
  return {
    push(delta) {
      if (delta.type !== type) emit(stream.flush());
      type = delta.type;
      emit(stream.push(delta.text));
    },
    flush: () => emit(stream.flush()),
  };
}

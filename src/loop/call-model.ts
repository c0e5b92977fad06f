import { type AssistantMessage, getToolCalls, type ProviderError } from "../core/messages.js";
import type { Thread } from "../core/thread.js";
import { type Agent, currentModel } from "./agent.js";
import { isFailedReply, requestCompletion } from "./request-completion.js";
import { confirmWholeRequest } from "./trimmed-request.js";

/** Gets one reply from the model, or records why there is none. */
export async function callModel(agent: Agent, thread: Thread, signal: AbortSignal): Promise<void> {
  const { history, callIds } = thread.state;
  const model = currentModel(agent, thread.state);
  const context = { systemPrompt: agent.systemPrompt, tools: agent.tools, messages: history.messages };
  const request = { model, context, thread, purpose: "reply", signal } as const;
  const reply = await requestCompletion(request);
  if (!reply) return;
  if (isFailedReply(reply)) {
    const isAdapted = await (await import("./refused-tools.js")).adaptTools(agent, reply, thread, signal);
    return isAdapted || signal.aborted ? undefined : recordFailure(agent, thread, reply);
  }

  if (!(await confirmWholeRequest(reply, request))) return;
  // A provider in code may leave out the role, without which the journal could not be read.
  const message: AssistantMessage = { ...reply, role: "assistant", content: giveFreshCallIds(reply, callIds) };
  const cost = model.facts.computeCost(reply.usage);
  thread.unredactedCalls = getToolCalls(message);
  await thread.record({ type: "model.replied", model: model.label, message, cost, contextWindow: model.facts.contextWindow });
}

/** Records that a fallback takes over, or else that the model has failed. */
export function recordFailure(agent: Agent, thread: Thread, reply: AssistantMessage): Promise<void> {
  const { label } = currentModel(agent, thread.state);
  const error: ProviderError = reply.error ?? { kind: "provider", message: `${label} gave no reply.` };
  const fallback = isUnavailable(reply) && agent.models[thread.state.modelIndex + 1];
  if (!fallback) return thread.record({ type: "model.failed", model: label, error });
  return thread.record({ type: "model.switched", from: label, to: fallback.label, error });
}

/** Whether a later try or another provider might do better. A request that is wrong in itself would be wrong there too. */
export function isUnavailable({ error, retry }: AssistantMessage): boolean {
  return retry !== undefined || ["auth", "quota", "model", "rate", "network"].includes(error?.kind ?? "");
}

/** Some servers repeat ids from turn to turn, or give none, and others refuse a history in which that happens. */
function giveFreshCallIds(reply: AssistantMessage, earlier: ReadonlySet<string>): AssistantMessage["content"] {
  const taken = new Set<string>();
  let number = earlier.size;
  return reply.content.map((block) => {
    if (block.type !== "toolCall") return block;
    let id = String(block.id ?? "");
    while (!id || earlier.has(id) || taken.has(id)) id = `${block.id || "call"}_${++number}`;
    taken.add(id);
    return { ...block, id };
  });
}

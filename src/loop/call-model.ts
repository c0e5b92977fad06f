import type { History } from "../core/history.js";
import { type AssistantMessage, getToolCalls, listMedia, type ProviderError, promptTokens } from "../core/messages.js";
import type { Model } from "../core/model.js";
import type { Thread } from "../core/thread.js";
import { isFarBelow } from "../core/tokens.js";
import { sum } from "../util/sum.js";
import { type Agent, currentModel } from "./agent.js";
import { probeTools } from "./probe-tools.js";
import { adaptRefusedTools, getCause, isRefusal } from "./refused-tools.js";
import { requestCompletion } from "./request-completion.js";

/** Below this many tokens no server trims, and the estimate is too rough to judge by. */
const MIN_TRIMMED_PROMPT = 5000;
const MIN_ADDED_TOKENS = 500;
const UNLIMITED_WARNING_CALLS = 500;
const UNLIMITED_WARNING =
  `This run has made ${UNLIMITED_WARNING_CALLS} model calls, and has no limit on tokens, cost or time. ` +
  "Set limits.tokens, limits.cost or limits.time.";

/** Gets one reply from the model, or records why there is none. */
export async function callModel(agent: Agent, thread: Thread, signal: AbortSignal): Promise<void> {
  const { history, callIds, modelIndex } = thread.state;
  const model = currentModel(agent, thread.state);
  const context = { systemPrompt: agent.systemPrompt, tools: agent.tools, messages: history.messages };
  const answer = await requestCompletion(model, context, thread, { purpose: "reply", signal });
  if (!answer) return;

  const { reply, cost } = answer;
  if (reply.stopReason === "error" || reply.stopReason === "aborted") {
    const adapted = adaptRefusedTools(agent, reply);
    if (adapted) return thread.warn(adapted);
    // A scripted reply has no origin, and no server to ask.
    const changes = reply.origin && isRefusal(reply) ? await probeTools(agent, model, thread, signal) : [];
    for (const change of changes) await thread.warn(`${change}, because ${getCause(reply)}`);
    if (changes.length || signal.aborted) return;
    const error: ProviderError = reply.error ?? { kind: "provider", message: `${model.label} gave no reply.` };
    const fallback = shouldFallBack(reply) && agent.models[modelIndex + 1];
    if (!fallback) return thread.record({ type: "model.failed", model: model.label, error });
    return thread.record({ type: "model.switched", from: model.label, to: fallback.label, error });
  }

  const warning = buildTrimWarning(model, promptTokens(reply.usage), history);
  const message = withFreshCallIds(reply, callIds);
  thread.unredactedCalls = getToolCalls(message);
  await thread.record({ type: "model.replied", model: model.label, message, cost, contextWindow: model.facts.contextWindow });
  if (warning) await thread.warn(warning);
  if ((thread.log.state.modelCalls ?? 0) >= UNLIMITED_WARNING_CALLS && isUnlimited(thread)) await thread.warn(UNLIMITED_WARNING);
}

/** Only the top agent's limits bound a run: `turns`, and a sub-agent's own limits, start again with each delegation. */
function isUnlimited({ budgets: [top] }: Thread): boolean {
  return (top?.limits.tokens ?? top?.limits.cost ?? top?.limits.timeMs) === undefined;
}

/** Whether another provider might do better. A request that is wrong in itself would be wrong there too. */
function shouldFallBack({ error, retry }: AssistantMessage): boolean {
  return retry !== undefined || ["auth", "quota", "model", "rate", "network"].includes(error?.kind ?? "");
}

/** Whether the count is that of the previous request, although much has been added since. */
function isCountStuck(reported: number, { messages, sizes, estimate }: History): boolean {
  const at = messages.findLastIndex((message) => message.role === "assistant");
  const previous = messages[at];
  if (previous?.role !== "assistant" || reported > estimate * 0.75) return false;
  const added = sum(sizes.slice(at));
  return added >= MIN_ADDED_TOKENS && Math.abs(reported - promptTokens(previous.usage)) < added / 20;
}

function buildTrimWarning(model: Model, reported: number, history: History): string | undefined {
  const { estimate, messages } = history;
  if (estimate < MIN_TRIMMED_PROMPT || !(isFarBelow(reported, estimate) || isCountStuck(reported, history))) return undefined;
  // What an image or a page counts for differs too much between providers.
  if (messages.some((message) => listMedia(message).length)) return undefined;
  return (
    `${model.label} counted far fewer tokens than it was sent, so its server may be trimming the prompt. ` +
    "Raise the server's context length, or set model.context_window to it."
  );
}

/** Some servers repeat ids from turn to turn, or give none, and others refuse a history in which that happens. */
function withFreshCallIds(reply: AssistantMessage, earlier: ReadonlySet<string>): AssistantMessage {
  const taken = new Set<string>();
  const nextNumbers = new Map<string, number>();
  const content = reply.content.map((block) => {
    if (block.type !== "toolCall") return block;
    let { id } = block;
    let n = nextNumbers.get(block.id) ?? earlier.size + 1;
    while (!id || earlier.has(id) || taken.has(id)) id = `${block.id || "call"}_${n++}`;
    nextNumbers.set(block.id, n);
    taken.add(id);
    return { ...block, id };
  });
  return { ...reply, content };
}

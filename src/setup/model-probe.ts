// Tries one model with a few small requests. A call that the model makes is answered here, and no tool is run.
import { hasPrice } from "../catalog/facts.js";
import type { AssistantMessage, ImageBlock, Message, Usage } from "../core/messages.js";
import { failedReply, getText, getToolCalls, NO_USAGE, promptTokens, totalTokens } from "../core/messages.js";
import type { Context, Model } from "../core/model.js";
import { estimateContext } from "../core/tokens.js";
import type { ToolSpec } from "../core/tool.js";
import { formatDuration } from "../util/duration.js";
import { count } from "../util/words.js";

/** The checks of a model, each with the usual fix for its failure. */
const FIXES = {
  "key and model": "Try again. If it still fails, check the provider's status, provider.base_url and the keys under model.",
  streaming: "Check that no proxy or gateway cuts off long responses.",
  "tool call": "Use a model and a server that support tool calls.",
  "tool result": "Try another provider.api, or `reasoning: off` under model.",
  "tool schemas": "Simplify that tool's parameters, or leave it out with `tools` or mcp.NAME.tools.",
  reasoning: "Check that no gateway changes replies, or sends requests to several accounts.",
  image: "To attach or read images, use a model with vision.",
  cache: "Check that the provider caches for this model, and that no gateway drops cache_control.",
  usage: "Turn on usage for streams in the server or gateway, or try another provider.api.",
  price: "Set model.price to { input, output }, in USD per million tokens.",
};

export interface ProbeResult {
  name: keyof typeof FIXES;
  ok: boolean;
  message: string;
}

const TIMEOUT_MS = 120_000;
/** A person is waiting, so a transient error gets one retry, and only if the wait is short. */
const MAX_RETRY_WAIT_MS = 10_000;
const ESTIMATED_REPLY_TOKENS = 150;

const say = (content: string): Message => ({ role: "user", content });
const RED_SQUARE: ImageBlock = {
  type: "image",
  mimeType: "image/png",
  width: 64,
  height: 64,
  data: "iVBORw0KGgoAAAANSUhEUgAAAEAAAABAAQMAAACQp+OdAAAAA1BMVEX/AAAZ4gk3AAAAD0lEQVR4nGNgGAWjgHwAAAJAAAFZNqEDAAAAAElFTkSuQmCC",
};
const GREETING: Context = { messages: [say("Count from 1 to 5.")] };
const PICTURE: Context = {
  messages: [{ role: "user", content: [{ type: "text", text: "Name the colour of this image in one word." }, RED_SQUARE] }],
};
const CALL: Context = {
  tools: [{ name: "get_number", description: "Returns a number.", parameters: { type: "object", properties: {} } }],
  messages: [say("Call get_number now. Then answer with the number that it returns.")],
};
/** Providers cache only a prompt of some length, which is 4,096 tokens for some models. */
const LONG_CALL: Context = { ...CALL, systemPrompt: "This line only makes the prompt long enough to be cached.\n".repeat(370) };

/** The requests that `ModelProbe.checkModel` makes when all goes well. */
export const MODEL_REQUESTS = [GREETING, LONG_CALL, LONG_CALL, PICTURE];
export const estimateUsage = (context: Context): Usage => ({
  ...NO_USAGE,
  input: estimateContext(context),
  output: ESTIMATED_REPLY_TOKENS,
});

/** A check passes unless its failure has a `cause`. A cause of two lines already has its fix. */
function judge(name: ProbeResult["name"], cause: string | false | undefined, found = "", fix = FIXES[name]): ProbeResult {
  if (!cause) return { name, ok: true, message: found };
  return { name, ok: false, message: cause.includes("\n") ? cause : `${cause}\n${fix}` };
}

function findCallFault(reply: AssistantMessage): string | undefined {
  const calls = getToolCalls(reply);
  if (reply.error || !calls.length) return reply.error?.message ?? "The model was asked to call a tool, and did not.";
  const isMalformed = calls.some(({ malformed }) => malformed !== undefined);
  return isMalformed ? "The arguments of the model's call are not a JSON object." : undefined;
}

export class ModelProbe {
  constructor(
    private readonly model: Model,
    private readonly signal: AbortSignal,
  ) {}

  /** Checks all that does not depend on the agent. If the first request fails, no other is sent. */
  async checkModel(): Promise<ProbeResult[]> {
    const { reply, pieces } = await this.#ask(GREETING);
    const accepted = judge("key and model", !pieces && reply.error?.message, "The provider accepts both.");
    if (reply.error) return accepted.ok ? [accepted, judge("streaming", reply.error.message)] : [accepted];
    const isEmpty = !getText(reply).trim() && !getToolCalls(reply).length;
    const empty = isEmpty && `The answer has no text (stop reason: ${reply.stopReason}).`;
    const streamed = `The answer came in ${count(Math.max(1, pieces), "piece")}.`;
    const calling = await this.#checkCall();
    // The first line of a refused image is about the task's attachment, and the doctor has no task.
    const refusal = (await this.#ask(PICTURE)).reply.error?.message.split("\n", 2).at(-1);
    const uncounted = !totalTokens(reply.usage) && "The provider counts no tokens, so odd can only estimate them.";
    return [
      accepted,
      judge("streaming", empty, streamed, "Raise model.max_tokens, or lower model.reasoning."),
      ...calling,
      judge("image", refusal, "The provider accepts an image."),
      judge("usage", uncounted, "The provider counts tokens."),
      judge("price", !hasPrice(this.model.facts) && "No price is known, so runs show no cost.", "The price is known."),
    ];
  }

  async checkSchemas(tools: readonly ToolSpec[]): Promise<ProbeResult> {
    const { reply } = await this.#ask({ tools, messages: [say("Answer OK, and call no tool.")] });
    return judge("tool schemas", reply.error?.message, `The provider accepts the agent's ${count(tools.length, "tool")}.`);
  }

  async #checkCall(): Promise<ProbeResult[]> {
    const long = await this.#ask(LONG_CALL);
    // A small window takes no long prompt, and a local server may cut it without a word.
    const isTooLong = long.reply.error?.kind === "overflow" || !(long.reply.error || getToolCalls(long.reply).length);
    const [context, { reply }] = isTooLong ? [CALL, await this.#ask(CALL)] : [LONG_CALL, long];
    const called = judge("tool call", findCallFault(reply), "The model called a tool.");
    if (!called.ok) return [called];

    const results = getToolCalls(reply).map((call, index): Message => {
      // A run gives an id to a call that has none, too.
      call.id ||= `call_${index}`;
      return { role: "toolResult", callId: call.id, content: '{"number":42}' };
    });
    const { reply: second, warnings } = await this.#ask({ ...context, messages: [...context.messages, reply, ...results] });
    const answered = judge("tool result", second.error?.message, "The provider accepts the call's result.");
    if (!answered.ok) return [called, answered];

    const reasoning = reply.content.some(({ type }) => type === "thinking")
      ? "The provider accepts a history with the model's reasoning."
      : "The model sent no reasoning, so none goes back.";
    const { cacheRead } = second.usage;
    const uncached = !cacheRead && "The second request read nothing from a cache, so each turn may cost the whole prompt.";
    const cached = `The second request read ${cacheRead} of its ${promptTokens(second.usage)} tokens from the cache.`;
    return [called, answered, judge("reasoning", warnings.join(" "), reasoning), judge("cache", uncached, cached)];
  }

  /** `warnings` say what odd had to leave out before the provider took the request. */
  async #ask(context: Context): Promise<{ reply: AssistantMessage; pieces: number; warnings: string[] }> {
    const answer = { pieces: 0, warnings: [] as string[] };
    const stop = new AbortController();
    const timer = setTimeout(() => stop.abort(), TIMEOUT_MS);
    let lastFailure = failedReply({ kind: "network", message: `No whole answer came within ${formatDuration(TIMEOUT_MS)}.` });
    const reply = await this.model
      .complete(context, {
        signal: AbortSignal.any([this.signal, stop.signal]),
        thread: "doctor",
        purpose: "probe",
        requiredMedia: [RED_SQUARE],
        onDelta: () => answer.pieces++,
        onWarning: async (warning) => void answer.warnings.push(warning),
        async onRetry({ error, attempt, waitMs }) {
          if (attempt === 1 && waitMs <= MAX_RETRY_WAIT_MS) return;
          lastFailure = failedReply(error);
          stop.abort();
        },
      })
      .catch((error: unknown) => (stop.signal.aborted ? lastFailure : Promise.reject(error)))
      .finally(() => clearTimeout(timer));
    this.signal.throwIfAborted();
    return { ...answer, reply: reply.stopReason === "aborted" ? lastFailure : reply };
  }
}

import type { Api } from "../catalog/vendors.js";
import { type AssistantMessage, failedReply, getText, NO_USAGE } from "../core/messages.js";
import type { CallOptions, Context } from "../core/model.js";
import { unlessAborted } from "../util/async.js";
import { errorMessage } from "../util/errors.js";
import { isObject } from "../util/json.js";

/** The model that `models.complete` calls. */
export interface ModelRef {
  provider: string | ModelProvider;
  id: string;
  api?: Api;
  baseUrl?: string;
  apiKey?: string;
}

/** A provider written in code. */
export interface ModelProvider {
  complete(model: ModelRef, context: Context, options: CallOptions): Promise<AssistantMessage>;
}

/** Answers `MODEL: last user message`, to try a file without a key. */
export const echo: ModelProvider = {
  async complete({ id }, { messages }, { onDelta }) {
    const last = messages.findLast((message) => message.role === "user");
    const text = `${id}: ${last ? getText(last) : ""}`;
    onDelta?.({ type: "text", text });
    return { role: "assistant", content: [{ type: "text", text }], stopReason: "stop", usage: { ...NO_USAGE } };
  },
};

function isBlock(block: unknown): boolean {
  if (!isObject(block)) return false;
  if (block.type === "toolCall") return typeof block.name === "string" && isObject(block.arguments);
  if (block.type === "image") return typeof block.data === "string";
  return (block.type === "text" || block.type === "thinking") && typeof block.text === "string";
}

/** Calls a provider written in code like a built-in one: it stops on abort, and never throws. */
export async function callProvider(
  provider: ModelProvider,
  model: ModelRef,
  context: Context,
  { signal, onDelta }: CallOptions,
): Promise<AssistantMessage> {
  try {
    const ownContext = { ...context, messages: [...context.messages] };
    const replying = provider.complete(model, ownContext, { signal, onDelta: onDelta ?? (() => {}) });
    const reply = await unlessAborted(Promise.resolve(replying), signal);
    if (!Array.isArray(reply?.content)) throw new Error("the provider's reply has no list of content blocks");
    const wrong = reply.content.findIndex((block) => !isBlock(block));
    if (wrong >= 0)
      throw new Error(`content[${wrong}] of the provider's reply is not a whole text, thinking, image or toolCall block`);
    const isTransient = reply.error?.kind === "rate" || reply.error?.kind === "network";
    return { ...(isTransient && { retry: {} }), ...reply, usage: { ...NO_USAGE, ...reply.usage } };
  } catch (error) {
    if (signal?.aborted) return { role: "assistant", content: [], stopReason: "aborted", usage: { ...NO_USAGE } };
    return failedReply({ kind: "provider", message: errorMessage(error) });
  }
}

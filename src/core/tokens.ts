import type { Message } from "./messages.js";
import type { Context } from "./model.js";

export const BYTES_PER_TOKEN = 4;
const TOKENS_PER_IMAGE = 1500;
const TOKENS_OF_FRAMING = 12;

export const estimateText = (text: string): number => Math.ceil(Buffer.byteLength(text) / BYTES_PER_TOKEN);

/** A rough count that needs no tokenizer. The provider's own count corrects it after each reply. */
export function estimateMessage(message: Message): number {
  const images = message.role === "toolResult" ? (message.images?.length ?? 0) : 0;
  let tokens = TOKENS_OF_FRAMING + images * TOKENS_PER_IMAGE;
  if (typeof message.content === "string") return tokens + estimateText(message.content);
  for (const block of message.content) {
    if (block.type === "image") tokens += TOKENS_PER_IMAGE;
    else if (block.type === "toolCall") tokens += TOKENS_OF_FRAMING + estimateText(JSON.stringify(block.arguments));
    else tokens += estimateText(block.text);
  }
  return tokens;
}

export function estimateContext({ systemPrompt = "", tools = [], messages }: Context): number {
  const fixed = estimateText(systemPrompt) + (tools.length ? estimateText(JSON.stringify(tools)) : 0);
  return messages.reduce((sum, message) => sum + estimateMessage(message), fixed);
}

/** Whether a provider's count is too low to be true: it has left out usage, or silently trimmed the prompt. */
export const isFarBelow = (reported: number, estimate: number): boolean => reported < estimate / 2.5;

// What OpenAI's two protocols share.
import { OpenAI } from "openai";
import { type Media, totalTokens, type Usage } from "../../core/messages.js";
import type { Endpoint, Reasoning } from "../endpoint.js";
import { sdkOptions } from "../transport/exchange.js";

export function openaiClient(endpoint: Endpoint): OpenAI {
  return new OpenAI({ ...sdkOptions(endpoint), adminAPIKey: null, organization: null, project: null, webhookSecret: null });
}

export const toEffort = (reasoning: Reasoning): OpenAI.ReasoningEffort => (reasoning === "off" ? "none" : reasoning);

/** The URL is built only while a request is serialised. As a string in the history, it would be a second copy of the file. */
export const dataUrl = ({ mimeType, data }: Media) => ({ toJSON: () => `data:${mimeType};base64,${data}` }) as unknown as string;

/** Gateways pass the names of either protocol on in the other. */
export interface Counts extends Partial<OpenAI.CompletionUsage & OpenAI.Responses.ResponseUsage> {
  /** These are DeepSeek's name and Kimi's name for the cached tokens. */
  prompt_cache_hit_tokens?: number;
  cached_tokens?: number;
}

/** Returns nothing for counts that are all zero: some servers put those in every chunk, also after the real ones. */
export function readUsage(counts: Counts | null | undefined): Usage | undefined {
  if (!counts) return undefined;
  const details = counts.prompt_tokens_details ?? counts.input_tokens_details;
  const cacheRead = details?.cached_tokens ?? counts.prompt_cache_hit_tokens ?? counts.cached_tokens ?? 0;
  const cacheWrite = details?.cache_write_tokens ?? 0;
  // The prompt includes the cached tokens. Some servers leave reasoning out of the output, but not out of the total.
  const prompt = counts.prompt_tokens ?? counts.input_tokens ?? 0;
  const output = Math.max(counts.completion_tokens ?? counts.output_tokens ?? 0, (counts.total_tokens ?? 0) - prompt);
  const usage = { input: Math.max(0, prompt - cacheRead - cacheWrite), output, cacheRead, cacheWrite };
  return totalTokens(usage) ? usage : undefined;
}

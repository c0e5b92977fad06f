import { Anthropic } from "@anthropic-ai/sdk";
import { readClaudeVersion } from "../../catalog/vendors.js";
import { type AssistantMessage, getText, type UserBlock } from "../../core/messages.js";
import type { Endpoint } from "../endpoint.js";
import { sdkOptions } from "../transport/exchange.js";
import { type Adapter, type OptionalFields, wireId } from "./adapter.js";
import { readEvents } from "./anthropic-reader.js";

type Params = Anthropic.MessageCreateParamsStreaming;
type Part = Anthropic.TextBlockParam | Anthropic.ImageBlockParam | Anthropic.DocumentBlockParam;
type Thinking = Pick<Params, "thinking" | "output_config">;
type Turn = { role: "user" | "assistant"; content: Anthropic.ContentBlockParam[] };

const CALL_ID = /^[a-zA-Z0-9_-]+$/;
const CACHE = { cache_control: { type: "ephemeral" } } as const;
/**
 * The protocol requires a limit. The usual one fits a large file, but older models and gateways take only the smaller.
 * Anthropic asks for the larger at the two highest efforts, where thinking would otherwise use up the reply.
 */
const DEFAULT_MAX_TOKENS = { larger: 64_000, usual: 32_000, smaller: 8192 };
/** Without `display`, thinking comes with an empty text, and so do the notes that the model writes between its calls. */
const ADAPTIVE = { type: "adaptive", display: "summarized" } as const;
const THINKING_BUDGETS = { low: 2048, medium: 8192, high: 16_384, xhigh: 24_000, max: 28_000 };

function encodePart(block: UserBlock): Part[] {
  if (block.type === "text") return block.text.trim() ? [{ type: "text", text: block.text }] : [];
  return [{ type: block.type, source: { type: "base64", media_type: block.mimeType, data: block.data } } as Part];
}

function encodeReply({ content, detached }: AssistantMessage): Turn["content"] {
  return content.flatMap((block): Turn["content"] => {
    if (block.type === "text") return encodePart(block);
    if (block.type === "toolCall")
      return [{ type: "tool_use", id: wireId(block.id, CALL_ID), name: block.name, input: block.arguments }];
    // A signature covers all that came before its block.
    return block.native && !detached ? [block.native as unknown as Anthropic.ContentBlockParam] : [];
  });
}

/** Joins consecutive turns of one role, since the results of a reply's calls must share a message. */
function joinTurns(turns: Turn[], isCached: boolean): Turn[] {
  const joined: Turn[] = [];
  for (const turn of turns) {
    const earlier = joined.at(-1)?.role === turn.role && joined.pop();
    joined.push(earlier ? { role: turn.role, content: [...earlier.content, ...turn.content] } : turn);
  }
  // The end of the previous request gets a cache breakpoint too, since many tool calls could put it out of range.
  const mark = ({ role, content }: Turn): Turn => ({ role, content: content.with(-1, { ...content.at(-1), ...CACHE } as Part) });
  return joined.map((turn, index) => (isCached && turn.role === "user" && index >= joined.length - 3 ? mark(turn) : turn));
}

/** Claude takes an effort from version 4.6 on, and a budget before that. */
const takesBudget = (id: string): boolean => readClaudeVersion(id) < 4.6;

function chooseMaxTokens({ id, maxTokens, reasoning, contextWindow = Infinity }: Endpoint, fields: OptionalFields): number {
  if (maxTokens !== undefined) return maxTokens;
  const thinksLong = (reasoning === "xhigh" || reasoning === "max") && !takesBudget(id);
  if (thinksLong && fields.use("larger max_tokens", /\bmax_tokens\b/))
    return Math.min(DEFAULT_MAX_TOKENS.larger, Math.ceil(contextWindow / 2));
  return Math.min(DEFAULT_MAX_TOKENS[fields.use("max_tokens") ? "usual" : "smaller"], Math.ceil(contextWindow / 4));
}

/** Some models cannot stop thinking. They get what their error names, or else the least effort. */
function buildLeastThinking(id: string, fields: OptionalFields): Thinking {
  const type = fields.isDemanded("between_tools", /between_tools/) ? "between_tools" : "disabled";
  if (fields.use("thinking", undefined, `${id} refuses \`reasoning: off\`, so it is asked to think as little as it can.`))
    return { thinking: { type } };
  const takesEffort = fields.use("least effort", /thinking|output_config|\beffort\b/);
  return takesEffort ? { thinking: ADAPTIVE, output_config: { effort: "low" } } : {};
}

function buildThinking({ id, reasoning, extra }: Endpoint, maxTokens: number, fields: OptionalFields): Thinking {
  if (reasoning === "off") return buildLeastThinking(id, fields);
  // From version 5 on, Claude thinks without being asked, so this changes only what is shown.
  const thinksAnyway = readClaudeVersion(id) >= 5 && !extra?.thinking;
  if (!reasoning) return thinksAnyway && fields.use("display", /thinking|adaptive|\bdisplay\b/) ? { thinking: ADAPTIVE } : {};
  if (!takesBudget(id) && fields.use("adaptive", /adaptive|output_config|\beffort\b/))
    return { thinking: ADAPTIVE, output_config: { effort: reasoning } };
  const budget_tokens = Math.max(1024, Math.min(THINKING_BUDGETS[reasoning], Math.floor(maxTokens * 0.8)));
  return { thinking: { type: "enabled", budget_tokens } };
}

export const messagesAdapter: Adapter<Params> = {
  encode(message): Turn[] {
    const asText: UserBlock = { type: "text", text: getText(message) };
    if (message.role === "toolResult") {
      const { callId, images = [], isError } = message;
      const content = images.length ? [asText, ...images].flatMap(encodePart) : message.content;
      // A result that is marked as an error may hold only text.
      const is_error = (isError && !images.length) || undefined;
      return [{ role: "user", content: [{ type: "tool_result", tool_use_id: wireId(callId, CALL_ID), content, is_error }] }];
    }
    const { role, content: given } = message;
    const content = role === "assistant" ? encodeReply(message) : (Array.isArray(given) ? given : [asText]).flatMap(encodePart);
    return content.length ? [{ role, content }] : [];
  },

  body({ systemPrompt, tools }, items, endpoint, fields) {
    const cached = fields.use("cache_control");
    const max_tokens = chooseMaxTokens(endpoint, fields);
    return {
      model: endpoint.id,
      max_tokens,
      system: systemPrompt ? [{ type: "text", text: systemPrompt, ...(cached && CACHE) }] : undefined,
      tools: tools?.map(({ parameters, ...tool }) => ({ ...tool, input_schema: parameters as Anthropic.Tool.InputSchema })),
      messages: joinTurns(items as Turn[], cached),
      ...buildThinking(endpoint, max_tokens, fields),
      // Anthropic's own API has dropped `temperature`, but compatible servers still take it.
      ...(endpoint.temperature !== undefined && { temperature: endpoint.temperature }),
      stream: true,
    };
  },

  connect(endpoint) {
    // The SDK adds /v1 by itself.
    const options = { ...sdkOptions(endpoint), baseURL: endpoint.baseUrl.replace(/\/v1\/?$/, "") };
    return new Anthropic({ ...options, webhookKey: null, streamIdleTimeout: null, openTelemetry: false }).messages;
  },
  read: readEvents,
};

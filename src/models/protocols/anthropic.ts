import { Anthropic } from "@anthropic-ai/sdk";
import { isOwnEndpoint } from "../../catalog/vendors.js";
import type { AssistantMessage, ImageBlock, TextBlock } from "../../core/messages.js";
import type { Endpoint } from "../endpoint.js";
import { type Exchange, sdkOptions } from "../transport/exchange.js";
import { type Adapter, type Draft, type OptionalFields, StreamError, toolCall, wireId, wireName } from "./adapter.js";
import { wireSchema } from "./schema.js";

type Params = Anthropic.MessageCreateParamsStreaming;
type Turn = { role: "user" | "assistant"; content: Anthropic.ContentBlockParam[] };

const CALL_ID = /^[a-zA-Z0-9_-]+$/;
const CACHE = { cache_control: { type: "ephemeral" } } as const;
/** The protocol needs a limit. This one is enough to write a large file; older models and gateways take only the smaller. */
const DEFAULT_MAX_TOKENS = { usual: 32_000, smaller: 8192 };
const THINKING_BUDGETS = { low: 2048, medium: 8192, high: 16_384, xhigh: 24_000, max: 28_000 };
const ENDINGS: Partial<Record<Anthropic.StopReason, Draft["ending"]>> = {
  max_tokens: "length",
  refusal: "refusal",
  // Unfinished too: nothing in these is run, and the model is asked to continue.
  pause_turn: "length",
  schema_enforcement_failed: "length",
};

function encodeParts(blocks: (TextBlock | ImageBlock)[]): (Anthropic.TextBlockParam | Anthropic.ImageBlockParam)[] {
  return blocks
    .filter((block) => block.type === "image" || block.text.trim())
    .map((block) => {
      if (block.type === "text") return { type: "text", text: block.text };
      const media_type = block.mimeType as Anthropic.Base64ImageSource["media_type"];
      return { type: "image", source: { type: "base64", media_type, data: block.data } };
    });
}

function encodeReply({ content, detached }: AssistantMessage, fields: OptionalFields): Turn["content"] {
  return content.flatMap((block): Turn["content"] => {
    if (block.type === "text") return encodeParts([block]);
    if (block.type === "toolCall") {
      return [{ type: "tool_use", id: wireId(block.id, CALL_ID), name: wireName(block.name), input: block.arguments }];
    }
    // A signature covers all that came before its block.
    const isValid = block.native && !detached && fields.use("signature", /invalid\W+(signature|data)\W+in\W+\w*thinking/i);
    return isValid ? [block.native as unknown as Anthropic.ContentBlockParam] : [];
  });
}

/** The results of one round must share a message. */
function joinTurns(turns: Turn[]): Turn[] {
  const joined: Turn[] = [];
  for (const turn of turns) {
    const last = joined.at(-1);
    if (last?.role === turn.role) joined[joined.length - 1] = { role: turn.role, content: [...last.content, ...turn.content] };
    else joined.push(turn);
  }
  return joined;
}

/** Sets cache breakpoints at the end of this request and of the previous one, which many tool calls could put out of range. */
function markForCache(turns: Turn[]): Turn[] {
  return turns.map((turn, index) => {
    const block = turn.content.at(-1);
    if (turn.role !== "user" || index < turns.length - 3 || !block) return turn;
    return { role: turn.role, content: turn.content.with(-1, { ...block, ...CACHE } as Anthropic.ContentBlockParam) };
  });
}

function chooseMaxTokens({ maxTokens, contextWindow = Infinity }: Endpoint, fields: OptionalFields): number {
  const size = (): number => DEFAULT_MAX_TOKENS[fields.use("max_tokens") ? "usual" : "smaller"];
  return maxTokens ?? Math.min(size(), Math.ceil(contextWindow / 4));
}

/** Newer models take an effort, older ones a budget. */
function buildThinking(
  { id, reasoning }: Endpoint,
  maxTokens: number,
  fields: OptionalFields,
): Pick<Params, "thinking" | "output_config"> {
  if (!reasoning) return {};
  if (reasoning === "off") return fields.use("thinking") ? { thinking: { type: "disabled" } } : {};
  const isOlder = /claude-(3|\w+-4(-[0-5])?(-\d{8})?$)/.test(id);
  if (!isOlder && fields.use("adaptive", /adaptive|output_config|\beffort\b/)) {
    return { thinking: { type: "adaptive", display: "summarized" }, output_config: { effort: reasoning } };
  }
  const budget_tokens = Math.max(1024, Math.min(THINKING_BUDGETS[reasoning], Math.floor(maxTokens * 0.8)));
  return { thinking: { type: "enabled", budget_tokens } };
}

function decodeBlock(block: Anthropic.ContentBlock, json: string): AssistantMessage["content"] {
  if (block.type === "text") return [{ type: "text", text: block.text }];
  if (block.type === "tool_use") return [toolCall(block.id, block.name, json || JSON.stringify(block.input ?? {}))];
  if (block.type === "redacted_thinking") return [{ type: "thinking", text: "", native: { ...block } }];
  if (block.type !== "thinking") return [];
  return [{ type: "thinking", text: block.thinking, ...(block.signature && { native: { ...block } }) }];
}

function readDelta(
  open: { block: Anthropic.ContentBlock; json: string },
  delta: Anthropic.RawContentBlockDelta,
  reply: Draft,
): void {
  const { block } = open;
  if (delta.type === "input_json_delta") {
    open.json += delta.partial_json;
  } else if (delta.type === "text_delta" && block.type === "text") {
    block.text = (block.text ?? "") + delta.text;
    reply.onDelta({ type: "text", text: delta.text });
  } else if (delta.type === "thinking_delta" && block.type === "thinking") {
    block.thinking = (block.thinking ?? "") + delta.thinking;
    reply.onDelta({ type: "thinking", text: delta.thinking });
  } else if (delta.type === "signature_delta" && block.type === "thinking") {
    block.signature = (block.signature ?? "") + delta.signature;
  }
}

function readUsage(counts: Partial<Anthropic.MessageDeltaUsage> | undefined, { usage }: Draft): void {
  usage.input = counts?.input_tokens ?? usage.input;
  usage.output = counts?.output_tokens ?? usage.output;
  usage.cacheRead = counts?.cache_read_input_tokens ?? usage.cacheRead;
  usage.cacheWrite = counts?.cache_creation_input_tokens ?? usage.cacheWrite;
}

async function readEvents(
  events: AsyncIterable<Anthropic.RawMessageStreamEvent>,
  exchange: Exchange,
  reply: Draft,
): Promise<void> {
  const blocks = new Map<number, { block: Anthropic.ContentBlock; json: string }>();
  let stopReason: Anthropic.StopReason | null = null;

  for await (const event of events) {
    if (event.type === "message_start") {
      readUsage(event.message.usage, reply);
    } else if (event.type === "content_block_start") {
      blocks.set(event.index, { block: event.content_block, json: "" });
    } else if (event.type === "content_block_delta") {
      const open = blocks.get(event.index);
      if (open) readDelta(open, event.delta, reply);
    } else if (event.type === "message_delta") {
      readUsage(event.usage, reply);
      stopReason = event.delta.stop_reason ?? stopReason;
    } else if (event.type === "message_stop") {
      if (stopReason === "model_context_window_exceeded") throw new StreamError({ message: stopReason });
      reply.content = [...blocks.values()].flatMap(({ block, json }) => decodeBlock(block, json));
      reply.ending = (stopReason && ENDINGS[stopReason]) ?? "stop";
      exchange.expectNoMore();
    }
  }
}

export const messagesAdapter: Adapter = {
  encode(message, _endpoint, fields): Turn[] {
    if (message.role === "toolResult") {
      const { callId, images, isError } = message;
      const content = images?.length ? encodeParts([{ type: "text", text: message.content }, ...images]) : message.content;
      const result = {
        type: "tool_result",
        tool_use_id: wireId(callId, CALL_ID),
        content,
        // A result that is marked as an error may hold only text.
        is_error: (isError && !images?.length) || undefined,
      } as const;
      return [{ role: "user", content: [result] }];
    }
    const content =
      message.role === "assistant"
        ? encodeReply(message, fields)
        : encodeParts(typeof message.content === "string" ? [{ type: "text", text: message.content }] : message.content);
    return content.length ? [{ role: message.role, content }] : [];
  },

  body({ systemPrompt, tools = [] }, items, endpoint, fields): Params {
    const cached = fields.use("cache_control");
    const turns = joinTurns(items as Turn[]);
    const max_tokens = chooseMaxTokens(endpoint, fields);
    const offered = tools.map(({ name, description, parameters }) => ({
      name,
      description,
      input_schema: wireSchema(parameters) as Anthropic.Tool.InputSchema,
    }));
    return {
      model: endpoint.id,
      max_tokens,
      system: systemPrompt ? [{ type: "text", text: systemPrompt, ...(cached && CACHE) }] : undefined,
      tools: offered.length ? offered : undefined,
      messages: cached ? markForCache(turns) : turns,
      ...buildThinking(endpoint, max_tokens, fields),
      // Anthropic's own API has dropped it; compatible servers have not.
      ...(endpoint.temperature !== undefined && { temperature: endpoint.temperature }),
      stream: true,
    };
  },

  connect(endpoint) {
    const { apiKey, vendor, baseUrl } = endpoint;
    const gatewayKey = apiKey && !isOwnEndpoint(vendor, baseUrl) ? { "x-api-key": apiKey } : undefined;
    // The SDK adds /v1 by itself.
    const options = { ...sdkOptions(endpoint, gatewayKey), baseURL: baseUrl.replace(/\/v1\/?$/, "") };
    const client = new Anthropic({ ...options, webhookKey: null, streamIdleTimeout: null, openTelemetry: false });
    return async (body, exchange, reply) =>
      readEvents(await client.messages.create(body as unknown as Params, exchange.requestOptions), exchange, reply);
  },
};

import type { Anthropic } from "@anthropic-ai/sdk";
import { type Exchange, StreamError } from "../transport/exchange.js";
import { type Draft, reportWhole, toolCall } from "./adapter.js";

type Stop = Partial<Pick<Anthropic.Message, "stop_reason" | "stop_details">>;
type Counts = Partial<Anthropic.MessageDeltaUsage & Pick<Anthropic.Usage, "cache_creation">>;
/** `json` gathers the arguments of a call. */
type OpenBlock = { block: Anthropic.ContentBlock; json?: string };

const ENDINGS: Partial<Record<Anthropic.StopReason, Draft["ending"]>> = {
  max_tokens: "length",
  refusal: "refusal",
  // These reasons also mean an unfinished reply: none of its calls is run, and the model is asked to continue.
  pause_turn: "length",
  schema_enforcement_failed: "length",
};

function decodeBlock({ block, json }: OpenBlock): Draft["content"] {
  if (block.type === "text") return [{ type: "text", text: block.text }];
  if (block.type === "tool_use") return [toolCall(block.id, block.name, json || (block.input ?? {}))];
  if (block.type === "redacted_thinking") return [{ type: "thinking", text: "", native: { ...block } }];
  if (block.type !== "thinking") return [];
  return [{ type: "thinking", text: block.thinking, ...(block.signature && { native: { ...block } }) }];
}

function readDelta(open: OpenBlock, delta: Anthropic.RawContentBlockDelta, reply: Draft): void {
  const { block } = open;
  if (delta.type === "input_json_delta") {
    open.json = (open.json ?? "") + delta.partial_json;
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

function readUsage(counts: Counts | undefined, { usage }: Draft): void {
  // Some gateways end with zeros for the input that they counted at the start.
  if (counts?.input_tokens || counts?.cache_read_input_tokens || counts?.cache_creation_input_tokens) {
    usage.input = counts.input_tokens ?? usage.input;
    usage.cacheRead = counts.cache_read_input_tokens ?? usage.cacheRead;
    usage.cacheWrite = counts.cache_creation_input_tokens ?? usage.cacheWrite;
  }
  const forAnHour = counts?.cache_creation?.ephemeral_1h_input_tokens;
  if (forAnHour) usage.cacheWriteHour = forAnHour;
  usage.output = counts?.output_tokens || usage.output;
}

function finish(blocks: OpenBlock[], { stop_reason, stop_details }: Stop, reply: Draft): void {
  if (stop_reason === "model_context_window_exceeded") throw new StreamError(stop_reason);
  reply.content = blocks.flatMap(decodeBlock);
  reply.ending = (stop_reason && ENDINGS[stop_reason]) ?? "stop";
  if (stop_reason !== "refusal" || stop_details?.type !== "refusal") return;
  const why = stop_details.explanation ?? stop_details.category;
  const separator = reply.content.some((block) => block.type === "text" && block.text) ? "\n\n" : "";
  if (why) reply.content.push({ type: "text", text: separator + why });
}

/** Fills the draft from a Messages stream, or from the whole message of a gateway that does not stream. */
export async function readEvents(stream: AsyncIterable<unknown>, exchange: Exchange, reply: Draft): Promise<void> {
  const blocks = new Map<number, OpenBlock>();
  let stop: Stop = {};
  await exchange.read(stream, (event: Anthropic.RawMessageStreamEvent | Anthropic.Message) => {
    if (event.type === "message_start") {
      readUsage(event.message.usage, reply);
    } else if (event.type === "content_block_start") {
      blocks.set(event.index, { block: event.content_block });
    } else if (event.type === "content_block_delta") {
      const open = blocks.get(event.index);
      if (open) readDelta(open, event.delta, reply);
    } else if (event.type === "message_delta") {
      readUsage(event.usage, reply);
      if (event.delta?.stop_reason) stop = event.delta;
    } else if (event.type === "message_stop") {
      finish([...blocks.values()], stop, reply);
      exchange.expectNoMore();
    } else if ("content" in event && Array.isArray(event.content)) {
      readUsage(event.usage, reply);
      const whole = event.content.map((block) => ({ block }));
      finish(whole, event, reply);
      reportWhole(reply);
    }
  });
  // A gateway may send the closing event of Chat Completions in place of this protocol's own.
  if (!reply.ending && stop.stop_reason && exchange.isDone) finish([...blocks.values()], stop, reply);
}

import type OpenAI from "openai";
import type { AssistantMessage, UserBlock } from "../../core/messages.js";
import type { JsonObject } from "../../util/json.js";
import type { Endpoint } from "../endpoint.js";
import { type Exchange, StreamError } from "../transport/exchange.js";
import { type Adapter, type Draft, reportWhole, toolCall, wireId } from "./adapter.js";
import { dataUrl, openaiClient, readUsage, toEffort } from "./openai.js";

type Response = OpenAI.Responses.Response;
type OutputItem = OpenAI.Responses.ResponseOutputItem;
type Params = OpenAI.Responses.ResponseCreateParamsStreaming;
type Block = AssistantMessage["content"][number];

const CALL_ID = /^.{1,64}$/;
const UNFINISHED: Response["status"][] = ["queued", "in_progress"];
const ABOUT_INCLUDE = /["'`]include\\?["'`]|: include\b|encrypted content is not/i;

function encodePart(block: UserBlock) {
  if (block.type === "text") return { type: "input_text", text: block.text } as const;
  if (block.type === "document") return { type: "input_file", filename: block.name, file_data: dataUrl(block) } as const;
  return { type: "input_image", image_url: dataUrl(block), detail: "auto" } as const;
}

/** OpenAI stores nothing for odd, so it refuses reasoning without its encrypted content. Other servers take plain text. */
function canGoBack({ type, native }: Block, endpoint: Endpoint): boolean {
  if (type !== "thinking" || native?.type === "message") return true;
  return Boolean(native?.encrypted_content || (endpoint.provider !== "openai" && (native?.content as unknown[])?.length));
}

function encodeBlock(block: Block): JsonObject {
  if (block.type === "toolCall") {
    const call = { call_id: wireId(block.id, CALL_ID), name: block.name, arguments: JSON.stringify(block.arguments) };
    return { ...block.native, type: "function_call", ...call };
  }
  if (block.type === "thinking" && block.native?.type !== "message") return { ...block.native };
  const content = [{ type: "output_text", text: block.text, annotations: [] }];
  return { ...block.native, type: "message", role: "assistant", content };
}

/** An item that keeps its id is refused if the reasoning before it is missing. */
function encodeReply({ content }: AssistantMessage, endpoint: Endpoint): object[] {
  const items = content.filter((block) => canGoBack(block, endpoint)).map(encodeBlock);
  if (items.length === content.length) return items;
  return items.filter(({ type }) => type !== "reasoning").map(({ id: _id, ...item }) => item);
}

/** A remark on the way to the answer is no part of it. It is shown as thinking, and goes back as the message that it was. */
const isCommentary = (item: OutputItem | undefined): boolean => item?.type === "message" && item.phase === "commentary";

function decodeItem(item: OutputItem, reply: Draft, isAnswer: boolean): Block[] {
  if (item.type === "reasoning") {
    const text = [...(item.summary ?? []), ...(item.content ?? [])].map((part) => part.text).join("\n\n");
    return [{ type: "thinking", text, native: { ...item } }];
  }
  if (item.type === "function_call") {
    const { call_id, name, arguments: json, type: _type, ...native } = item;
    return [{ ...toolCall(call_id ?? "", name, json ?? ""), native }];
  }
  if (item.type !== "message") return [];
  const { content = [], type: _type, role: _role, ...native } = item;
  if (content.some((part) => part.type === "refusal")) reply.ending = "refusal";
  const text = content.map((part) => (part.type === "refusal" ? part.refusal : part.text)).join("");
  if (isAnswer && isCommentary(item)) return [{ type: "thinking", text, native: { ...native, type: "message" } }];
  return [{ type: "text", text, native }];
}

/** Some deployments at Azure send the encrypted content only in the last event. */
function completeReasoning(item: OutputItem, index: number, output: OutputItem[]): OutputItem {
  if (item.type !== "reasoning" || item.encrypted_content) return item;
  const final = output.find(({ id }) => id === item.id) ?? output[index];
  return final?.type === "reasoning" && final.encrypted_content ? final : item;
}

function finish({ usage, status, error, incomplete_details, output }: Response, streamed: OutputItem[], reply: Draft): void {
  reply.usage = readUsage(usage) ?? reply.usage;
  if (status === "failed" || error) throw new StreamError(error ?? "the response failed");
  if (incomplete_details?.reason === "content_filter") reply.ending = "refusal";
  else reply.ending = status === "incomplete" ? "length" : "stop";
  // Some servers leave the last event's list empty, and others skip the events of single items.
  const listed = output ?? [];
  const items = listed.length > streamed.length ? listed : streamed.map((item, index) => completeReasoning(item, index, listed));
  // Beside calls, commentary is the usual note on what the model is about to do.
  const isAnswer = !items.some(({ type }) => type === "function_call");
  reply.content = items.flatMap((item) => decodeItem(item, reply, isAnswer));
}

function readEvents(stream: AsyncIterable<unknown>, exchange: Exchange, reply: Draft): Promise<void> {
  // Items are kept by their index, since some servers change an item's id between events, or else in their order of arrival.
  const items: OutputItem[] = [];
  const commentary = new Set<number>();
  let text = "";
  return exchange.read(stream, (event: OpenAI.Responses.ResponseStreamEvent | (Response & { type?: undefined })) => {
    switch (event.type) {
      case "response.output_text.delta":
      case "response.refusal.delta":
        if (!commentary.has(event.output_index)) text += event.delta;
        return reply.onDelta({ type: commentary.has(event.output_index) ? "thinking" : "text", text: event.delta });
      case "response.reasoning_summary_text.delta":
      case "response.reasoning_text.delta":
        return reply.onDelta({ type: "thinking", text: event.delta });
      case "response.reasoning_summary_part.done":
        return reply.onDelta({ type: "thinking", text: "\n" });
      case "response.output_item.added":
        if (isCommentary(event.item)) commentary.add(event.output_index);
        return;
      case "response.output_item.done":
        items[event.output_index ?? items.length] = event.item;
        return;
      case "response.completed":
      case "response.incomplete":
      case "response.failed": {
        const status = event.response.status ?? (event.type.slice("response.".length) as Response["status"]);
        finish({ ...event.response, status }, Object.values(items).filter(Boolean), reply);
        // Some gateways send the text only as deltas.
        const hasText = reply.content.some(
          (block) => "text" in block && (block.type === "text" ? block.text : block.text === text),
        );
        if (!hasText) reply.content.push({ type: "text", text });
        return exchange.expectNoMore();
      }
      default:
        // A gateway that does not stream sends the response itself.
        if (!("output" in event && Array.isArray(event.output)) || UNFINISHED.includes(event.status)) return;
        finish(event, [], reply);
        return reportWhole(reply);
    }
  });
}

export const responsesAdapter: Adapter<Params> = {
  encode(message, endpoint): object[] {
    if (message.role === "assistant") return encodeReply(message, endpoint);
    const { role, content } = message;
    if (role === "user") return [{ role, content: typeof content === "string" ? content : content.map(encodePart) }];
    const output = message.images?.length
      ? [{ type: "text", text: content } as const, ...message.images].map(encodePart)
      : content;
    return [{ type: "function_call_output", call_id: wireId(message.callId, CALL_ID), output }];
  },

  body({ systemPrompt, tools }, items, endpoint, fields) {
    const { reasoning } = endpoint;
    const summary = reasoning && reasoning !== "off" && fields.use("summary", /\bsummar(y|ies)\b/) ? "auto" : undefined;
    return {
      model: endpoint.id,
      instructions: systemPrompt,
      input: items as Params["input"],
      tools: tools?.map((tool) => ({ type: "function", ...tool, strict: false })),
      temperature: endpoint.temperature,
      max_output_tokens: endpoint.maxTokens,
      reasoning: reasoning && { effort: toEffort(reasoning), summary },
      ...(fields.use("include", ABOUT_INCLUDE) && { include: ["reasoning.encrypted_content"] }),
      ...(fields.use("store", /["'`]store\\?["'`]|: store\b/) && { store: false }),
      stream: true,
    };
  },

  connect: (endpoint) => openaiClient(endpoint).responses,
  read: readEvents,
};

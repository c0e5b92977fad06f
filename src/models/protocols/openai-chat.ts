import type OpenAI from "openai";
import { isOwnEndpoint } from "../../catalog/vendors.js";
import { type AssistantMessage, getText, getToolCalls, type UserBlock } from "../../core/messages.js";
import type { Endpoint } from "../endpoint.js";
import { type Adapter, type OptionalFields, wireId } from "./adapter.js";
import { dataUrl, openaiClient, toEffort } from "./openai.js";
import { readChunks } from "./openai-chat-reader.js";

type ChatMessage = OpenAI.ChatCompletionMessageParam;
type Params = OpenAI.ChatCompletionCreateParamsStreaming;

/** DeepSeek and Kimi want reasoning with each reply, also with one that had none or that another model wrote. */
const WANTS_REASONING =
  /missing\W+reasoning_content|reasoning.content[^.]*(is missing|must be passed back)|requires reasoning_content/i;
/** Gemini documents this signature for a call that it did not make itself. */
const UNSIGNED = { extra_content: { google: { thought_signature: "skip_thought_signature_validator" } } };

const isOpenAI = (endpoint: Endpoint): boolean =>
  endpoint.provider === "openai" && isOwnEndpoint(endpoint.vendor, endpoint.baseUrl);
const callId = (id: string, endpoint: Endpoint): string =>
  wireId(id, endpoint.vendor.callId ?? (isOpenAI(endpoint) ? /^.{1,40}$/ : /./));

function encodePart(block: UserBlock): OpenAI.ChatCompletionContentPart {
  if (block.type === "document") return { type: "file", file: { filename: block.name, file_data: dataUrl(block) } };
  return block.type === "text" ? { type: "text", text: block.text } : { type: "image_url", image_url: { url: dataUrl(block) } };
}

/** Reasoning goes back in the field in which it came. */
function encodeReasoning(message: AssistantMessage, endpoint: Endpoint, fields: OptionalFields): object {
  // An empty text would count as none. This comes first, so that the demand is not taken for a refusal of the field.
  const blank = fields.isDemanded("reasoning_content", WANTS_REASONING) ? { reasoning_content: " " } : {};
  const thinking = message.content.find((block) => block.type === "thinking");
  if (!thinking?.native || endpoint.vendor.refusesReasoning) return blank;
  const { field, details } = thinking.native;
  return {
    ...blank,
    ...(typeof field === "string" && fields.use(field) ? { [field]: thinking.text } : {}),
    ...(details && fields.use("reasoning_details") ? { reasoning_details: details } : {}),
  };
}

function encodeReply(message: AssistantMessage, endpoint: Endpoint, fields: OptionalFields): ChatMessage[] {
  const text = getText(message);
  const needsSignature =
    !getToolCalls(message).some((call) => call.native) && fields.isDemanded("signature", /thought.?signature/i);
  const calls = getToolCalls(message).map((call) => ({
    id: callId(call.id, endpoint),
    type: "function" as const,
    function: { name: call.name, arguments: JSON.stringify(call.arguments) },
    ...(needsSignature ? UNSIGNED : call.native),
  }));
  if (!text && !calls.length) return [];
  const reasoning = encodeReasoning(message, endpoint, fields);
  return [{ role: "assistant", content: text || null, ...reasoning, ...(calls.length > 0 && { tool_calls: calls }) }];
}

/** A tool's message holds text only, so its images follow in a user's message, which must wait for the round's last result. */
const imageCarriers = new WeakSet<object>();

function imagesAfterResults(items: object[]): ChatMessage[] {
  const ordered: ChatMessage[] = [];
  const waiting: ChatMessage[] = [];
  for (const item of items as ChatMessage[]) {
    if (imageCarriers.has(item)) waiting.push(item);
    else ordered.push(...(item.role === "tool" ? [] : waiting.splice(0)), item);
  }
  return [...ordered, ...waiting];
}

/** Mistral, and some templates of local models, take a user's message only after the model's own. */
function alternateRoles(messages: ChatMessage[], fields: OptionalFields): ChatMessage[] {
  if (!fields.isDemanded("alternation", /unexpected role 'user' after|roles must alternate/i)) return messages;
  return messages.flatMap((message, index) => {
    const isOutOfTurn = message.role === "user" && index > 0 && messages[index - 1]?.role !== "assistant";
    return isOutOfTurn ? [{ role: "assistant", content: "Noted." }, message] : [message];
  });
}

/** OpenAI wants the newer name and most others the older; a server that objects gets the other one. */
function maxTokensField(endpoint: Endpoint, fields: OptionalFields): string {
  const names = ["max_tokens", "max_completion_tokens"];
  const [first = "", alternative = ""] = isOpenAI(endpoint) ? names.reverse() : names;
  const aboutTheName = new RegExp(`^(?![^]*(too large|range|at most|less than|exceed))[^]*\\b${first}\\b`, "i");
  return fields.use(first, aboutTheName) ? first : alternative;
}

export const chatAdapter: Adapter<Params> = {
  encode(message, endpoint, fields): ChatMessage[] {
    if (message.role === "assistant") return encodeReply(message, endpoint, fields);
    const { role, content } = message;
    if (role === "user") return [{ role, content: typeof content === "string" ? content : content.map(encodePart) }];
    const result: ChatMessage = { role: "tool", tool_call_id: callId(message.callId, endpoint), content: message.content };
    if (!message.images?.length) return [result];
    const label = { type: "text", text: `The images of call ${result.tool_call_id}:` } as const;
    const carrier: ChatMessage = { role: "user", content: [label, ...message.images].map(encodePart) };
    imageCarriers.add(carrier);
    return [result, carrier];
  },

  body({ systemPrompt, tools }, items, endpoint, fields) {
    const { reasoning, vendor } = endpoint;
    const system = systemPrompt ? [{ role: "system" as const, content: systemPrompt }] : [];
    const asksForCache = vendor.cachesOnRequest?.test(endpoint.id) && fields.use("cache_control");
    return {
      model: endpoint.id,
      messages: [...system, ...alternateRoles(imagesAfterResults(items), fields)],
      ...(asksForCache && { cache_control: { type: "ephemeral" } }),
      tools: tools?.map((tool) => ({ type: "function", function: tool })),
      temperature: endpoint.temperature,
      ...((reasoning === "off" && vendor.thinkingOff) || { reasoning_effort: reasoning && toEffort(reasoning) }),
      ...(endpoint.maxTokens !== undefined && { [maxTokensField(endpoint, fields)]: endpoint.maxTokens }),
      ...(endpoint.provider === "openai" && fields.use("store") && { store: false }),
      ...(fields.use("stream_options", /stream_options|include_usage/) && { stream_options: { include_usage: true } }),
      stream: true,
    };
  },

  connect: (endpoint) => openaiClient(endpoint).chat.completions,
  read: readChunks,
};

// Gathers the chunks of a Chat Completions stream. The SDK's own accumulator fails on many servers' streams.
import { isObject, type JsonObject, parseJson } from "../../util/json.js";
import { type Exchange, StreamError } from "../transport/exchange.js";
import { type Draft, limitCalls, toolCall, writeArguments } from "./adapter.js";
import { type Counts, readUsage } from "./openai.js";

/** A delta as compatible servers really send it: any field may be missing, and there are more than OpenAI has. */
interface LooseDelta {
  content?: string | null | { type: string; text?: string; thinking?: { text?: string }[] }[];
  refusal?: string | null;
  reasoning?: string | null;
  reasoning_content?: string | null;
  reasoning_details?: JsonObject[] | null;
  tool_calls?: CallDelta[] | null;
}

interface CallDelta {
  index?: number;
  id?: string | null;
  function?: { name?: string | null; arguments?: string | JsonObject | null };
  extra_content?: JsonObject;
}

interface LooseChoice {
  index?: number;
  delta?: LooseDelta | null;
  /** A whole message comes in a reply that is not streamed, and in some gateways' chunks. */
  message?: LooseDelta | null;
  finish_reason?: string | null;
  native_finish_reason?: string | null;
  usage?: Counts | null;
  error?: unknown;
}

interface LooseChunk {
  choices?: LooseChoice[] | null;
  usage?: Counts | null;
  /** Groq has its usage here, and the reason why it has stopped a reply early. */
  x_groq?: { usage?: Counts | null; error?: string | null } | null;
}

type OpenCall = { index?: number; id: string; name: string; json: string; endsWithBrace?: boolean; extra?: JsonObject };

/** These finish reasons are the vendors' words for a failure. Such a reply is no answer, however whole its text looks. */
const BROKEN = /^(error|network_error|insufficient_system_resource|abort(ed)?)$/i;
const REFUSED = /^(content_filter|refusal|safety|sensitive|recitation|blocklist|prohibited_content|spii)/i;
const UNFINISHED = /^(length|model_length|max_(output_)?tokens|model_context_window_exceeded)$|malformed_function_call/i;

/** The pieces of one detail of reasoning are joined, since its signature covers the whole. Encrypted ones come whole. */
function addDetail(details: JsonObject[], piece: JsonObject): void {
  const open = details.at(-1);
  if (!open || open.type !== piece.type || open.index !== piece.index || "data" in piece) return void details.push(piece);
  for (const [key, value] of Object.entries(piece))
    open[key] = key === "text" || key === "summary" ? `${open[key] ?? ""}${value ?? ""}` : value || open[key];
}

function addToCall(calls: OpenCall[], { index, id, function: part, extra_content }: CallDelta): void {
  let call = calls.findLast((each) => index === undefined || each.index === index);
  const piece = writeArguments(part?.arguments ?? "");
  // Without an index, or with the same one for all, only a new id or a name after whole arguments starts a new call.
  // The cheap tests come first: parsing the arguments at each delta would take quadratic time.
  const followsWhole = ({ json, endsWithBrace }: OpenCall): boolean | undefined =>
    endsWithBrace && (piece ? /^\s*(\{|null|$)/.test(piece) : index === undefined) && isObject(parseJson(json));
  if (!call || (part?.name && (id && call.id ? id !== call.id : followsWhole(call)))) {
    call = { index, id: "", name: "", json: "" };
    limitCalls(calls.push(call));
  }
  call.id ||= id ?? "";
  call.name ||= part?.name ?? "";
  call.json += piece;
  if (/\S/.test(piece)) call.endsWithBrace = /\}\s*$/.test(piece);
  call.extra ??= extra_content;
}

/** The index of a choice counts only if the request asks for several, since some servers number their chunks with it. */
export async function readChunks(stream: AsyncIterable<unknown>, exchange: Exchange, reply: Draft, { n }: { n?: unknown }) {
  const texts = { text: "", thinking: "" };
  const details: JsonObject[] = [];
  const calls: OpenCall[] = [];
  const finishReasons: string[] = [];
  let thinkingField: string | undefined;
  let isRefused = false;
  let hasDeltas = false;

  function add(type: keyof typeof texts, text: string | null | undefined): void {
    texts[type] += text ?? "";
    if (text) reply.onDelta({ type, text });
  }

  function readDelta(delta: LooseDelta): void {
    const field = delta.reasoning_content ? "reasoning_content" : "reasoning";
    if (typeof delta[field] === "string" && delta[field]) {
      thinkingField ??= field;
      add("thinking", delta[field]);
    }
    for (const detail of delta.reasoning_details ?? []) addDetail(details, detail);
    if (typeof delta.content === "string") add("text", delta.content);
    for (const part of Array.isArray(delta.content) ? delta.content : []) {
      if (part.type === "thinking") add("thinking", part.thinking?.map((piece) => piece.text ?? "").join(""));
      else add("text", part.text);
    }
    add("text", delta.refusal);
    isRefused ||= Boolean(delta.refusal);
    for (const call of delta.tool_calls ?? []) addToCall(calls, call);
  }

  function readChunk({ choices, usage, x_groq }: LooseChunk): void {
    const choice = choices?.find(({ index }) => !(Number(n) > 1 && index)) ?? {};
    const { delta, message, finish_reason: reason } = choice;
    reply.usage = readUsage(usage) ?? readUsage(x_groq?.usage) ?? readUsage(choice.usage) ?? reply.usage;
    if (choice.error || x_groq?.error) throw new StreamError(choice.error || x_groq?.error);
    if (reason && BROKEN.test(reason)) throw new StreamError(`the reply was interrupted (finish_reason: ${reason})`);
    if (reason) finishReasons.push(reason, choice.native_finish_reason ?? "");
    if (delta) readDelta(delta);
    hasDeltas ||= Boolean(delta?.content?.length || delta?.tool_calls?.length);
    // After deltas, a message only repeats them.
    if (message && !hasDeltas)
      readDelta({ ...message, tool_calls: message.tool_calls?.map((call, index) => ({ index, ...call })) });
  }

  await exchange.read(stream, readChunk).finally(() => {
    const native = { field: thinkingField, details: details.length ? details : undefined };
    if (texts.thinking || details.length) reply.content.push({ type: "thinking", text: texts.thinking, native });
    reply.content.push({ type: "text", text: texts.text });
    for (const { id, name, json, extra } of calls)
      reply.content.push({ ...toolCall(id, name, json), ...(extra && { native: { extra_content: extra } }) });
  });
  const endedAs = (kind: RegExp): boolean => finishReasons.some((reason) => kind.test(reason));
  if (!exchange.isDone && !finishReasons.length) return;
  if (isRefused || endedAs(REFUSED)) reply.ending = "refusal";
  else reply.ending = endedAs(UNFINISHED) ? "length" : "stop";
}

import type { AssistantMessage, Message, ReplyUsage, ToolCall } from "../../core/messages.js";
import type { Context, Delta } from "../../core/model.js";
import { hasLargeInteger, isDeeperThan, isObject, replaceNumbers } from "../../util/json.js";
import { MAX_CALLS_IN_REPLY, MAX_JSON_DEPTH } from "../../util/size-limits.js";
import type { Endpoint } from "../endpoint.js";
import type { Exchange } from "../transport/exchange.js";

/** A wire protocol: how to write a request, and how to read the events of its reply. */
export interface Adapter<Body = object> {
  /** Encodes one message as items of a request. Its blocks have `native` only if they came from this endpoint. */
  encode(message: Message, endpoint: Endpoint, fields: OptionalFields): object[];
  /** The schemas of `tools` are already in the form that every provider accepts. */
  body(context: Omit<Context, "messages">, items: object[], endpoint: Endpoint, fields: OptionalFields): Body;
  /** Makes the SDK's client, which then sends every request to this endpoint. */
  connect(endpoint: Endpoint): { create(body: Body, options: object): Promise<AsyncIterable<unknown>> };
  /** Fills the draft from the events that the SDK has parsed. It may throw. */
  read(stream: AsyncIterable<unknown>, exchange: Exchange, reply: Draft, body: Body): Promise<void>;
}

/** A reply that is still arriving. It is complete once `ending` is set. */
export interface Draft {
  content: AssistantMessage["content"];
  usage: ReplyUsage;
  ending?: "stop" | "length" | "refusal";
  onDelta(delta: Delta): void;
}

/** Gives the views the text of a reply that was not streamed. */
export function reportWhole({ content, onDelta }: Pick<Draft, "content" | "onDelta">): void {
  for (const block of content) if (block.type !== "toolCall" && block.text) onDelta({ type: block.type, text: block.text });
}

type OptionalField = { name: string; errorPattern: RegExp; warning?: string };

/**
 * Tracks the request fields that odd adds by itself. Some servers need what others refuse, so a refused one is left out
 * from then on.
 */
export class OptionalFields {
  readonly refused = new Set<string>();
  readonly #used = new Map<string, OptionalField>();

  /** Whether to send the field. `errorPattern` matches an error about it. `warning` tells the user of its loss. */
  use(name: string, errorPattern = new RegExp(`\\b${name}\\b`), warning?: string): boolean {
    if (!this.refused.has(name)) this.#used.set(name, { name, errorPattern, warning });
    return !this.refused.has(name);
  }

  /** Whether the server requires something that most do not. `errorPattern` matches the error that asks for it. */
  isDemanded(name: string, errorPattern: RegExp): boolean {
    return !this.use(`no ${name}`, errorPattern);
  }

  /** Returns the field that the error names, if it was sent. That field is not sent again. */
  learnFrom(error: string): OptionalField | undefined {
    const field = [...this.#used.values()].find(({ name, errorPattern }) => !this.refused.has(name) && errorPattern.test(error));
    if (field) this.refused.add(field.name);
    return field;
  }
}

export function limitCalls(count: number): void {
  if (count > MAX_CALLS_IN_REPLY) throw new Error(`it has more tool calls than the limit of ${MAX_CALLS_IN_REPLY}`);
}

/** Some servers send the arguments as an object. A huge number in it may have been rounded, so it must read as an integer. */
export const writeArguments = (sent: unknown): string =>
  typeof sent === "string"
    ? sent
    : replaceNumbers(JSON.stringify(sent), (literal) => (literal.includes("e+") ? String(BigInt(Number(literal))) : literal));

/** Reads a call. Some servers encode its JSON text a second time. Arguments that cannot be read exactly are `malformed`. */
export function toolCall(id: string, name: string, written: unknown): ToolCall {
  let json = writeArguments(written);
  const call: ToolCall = { type: "toolCall", id, name, arguments: {} };
  try {
    const outer: unknown = (json.trim() ? JSON.parse(json) : null) ?? {};
    const parsed: unknown = typeof outer === "string" ? JSON.parse(outer) : outer;
    if (typeof outer === "string") json = outer;
    if (isObject(parsed) && !isDeeperThan(parsed, MAX_JSON_DEPTH) && !hasLargeInteger(json))
      return { ...call, arguments: parsed };
  } catch {
    // The model is shown what it sent.
  }
  return { ...call, malformed: json };
}

/** Returns the id if the server accepts it. Otherwise it derives nine letters and digits, which every server accepts. */
export function wireId(id: string, accepted: RegExp): string {
  if (accepted.test(id)) return id;
  let hash = 0xcbf29ce484222325n;
  for (const byte of Buffer.from(id)) hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
  return hash.toString(36).padStart(9, "0").slice(-9);
}

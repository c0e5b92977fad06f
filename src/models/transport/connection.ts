import { type AssistantMessage, failedReply, getToolCalls, type Message, NO_USAGE } from "../../core/messages.js";
import type { CallOptions, Context } from "../../core/model.js";
import { loadHttpModule } from "../../net/http.js";
import { once, unlessAborted } from "../../util/async.js";
import { UserError } from "../../util/errors.js";
import { isObject, type JsonObject, mapStrings, parseJson } from "../../util/json.js";
import type { Endpoint } from "../endpoint.js";
import { type Adapter, type Draft, limitCalls, OptionalFields } from "../protocols/adapter.js";
import { wireSchema } from "../protocols/schema.js";
import { filterThinkTag, joinThinkTag, splitThinkTag } from "../protocols/think-tag.js";
import { Exchange } from "./exchange.js";
import { classify, findRoomForReply } from "./failure.js";
import { describeRefusedInput, RefusedMedia } from "./refused-media.js";

const ADAPTERS: Record<Endpoint["api"], () => Promise<Adapter>> = {
  chat: async () => (await import("../protocols/openai-chat.js")).chatAdapter,
  responses: async () => (await import("../protocols/openai-responses.js")).responsesAdapter,
  messages: async () => (await import("../protocols/anthropic.js")).messagesAdapter,
};

const INVALID_REASONING = /invalid\W+(signature|data)\W+in\W+\w*thinking|invalid_encrypted_content/i;

/** Replaces any half of a surrogate pair. Once in the history, it would make the provider refuse every later request. */
const wellFormed = <T>(value: T): T => mapStrings(value, (text) => text.toWellFormed());

/** A model may have made up any name, and servers refuse a history with one that no tool could have. */
const wireName = (name: string): string => name.replace(/[^a-zA-Z0-9_-]/g, "_").slice(0, 64) || "unnamed";

function merge(base: JsonObject, extra: JsonObject = {}): JsonObject {
  const merged = { ...base };
  for (const [key, value] of Object.entries(extra))
    merged[key] = isObject(value) && isObject(base[key]) ? merge(base[key], value) : value;
  return merged;
}

/** Talks to one model at one endpoint. It holds all that the three protocols have in common. */
export class Connection {
  /** Reasoning is sent back only to the server and model that produced it, which this text identifies. */
  readonly #origin: string;
  readonly #fields = new OptionalFields();
  /** A history only grows, so each message is encoded once. */
  #encoded = new WeakMap<Message, object[]>();
  readonly #media = new RefusedMedia();
  /** The provider has refused the reasoning of these messages. That of later ones is valid. */
  readonly #invalidReasoning = new WeakSet<Message>();

  constructor(readonly endpoint: Endpoint) {
    this.#origin = `${endpoint.provider} ${endpoint.api} ${new URL(endpoint.baseUrl).host} ${endpoint.id}`;
  }

  /** Loads the SDK and Node's HTTP client. Calling it early lets that overlap with other waits. */
  readonly load = once(async () => {
    const [adapter] = await Promise.all([ADAPTERS[this.endpoint.api](), loadHttpModule(this.endpoint.baseUrl)]);
    return { adapter, client: adapter.connect(this.endpoint) };
  });

  /** Makes one attempt. A failure is a reply with an `error`, never an exception. */
  async complete(context: Context, options: CallOptions): Promise<AssistantMessage> {
    const { keySource } = this.endpoint;
    if (!keySource) return this.#attempt(context, options, this.endpoint);
    try {
      const apiKey = await unlessAborted(keySource.get(), options.signal);
      const reply = await this.#attempt(context, options, { ...this.endpoint, apiKey });
      if (reply.error?.kind !== "auth") return reply;
      const renewed = await unlessAborted(keySource.renew(apiKey), options.signal);
      return await this.#attempt(context, options, { ...this.endpoint, apiKey: renewed });
    } catch (error) {
      if (options.signal?.aborted) return { role: "assistant", content: [], stopReason: "aborted", usage: { ...NO_USAGE } };
      if (error instanceof UserError) return failedReply({ kind: "auth", message: error.message });
      throw error;
    }
  }

  /** `endpoint` is this connection's endpoint, with the settings of this attempt. */
  async #attempt(context: Context, options: CallOptions, endpoint: Endpoint): Promise<AssistantMessage> {
    const { adapter, client } = await this.load();
    const body = this.#buildBody(adapter, context, endpoint);
    const refusals = this.#fields.refused.size;
    const deltas = filterThinkTag(options.onDelta ?? (() => {}));
    const draft: Draft = { content: [], usage: { ...NO_USAGE }, onDelta: (delta) => delta.text && deltas.push(delta) };
    const exchange = new Exchange(endpoint, options.signal);
    // The exchange serialises the body in place of the SDK, which spares copies of the history.
    const thrown = await client
      .create(body, { body: undefined, fetchOptions: { exchange, json: body } })
      .then((stream) => adapter.read(stream, exchange, draft, body))
      .then(() => limitCalls(draft.content.filter((block) => block.type === "toolCall").length))
      .catch((error: unknown) => error);
    exchange.close();
    deltas.flush();

    const content = splitThinkTag(draft.content.filter((block) => block.type !== "text" || block.text));
    const reply: AssistantMessage = { role: "assistant", content, stopReason: "error", usage: draft.usage, origin: this.#origin };
    // The calls decide between two of the reasons, because servers report "stop" with calls, and the reverse.
    const stopReason = draft.ending === "stop" && getToolCalls(reply).length ? "toolUse" : draft.ending;
    if (stopReason && !thrown) return { ...reply, stopReason };
    if (options.signal?.aborted) return { ...reply, stopReason: "aborted" };

    const failure = classify(exchange, thrown, endpoint);
    // A gateway that has already sent status 200 refuses inside the stream.
    const { status, body: error = failure.error.message } = exchange.rejection ?? {};
    // llama.cpp and Ollama refuse an image, or an order of messages, with status 500.
    const isRefused = failure.error.kind === "provider" && (!failure.retry || (status === 500 && isObject(parseJson(error))));
    const hasAdapted = isRefused && (await this.#adaptTo(error, refusals, context, options));
    const { requiredMedia = [] } = options;
    const mayBeMedia = !hasAdapted && (isRefused || status === 413);
    const media = mayBeMedia && this.#media.findRefused({ status, error, body }, context.messages, requiredMedia);
    if (media && requiredMedia.includes(media))
      return { ...reply, error: { kind: "provider", message: describeRefusedInput(media, failure.error.message) } };
    if (hasAdapted || media) {
      const warning = media && this.#media.drop(media);
      this.#encoded = new WeakMap();
      if (warning) await options.onWarning?.(warning);
      return this.#attempt(context, options, endpoint);
    }
    // Only odd's own default is lowered, and only for this request.
    const maxTokens = endpoint.maxTokens === undefined && findRoomForReply(error, body.max_tokens);
    return maxTokens ? this.#attempt(context, options, { ...endpoint, maxTokens }) : { ...reply, ...failure };
  }

  /** Changes what the error objects to, and returns whether the request is worth repeating. */
  async #adaptTo(error: string, refusals: number, { messages }: Context, { signal, onWarning }: CallOptions): Promise<boolean> {
    if (INVALID_REASONING.test(error)) {
      const replies = messages.filter((message) => message.role === "assistant" && !this.#invalidReasoning.has(message));
      for (const reply of replies) this.#invalidReasoning.add(reply);
      if (replies.length) await onWarning?.("The provider refused the model's earlier reasoning, so that is left out.");
      return replies.length > 0;
    }
    // A concurrent request may already have learned which field was rejected.
    if (this.#fields.refused.size > refusals) return true;
    const field = this.#fields.learnFrom(error);
    if (field?.warning) await onWarning?.(field.warning);
    return field !== undefined || this.#media.scaleDown(error, messages, signal);
  }

  #buildBody(adapter: Adapter, { messages, systemPrompt, tools = [] }: Context, endpoint: Endpoint): JsonObject {
    for (const message of messages.filter((each) => !this.#encoded.has(each)))
      this.#encoded.set(message, adapter.encode(wellFormed(this.#adaptMessage(message)), this.endpoint, this.#fields));
    const items = messages.flatMap((message) => this.#encoded.get(message) ?? []);
    const offered = tools.map(({ name, description, parameters }) => ({ name, description, parameters: wireSchema(parameters) }));
    const prompt = systemPrompt?.trim() ? systemPrompt.toWellFormed() : undefined;
    const body = adapter.body({ systemPrompt: prompt, tools: tools.length ? offered : undefined }, items, endpoint, this.#fields);
    return merge(body as JsonObject, endpoint.extra);
  }

  #adaptMessage(message: Message): Message {
    if (message.role !== "assistant") return this.#media.filter(message);
    const isOwn = message.origin === this.#origin;
    const blocks = isOwn ? joinThinkTag(message.content) : message.content.filter((block) => block.type !== "thinking");
    const content = blocks.map((block) => {
      const isValid = isOwn && !(block.type === "thinking" && this.#invalidReasoning.has(message));
      return {
        ...block,
        ...(block.type === "toolCall" && { name: wireName(block.name) }),
        ...(!isValid && { native: undefined }),
      };
    });
    return { ...message, content };
  }
}

import type { AssistantMessage, ProviderErrorKind } from "../../core/messages.js";
import { describeNetworkError, parseRetryAfter } from "../../net/http.js";
import { formatDuration } from "../../util/duration.js";
import { errorMessage } from "../../util/errors.js";
import { asText, isObject, parseJson } from "../../util/json.js";
import { TooLargeError } from "../../util/size-limits.js";
import { sum } from "../../util/sum.js";
import { takeHead } from "../../util/truncate.js";
import type { Endpoint } from "../endpoint.js";
import { type Exchange, KEEP_ALIVE_FACTOR } from "./exchange.js";

type Failure = Required<Pick<AssistantMessage, "error">> & Pick<AssistantMessage, "retry">;

const anyOf = (...patterns: string[]): RegExp => new RegExp(patterns.join("|"), "i");

// Providers agree on neither statuses nor codes, so the words are read too. This is the only place that does so.
const OVERFLOW = anyOf(
  "context_length_exceeded|model_context_window_exceeded|exceed_context_size|request_too_large",
  "(prompt|input) (is )?too long",
  "exceeds? (the )?(available )?context (limit|window|size)",
  "maximum (context|prompt) length",
  "(longer|greater) than the (model's )?context length",
  "range of input length should be",
  "input token count.{0,40}exceeds",
  "reduce the length of the messages",
  "exceeded model token limit",
  "context window exceeds limit|ContextWindowExceeded|model_max_prompt_tokens_exceeded",
  "exceeds? (the|this) (model's )?(maximum )?(allowed )?(context|input) (length|window|size)",
  "longer than the (maximum model length|max_model_len)|prompt exceeds max(imum)? length",
  "prompt token count of \\d+ exceeds|input tokens exceed the configured limit|too many (input tokens|tokens: |total text bytes)",
  "`inputs` (tokens \\+ `max_new_tokens` must be|must have less than)",
  "loaded with (a )?context length of only",
);
const QUOTA = anyOf(
  "insufficient[_ ](quota|balance|credits?|funds)|exceeded_current_quota|billing_(error|hard_limit|not_active)",
  "credit balance is too low|arrearage|(spend(ing)?|usage)[ _]limit",
);
/** Qwen's limit on tokens a minute has the code of an empty account. Only the end of its free allowance is one. */
const isQwenRateLimit = (text: string, provider: string): boolean =>
  (provider.startsWith("qwen") || text.includes("error-code#token-limit")) &&
  text.includes("insufficient_quota") &&
  !/\bfree\b/i.test(text);
const AUTH = anyOf(
  "authentication_error|permission_error|invalid_api_key|ExpiredToken",
  "(incorrect|invalid|missing)[ _](x-)?api[ _-]?key|api[ _]key (is )?(not valid|invalid|expired)|pass a valid api key",
);
const MODEL = anyOf(
  "model_not_found|model_decommissioned|DeploymentNotFound",
  "(unknown|invalid|no such)[ _]model|not a valid model|model.{0,80}(not found|(does )?not exist)",
);
const RATE = anyOf("rate[ _-]?limit|too many requests");
const PERMANENT = anyOf(
  "invalid_request|invalid_argument|validation_?(error|exception)|invalid_prompt|invalid_parameter|bad_?request|not_found",
  "\\w_policy|content_filter|data_residency_mismatch",
  "invalid_(base64_)?image|image_(file_)?too_|image_parse_error|unsupported_image|empty_image",
);
const NEEDS_RESPONSES = anyOf("v1/responses|responses api");
/** Groq ends a stream with this error when the model has written a bad call. A retry may well succeed. */
const BAD_TOOL_CALL = anyOf("tool_use_failed");
/** llama.cpp refuses a tool's schema with status 500. The same request would be refused again. */
const BAD_SCHEMA = anyOf("schema conversion|parse grammar");
const CERTIFICATE = anyOf("certificate|self.signed");

function classifyKind(status: number | undefined, text: string): ProviderErrorKind {
  if (status === 401) return "auth";
  if (status === 402 || QUOTA.test(text)) return "quota";
  if (status === 429) return "rate";
  if (status === 413 || OVERFLOW.test(text)) return "overflow";
  if (status !== undefined && status >= 500) return "provider";
  if (AUTH.test(text)) return "auth";
  if (MODEL.test(text) || (status === 404 && /\bmodel\b/i.test(text))) return "model";
  if (status === 403) return "auth";
  return RATE.test(text) ? "rate" : "provider";
}

/** Finds the human-readable message in an error body of any shape. */
function extractMessage(body: unknown): string {
  if (Array.isArray(body) && body.length === 1) return extractMessage(body[0]);
  if (!isObject(body)) return asText(body);
  // OpenRouter says only "Provider returned error", and keeps that provider's own words here.
  const raw = isObject(body.metadata) ? body.metadata.raw : undefined;
  if (typeof raw === "string") return `${body.message}: ${extractMessage(parseJson(raw) ?? raw)}`;
  const inner = body.error ?? body.message ?? body.Message ?? body.detail ?? body.errors;
  return inner === undefined || inner === null ? JSON.stringify(body) : extractMessage(inner);
}

function suggestFix(kind: ProviderErrorKind, status: number | undefined, endpoint: Endpoint): string | undefined {
  if (kind === "auth") {
    if (endpoint.keySource) return "Check that provider.api_key_command prints a key that may use this model.";
    if (endpoint.aws) return "Check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_SESSION_TOKEN, which may have expired.";
    if (!endpoint.apiKey) return "No key was sent: set provider.api_key_env.";
    return `Check the key${endpoint.keyVariable ? ` in ${endpoint.keyVariable}` : ""}.`;
  }
  if (status === 407) return "The proxy wants a login: put USER:PASSWORD@ before its host in HTTPS_PROXY or HTTP_PROXY.";
  if (kind === "quota") return "Add credit or raise the quota with the provider.";
  if (kind === "model") return `Check that the provider has a model named "${endpoint.id}", and that the key may use it.`;
  const misplaced = status !== undefined && (status < 400 || status === 404 || status === 405);
  return misplaced ? `Check provider.base_url, and that it speaks the "${endpoint.api}" protocol (provider.api).` : undefined;
}

function failure(kind: ProviderErrorKind, cause: string, fix?: string, retry: Failure["retry"] | false = {}): Failure {
  return { error: { kind, message: fix ? `${cause}\n${fix}` : cause }, ...(retry && { retry }) };
}

const UNIT_MS = { ms: 1, mil: 1, min: 60_000, s: 1000, m: 60_000, h: 3_600_000 };
const WAIT_IN_WORDS =
  /(?:try again|retry) (?:in|after) ((?:[\d.]+ ?(?:ms|[smh]|(?:milli)?seconds?|minutes?|hours?)(?![a-z]) ?)+)/i;

/** Reads a wait such as "try again in 1m2.5s" or "retry after 20 seconds". An error inside a stream has no header for it. */
function readWait(text: string): number | undefined {
  const parts = [...(WAIT_IN_WORDS.exec(text)?.[1] ?? "").toLowerCase().matchAll(/([\d.]+) ?(ms|mil|min|[smh])/g)];
  return Math.round(sum(parts.map(([, amount, unit]) => Number(amount) * UNIT_MS[unit as keyof typeof UNIT_MS]))) || undefined;
}

function retryAfter({ headers, body }: NonNullable<Exchange["rejection"]>): number | undefined {
  const exact = Number.parseFloat(String(headers["retry-after-ms"]));
  if (exact >= 0) return exact;
  // Gemini gives the delay in the body.
  return parseRetryAfter(headers["retry-after"] ?? /"retryDelay":\s*"([\d.]+)s"/.exec(body)?.[1] ?? "");
}

function classifyResponse(status: number | undefined, body: unknown, endpoint: Endpoint, retry: Failure["retry"] = {}): Failure {
  const text = asText(body);
  const kind = isQwenRateLimit(text, endpoint.provider) ? "rate" : classifyKind(status, text);
  const isTransient = !status ? kind === "rate" || !PERMANENT.test(text) : status >= 500 || [408, 409, 429].includes(status);
  const words = takeHead(extractMessage(body).replace(/\s+/g, " ").trim(), 1000);
  const cause = `${endpoint.provider} answered ${status ?? "with an error"}${words ? `: ${words}` : "."}`;
  const needsResponses = endpoint.api === "chat" && NEEDS_RESPONSES.test(words);
  const fix = needsResponses ? "Set provider.api to responses." : suggestFix(kind, status, endpoint);
  if (isTransient && BAD_SCHEMA.test(text)) return failure(kind, cause, fix, { forbidden: true });
  const afterMs = retry.forbidden ? undefined : (retry.afterMs ?? readWait(words));
  const advice = afterMs === undefined ? retry : { afterMs };
  return failure(kind, cause, fix, (kind === "rate" || kind === "provider") && isTransient && advice);
}

/** An error inside a stream may carry the status that it would have had. */
function findStatus(error: unknown): number | undefined {
  if (!isObject(error)) return undefined;
  const status = Number(error.status_code ?? error.status ?? error.code);
  return status >= 400 && status < 600 ? status : findStatus(error.error);
}

/** Says why an exchange gave no whole reply. `thrown` is what the SDK or the adapter threw, if anything. */
export function classify(exchange: Exchange, thrown: unknown, endpoint: Endpoint): Failure {
  const { rejection, networkError } = exchange;
  const where = `${endpoint.provider} at ${new URL(endpoint.baseUrl).host}`;
  if (rejection) {
    const retry = rejection.headers["x-should-retry"] === "false" ? { forbidden: true } : { afterMs: retryAfter(rejection) };
    return classifyResponse(rejection.status, parseJson(rejection.body) ?? rejection.body, endpoint, retry);
  }
  if (exchange.stalled) {
    const isSilent = exchange.stalled === "silent";
    const time = formatDuration(endpoint.idleTimeoutMs * (isSilent ? 1 : KEEP_ALIVE_FACTOR));
    const cause = `${where} ${isSilent ? "was silent" : "sent only keep-alives"} for ${time}.`;
    return failure("network", cause, "If the model is that slow, raise provider.idle_timeout.");
  }
  if (networkError instanceof TooLargeError) {
    const fix = "Set model.max_tokens, and check that provider.base_url is a model's server.";
    return failure("provider", `${where} sent too much: ${networkError.message}.`, fix);
  }
  if (networkError) {
    const why = describeNetworkError(networkError);
    const cause = `The connection to ${where} failed: ${why}.`;
    if (CERTIFICATE.test(why)) return failure("network", cause, "To trust a private authority, set NODE_EXTRA_CA_CERTS.", false);
    return failure("network", cause, "Check that the server is up, and the address and proxy.");
  }
  // The errors of both SDKs keep what the provider said under `error`, as a `StreamError` does.
  if (isObject(thrown) && thrown.error) {
    const failed = classifyResponse(findStatus(thrown.error), thrown.error, endpoint);
    return BAD_TOOL_CALL.test(asText(thrown.error)) ? { ...failed, retry: {} } : failed;
  }
  if (thrown) return failure("provider", `${where} sent a reply that could not be read: ${errorMessage(thrown)}.`);
  const type = exchange.contentType || "something else";
  if (type.includes("event-stream")) return failure("network", `The reply of ${where} ended early.`);
  return failure("provider", `${where} answered with ${type}, not with a stream of events.`, "Check provider.base_url.");
}

/** With less room than this a reply is of little use, and the history must be compacted. */
const MIN_REPLY_TOKENS = 2048;

const TOKEN_COUNTS = [
  /(?<input>\d+) \+ \d+ > (?<window>\d+)/,
  /maximum context length (is|of) (?<window>\d+) tokens.{0,200}?(?<input>\d+) (input tokens|in the messages|of text input)/,
];

/** Returns the `max_tokens` that would fit, if the error says that the input fits the window, but not together with `sent`. */
export function findRoomForReply(error: string, sent: unknown): number | undefined {
  if (typeof sent !== "number" || !new RegExp(`\\b${sent}\\b`).test(error)) return undefined;
  const { input, window } = TOKEN_COUNTS.map((wording) => wording.exec(error)).find(Boolean)?.groups ?? {};
  const room = Number(window) - Number(input);
  return room >= MIN_REPLY_TOKENS && room < sent ? room : undefined;
}

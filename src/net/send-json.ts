// Sends a write to an outside service, and tells a write that surely did not happen from one that may have.
import { pause } from "../util/async.js";
import type { Environment } from "../util/environment.js";
import { errorCode, UserError } from "../util/errors.js";
import { parseJson, quoteLargeIntegers } from "../util/json.js";
import { isLoopback } from "./hosts.js";
import { describeNetworkError, parseRetryAfter, readBody, send } from "./http.js";

const RETRIES = 3;
const FIRST_WAIT_MS = 500;
/** A service that asks for a longer wait is tried again by a resume. */
const MAX_WAIT_MS = 60_000;
const TIMEOUT_MS = 60_000;
const MAX_RESPONSE_BYTES = 16 * 1024 * 1024;
const QUOTED_LENGTH = 500;
/** With these errors, the request was never written: Node refused it, or the TLS handshake failed. */
const BEFORE_REQUEST = /^ERR_(INVALID|TLS)|CERT|^UNABLE_TO|^EPROTO$/;

export interface JsonRequest {
  method?: string;
  url: string;
  headers?: Record<string, string>;
  json?: unknown;
  /** The proxy settings come from here. */
  env: Environment;
  signal?: AbortSignal;
  /** Whether the request may arrive twice. If so, an unknown outcome is retried too. */
  isRepeatable?: boolean;
  /** Recognises a rate limit that the service reports with another status than 429. */
  isRateLimit?(response: JsonResponse): boolean;
  /** Removes secrets from a response before `problem` quotes it, so that the cut leaves no half of one. */
  redact?(text: string): string;
}

export interface JsonResponse {
  /** After `failed`, the service has surely not acted on the request. */
  outcome: "done" | "failed" | "unknown";
  /** The status is missing if no response arrived. */
  status?: number;
  headers: Record<string, string | string[] | undefined>;
  text: string;
  json: unknown;
  /** Says what went wrong, unless the outcome is `done`. */
  problem?: string;
}

type Try = JsonResponse & { isRefused?: boolean };

/** Says why an address may not get a write, if it may not. The message leaves the address out, since it may be a secret. */
export function checkAddress(address: string): string | undefined {
  if (!URL.canParse(address)) return "is not a valid URL";
  const { protocol, hostname } = new URL(address);
  const isSafe = protocol === "https:" || (protocol === "http:" && isLoopback(hostname));
  return isSafe ? undefined : "must be HTTPS, except on loopback";
}

function withoutResponse(outcome: "failed" | "unknown", problem: string): Try {
  return { outcome, problem, headers: {}, text: "", json: undefined };
}

function classifyError(error: unknown): Try {
  const first: NodeJS.ErrnoException = error instanceof AggregateError ? error.errors[0] : error;
  const isUnsent =
    error instanceof UserError ||
    ["connect", "getaddrinfo"].includes(first?.syscall ?? "") ||
    BEFORE_REQUEST.test(String(errorCode(first)));
  const reason = describeNetworkError(error).replace(/\.$/, "");
  if (!isUnsent) return withoutResponse("unknown", `No response arrived: ${reason}.`);
  return { ...withoutResponse("failed", `It could not be sent: ${reason}.`), isRefused: errorCode(first) === "ECONNREFUSED" };
}

async function tryOnce({ method = "POST", url, headers, json, env, signal, redact = String }: JsonRequest): Promise<Try> {
  const body = JSON.stringify(json);
  const timeout = AbortSignal.timeout(TIMEOUT_MS);
  // Node sends the last of two headers that differ only in case, so the caller's replace these.
  const defaults = { "user-agent": "odd", accept: "application/json" };
  const content = body === undefined ? {} : { "content-type": "application/json", "content-length": Buffer.byteLength(body) };
  const response = await send({
    url: new URL(url),
    method,
    headers: { ...defaults, ...content, ...headers },
    body,
    env,
    signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    needsNewConnection: true,
  });
  const status = response.statusCode ?? 0;
  // The status decides the outcome, also if the body breaks off.
  const text = await readBody(response, MAX_RESPONSE_BYTES).then(String, () => "");
  const parsed = parseJson(text) === undefined ? undefined : parseJson(quoteLargeIntegers(text));
  const received = { status, headers: response.headers, text, json: parsed };
  if (status < 300) return { outcome: "done", ...received };
  const quoted = redact(text).replace(/\s+/g, " ").trim().slice(0, QUOTED_LENGTH);
  const redirect = status < 400 ? ", a redirect, which odd does not follow" : "";
  const problem = `The service answered ${status}${redirect}${quoted ? `: ${quoted}` : "."}`;
  return { outcome: status < 500 ? "failed" : "unknown", ...received, problem };
}

/** Without `Retry-After`, GitHub and others name the second at which a quota is renewed. */
function readRetryAfter({ headers }: JsonResponse): number | undefined {
  const reset = headers["x-ratelimit-remaining"] === "0" ? Number(headers["x-ratelimit-reset"]) * 1000 - Date.now() : 0;
  return parseRetryAfter(String(headers["retry-after"] ?? (reset > 0 ? String(reset / 1000) : "")));
}

/** Sends one JSON request, and retries it only where that cannot repeat its effect. It follows no redirect, and never rejects. */
export async function sendJson(request: JsonRequest): Promise<JsonResponse> {
  const { url, signal, isRepeatable, isRateLimit } = request;
  const wrong = checkAddress(url);
  if (wrong || signal?.aborted) return withoutResponse("failed", wrong ? `The address ${wrong}.` : "It was stopped in time.");
  let mayHaveArrived = false;
  for (let retries = 0; ; retries++) {
    const { isRefused, ...response } = await tryOnce(request).catch(classifyError);
    if (response.outcome === "done") return response;
    mayHaveArrived ||= response.outcome === "unknown";
    const mayRetry =
      response.outcome === "unknown" ? isRepeatable : isRefused || response.status === 429 || isRateLimit?.(response);
    const waitMs = readRetryAfter(response) ?? FIRST_WAIT_MS * 2 ** retries;
    const isLast = !mayRetry || retries === RETRIES || waitMs > MAX_WAIT_MS;
    if (!isLast) await pause(waitMs, signal);
    if (isLast || signal?.aborted) return mayHaveArrived ? { ...response, outcome: "unknown" } : response;
  }
}

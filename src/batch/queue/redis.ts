import { isIP } from "node:net";
import { Redis } from "ioredis";
import { unlessAborted } from "../../util/async.js";
import { errorCode, errorMessage, orUndefined, UserError } from "../../util/errors.js";

const CONNECT_TIMEOUT_MS = 4000;
const RECONNECT_DELAY_MS = 500;
const PING_INTERVAL_MS = 500;
const REASONS: Record<string, string> = { ECONNREFUSED: "nothing listens there", ENOTFOUND: "there is no such host" };

/**
 * The first connection is tried once. One that is lost later is made again, and commands wait for that. The `address` has
 * no password, so it can be shown.
 */
export async function connectRedis(url: string, warn: (message: string) => void): Promise<{ redis: Redis; address: string }> {
  const parsed = orUndefined(() => new URL(url));
  const password = orUndefined(() => decodeURIComponent(parsed?.password ?? ""));
  if (!parsed?.hostname || !/^rediss?:$/.test(parsed.protocol) || password === undefined) {
    const fix = "Write redis://HOST:PORT, or rediss://:PASSWORD@HOST:PORT for TLS, with the password percent-encoded.";
    throw new UserError("--redis is not the URL of a Redis server.", fix);
  }
  const address = `${parsed.protocol}//${parsed.host}`;
  const host = parsed.hostname.replace(/^\[|\]$/g, "");
  let hasConnected = false;
  let cause: unknown;
  const redis = new Redis(url, {
    // Node sends no name by itself, and hosted servers that share an address choose by it.
    ...(parsed.protocol === "rediss:" && !isIP(host) && { tls: { servername: host } }),
    lazyConnect: true,
    maxRetriesPerRequest: null,
    retryStrategy: () => (hasConnected ? RECONNECT_DELAY_MS : null),
  });
  redis.on("error", (error) => (cause ??= error));
  redis.on("reconnecting", () => warn(`The connection to ${address} was lost. Trying again.`));

  const timeout = AbortSignal.timeout(CONNECT_TIMEOUT_MS);
  try {
    await unlessAborted(redis.connect(), timeout);
    await unlessAborted(redis.ping(), timeout);
    if (cause) throw cause;
  } catch (error) {
    redis.disconnect();
    const detail = timeout.aborted ? "it does not answer" : (REASONS[errorCode(cause) ?? ""] ?? errorMessage(cause ?? error));
    const reason = (password ? detail.replaceAll(password, "…") : detail).replace(/\.$/, "");
    throw new UserError(`Cannot reach Redis at ${address}: ${reason}.`, "Start it, or fix the URL in --redis.");
  }
  hasConnected = true;
  return { redis, address };
}

/**
 * Calls `onSilence` when Redis has not answered for `timeoutMs`, connected or not. Returns a function that stops watching.
 * It counts ticks and does not read the clock, so that a pause of this process is not blamed on Redis.
 */
export function watchForSilence(redis: Redis, timeoutMs: number, onSilence: () => void): () => void {
  let silentMs = 0;
  const onAnswer = (): void => {
    silentMs = 0;
  };
  const timer = setInterval(() => {
    if (silentMs >= timeoutMs) return onSilence();
    if (silentMs === 0) redis.ping().then(onAnswer, onAnswer);
    silentMs += PING_INTERVAL_MS;
  }, PING_INTERVAL_MS);
  return () => clearInterval(timer);
}

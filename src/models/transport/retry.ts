import type { Model } from "../../core/model.js";
import { pause } from "../../util/async.js";
import { RateLimiter } from "./rate-limiter.js";

const FIRST_WAIT_MS = 1000;
const MAX_WAIT_MS = 30_000;
const MIN_EXPLAINED_WAIT_MS = 10_000;
/** A provider that asks for more than this is out of service, not busy. */
const MAX_ASKED_WAIT_MS = 3_600_000;

/** The delay doubles with each attempt. It has jitter, so that runs which failed together do not come back together. */
function backoff(attempt: number): number {
  return Math.round(Math.min(FIRST_WAIT_MS * 2 ** (attempt - 1), MAX_WAIT_MS) * (0.5 + Math.random() * 0.4));
}

/** Retries transient errors, at the pace of the model's limiter. Only the usage of a failed attempt is kept. */
export function withRetries(complete: Model["complete"], retries: number, limiter = new RateLimiter()): Model["complete"] {
  return async (context, call) => {
    // A call that waits for another's refusal has no retry of its own to explain that.
    if (limiter.holdMs >= MIN_EXPLAINED_WAIT_MS)
      await call.onWarning?.("The provider has asked for a pause because of its rate limit, so this call waits for its end.");
    const turn = limiter.join(call, retries);
    // The limiter counts the refusals for the rate, since those of all calls count together.
    let otherFailures = 0;
    const countFailures = (): number => Math.max(1, otherFailures + turn.rounds);
    try {
      for (;;) {
        await limiter.admit(turn);
        const reply = await complete(context, call);
        const { error, retry } = reply;
        if (!error && reply.stopReason !== "aborted") limiter.noteSuccess();
        if (!error || !retry || retry.forbidden || (retry.afterMs ?? 0) > MAX_ASKED_WAIT_MS) return reply;
        if (error.kind === "rate") {
          const waitMs = limiter.noteRefusal(turn, retry.afterMs, () => backoff(countFailures()));
          if (await limiter.isExhausted(turn, retries - otherFailures)) return reply;
          await call.onRetry({ error, attempt: countFailures(), retries, waitMs }, reply.usage);
        } else {
          turn.sentAt = undefined;
          otherFailures++;
          if (countFailures() > retries) return reply;
          const waitMs = retry.afterMs ?? backoff(countFailures());
          await call.onRetry({ error, attempt: countFailures(), retries, waitMs }, reply.usage);
          call.onHeld?.(waitMs);
          await pause(waitMs, call.signal);
        }
      }
    } finally {
      limiter.leave(turn);
    }
  };
}

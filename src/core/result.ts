import { errorMessage, isFullDisk } from "../util/errors.js";
import type { ActionResult } from "./action-state.js";
import { type ApprovalRequest, type ApprovalState, hasExpired } from "./approval.js";
import type { ProviderErrorKind, Usage } from "./messages.js";

export type Status = "done" | "failed" | "limit" | "interrupted" | "waiting";

/** These kinds name the limit that has stopped a run. */
type LimitKind = "turns" | "tokens" | "cost" | "time";

export interface RunError {
  kind: ProviderErrorKind | LimitKind | "config" | "check" | "output" | "step" | "expired" | "action" | "interrupted";
  message: string;
  /** The cause, where it is no fault of the agent and `kind` does not say so. */
  reason?: "full-disk" | "max-cost";
}

/** How one agent's work ended. */
export interface Outcome {
  status: Status;
  error: RunError | null;
  /** The thread whose limit was reached, if one was. That limit stops all the threads below it too. */
  owner?: string;
}

export interface SubAgentResult {
  name: string;
  outcome: Outcome;
  text: string;
  output: unknown;
}

export interface RunResult {
  id: string;
  status: Status;
  text: string;
  output: unknown;
  /** The number of model replies that the top agent got. */
  turns: number;
  /** The cost in USD, or null if a price is unknown. */
  cost: number | null;
  error: RunError | null;
  usage: Usage;
  /** How many calls an `ask` rule refused because there was nobody to ask. Results that an older odd stored lack it. */
  refused?: number;
  /** The actions that were proposed, in order. Results that an older odd stored lack the list. */
  actions?: ActionResult[];
  /** The requests that nobody has answered, if the status is `waiting`. */
  waitingFor?: ApprovalRequest[];
  /** All changes so far, for `git apply`, if the run works on a copy of its root. */
  patch?: string;
}

export const DONE: Outcome = { status: "done", error: null };
export const WAITING: Outcome = { status: "waiting", error: null };
export const INTERRUPTED: Outcome = {
  status: "interrupted",
  error: { kind: "interrupted", message: "The run was interrupted." },
};

export const failed = (kind: RunError["kind"], message: string): Outcome => ({ status: "failed", error: { kind, message } });

/** The outcome of a run that an error outside the agent has ended. */
export const failedWith = (error: unknown, message = errorMessage(error)): Outcome => ({
  status: "failed",
  error: { kind: "config", message, ...(isFullDisk(error) && { reason: "full-disk" }) },
});

/** A run cannot go on without an answer, so it has failed once one of its open requests has expired. */
export function findExpiry({ unanswered }: ApprovalState): Outcome | undefined {
  const { request, expiresAt = 0 } = unanswered.find(hasExpired) ?? {};
  if (!request) return undefined;
  const cause = `${request.id} expired at ${new Date(expiresAt).toISOString()}, and can no longer be answered.`;
  return failed("expired", `${cause}\nStart a new run. To be asked again in this one, raise permissions.expires and resume it.`);
}

export function limitReached(kind: LimitKind, limit: string, owner: string): Outcome {
  const message = `Stopped at the limit of ${limit}. To allow more, raise limits.${kind}.`;
  return { status: "limit", error: { kind, message }, owner };
}

/** The reason of an abort that odd makes itself. Any other reason means that the run was interrupted. */
export class RunStopped extends Error {
  constructor(readonly outcome: Outcome) {
    super(outcome.error?.message);
  }
}

export function getAbortOutcome(signal: AbortSignal): Outcome {
  return signal.reason instanceof RunStopped ? signal.reason.outcome : INTERRUPTED;
}

/** The reason of an abort after SIGTERM. No person sent that signal from a terminal, so it is reported like a failure. */
export class TerminatedError extends Error {
  constructor() {
    super(INTERRUPTED.error?.message);
  }
}

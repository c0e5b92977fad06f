import { failed, type RunResult } from "../core/result.js";
import type { Session as RuntimeSession, SendOptions } from "../runtime/session.js";
import { UserError } from "../util/errors.js";
import { checkOptionTypes, describeType } from "./options.js";

/** A run that takes message after message. Until it is closed, it holds its processes and the run's lock. */
export interface Session {
  /** For `resumeSession` and `odd resume`. */
  readonly id: string;
  /** Works on a message or, without one, on what is unfinished. Returns the result so far. Rejects during another `send`. */
  send(message?: string, options?: SendOptions): Promise<RunResult>;
  /** Stops what is under way, and ends the run's processes. It can be called twice. */
  close(): Promise<RunResult>;
}

function checkMessage(message: unknown, session: RuntimeSession): void {
  if (message === undefined) {
    if (!session.hasTask) throw new UserError("There is no task.", "Give send a message, or the agent file a `task`.");
  } else if (typeof message !== "string" || !message.trim()) {
    throw new UserError(`The message must be a string that is not blank, not ${describeType(message)}.`);
  }
}

/** The part of the runtime's session that programs can rely on. */
export function exposeSession(session: RuntimeSession, sessionSignal: AbortSignal): Session {
  return {
    id: session.id,
    async send(message, options = {}) {
      try {
        checkMessage(message, session);
        checkOptionTypes(options);
      } catch (error) {
        return { ...session.result, output: null, waitingFor: undefined, ...failed("config", (error as UserError).message) };
      }
      const signal = options.signal ? AbortSignal.any([sessionSignal, options.signal]) : sessionSignal;
      return session.send(message, { ...options, signal });
    },
    close: () => session.close(),
  };
}

import type { LoadContext } from "../config/files.js";
import type { Attachment } from "../core/attachments.js";
import { failed, INTERRUPTED, type RunResult } from "../core/result.js";
import { readAttachments } from "../runtime/attachments/attachments.js";
import type { Session as RuntimeSession } from "../runtime/session.js";
import { createBusyError, createWorkflowAttachmentError } from "../runtime/session-errors.js";
import { UserError } from "../util/errors.js";
import { checkOptionTypes, describeType } from "./options.js";
import type { SendOptions, Session } from "./types.js";

function checkMessage(message: unknown, session: RuntimeSession): void {
  if (message === undefined) {
    if (!session.hasTask) throw new UserError("There is no task.", "Give send a message, or the agent file a `task`.");
  } else if (typeof message !== "string" || !message.trim()) {
    throw new UserError(`The message must be a string that is not blank, not ${describeType(message)}.`);
  } else session.requireOpenForMessage();
}

/** The part of the runtime's session that programs can rely on. */
export function exposeSession(session: RuntimeSession, where: LoadContext, sessionSignal: AbortSignal): Session {
  /** A message counts as being sent while its files are read, although the runtime is not busy yet. */
  let isSending = false;
  /** The steering that came while the runtime had no message to work on. */
  const held: string[] = [];

  async function steer(text: string): Promise<boolean> {
    checkMessage(text ?? "", session);
    const isTaken = await session.steer(text);
    if (!isTaken) held.push(text);
    return isTaken;
  }

  async function sendMessage(message: string | undefined, options: SendOptions): Promise<RunResult> {
    let signal = sessionSignal;
    let attachments: Attachment[] | undefined;
    try {
      checkMessage(message, session);
      checkOptionTypes(options);
      if (options.signal) signal = AbortSignal.any([sessionSignal, options.signal]);
      if (session.isWorkflow && options.attachments?.length) throw createWorkflowAttachmentError();
      if (options.attachments)
        attachments = await readAttachments(options.attachments, { ...where, sandbox: session.mentionContext.sandbox }, signal);
    } catch (error) {
      const outcome = error instanceof UserError ? failed("config", error.message) : INTERRUPTED;
      return { ...session.result, output: null, waitingFor: undefined, ...outcome };
    }
    const sending = session.send(message, { signal, attachments });
    // If the journal cannot take a text, the result says so.
    await Promise.allSettled([sending, ...held.splice(0).map(steer)]);
    return sending;
  }

  async function send(message?: string, options: SendOptions = {}): Promise<RunResult> {
    if (isSending) throw createBusyError();
    isSending = true;
    return sendMessage(message, options).finally(() => {
      isSending = false;
    });
  }

  return { id: session.id, send, steer, close: () => session.close() };
}

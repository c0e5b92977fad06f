import { findFinalResult, lockRun, resumeSession } from "../../runtime/resume.js";
import { UserError } from "../../util/errors.js";
import type { Arguments } from "../command-line.js";
import { readMessage } from "../message.js";
import { runSessionCommand } from "../session-command.js";

export function resumeCommand(args: Arguments): Promise<number> {
  const [id = "", ...words] = args.words;
  return runSessionCommand(args, async ({ settings, canChat, signal, createRuntime }) => {
    const { text: message, attachments } = await readMessage(words, args, signal);
    if (message?.trim() === "") throw new UserError("The message is blank.", "Leave it out, or say something.");
    const isChat = canChat && message === undefined;
    const runtime = await createRuntime(isChat);
    const run = lockRun(id, runtime.store);
    const result = isChat || message !== undefined || attachments.length ? undefined : findFinalResult(run);
    if (result) run.lock.release();
    return {
      session:
        result ?? (await resumeSession({ ...run, agentFile: args.text("agent") }, settings, runtime, signal)).attach(attachments),
      message,
    };
  });
}

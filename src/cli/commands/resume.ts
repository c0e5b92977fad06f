import { currentFolder } from "../../config/files.js";
import { createRuntimeContext } from "../../runtime/context.js";
import { findFinalResult, lockRun, resumeSession } from "../../runtime/resume.js";
import { createWorkflowMessageError } from "../../runtime/session.js";
import { UserError } from "../../util/errors.js";
import type { Arguments } from "../command-line.js";
import { readMessage } from "../message.js";
import { runSessionCommand } from "../session-command.js";

export function resumeCommand(args: Arguments): Promise<number> {
  const [id = "", ...words] = args.words;
  return runSessionCommand(args, async ({ settings, canChat, signal, createRuntime }) => {
    const { text: message, attachments } = await readMessage(words, args, signal);
    if (message?.trim() === "") throw new UserError("The message is blank.", "Leave it out, or say something.");
    const run = lockRun(id, createRuntimeContext(process.env, currentFolder()).store);
    if (run.start.isWorkflow && message !== undefined) {
      run.lock.release();
      throw createWorkflowMessageError();
    }
    const isChat = canChat && message === undefined && !run.start.isWorkflow;
    const runtime = await createRuntime(isChat);
    const result = isChat || message !== undefined || attachments.length || settings.patch ? undefined : findFinalResult(run);
    if (result) run.lock.release();
    return {
      session: result ?? (await resumeSession({ ...run, agentFile: args.text("agent") }, settings, runtime, signal)),
      message,
      attachments,
    };
  });
}

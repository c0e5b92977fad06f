import path from "node:path";
import { currentFolder } from "../../config/files.js";
import { createRuntimeContext } from "../../runtime/context.js";
import { findFinalResult, lockRun, resumeSession } from "../../runtime/resume.js";
import { createWorkflowAttachmentError, createWorkflowMessageError } from "../../runtime/session-errors.js";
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
    if (run.start.isWorkflow && (message !== undefined || attachments.length)) {
      run.lock.release();
      throw attachments.length ? createWorkflowAttachmentError() : createWorkflowMessageError();
    }
    const isChat = canChat && message === undefined && !run.start.isWorkflow;
    const runtime = await createRuntime(isChat);
    const result = isChat || message !== undefined || attachments.length ? undefined : findFinalResult(run);
    if (result && (!settings.patch || result.patch !== undefined)) {
      run.lock.release();
      if (settings.patch)
        (await import("../../runtime/changes/patch-run.js")).writeFinalPatch(
          path.resolve(runtime.cwd, settings.patch),
          result.patch ?? "",
        );
      return { session: result };
    }
    const session = await resumeSession({ ...run, agentFile: args.text("agent") }, settings, runtime, signal);
    return { session, message, attachments };
  });
}

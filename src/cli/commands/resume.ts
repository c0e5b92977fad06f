import path from "node:path";
import { loadAgent } from "../../config/load.js";
import type { RunSettings } from "../../core/events.js";
import { hasOnlyActionsLeft } from "../../core/state.js";
import { LockedRun, StoredRun } from "../../journal/stored-run.js";
import type { AttachmentContext } from "../../runtime/attachments/attachments.js";
import { resumeSession } from "../../runtime/resume.js";
import { createWorkflowAttachmentError, createWorkflowMessageError } from "../../runtime/session-errors.js";
import { UserError } from "../../util/errors.js";
import { locatePatchFile, writePatch } from "../../workspace/patch-file.js";
import type { Arguments } from "../command-line.js";
import { createLoadContext } from "../context.js";
import { locateRun } from "../history-flags.js";
import { readMessage } from "../message.js";
import { runSessionCommand } from "../session-command.js";

/** The agent's `hide` says which secret files may be attached. If its file cannot be loaded, the resume reports that. */
async function findSandbox(args: Arguments, given: RunSettings): Promise<AttachmentContext["sandbox"]> {
  const { latestStart, settings } = StoredRun.read(...locateRun(args));
  const where = { ...createLoadContext(), envFile: given.envFile ?? settings.envFile };
  const agent = await loadAgent(args.text("agent") ?? latestStart.file, where).catch(() => undefined);
  return agent && { hide: agent.config.sandbox.hide, root: given.root ?? settings.root ?? agent.config.sandbox.root };
}

export function resumeCommand(args: Arguments): Promise<number> {
  const words = args.words.slice(1);
  return runSessionCommand(args, async ({ settings, canChat, signal, connect }) => {
    const sandbox = args.all("attach").length ? await findSandbox(args, settings) : undefined;
    const { text: message, attachments, requireNoUnreadData } = await readMessage(words, args, signal, sandbox);
    if (message?.trim() === "") throw new UserError("The message is blank.", "Leave it out, or say something.");
    const run = LockedRun.open(...locateRun(args));
    if (run.start.isWorkflow && (message !== undefined || attachments.length)) {
      run.close();
      throw attachments.length ? createWorkflowAttachmentError() : createWorkflowMessageError();
    }
    const onlySends = hasOnlyActionsLeft(run.state);
    const isChat = canChat && message === undefined && !run.start.isWorkflow && !onlySends;
    const runtime = await connect(isChat, run);
    const { result } = run;
    const hasMessage = isChat || message !== undefined || attachments.length > 0;
    const hasWork = hasMessage || onlySends || result.status !== "done";
    // A run that is done needs no key and no agent file to print its result again.
    if (!hasWork && (!settings.patch || result.patch !== undefined)) {
      run.close();
      if (settings.patch) writePatch(locatePatchFile(path.resolve(runtime.cwd, settings.patch)), result.patch ?? "");
      return { run, requireNoUnreadData };
    }
    const session = await resumeSession(run, { ...settings, agentFile: args.text("agent"), hasMessage }, runtime, signal);
    return { run: session, text: message, attachments, requireNoUnreadData };
  });
}

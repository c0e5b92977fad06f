import { resumeSession } from "../../runtime/start.js";
import { UserError } from "../../util/errors.js";
import type { Arguments } from "../command-line.js";
import { messageFrom } from "../run-flags.js";
import { runSessionCommand } from "../session-command.js";

export function resumeCommand(args: Arguments): Promise<number> {
  const [id = "", ...words] = args.words;
  return runSessionCommand(args, async ({ settings, canChat, signal, runtime }) => {
    const message = await messageFrom(words, args.has("quiet"), signal);
    if (message?.trim() === "") throw new UserError("The message is blank.", "Leave it out, or say something.");
    const isChat = canChat && message === undefined;
    const addsToIt = isChat || message !== undefined;
    return { session: await resumeSession(id, settings, addsToIt, await runtime(isChat), signal), message };
  });
}

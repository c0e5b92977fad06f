// `odd approve` and `odd deny`.
import { lockRun, resumeSession, selectRequests } from "../../runtime/resume.js";
import type { Arguments } from "../command-line.js";
import { currentUser } from "../current-user.js";
import { runSessionCommand } from "../session-command.js";

function decide(args: Arguments, approved: boolean): Promise<number> {
  return runSessionCommand(args, async ({ settings, signal, createRuntime }) => {
    const decision = { approved, by: args.text("by") ?? currentUser(), reason: args.text("reason") };
    const runtime = await createRuntime(false);
    const run = lockRun(args.words[0] ?? "", runtime.store);
    try {
      const requestIds = selectRequests(run, args.all("only"));
      const session = await resumeSession({ ...run, agentFile: args.text("agent") }, settings, runtime, signal);
      await session.decide(requestIds, decision);
      return { session };
    } catch (error) {
      run.lock.release();
      throw error;
    }
  });
}

export const approveCommand = (args: Arguments): Promise<number> => decide(args, true);
export const denyCommand = (args: Arguments): Promise<number> => decide(args, false);

// `odd approve`, `odd deny` and `odd answer` answer the requests of a run, and then continue it.
import type { Decision } from "../../core/approval.js";
import type { JournalEntry } from "../../core/events.js";
import { findExpiry } from "../../core/result.js";
import { LockedRun } from "../../journal/stored-run.js";
import { recordAnswers } from "../../runtime/record-answers.js";
import { resumeSession } from "../../runtime/resume.js";
import { currentUser } from "../../util/current-user.js";
import { UserError } from "../../util/errors.js";
import type { Arguments } from "../command-line.js";
import { EXIT } from "../console.js";
import { locateRun } from "../history-flags.js";
import { createRuntime } from "../run-flags.js";
import { type CommandContext, type Opened, runSessionCommand } from "../session-command.js";

type Verdict = Pick<Decision, "approved" | "answer">;

/** Whether the run already holds this answer, and has not been continued since. Repeating the command then continues it. */
function isRepeated({ events, unanswered }: LockedRun, wanted: string[], { approved, answer }: Verdict): boolean {
  const since = events.findLastIndex(({ type }) => type !== "approval.decided") + 1;
  const latest = events.slice(since).filter((event) => event.type === "approval.decided");
  const same = latest.filter((each) => each.approved === approved && each.answer === answer).map(({ requestId }) => requestId);
  return wanted.length ? wanted.every((id) => same.includes(id)) : same.length > 0 && !unanswered.length;
}

async function recordAndClose(run: LockedRun, answers: JournalEntry[], args: Arguments): Promise<void> {
  const moved = { agentFile: args.text("agent"), envFile: args.text("env-file") };
  await recordAnswers(run, answers, createRuntime(args), moved).finally(() => run.close());
}

async function openAnswered(args: Arguments, verdict: Verdict, context: CommandContext): Promise<Opened> {
  const [store, id] = locateRun(args);
  const decision = { ...verdict, by: args.text("by") ?? currentUser(), reason: args.text("reason") };
  const wanted = args.all("only");
  const resumes = !args.has("no-resume");
  const run = LockedRun.open(store, id);
  const hasExpired = findExpiry(run.state.approvals) !== undefined && run.status === "failed";
  let answers: JournalEntry[] = [];
  try {
    if (!hasExpired && !(resumes && isRepeated(run, wanted, verdict))) answers = run.buildAnswers(wanted, decision);
    if (!resumes) {
      await recordAndClose(run, answers, args);
      return { run, exitCode: hasExpired ? EXIT.failed : EXIT.done };
    }
    const settings = { ...context.settings, agentFile: args.text("agent"), hasMessage: false };
    const session = await resumeSession(run, settings, await context.connect(false, run), context.signal);
    await session.recordAnswers(answers);
    return { run: session };
  } catch (error) {
    run.close();
    if (!(error instanceof UserError) || !resumes) throw error;
    if (hasExpired) return { run, exitCode: EXIT.failed };
    if (!answers.length) throw error;
    // The run cannot continue here, as for want of a key, but the person's answer must not be lost.
    const reopened = LockedRun.open(store, id);
    if (reopened.events.length !== run.events.length) reopened.close();
    else {
      await recordAndClose(reopened, answers, args);
      error.message += `\nYour answer is recorded. To continue the run, repeat this command or use: odd resume ${run.id}`;
    }
    throw error;
  }
}

const answerRequests = (args: Arguments, verdict: Verdict): Promise<number> =>
  runSessionCommand(args, (context) => openAnswered(args, verdict, context));

export const approveCommand = (args: Arguments): Promise<number> => answerRequests(args, { approved: true });
export const denyCommand = (args: Arguments): Promise<number> => answerRequests(args, { approved: false });
export const answerCommand = (args: Arguments): Promise<number> =>
  answerRequests(args, { approved: true, answer: args.words.slice(1).join(" ") });

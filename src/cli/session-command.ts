import { currentFolder } from "../config/files.js";
import type { Launch } from "../core/events.js";
import { failed, INTERRUPTED, type RunResult } from "../core/result.js";
import { newRunId } from "../journal/store.js";
import { type Host, hostOf } from "../runtime/context.js";
import { resultOf, Session } from "../runtime/session.js";
import { complete } from "../runtime/start.js";
import { attempt, messageOf } from "../util/errors.js";
import type { Arguments, UsageError } from "./command-line.js";
import { EXIT, stdout } from "./console.js";
import { Interrupts } from "./interrupts.js";
import { describeFault, reportError } from "./report-error.js";
import { launchOf, stdinKind } from "./run-flags.js";
import { FORMATS, Stage } from "./run-output.js";

export interface Setting {
  launch: Launch;
  /** Whether a person is there, and no program waits for a result. */
  canChat: boolean;
  signal: AbortSignal;
  /** Sets up the output, and gives what a session needs. */
  host(isChat: boolean): Promise<Host>;
}

/** A session and the message to start it with, or the result of a run that has nothing left to do. */
type Opened = { session: Session | RunResult; message?: string };

/** A program that asked for JSON gets its result even when the command line is wrong. */
export async function printMisuse({ args, message }: UsageError): Promise<void> {
  const stage = await Stage.open(args, attempt(() => args.choice("format", FORMATS)) ?? "text", false);
  stage.printResult(resultOf(newRunId(), failed("config", message)));
}

/** A program that asked for JSON gets a result even when a fault in odd ends the run, wherever that is thrown. */
async function seeThrough(session: Session, message: string | undefined, stage: Stage, signal: AbortSignal): Promise<RunResult> {
  const printFault = (error: unknown): void => {
    stage.view.settle();
    stage.printResult({ ...session.result, output: null, ...failed("config", describeFault(error)) });
  };
  process.prependOnceListener("uncaughtException", printFault);
  try {
    return await complete(session, message, signal);
  } catch (error) {
    printFault(error);
    throw error;
  } finally {
    process.off("uncaughtException", printFault);
  }
}

/** What `run` and `resume` share: open a session, see it through, and say how it ended. */
export async function conduct(args: Arguments, open: (setting: Setting) => Promise<Opened>): Promise<number> {
  const format = args.choice("format", FORMATS) ?? "text";
  // Before the signals are caught, since --input may wait on a pipe. An error is reported below, like any other.
  const launching = (async () => launchOf(args))();
  const interrupts = new Interrupts();
  const { signal } = interrupts;
  let stage: Stage | undefined;
  let isChat = false;
  const host = async (wantsChat: boolean): Promise<Host> => {
    isChat = wantsChat;
    stage = await Stage.open(args, format, isChat);
    return { ...hostOf(process.env, currentFolder()), onEvent: stage.onEvent, approve: stage.approve };
  };

  let opened: Opened;
  try {
    const canChat = format === "text" && stdinKind() === "terminal" && stdout.isTerminal;
    opened = await open({ launch: await launching, canChat, signal, host });
  } catch (error) {
    stage ??= await Stage.open(args, format, false);
    stage.printResult(resultOf(newRunId(), signal.aborted ? INTERRUPTED : failed("config", messageOf(error))));
    return interrupts.exitCode ?? reportError(error);
  }

  const { session, message } = opened;
  stage ??= await Stage.open(args, format, false);
  if (session instanceof Session && isChat) return (await import("./chat/chat.js")).chat(session, stage, interrupts);
  const result = session instanceof Session ? await seeThrough(session, message, stage, signal) : session;
  const isRecorded = !(session instanceof Session) || session.isRecorded;
  stage.finish(result, {
    canResume: isRecorded,
    hasOutput: session instanceof Session && session.agent.rules.hasOutput === true,
  });
  if (!isRecorded) return EXIT.nothingRan;
  return result.status === "interrupted" ? (interrupts.exitCode ?? EXIT.failed) : EXIT[result.status];
}

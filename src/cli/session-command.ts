import type { AgentDefinition } from "../config/agent-config.js";
import type { RunSettings } from "../core/events.js";
import { failed, INTERRUPTED } from "../core/result.js";
import { buildResult } from "../core/state.js";
import { newRunId } from "../journal/store.js";
import type { StoredRun } from "../journal/stored-run.js";
import type { RuntimeContext } from "../runtime/context.js";
import { notify } from "../runtime/notify.js";
import { Session } from "../runtime/session.js";
import { runToEnd } from "../runtime/start.js";
import { errorMessage } from "../util/errors.js";
import type { Arguments } from "./command-line.js";
import { describeBug, EXIT, reportError, stdout } from "./console.js";
import { Interrupts } from "./interrupts.js";
import type { Message } from "./message.js";
import { createRuntime, readRunSettings, stdinKind } from "./run-flags.js";
import { FORMATS, RunOutput } from "./run-output.js";

export interface CommandContext {
  settings: RunSettings;
  /** Whether a person is there, and no program waits for a result. */
  canChat: boolean;
  signal: AbortSignal;
  /** Names the agent of a new run, whose file may want a notification if the run cannot start. */
  noteAgent(agent: AgentDefinition): void;
  /** Sets up the output, and returns what a session needs. `resumed` is the run that the session continues. */
  connect(isChat: boolean, resumed?: StoredRun): Promise<RuntimeContext>;
}

/** A session and the message to start it with, or a stored run that the command only has to report on. */
export type Opened = { run: Session | StoredRun; exitCode?: number } & Partial<Message>;

/** Opens a session, runs it to its end, and prints the result. Every command that starts or continues a run does this. */
export async function runSessionCommand(args: Arguments, open: (context: CommandContext) => Promise<Opened>): Promise<number> {
  const output = new RunOutput(args.choice("format", FORMATS), args.has("quiet"));
  // The settings are read before signals are caught, since --input may wait on a pipe. An error is reported below.
  const readingSettings = (async () => readRunSettings(args))();
  const interrupts = new Interrupts();
  const { signal } = interrupts;
  let opened: Opened | undefined;
  let agent: AgentDefinition | undefined;
  const noteAgent = (loaded: AgentDefinition): void => {
    agent = loaded;
  };
  const connect: CommandContext["connect"] = (isChat, resumed) => output.connect(createRuntime(args), isChat, resumed);
  try {
    const canChat = output.format === "text" && stdinKind() === "terminal" && stdout.isTerminal;
    opened = await open({ settings: await readingSettings, canChat, signal, noteAgent, connect });
    await opened.requireNoUnreadData?.();
  } catch (error) {
    if (opened?.run instanceof Session) await opened.run.close();
    const result = buildResult(newRunId(), signal.aborted ? INTERRUPTED : failed("config", errorMessage(error)));
    if (agent?.config.notify.length)
      await notify(agent, await connect(output.isChat), { result, signal, envFile: args.text("env-file") });
    output.printResult(result);
    return interrupts.exitCode ?? reportError(error);
  }

  const { run, text, attachments = [], requireNoUnreadData, exitCode = EXIT.done } = opened;
  if (!(run instanceof Session)) {
    output.finish(run, run.result);
    return exitCode;
  }
  if (output.isChat) return (await import("./chat/chat.js")).chat(run, output, interrupts, attachments);
  // A program that asked for JSON gets a result even when a bug in odd ends the run, wherever that is thrown.
  const printBug = (error: unknown): void =>
    output.printResult({ ...run.result, output: null, ...failed("config", describeBug(error)) });
  process.prependOnceListener("uncaughtException", printBug);
  const result = await runToEnd(run.attach(attachments), text, signal, requireNoUnreadData).catch((error: unknown) => {
    printBug(error);
    throw error;
  });
  output.finish(run, result);
  if (!run.isRecorded) return EXIT.nothingRan;
  return result.status === "interrupted" ? (interrupts.exitCode ?? EXIT.failed) : EXIT[result.status];
}

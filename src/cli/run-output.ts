import { JOURNAL_VERSION, MAIN, type RunEvent } from "../core/events.js";
import { failed, type RunResult } from "../core/result.js";
import { buildResult } from "../core/state.js";
import { newRunId } from "../journal/store.js";
import type { StoredRun } from "../journal/stored-run.js";
import type { RuntimeContext } from "../runtime/context.js";
import { Session } from "../runtime/session.js";
import { orUndefined } from "../util/errors.js";
import { plainText } from "../util/plain-text.js";
import { formatWaiting } from "../views/terminal/approvals.js";
import { formatErrorLines, formatOutcomeError, formatUsageLine } from "../views/terminal/outcome.js";
import { TerminalView } from "../views/terminal/view.js";
import type { Keyboard } from "./chat/keyboard.js";
import type { UsageError } from "./command-line.js";
import { printData, stderr, stdout } from "./console.js";
import { stdinKind } from "./run-flags.js";

export const FORMATS = ["text", "json", "jsonl"] as const;

/** These events are shown even with `--quiet`. */
const ALWAYS_SHOWN: RunEvent["type"][] = ["warning", "model.retrying", "model.switched"];

/** Shows a run: its answer goes to standard output, and all else to standard error. A chat has all on standard output. */
export class RunOutput {
  view = new TerminalView(stderr.surface, stderr.paint, { replies: "interim" });
  /** There is a keyboard if a person at a terminal can be asked. */
  keyboard?: Keyboard;
  isChat = false;
  #lastEvent?: RunEvent["type"];
  /** After a bug the run may continue for a moment, but nothing follows its result. */
  #hasResult = false;

  constructor(
    readonly format: (typeof FORMATS)[number] = "text",
    private readonly isQuiet = false,
  ) {}

  /** Takes the terminal, if there is one, and adds the hooks through which a session shows itself and asks. */
  async connect(runtime: RuntimeContext, isChat: boolean, resumed?: StoredRun): Promise<RuntimeContext> {
    const output = isChat ? stdout : stderr;
    const surface = await output.openSurface();
    const showsProgress = isChat || (!this.isQuiet && this.format !== "jsonl");
    // Where both outputs are the terminal, the answer is shown once, as it comes.
    const showsAnswer = isChat || (this.format === "text" && showsProgress && surface.isLive && stdout.isTerminal);
    const replies = surface.isLive ? "stream" : "whole";
    this.view = new TerminalView(surface, output.paint, { replies: showsAnswer ? replies : "interim", isChat });
    for (const { request } of resumed?.unanswered ?? []) this.view.noteRequest(request);
    this.isChat = isChat;
    if (output.isTerminal && stdinKind() === "terminal")
      this.keyboard = new (await import("./chat/keyboard.js")).Keyboard(output);
    return {
      ...runtime,
      onEvent: (event) => this.#show(event, showsProgress),
      onCommandOutput: showsProgress && surface.isLive ? this.view.showCommandOutput : undefined,
      approve: this.keyboard && (await import("./chat/approval.js")).createTerminalApprover(this.keyboard),
      ...(isChat && { conversation: "chat", checkpoints: "also in a copy" }),
    };
  }

  #show(event: RunEvent, showsProgress: boolean): void {
    if (this.#hasResult) return;
    this.#lastEvent = event.type;
    if (this.format === "jsonl") stdout.json(event);
    if (!showsProgress && !ALWAYS_SHOWN.includes(event.type)) return;
    this.view.onEvent(event);
    if (!showsProgress) this.view.flush();
  }

  /** Prints the result for programs. They get one even from a run that could not start or be recorded. */
  printResult(result: RunResult): void {
    if (this.#hasResult) return;
    this.#hasResult = true;
    this.view.flush();
    const stamp = { thread: MAIN, at: Date.now() };
    if (this.format === "json") stdout.json(result);
    if (this.format !== "jsonl" || this.#lastEvent === "run.ended") return;
    if (!this.#lastEvent) stdout.json({ type: "run.started", version: JOURNAL_VERSION, id: result.id, ...stamp });
    stdout.json({ type: "run.ended", result, ...stamp });
  }

  /** Prints how a run has ended, and what the person can do next. */
  finish(run: Session | StoredRun, result: RunResult): void {
    const { paint } = stderr;
    const { id, status, error, turns, usage } = result;
    const session = run instanceof Session ? run : undefined;
    this.printResult(result);
    if (this.format === "text" && status === "done") this.#printAnswer(result, session?.agent.settings.hasOutput);
    // The reader stopped the run by closing the pipe, so there is nothing to report.
    if (stdout.closed.signal.aborted && status === "interrupted") return;
    if (!this.isQuiet && this.#lastEvent && (turns || usage.input)) stderr.lines(["", paint.dim(formatUsageLine(result))]);
    stderr.lines(formatOutcomeError(result, paint));
    if (error && (!session || session.isRecorded)) stderr.lines(formatErrorLines(`odd resume ${id}`, paint, "To continue:"));
    if (status === "done" && session?.hasDueActions) stderr.lines([`To send the actions: odd resume ${id}`]);
    if (status === "waiting") stderr.lines(formatWaiting(id, run.unanswered, paint));
  }

  /** `hasOutput` is needed because a schema may allow null as the output. */
  #printAnswer({ text, output }: RunResult, hasOutput = false): void {
    const answer = stdout.isTerminal ? plainText(text) : text;
    if (hasOutput || output !== null) stdout.json(output, stdout.isTerminal ? 2 : undefined);
    else if (!this.view.hasShownAnswer) printData(answer.endsWith("\n") ? answer : `${answer}\n`);
  }
}

/** A program that asked for JSON gets its result even when the command line is wrong. */
export function printUsageError({ args, message }: UsageError): void {
  const output = new RunOutput(orUndefined(() => args.choice("format", FORMATS)));
  output.printResult(buildResult(newRunId(), failed("config", message)));
}

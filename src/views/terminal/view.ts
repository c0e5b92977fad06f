import type { ApprovalRequest } from "../../core/approval.js";
import { type EventOf, MAIN, type RunEvent } from "../../core/events.js";
import { getText, getToolCalls } from "../../core/messages.js";
import { formatDuration } from "../../util/duration.js";
import { firstLine, oneLine, plainText } from "../../util/plain-text.js";
import { describeDecision, summarizeRequest } from "../approvals.js";
import { describeAttachment } from "../attachments.js";
import { excerpt, formatOutcome } from "../calls.js";
import { formatTokens } from "../format.js";
import { describeUserChange } from "../user-changes.js";
import { formatActionEnding, formatHeldAction } from "./actions.js";
import { CallPrinter, indent } from "./call-printer.js";
import { renderLiveLines } from "./live-lines.js";
import type { Paint } from "./paint.js";
import { getNote, ReplyLines, replyLines } from "./reply.js";
import { type StepEvent, StepLines } from "./steps.js";
import type { Surface } from "./surface.js";
import { ThreadPrinter } from "./thread-printer.js";

const WAITING_FOR = { reply: "Waiting for", summary: "Summarising with", check: "Checking:" };
/** These events come in the middle of a wait, and do not end it. */
const KEEPS_WAITING: RunEvent["type"][] = ["model.delta", "warning", "steering.queued", "host.allowed"];
/** The person has asked for this output, so they see more of it than of a call's. */
const USER_LINES = 200;
/** This matches the host in the sandbox's refusal. */
const REFUSED_HOST = /add "([^"]+)" to sandbox\.network/;

interface ViewOptions {
  /** `stream` shows replies as they arrive, `whole` when they are complete. `interim` leaves out the final answer. */
  replies: "stream" | "whole" | "interim";
  /** Also print the user's messages, as when a stored run is shown. */
  showsRequests?: boolean;
  /** Whether the person can type the chat's commands. */
  isChat?: boolean;
}

/** Prints a run's events, live or from a journal. */
export class TerminalView {
  hasShownAnswer = false;
  #reply?: ReplyLines;
  #steps?: StepLines;
  #shownWarnings: readonly string[] = [];
  #commandOutput = "";
  /** The steering that the model has not been given yet. */
  readonly #steering: string[] = [];
  readonly #printer: ThreadPrinter;
  readonly #calls: CallPrinter;
  readonly #requests = new Map<string, string>();
  readonly #waits = new Map<string, string>();

  constructor(
    private readonly surface: Surface,
    private readonly paint: Paint,
    private readonly options: ViewOptions,
  ) {
    this.#printer = new ThreadPrinter(surface, paint);
    this.#calls = new CallPrinter(this.#printer, paint, this.#waits);
  }

  readonly onEvent = (event: RunEvent): void => {
    if (!KEEPS_WAITING.includes(event.type)) this.#waits.delete(event.thread);
    this.#handle(event);
    this.#showLive();
  };

  readonly showCommandOutput = (text = ""): void => {
    this.#commandOutput = text;
    this.#showLive();
  };

  /** Shows a spinner for work that has no event yet. */
  showWait(label: string): void {
    this.#waits.set(MAIN, label);
    this.#showLive();
  }

  #showLive(): void {
    const waits = [...this.#waits.values()];
    const waitingFor = waits.length > 1 ? `${waits.at(-1)} (and ${waits.length - 1} more)` : waits[0];
    const hasMore = waitingFor && (this.#commandOutput || this.#steering.length);
    this.surface.show(hasMore ? () => this.#renderLive() : this.#reply?.preview, waitingFor);
  }

  #renderLive(): string[] {
    const reply = this.#reply?.preview() ?? [];
    const lines = renderLiveLines(this.#commandOutput, this.#steering, this.paint, this.surface.columns);
    return [reply, lines].flat();
  }

  skipWarnings(warnings: readonly string[]): void {
    this.#shownWarnings = warnings;
  }

  /** Lets the line of a decision name what was asked, also if that was before a resume. */
  noteRequest(request: ApprovalRequest): void {
    this.#requests.set(request.id, summarizeRequest(request));
  }

  /** Prints the rest of the reply and removes the spinner, when a turn ends or is interrupted. */
  flush(): void {
    this.#endReply();
    this.#waits.clear();
    this.#printer.endGroup();
    this.surface.show(undefined, undefined);
  }

  #handle(event: RunEvent): void {
    const { paint } = this;
    const { thread } = event;
    const note = (text: string, colour = paint.yellow): void =>
      this.#printer.print(thread, plainText(text).split("\n").map(colour));
    switch (event.type) {
      case "agent.started":
      case "workflow.started":
        this.#printer.nameThread(thread, event.agent);
        return;
      case "step.started":
      case "step.repeated":
      case "step.ended":
        this.#showStep(event);
        return;
      case "workflow.ended":
        // A live run prints its result by itself, after an empty line.
        if (thread === MAIN)
          this.#printer.print(thread, this.options.showsRequests ? replyLines(event.text, paint, this.surface.columns) : [""]);
        return;
      case "steering.queued":
        this.#steering.push(event.text);
        return;
      case "steering.delivered":
        if (thread === MAIN) this.#printSteering();
        return;
      case "steering.withdrawn":
        this.#steering.length = 0;
        return;
      case "user.ran": {
        const heading = this.options.showsRequests ? formatRequest(`!${event.command}`, paint) : [];
        this.#printer.print(thread, [
          ...heading,
          ...indent(formatOutcome("shell", event, paint, this.surface.columns - 4, USER_LINES), paint),
        ]);
        return;
      }
      case "user.message":
        if (thread === MAIN) this.#printSteering();
        if (this.options.showsRequests && thread === MAIN) this.#printer.print(thread, formatRequest(event.text, paint));
        for (const file of event.attachments ?? []) this.#printer.print(thread, [paint.dim(`+ ${describeAttachment(file)}`)]);
        return;
      case "work.started":
        this.#waits.set(thread, `${WAITING_FOR[event.work]} ${oneLine(event.label)}`);
        if (event.work === "check")
          this.#printer.printCall(thread, [`${paint.blue("●")} ${paint.bold("check")} ${oneLine(event.label)}`]);
        return;
      case "model.delta":
        this.#stream(event);
        return;
      case "model.replied":
        this.#showReply(event);
        return;
      case "model.retrying": {
        const wait = `Retry ${event.attempt} of ${event.retries} in ${formatDuration(event.waitMs)}.`;
        note(`${this.#eraseReply(thread)}${firstLine(event.error.message)} ${wait}`);
        this.#waits.set(thread, `${WAITING_FOR.reply} ${oneLine(event.model)}`);
        return;
      }
      case "model.switched":
        note(`${this.#eraseReply(thread)}${firstLine(event.error.message)} Continuing with ${event.to}.`);
        return;
      case "model.failed":
        if (this.#eraseReply(thread)) note("The reply above was dropped.");
        return;
      case "approval.requested":
        this.noteRequest(event.request);
        return;
      case "approval.decided":
        this.#showDecision(event);
        return;
      case "action.prepared":
        if (event.isHeld) this.#printer.printCall(thread, formatHeldAction(event, paint));
        return;
      case "action.started":
        this.#waits.set(thread, `Sending ${oneLine(event.name)}`);
        return;
      case "action.ended":
        this.#printer.printCall(thread, formatActionEnding(event, paint));
        return;
      case "tool.started":
        this.#calls.start(event);
        return;
      case "tool.ended":
        this.#calls.end(event);
        this.#offerHost(event);
        return;
      case "context.compacted":
        note(`Compacted the context, which held ${formatTokens(event.tokensBefore)} tokens.`, paint.magenta);
        return;
      case "model.selected":
      case "host.allowed":
      case "context.cleared":
        if (this.options.showsRequests) this.#printer.print(thread, ["", paint.magenta(oneLine(describeUserChange(event)))]);
        return;
      case "review.failed":
        this.#printer.printCall(thread, [
          `${paint.yellow("↩")} ${paint.bold("odd")} sent this back to the model:`,
          ...indent(excerpt(event.feedback, 12, 300).map(paint.yellow), paint),
        ]);
        return;
      case "warning":
        if (!this.#shownWarnings.includes(event.message)) note(`warning: ${event.message}`);
        return;
    }
  }

  #printSteering(): void {
    for (const text of this.#steering.splice(0)) this.#printer.print(MAIN, formatRequest(text, this.paint));
  }

  #offerHost({ thread, result }: EventOf<"tool.ended">): void {
    const host = this.options.isChat && REFUSED_HOST.exec(`${result.hint} ${result.error}`)?.[1];
    if (host)
      this.#printer.printCall(
        thread,
        indent([this.paint.yellow(`To allow it for this run only, type: /allow ${oneLine(host)}`)], this.paint),
      );
  }

  #showStep(event: StepEvent): void {
    this.#steps ??= new StepLines(this.paint);
    const lines = this.#steps.format(event, this.#printer.getWidth(event.thread));
    const wait = this.#steps.describeWait(event);
    if (wait) this.#waits.set(event.position, wait);
    else this.#waits.delete(event.position);
    if (lines.length) this.#printer.printCall(event.thread, lines);
  }

  #stream({ thread, delta }: EventOf<"model.delta">): void {
    this.#waits.set(thread, delta.type === "thinking" ? "Thinking" : "Writing");
    if (thread !== MAIN || this.options.replies !== "stream") return;
    if (!this.#reply) this.surface.mark();
    this.#reply ??= new ReplyLines(this.paint, this.surface);
    this.#printer.print(thread, this.#reply.push(delta));
  }

  #showReply({ thread, message }: EventOf<"model.replied">): void {
    const isAnswer = !getToolCalls(message).length;
    // A stream has already shown the thinking that holds the note.
    const text = getText(message) || (isAnswer || this.options.replies === "stream" ? "" : getNote(message));
    const isShownElsewhere =
      thread === MAIN ? this.#reply?.hasText || (isAnswer && this.options.replies === "interim") : isAnswer;
    if (thread === MAIN) this.#endReply();
    if (thread === MAIN) this.hasShownAnswer = isAnswer && this.options.replies !== "interim";
    if (isShownElsewhere) return;
    const lines = replyLines(text, this.paint, this.#printer.getWidth(thread));
    this.#printer.print(thread, thread === MAIN ? lines : lines.slice(1));
  }

  #endReply(): void {
    this.#printer.print(MAIN, this.#reply?.flush() ?? []);
    this.#reply = undefined;
  }

  /** Erases the partial reply. Returns a notice if it has scrolled off the screen. */
  #eraseReply(thread: string): string {
    if (thread !== MAIN || !this.#reply) return "";
    this.#reply = undefined;
    return this.surface.eraseToMark() ? "" : "The reply above was dropped. ";
  }

  /** While a run is watched, the answers that no person gave would only repeat its flags. */
  #showDecision(event: EventOf<"approval.decided">): void {
    if (!this.options.showsRequests && (event.unattended || event.by === "--yes")) return;
    // In a chat the person has just answered, or has said "always", and the call's own line follows.
    if (this.options.isChat && event.approved) return;
    const mark = event.approved ? this.paint.green("✔") : this.paint.red("✘");
    const subject = this.#requests.get(event.requestId) ?? oneLine(event.requestId);
    this.#printer.printCall(event.thread, [`${mark} ${subject} ${this.paint.dim(`· ${describeDecision(event)}`)}`]);
  }
}

export function formatRequest(text: string, paint: Paint): string[] {
  return ["", ...excerpt(text, 20, 500).map((line) => paint.bold(`› ${line}`))];
}

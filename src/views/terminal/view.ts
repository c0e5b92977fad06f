import { getAccess, IMPLIED_TOOLS } from "../../catalog/tools.js";
import type { ApprovalRequest } from "../../core/approval.js";
import { type EventOf, MAIN, type RunEvent } from "../../core/events.js";
import { getText, getToolCalls } from "../../core/messages.js";
import { hasFailed } from "../../core/tool.js";
import { formatDuration } from "../../util/duration.js";
import { oneLine, plainText } from "../../util/plain-text.js";
import { describeDecision, summarizeRequest } from "../approvals.js";
import { describeAttachment } from "../attachments.js";
import { describeSubject, excerpt, formatOutcome, summarizeResult } from "../calls.js";
import { formatTokens } from "../format.js";
import { describeUserChange } from "../user-changes.js";
import type { Paint } from "./paint.js";
import { ReplyLines, replyLines } from "./reply.js";
import { type StepEvent, StepLines } from "./steps.js";
import type { Surface } from "./surface.js";
import { measureWidth, truncateToWidth } from "./width.js";

const WAITING_FOR = { reply: "Waiting for", summary: "Summarising with", check: "Checking:" };

/** A quick call gets a line only when it ends. */
function isQuick(tool: string): boolean {
  const access = getAccess(tool);
  return access ? access !== "command" && access !== "network" : tool !== "delegate" && IMPLIED_TOOLS.includes(tool);
}

export interface ViewOptions {
  /** `stream` shows replies as they arrive, `whole` when they are complete. `interim` leaves out the final answer. */
  replies: "stream" | "whole" | "interim";
  /** Also print the user's messages, as when a stored run is shown. */
  showsRequests?: boolean;
}

/** Prints a run's events, live or from a journal. */
export class TerminalView {
  hasShownAnswer = false;
  #reply?: ReplyLines;
  #steps?: StepLines;
  /** The call whose heading was the last thing printed. */
  #lastHeading?: string;
  #lastWasCall = false;
  #shownWarnings: readonly string[] = [];
  readonly #agents = new Map<string, string>();
  readonly #calls = new Map<string, EventOf<"tool.started">>();
  readonly #requests = new Map<string, string>();
  readonly #waits = new Map<string, string>();

  constructor(
    private readonly surface: Surface,
    private readonly paint: Paint,
    private readonly options: ViewOptions,
  ) {}

  readonly onEvent = (event: RunEvent): void => {
    if (event.type !== "model.delta" && event.type !== "warning") this.#waits.delete(event.thread);
    this.#handle(event);
    const waits = [...this.#waits.values()];
    const waitingFor = waits.length > 1 ? `${waits.at(-1)} (and ${waits.length - 1} more)` : waits[0];
    this.surface.show(this.#reply?.preview, waitingFor);
  };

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
    this.#lastWasCall = false;
    this.surface.show(undefined, undefined);
  }

  #handle(event: RunEvent): void {
    const { paint } = this;
    const { thread } = event;
    const note = (text: string, colour = paint.yellow): void => this.#print(thread, plainText(text).split("\n").map(colour));
    switch (event.type) {
      case "agent.started":
      case "workflow.started":
        this.#agents.set(thread, event.agent);
        return;
      case "step.started":
      case "step.repeated":
      case "step.ended":
        this.#showStep(event);
        return;
      case "workflow.ended":
        // A live run prints its result by itself, after an empty line.
        if (thread === MAIN)
          this.#print(thread, this.options.showsRequests ? replyLines(event.text, paint, this.surface.columns) : [""]);
        return;
      case "user.message":
        if (this.options.showsRequests && thread === MAIN) this.#print(thread, formatRequest(event.text, paint));
        for (const file of event.attachments ?? []) this.#print(thread, [paint.dim(`+ ${describeAttachment(file)}`)]);
        return;
      case "work.started":
        this.#waits.set(thread, `${WAITING_FOR[event.work]} ${oneLine(event.label)}`);
        if (event.work === "check")
          this.#printCall(thread, [`${paint.blue("●")} ${paint.bold("check")} ${oneLine(event.label)}`]);
        return;
      case "model.delta":
        this.#stream(event);
        return;
      case "model.replied":
        this.#showReply(event);
        return;
      case "model.retrying": {
        const wait = `Retry ${event.attempt} of ${event.retries} in ${formatDuration(event.waitMs)}.`;
        note(`${this.#eraseReply(thread)}${event.error.message.split("\n")[0]} ${wait}`);
        this.#waits.set(thread, `${WAITING_FOR.reply} ${oneLine(event.model)}`);
        return;
      }
      case "model.switched":
        note(`${this.#eraseReply(thread)}${event.error.message.split("\n")[0]} Continuing with ${event.to}.`);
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
      case "tool.started":
        this.#startCall(event);
        return;
      case "tool.ended":
        this.#endCall(event);
        return;
      case "context.compacted":
        note(`Compacted the context, which held ${formatTokens(event.tokensBefore)} tokens.`, paint.magenta);
        return;
      case "model.selected":
      case "context.cleared":
        if (this.options.showsRequests) this.#print(thread, ["", paint.magenta(oneLine(describeUserChange(event)))]);
        return;
      case "review.failed":
        this.#printCall(thread, [
          `${paint.yellow("↩")} ${paint.bold("odd")} sent this back to the model:`,
          ...indent(excerpt(event.feedback, 12, 300).map(paint.yellow), paint),
        ]);
        return;
      case "warning":
        if (!this.#shownWarnings.includes(event.message)) note(`warning: ${event.message}`);
        return;
    }
  }

  #showStep(event: StepEvent): void {
    this.#steps ??= new StepLines(this.paint);
    const lines = this.#steps.format(event, this.#getWidth(event.thread));
    const wait = this.#steps.describeWait(event);
    if (wait) this.#waits.set(event.position, wait);
    else this.#waits.delete(event.position);
    if (lines.length) this.#printCall(event.thread, lines);
  }

  #stream({ thread, delta }: EventOf<"model.delta">): void {
    this.#waits.set(thread, delta.type === "thinking" ? "Thinking" : "Writing");
    if (thread !== MAIN || this.options.replies !== "stream") return;
    if (!this.#reply) this.surface.mark();
    this.#reply ??= new ReplyLines(this.paint, this.surface);
    this.#print(thread, this.#reply.push(delta));
  }

  #showReply({ thread, message }: EventOf<"model.replied">): void {
    const isAnswer = !getToolCalls(message).length;
    const isShownElsewhere =
      thread === MAIN ? this.#reply?.hasText || (isAnswer && this.options.replies === "interim") : isAnswer;
    if (thread === MAIN) this.#endReply();
    if (thread === MAIN) this.hasShownAnswer = isAnswer && this.options.replies !== "interim";
    if (isShownElsewhere) return;
    const lines = replyLines(getText(message), this.paint, this.#getWidth(thread));
    this.#print(thread, thread === MAIN ? lines : lines.slice(1));
  }

  #endReply(): void {
    this.#print(MAIN, this.#reply?.flush() ?? []);
    this.#reply = undefined;
  }

  /** Erases the partial reply. Returns a notice if it has scrolled off the screen. */
  #eraseReply(thread: string): string {
    if (thread !== MAIN || !this.#reply) return "";
    this.#reply = undefined;
    return this.surface.eraseToMark() ? "" : "The reply above was dropped. ";
  }

  #formatHeading({ call, thread }: EventOf<"tool.started">, dot: string, after = ""): string {
    const width = Math.max(20, this.#getWidth(thread) - 4 - measureWidth(call.name + after));
    const subject = truncateToWidth(oneLine(describeSubject(call.name, call.arguments)), width);
    return [dot, this.paint.bold(oneLine(call.name)), subject, after && this.paint.dim(after)].filter(Boolean).join(" ");
  }

  /** While a run is watched, the answers that no person gave would only repeat its flags. */
  #showDecision(event: EventOf<"approval.decided">): void {
    if (!this.options.showsRequests && (event.unattended || event.by === "--yes")) return;
    const mark = event.approved ? this.paint.green("✔") : this.paint.red("✘");
    const subject = this.#requests.get(event.requestId) ?? oneLine(event.requestId);
    this.#printCall(event.thread, [`${mark} ${subject} ${this.paint.dim(`· ${describeDecision(event)}`)}`]);
  }

  #startCall(event: EventOf<"tool.started">): void {
    const { thread, call } = event;
    const key = `${thread} ${call.id}`;
    this.#calls.set(key, event);
    if (call.name !== "delegate") this.#waits.set(key, `Running ${oneLine(call.name)}`);
    if (isQuick(call.name)) return;
    this.#printCall(thread, [this.#formatHeading(event, this.paint.blue("●"))]);
    this.#lastHeading = key;
  }

  #endCall(event: EventOf<"tool.ended">): void {
    const { paint } = this;
    const { thread, callId, name, result } = event;
    const key = `${thread} ${callId}`;
    const start = this.#calls.get(key) ?? { ...event, type: "tool.started", call: { id: callId, name, arguments: {} } };
    this.#calls.delete(key);
    this.#waits.delete(key);
    const summary = summarizeResult(name, result);
    const lines = formatOutcome(name, event, paint, Math.max(20, this.#getWidth(thread) - 4));
    const hasHeading = this.#lastHeading === key;
    const dot = (hasFailed(result) ? paint.red : paint.blue)(isQuick(name) ? "●" : "↳");
    const heading = hasHeading ? [] : [this.#formatHeading(start, dot, summary && `· ${summary}`)];
    this.#printCall(thread, [...heading, ...indent(hasHeading && summary ? [paint.dim(summary), ...lines] : lines, paint)]);
  }

  #printCall(thread: string, lines: string[]): void {
    this.#print(thread, this.#lastWasCall || thread !== MAIN ? lines : ["", ...lines]);
    this.#lastWasCall = true;
  }

  /** A sub-agent's lines start with its name and the position of its call, since several may run at once. */
  #buildMargin(thread: string): string {
    if (thread === MAIN) return "";
    return `  ${truncateToWidth(oneLine(this.#agents.get(thread) ?? ""), 12)} ${oneLine(thread.slice(MAIN.length + 1))} ┆ `;
  }

  #getWidth(thread: string): number {
    return this.surface.columns - measureWidth(this.#buildMargin(thread));
  }

  #print(thread: string, lines: string[]): void {
    if (!lines.length) return;
    const margin = thread === MAIN ? "" : this.paint.magenta(this.#buildMargin(thread));
    this.surface.print(lines.map((line) => margin + line));
    this.#lastHeading = undefined;
    if (thread === MAIN) this.#lastWasCall = false;
  }
}

const indent = (lines: string[], paint: Paint): string[] => lines.map((line) => `  ${paint.dim("│")} ${line}`);

export function formatRequest(text: string, paint: Paint): string[] {
  return ["", ...excerpt(text, 20, 500).map((line) => paint.bold(`› ${line}`))];
}

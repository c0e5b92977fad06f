import type { ApprovalRequest } from "../../core/approval.js";
import { type EventOf, MAIN, type RunEvent } from "../../core/events.js";
import { getText, getToolCalls } from "../../core/messages.js";
import { formatDuration } from "../../util/duration.js";
import { firstLine, oneLine, plainText } from "../../util/plain-text.js";
import { describeDecision, describeUserChange, summarizeRequest } from "../approvals.js";
import { describeAttachment } from "../attachments.js";
import { IN_PASSING } from "../calls.js";
import { formatTokens } from "../format.js";
import { formatActionEnding, formatHeldAction } from "./actions.js";
import { excerpt, formatCallEnd, formatCallStart, formatOutcome, listLiveOutput } from "./calls.js";
import { indent, type Paint } from "./paint.js";
import { getNote, ReplyLines, replyLines } from "./reply.js";
import { StepLines } from "./steps.js";
import type { Surface } from "./surface.js";
import { measureWidth, truncateToWidth } from "./width.js";

const WAITING_FOR = { reply: "Waiting for", summary: "Summarising with", check: "Checking:" };
/** The lines of these events stand together, with an empty line before each such group. */
const GROUPED = /^(tool|step|work|review|approval|action)\./;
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
  /** The view skips these warnings, since the person has seen them. */
  shownWarnings: readonly string[] = [];
  #reply?: ReplyLines;
  #commandOutput = "";
  #isInGroup = false;
  #lastPrinted?: RunEvent;
  readonly #steps: StepLines;
  /** The steering that the model has not been given yet. */
  readonly #steering: string[] = [];
  readonly #agents = new Map<string, string>();
  readonly #calls = new Map<string, EventOf<"tool.started">>();
  readonly #requests = new Map<string, string>();
  /** What the spinner says for each thread, call and step that is at work. */
  readonly #waits = new Map<string, string>();

  constructor(
    private readonly surface: Surface,
    private readonly paint: Paint,
    private readonly options: ViewOptions,
  ) {
    this.#steps = new StepLines(paint);
  }

  readonly onEvent = (event: RunEvent): void => {
    const { type, thread } = event;
    if (type === "agent.started" || type === "workflow.started") this.#agents.set(thread, event.agent);
    if (type === "approval.requested") this.noteRequest(event.request);
    if (type === "steering.queued") this.#steering.push(event.text);
    if (type === "steering.withdrawn") this.#steering.length = 0;
    this.#updateWaits(event);
    const margin = this.#buildMargin(thread);
    const lines = this.#format(event, this.surface.columns - measureWidth(margin));
    if (lines.length) {
      const isGrouped = GROUPED.test(type);
      if (thread === MAIN) this.surface.print(isGrouped && !this.#isInGroup ? ["", ...lines] : lines);
      else this.surface.print(lines.map((line) => this.paint.magenta(margin) + line));
      if (thread === MAIN || isGrouped) this.#isInGroup = isGrouped;
      this.#lastPrinted = event;
    }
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

  /** Lets the line of a decision name what was asked, also if that was before a resume. */
  noteRequest(request: ApprovalRequest): void {
    this.#requests.set(request.id, summarizeRequest(request));
  }

  /** Prints the rest of the reply and removes the spinner, when a turn ends or is interrupted. */
  flush(): void {
    this.surface.print(this.#endReply());
    this.#waits.clear();
    this.#isInGroup = false;
    this.surface.show();
  }

  /** A sub-agent's lines start with its name and the position of its call, since several may run at once. */
  #buildMargin(thread: string): string {
    if (thread === MAIN) return "";
    return `  ${truncateToWidth(oneLine(this.#agents.get(thread) ?? ""), 12)} ${oneLine(thread.slice(MAIN.length + 1))} ┆ `;
  }

  #updateWaits(event: RunEvent): void {
    const { type, thread } = event;
    const wait = (label: string, key = thread): unknown => this.#waits.set(key, oneLine(label));
    if (type === "model.delta") return void wait(event.delta.type === "thinking" ? "Thinking" : "Writing");
    if (!IN_PASSING.includes(type)) this.#waits.delete(thread);
    if (type === "work.started") wait(`${WAITING_FOR[event.work]} ${event.label}`);
    if (type === "model.retrying") wait(`${WAITING_FOR.reply} ${event.model}`);
    if (type === "action.started") wait(`Sending ${event.name}`);
    // A sub-agent reports by itself what it waits for, in a call and in a step.
    if (type === "tool.started" && event.call.name !== "delegate")
      wait(`Running ${event.call.name}`, `${thread} ${event.call.id}`);
    if (type === "step.started" && event.kind === "run" && !event.items)
      wait(`Running ${this.#steps.name(event)}`, event.position);
    if (type === "tool.ended") this.#waits.delete(`${thread} ${event.callId}`);
    if (type === "step.ended") this.#waits.delete(event.position);
  }

  /** Above the spinner stand the partial reply, the last lines of a running command, and the steering that is queued. */
  #showLive(): void {
    const { paint, surface } = this;
    const waits = [...this.#waits.values()];
    if (!waits.length) return void surface.show(this.#reply?.preview);
    const fit = (line: string): string => paint.dim(truncateToWidth(oneLine(line), surface.columns - 5));
    const preview = (): string[] => [
      ...(this.#reply?.preview() ?? []),
      ...indent(listLiveOutput(this.#commandOutput).map(fit), paint.dim),
      ...this.#steering.map((text) => fit(`queued › ${text}`)),
    ];
    surface.show(preview, waits.length > 1 ? `${waits.at(-1)} (and ${waits.length - 1} more)` : waits[0]);
  }

  #format(event: RunEvent, width: number): string[] {
    const { paint } = this;
    const { thread } = event;
    const { showsRequests } = this.options;
    const note = (text: string, colour = paint.yellow): string[] => plainText(text).split("\n").map(colour);
    switch (event.type) {
      case "step.started":
      case "step.repeated":
      case "step.ended":
        return this.#steps.format(event, width);
      case "workflow.ended":
        if (thread !== MAIN) return [];
        // A live run prints its result by itself, after an empty line.
        return showsRequests ? replyLines(event.text, paint, width) : [""];
      case "steering.delivered":
      case "user.message":
        return this.#formatMessages(event);
      case "user.ran": {
        const lines = formatOutcome("shell", event, paint, width - 4, USER_LINES);
        return showsRequests ? [...formatRequest(`!${event.command}`, paint), ...lines] : lines;
      }
      case "work.started":
        return event.work === "check" ? [`${paint.blue("●")} ${paint.bold("check")} ${oneLine(event.label)}`] : [];
      case "model.delta":
        if (thread !== MAIN || this.options.replies !== "stream") return [];
        if (!this.#reply) this.surface.mark();
        this.#reply ??= new ReplyLines(paint, this.surface);
        return this.#reply.push(event.delta);
      case "model.replied":
        return this.#formatReply(event, width);
      case "model.retrying": {
        const wait = `Retry ${event.attempt} of ${event.retries} in ${formatDuration(event.waitMs)}.`;
        return note(`${this.#eraseReply(thread)}${firstLine(event.error.message)} ${wait}`);
      }
      case "model.switched":
        return note(`${this.#eraseReply(thread)}${firstLine(event.error.message)} Continuing with ${event.to}.`);
      case "model.failed":
        return this.#eraseReply(thread) ? note("The reply above was dropped.") : [];
      case "approval.decided":
        return this.#formatDecision(event);
      case "action.prepared":
        return event.isHeld ? formatHeldAction(event, paint) : [];
      case "action.ended":
        return formatActionEnding(event, paint);
      case "tool.started":
        this.#calls.set(`${thread} ${event.call.id}`, event);
        return formatCallStart(event.call, paint, width);
      case "tool.ended":
        return this.#formatResult(event, width);
      case "context.compacted":
        return note(`Compacted the context, which held ${formatTokens(event.tokensBefore)} tokens.`, paint.magenta);
      case "model.selected":
      case "host.allowed":
      case "context.cleared":
        return showsRequests ? ["", paint.magenta(oneLine(describeUserChange(event)))] : [];
      case "review.failed": {
        const feedback = indent(excerpt(event.feedback, 12, 300).map(paint.yellow), paint.dim);
        return [`${paint.yellow("↩")} ${paint.bold("odd")} sent this back to the model:`, ...feedback];
      }
      case "warning":
        return this.shownWarnings.includes(event.message) ? [] : note(`warning: ${event.message}`);
      default:
        return [];
    }
  }

  /** Steering is printed when the model gets it, which may be together with the next message. */
  #formatMessages(event: EventOf<"user.message" | "steering.delivered">): string[] {
    const message = event.type === "user.message" ? event : undefined;
    const files = message?.attachments?.map((file) => this.paint.dim(`+ ${describeAttachment(file)}`)) ?? [];
    if (event.thread !== MAIN) return files;
    const texts = [...this.#steering.splice(0), ...(message && this.options.showsRequests ? [message.text] : [])];
    return [...texts.flatMap((text) => formatRequest(text, this.paint)), ...files];
  }

  #formatResult(event: EventOf<"tool.ended">, width: number): string[] {
    const { paint } = this;
    const { thread, callId: id, name, result } = event;
    const start = this.#calls.get(`${thread} ${id}`);
    this.#calls.delete(`${thread} ${id}`);
    const hasHeading = start !== undefined && start === this.#lastPrinted;
    const lines = formatCallEnd(hasHeading ? undefined : (start?.call ?? { id, name, arguments: {} }), event, paint, width);
    const host = this.options.isChat && REFUSED_HOST.exec(`${result.hint} ${result.error}`)?.[1];
    if (host) lines.push(...indent([paint.yellow(`To allow it for this run only, type: /allow ${oneLine(host)}`)], paint.dim));
    return lines;
  }

  #formatReply({ thread, message }: EventOf<"model.replied">, width: number): string[] {
    const { replies } = this.options;
    const isAnswer = !getToolCalls(message).length;
    // A stream has already shown the thinking that holds the note.
    const text = getText(message) || (isAnswer || replies === "stream" ? "" : getNote(message));
    // A sub-agent's answer is shown as the result of its call.
    if (thread !== MAIN) return isAnswer ? [] : replyLines(text, this.paint, width).slice(1);
    this.hasShownAnswer = isAnswer && replies !== "interim";
    const isShownElsewhere = this.#reply?.hasText || (isAnswer && replies === "interim");
    return [...this.#endReply(), ...(isShownElsewhere ? [] : replyLines(text, this.paint, width))];
  }

  #endReply(): string[] {
    const lines = this.#reply?.flush() ?? [];
    this.#reply = undefined;
    return lines;
  }

  /** Erases the partial reply. Returns a notice if it has scrolled off the screen. */
  #eraseReply(thread: string): string {
    if (thread !== MAIN || !this.#reply) return "";
    this.#reply = undefined;
    return this.surface.eraseToMark() ? "" : "The reply above was dropped. ";
  }

  #formatDecision(event: EventOf<"approval.decided">): string[] {
    // While a run is watched, the answers that no person gave would only repeat its flags.
    if (!this.options.showsRequests && (event.unattended || event.by === "--yes")) return [];
    // In a chat the person has just answered, or has said "always", and the call's own line follows.
    if (this.options.isChat && event.approved) return [];
    const mark = event.approved ? this.paint.green("✔") : this.paint.red("✘");
    const subject = this.#requests.get(event.requestId) ?? oneLine(event.requestId);
    return [`${mark} ${subject} ${this.paint.dim(`· ${describeDecision(event)}`)}`];
  }
}

export function formatRequest(text: string, paint: Paint): string[] {
  return ["", ...excerpt(text, 20, 500).map((line) => paint.bold(`› ${line}`))];
}

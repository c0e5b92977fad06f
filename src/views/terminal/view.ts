import { getAccess, IMPLIED_TOOLS } from "../../catalog/tools.js";
import { type EventOf, MAIN, type RunEvent } from "../../core/events.js";
import { getText, getToolCalls } from "../../core/messages.js";
import { hasFailed } from "../../core/tool.js";
import { formatDuration } from "../../util/duration.js";
import { oneLine, plainText, shorten } from "../../util/plain-text.js";
import { describeSubject, excerpt, outcomeLines, summarizeResult } from "../calls.js";
import { formatTokens } from "../format.js";
import type { Paint } from "./paint.js";
import { ReplyLines, replyLines } from "./reply.js";
import type { Surface } from "./surface.js";

const WAITING_FOR = { reply: "Waiting for", summary: "Summarising with", check: "Checking:" };

/** Whether a call is over too soon to be worth a line when it starts. */
function isQuick(tool: string): boolean {
  const access = getAccess(tool);
  return access ? access !== "command" && access !== "network" : tool !== "delegate" && IMPLIED_TOOLS.includes(tool);
}

export interface ViewOptions {
  /** `stream` shows replies as they come, `whole` once they are in, and `interim` leaves out the answer, which goes elsewhere. */
  replies: "stream" | "whole" | "interim";
  /** For a run that is told afterwards: the user's messages are not on the screen already. */
  showsRequests?: boolean;
}

/** A run as people read it: a function of its events, live or from a journal. */
export class TerminalView {
  hasShownAnswer = false;
  #reply?: ReplyLines;
  /** The call whose heading was the last thing printed. */
  #headed?: string;
  #lastWasCall = false;
  #said: readonly string[] = [];
  readonly #agents = new Map<string, string>();
  readonly #calls = new Map<string, EventOf<"tool.started">>();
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
    this.surface.show(this.#reply?.growing, waitingFor);
  };

  alreadySaid(warnings: readonly string[]): void {
    this.#said = warnings;
  }

  /** Leaves nothing moving, for when a turn has ended or been stopped. */
  settle(): void {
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
        this.#agents.set(thread, event.agent);
        return;
      case "user.message":
        if (this.options.showsRequests && thread === MAIN) this.#print(thread, requestLines(event.text, paint));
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
        note(`${this.#takeBack(thread)}${event.error.message.split("\n")[0]} ${wait}`);
        this.#waits.set(thread, `${WAITING_FOR.reply} ${oneLine(event.model)}`);
        return;
      }
      case "model.switched":
        note(`${this.#takeBack(thread)}${event.error.message.split("\n")[0]} Going on with ${event.to}.`);
        return;
      case "model.failed":
        if (this.#takeBack(thread)) note("The reply above was dropped.");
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
      case "review.failed":
        this.#print(thread, indented(excerpt(event.feedback, 12, 300).map(paint.yellow), paint));
        return;
      case "warning":
        if (!this.#said.includes(event.message)) note(`warning: ${event.message}`);
        return;
    }
  }

  #stream({ thread, delta }: EventOf<"model.delta">): void {
    this.#waits.set(thread, delta.type === "thinking" ? "Thinking" : "Writing");
    if (thread !== MAIN || this.options.replies !== "stream") return;
    if (!this.#reply) this.surface.mark();
    this.#reply ??= new ReplyLines(this.paint);
    this.#print(thread, this.#reply.push(delta));
  }

  #showReply({ thread, message }: EventOf<"model.replied">): void {
    const isAnswer = !getToolCalls(message).length;
    const isShownElsewhere =
      thread === MAIN ? this.#reply?.hasText || (isAnswer && this.options.replies === "interim") : isAnswer;
    if (thread === MAIN) this.#endReply();
    if (thread === MAIN) this.hasShownAnswer = isAnswer && this.options.replies !== "interim";
    if (isShownElsewhere) return;
    const lines = replyLines(getText(message), this.paint);
    this.#print(thread, thread === MAIN ? lines : lines.slice(1));
  }

  #endReply(): void {
    this.#print(MAIN, this.#reply?.flush() ?? []);
    this.#reply = undefined;
  }

  /** Gives the words to say if the partial reply has scrolled out of reach. */
  #takeBack(thread: string): string {
    if (thread !== MAIN || !this.#reply) return "";
    this.#reply = undefined;
    return this.surface.takeBack() ? "" : "The reply above was dropped. ";
  }

  #heading({ call, thread }: EventOf<"tool.started">, dot: string, after = ""): string {
    const room = Math.max(20, this.#widthFor(thread) - 4 - call.name.length - after.length);
    const subject = shorten(oneLine(describeSubject(call.name, call.arguments)), room);
    return [dot, this.paint.bold(oneLine(call.name)), subject, after && this.paint.dim(after)].filter(Boolean).join(" ");
  }

  #startCall(event: EventOf<"tool.started">): void {
    const { thread, call } = event;
    const key = `${thread} ${call.id}`;
    this.#calls.set(key, event);
    if (call.name !== "delegate") this.#waits.set(key, `Running ${oneLine(call.name)}`);
    if (isQuick(call.name)) return;
    this.#printCall(thread, [this.#heading(event, this.paint.blue("●"))]);
    this.#headed = key;
  }

  #endCall(event: EventOf<"tool.ended">): void {
    const { paint } = this;
    const { thread, callId, name, result } = event;
    const key = `${thread} ${callId}`;
    const start = this.#calls.get(key) ?? { ...event, type: "tool.started", call: { id: callId, name, arguments: {} } };
    this.#calls.delete(key);
    this.#waits.delete(key);
    const gist = summarizeResult(name, result);
    const lines = outcomeLines(name, event, paint, Math.max(20, this.#widthFor(thread) - 4));
    const isHeaded = this.#headed === key;
    const dot = (hasFailed(result) ? paint.red : paint.blue)(isQuick(name) ? "●" : "↳");
    const heading = isHeaded ? [] : [this.#heading(start, dot, gist && `· ${gist}`)];
    this.#printCall(thread, [...heading, ...indented(isHeaded && gist ? [paint.dim(gist), ...lines] : lines, paint)]);
  }

  #printCall(thread: string, lines: string[]): void {
    this.#print(thread, this.#lastWasCall || thread !== MAIN ? lines : ["", ...lines]);
    this.#lastWasCall = true;
  }

  /** A sub-agent's lines carry its name and the place of its call, since several may be at work at once. */
  #buildMargin(thread: string): string {
    if (thread === MAIN) return "";
    return `  ${shorten(oneLine(this.#agents.get(thread) ?? ""), 12)} ${oneLine(thread.slice(MAIN.length + 1))} ┆ `;
  }

  #widthFor(thread: string): number {
    return this.surface.columns - this.#buildMargin(thread).length;
  }

  #print(thread: string, lines: string[]): void {
    if (!lines.length) return;
    const margin = thread === MAIN ? "" : this.paint.magenta(this.#buildMargin(thread));
    this.surface.print(lines.map((line) => margin + line));
    this.#headed = undefined;
    if (thread === MAIN) this.#lastWasCall = false;
  }
}

const indented = (lines: string[], paint: Paint): string[] => lines.map((line) => `  ${paint.dim("│")} ${line}`);

export function requestLines(text: string, paint: Paint): string[] {
  return ["", ...excerpt(text, 20, 500).map((line) => paint.bold(`› ${line}`))];
}

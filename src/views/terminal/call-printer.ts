import { getAccess, IMPLIED_TOOLS } from "../../catalog/tools.js";
import type { EventOf } from "../../core/events.js";
import { hasFailed } from "../../core/tool.js";
import { oneLine } from "../../util/plain-text.js";
import { describeSubject, formatOutcome, summarizeResult } from "../calls.js";
import type { Paint } from "./paint.js";
import type { ThreadPrinter } from "./thread-printer.js";
import { measureWidth, truncateToWidth } from "./width.js";

/** A quick call gets a line only when it ends. */
function isQuick(tool: string): boolean {
  const access = getAccess(tool);
  return access ? access !== "command" && access !== "network" : tool !== "delegate" && IMPLIED_TOOLS.includes(tool);
}

export const indent = (lines: string[], paint: Paint): string[] => lines.map((line) => `  ${paint.dim("│")} ${line}`);

/** Prints the heading and the result of each tool call. */
export class CallPrinter {
  readonly #calls = new Map<string, EventOf<"tool.started">>();

  constructor(
    private readonly printer: ThreadPrinter,
    private readonly paint: Paint,
    /** What the spinner says. A call has an entry while it runs. */
    private readonly waits: Map<string, string>,
  ) {}

  start(event: EventOf<"tool.started">): void {
    const { thread, call } = event;
    const key = `${thread} ${call.id}`;
    this.#calls.set(key, event);
    if (call.name !== "delegate") this.waits.set(key, `Running ${oneLine(call.name)}`);
    if (isQuick(call.name)) return;
    this.printer.printCall(thread, [this.#formatHeading(event, this.paint.blue("●"))]);
    this.printer.lastHeading = key;
  }

  end(event: EventOf<"tool.ended">): void {
    const { paint } = this;
    const { thread, callId, name, result } = event;
    const key = `${thread} ${callId}`;
    const start = this.#calls.get(key) ?? { ...event, type: "tool.started", call: { id: callId, name, arguments: {} } };
    this.#calls.delete(key);
    this.waits.delete(key);
    const summary = summarizeResult(name, result);
    const lines = formatOutcome(name, event, paint, Math.max(20, this.printer.getWidth(thread) - 4));
    const hasHeading = this.printer.lastHeading === key;
    const dot = (hasFailed(result) ? paint.red : paint.blue)(isQuick(name) ? "●" : "↳");
    const heading = hasHeading ? [] : [this.#formatHeading(start, dot, summary && `· ${summary}`)];
    this.printer.printCall(thread, [
      ...heading,
      ...indent(hasHeading && summary ? [paint.dim(summary), ...lines] : lines, paint),
    ]);
  }

  #formatHeading({ call, thread }: EventOf<"tool.started">, dot: string, after = ""): string {
    const width = Math.max(20, this.printer.getWidth(thread) - 4 - measureWidth(call.name + after));
    const subject = truncateToWidth(oneLine(describeSubject(call.name, call.arguments)), width);
    return [dot, this.paint.bold(oneLine(call.name)), subject, after && this.paint.dim(after)].filter(Boolean).join(" ");
  }
}

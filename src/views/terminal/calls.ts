import { getAccess, IMPLIED_TOOLS } from "../../catalog/tools.js";
import type { EventOf } from "../../core/events.js";
import { hasFailed, isFailure, type TodoItem, type ToolOutcome } from "../../core/tool.js";
import { oneLine, plainText } from "../../util/plain-text.js";
import { describeExit, describeSubject, formatResult, listNotes, summarizeResult } from "../calls.js";
import { indent, type Paint, paintDiffLine } from "./paint.js";
import { measureWidth, truncateToWidth } from "./width.js";

const MAX_OUTPUT_LINES = 10;
const MAX_DIFF_LINES = 40;
const LIVE_OUTPUT_LINES = 6;

type Call = EventOf<"tool.started">["call"];

/** A quick call gets a line only when it ends. */
function isQuick(tool: string): boolean {
  const access = getAccess(tool);
  return access ? access !== "command" && access !== "network" : tool !== "delegate" && IMPLIED_TOOLS.includes(tool);
}

export function formatTodos(items: TodoItem[], paint: Paint): string[] {
  return items.map(({ text, status }) => {
    const line = oneLine(String(text));
    if (status === "done") return `${paint.green("✔")} ${paint.dim(line)}`;
    return status === "in_progress" ? `${paint.yellow("▸")} ${paint.bold(line)}` : `☐ ${line}`;
  });
}

/** Returns the first and last lines of a text, each short enough for one row. */
export function excerpt(text: string, maxLines: number, width: number): string[] {
  const lines = text ? plainText(text).replaceAll("\t", "  ").split("\n") : [];
  const omitted = lines.length - maxLines;
  if (omitted > 1) lines.splice(Math.ceil(maxLines / 3), omitted, `… ${omitted} more lines`);
  return lines.map((line) => truncateToWidth(line, width));
}

/** Formats the lines below a call's heading. */
export function formatOutcome(name: string, outcome: ToolOutcome, paint: Paint, width: number, maxLines: number): string[] {
  const { result, diff, todo } = outcome;
  const notes = listNotes(result).flatMap((note) => excerpt(note, MAX_OUTPUT_LINES, 500));
  const status = describeExit(result);
  let body: string[] = [];
  if (isFailure(result)) body = excerpt(formatResult(result), MAX_OUTPUT_LINES, 500).map(paint.red);
  else if (todo) body = formatTodos(todo, paint);
  else if (diff !== undefined) body = excerpt(diff, MAX_DIFF_LINES, width).map((line) => paintDiffLine(line, paint, paint.dim));
  else if (!summarizeResult(name, result)) body = excerpt(formatResult(result), maxLines, width).map(paint.dim);
  return indent([...body, ...(status ? [paint.red(status)] : []), ...notes.map(paint.yellow)], paint.dim);
}

function formatHeading({ name, arguments: args }: Call, dot: string, after: string, paint: Paint, width: number): string {
  const subject = truncateToWidth(oneLine(describeSubject(name, args)), Math.max(20, width - 4 - measureWidth(name + after)));
  return [dot, paint.bold(oneLine(name)), subject, after && paint.dim(after)].filter(Boolean).join(" ");
}

export const formatCallStart = (call: Call, paint: Paint, width: number): string[] =>
  isQuick(call.name) ? [] : [formatHeading(call, paint.blue("●"), "", paint, width)];

/** The result gets a heading for `call`. Without one, it continues the heading that was printed last. */
export function formatCallEnd(call: Call | undefined, end: EventOf<"tool.ended">, paint: Paint, width: number): string[] {
  const { name, result } = end;
  const summary = summarizeResult(name, result);
  const lines = formatOutcome(name, end, paint, Math.max(20, width - 4), MAX_OUTPUT_LINES);
  if (!call) return [...indent(summary ? [paint.dim(summary)] : [], paint.dim), ...lines];
  const dot = (hasFailed(result) ? paint.red : paint.blue)(isQuick(name) ? "●" : "↳");
  return [formatHeading(call, dot, summary ? `· ${summary}` : "", paint, width), ...lines];
}

/** Lists the last lines of a running command. A progress bar draws itself again after a carriage return. */
export function listLiveOutput(output: string): string[] {
  const lines = output ? output.trimEnd().split(/\r*\n/).slice(-LIVE_OUTPUT_LINES) : [];
  return lines.map((line) => line.slice(line.lastIndexOf("\r") + 1));
}

// Words tool calls and their results, for the terminal, the report and editors.
import type { RunEvent } from "../core/events.js";
import { isFailure, type ToolDisplay } from "../core/tool.js";
import { BUILTINS } from "../tools/builtin/index.js";
import { DELEGATE_DISPLAY } from "../tools/delegate.js";
import { SKILL_DISPLAY } from "../tools/skill.js";
import { SUBMIT_DISPLAY } from "../tools/submit.js";
import { isObject, type JsonObject } from "../util/json.js";
import { oneLine } from "../util/plain-text.js";

/** These events may come in the middle of a model call or a check, and do not end it. */
export const IN_PASSING: RunEvent["type"][] = ["warning", "steering.queued", "host.allowed"];

const isText = (value: unknown): value is string => typeof value === "string";

/** How each of odd's own tools is shown. */
const TOOL_DISPLAYS: ReadonlyMap<string, ToolDisplay> = new Map([
  ...BUILTINS.map(({ name, display }) => [name, display] as const),
  ["skill", SKILL_DISPLAY],
  ["delegate", DELEGATE_DISPLAY],
  ["submit", SUBMIT_DISPLAY],
]);

/** The main argument of a call, such as its path or command. */
export function describeSubject(name: string, args: JsonObject): string {
  if (!Object.keys(args).length) return "";
  const subject = TOOL_DISPLAYS.get(name)?.subject(args);
  return typeof subject === "string" ? subject : JSON.stringify(args);
}

/** A result in a few words, if its tool defines a summary. */
export function summarizeResult(name: string, result: JsonObject): string | undefined {
  const summary = isFailure(result) ? undefined : TOOL_DISPLAYS.get(name)?.summary?.(result);
  return summary && oneLine(summary);
}

/** A result's output as text. */
export function formatResult(result: JsonObject): string {
  const { error, stdout, stderr, content, text, output, hint: _hint, hook: _hook, ...rest } = result;
  const texts = [error, stdout, stderr, content, text].filter(isText);
  const data = output ?? (texts.length ? undefined : rest);
  const json = data === undefined || (isObject(data) && !Object.keys(data).length) ? "" : JSON.stringify(data);
  return [...texts.map((part) => part.trimEnd()), json].filter(Boolean).join("\n");
}

/** The exit code or timeout of a failed command. */
export function describeExit(result: JsonObject): string {
  if (result.timed_out) return "timed out";
  return result.exit_code ? oneLine(`exit ${result.exit_code}`) : "";
}

/** The notes that a hook or the sandbox added. */
export function listNotes(result: JsonObject): string[] {
  return [result.hook, result.hint].filter(isText);
}

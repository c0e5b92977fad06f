// Calls, steps and their results, in the form that an editor shows.
import path from "node:path";
import type { ToolCall as EditorCall, ToolCallContent, ToolKind } from "@agentclientprotocol/sdk";
import { findTraits, getAccess, getTargetKind } from "../../catalog/tools.js";
import type { ToolCall } from "../../core/messages.js";
import type { StepPlace } from "../../core/step-state.js";
import type { Access, ToolOutcome } from "../../core/tool.js";
import { oneLine, plainText, shorten } from "../../util/plain-text.js";
import { describeExit, describeSubject, formatResult, listNotes } from "../../views/calls.js";

type Call = Pick<ToolCall, "name" | "arguments">;
/** What is known of a call or a step before it runs. */
export type Heading = Omit<EditorCall, "toolCallId">;

const MAX_TITLE_LENGTH = 200;
const KINDS: Record<Access, ToolKind> = {
  none: "think",
  list: "search",
  read: "read",
  write: "edit",
  command: "execute",
  network: "fetch",
};

const buildTitle = (...parts: (string | undefined)[]): string =>
  shorten(oneLine(parts.filter(Boolean).join(" ")), MAX_TITLE_LENGTH);

/** Editors render Markdown. In a fence that it cannot close, a tool's output stays text. */
export function fenceText(text: string, language = ""): string {
  const longest = (text.match(/`+/g) ?? []).reduce((length, run) => Math.max(length, run.length), 2);
  const fence = "`".repeat(longest + 1);
  return `${fence}${language}\n${text}\n${fence}`;
}

export function toTextContent(text: string): ToolCallContent[] {
  return text ? [{ type: "content", content: { type: "text", text: fenceText(plainText(text)) } }] : [];
}

function listPaths({ name, arguments: args }: Call, root: string): string[] {
  const targets: string[] = getTargetKind(name) === "path" ? (findTraits(name)?.targets ?? []) : [];
  return targets.flatMap((target) => (typeof args[target] === "string" ? [path.resolve(root, args[target])] : []));
}

/** `subAgent` is the name of the agent that makes the call, unless that is the top one. */
export function describeCall(call: Call, root: string, subAgent?: string): Heading {
  const access = getAccess(call.name);
  return {
    title: buildTitle(subAgent && `${subAgent}:`, call.name, describeSubject(call.name, call.arguments)),
    kind: access ? KINDS[access] : "other",
    locations: listPaths(call, root).map((file) => ({ path: file })),
    rawInput: call.arguments,
  };
}

export function describeStep({ step, kind, rounds, item }: StepPlace, label?: string): Heading {
  const places = [...rounds.map((round) => `round ${round}`), ...(item ? [`item ${item}`] : [])];
  const name = places.length ? `${step} (${places.join(", ")})` : step;
  return { title: buildTitle("Step", label ? `${name}:` : name, label), kind: kind === "run" ? "execute" : "other" };
}

/** The protocol takes an old and a new text, and the journal keeps hunks. So each hunk is a diff of its own. */
export function toDiffContent(call: Call, diff: string | undefined, root: string): ToolCallContent[] {
  const [file] = listPaths(call, root);
  if (!diff || !file) return [];
  const [, ...hunks] = diff.split(/(?:^|\n)@@ [^\n]* @@\n/);
  const { content } = call.arguments;
  return hunks.map((hunk) => {
    // A line that "\ No newline at end of file" follows has no line end. A line without a sign says that the diff was cut.
    const lines = hunk.split(/\n(?!\\)/).map((line) => `${line}\n`.replace(/\n\\.*\n/, ""));
    const joinWithout = (sign: string): string =>
      lines.map((line) => (line[0] === sign ? "" : line.replace(/^[-+ ]/, ""))).join("");
    const oldText = joinWithout("+") || null;
    const newText = oldText === null && typeof content === "string" ? content : joinWithout("-");
    return { type: "diff", path: file, oldText, newText };
  });
}

export function toResultContent({ result, todo, images = [] }: ToolOutcome, diffs: ToolCallContent[] = []): ToolCallContent[] {
  const lines = [diffs.length || todo ? "" : formatResult(result), describeExit(result), ...listNotes(result)];
  return [
    ...diffs,
    ...toTextContent(lines.filter(Boolean).join("\n")),
    ...images.map(({ data, mimeType }): ToolCallContent => ({ type: "content", content: { type: "image", data, mimeType } })),
  ];
}

// Words a request for the person who is to answer it, so that it reads the same in every view and in a notification.
import { findTraits } from "../catalog/tools.js";
import type { ShownRequest } from "../core/action-state.js";
import { type ApprovalRequest, classifyRequest, isQuestion, type RecordedRequest } from "../core/approval.js";
import { asText } from "../util/json.js";
import { oneLine } from "../util/plain-text.js";

/** Controls, direction marks and characters without width: all that could make a text read as something else. */
const INVISIBLE = /(?![\n\t])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Cs}]/gu;

export function revealText(text: string): string {
  return text.replace(INVISIBLE, (character) => {
    const code = character.codePointAt(0)?.toString(16) ?? "";
    return code.length > 4 ? `\\u{${code}}` : `\\u${code.padStart(4, "0")}`;
  });
}

const revealLines = (...texts: (string | undefined)[]): string[] => revealText(texts.filter(Boolean).join("\n")).split("\n");

export function describeRequest(stored: ApprovalRequest): string {
  const request = classifyRequest(stored);
  if (request.kind === "question") return `${oneLine(request.agent ?? `Step ${request.step}`)} has a question`;
  if (request.kind === "step") return `Step ${oneLine(request.step)} needs an approval`;
  if (request.kind === "action")
    return `${oneLine(request.agent)} wants to send ${oneLine(request.action)}${request.unknown ? " again" : ""}`;
  return `${oneLine(request.agent)} wants to call ${oneLine(request.tool)}`;
}

/** Returns the diff to show with a request: what a call would change, or what the run has changed before a step. */
export function getShownDiff({ request: stored, diff }: Pick<RecordedRequest, "request" | "diff">): string | undefined {
  const request = classifyRequest(stored);
  const shown = "changes" in request ? request.changes?.replace(/\n$/, "") : diff;
  return shown ? revealText(shown) : undefined;
}

/** Lists the method, the address and the whole body of an action's request. */
export const listShownLines = ({ method, url, body, note }: ShownRequest): string[] =>
  revealLines(`${method} ${url}`, JSON.stringify(body, null, 2), note);

/** Nothing is cut or left out, since a person is to approve it. Beside a diff, the texts that it shows are not repeated. */
export function listRequestLines(stored: ApprovalRequest, hasDiff: boolean): string[] {
  const request = classifyRequest(stored);
  if (request.kind === "step") return revealLines(request.message);
  if (request.kind === "question")
    return revealLines(request.question, ...(request.choices ?? []).map((choice, index) => `${index + 1}. ${choice}`));
  if (request.kind === "action") {
    const warning = request.unknown ? [`It may already have arrived. ${oneLine(request.unknown)}`] : [];
    return [...warning, ...listShownLines(request.request)];
  }
  const targets: string[] = findTraits(request.tool)?.targets ?? [];
  return Object.entries(request.args).flatMap(([name, value]) => {
    if (hasDiff && typeof value === "string" && !targets.includes(name)) return [];
    return revealLines(`${name}: ${asText(value)}`).map((line, index) => (index ? `  ${line}` : line));
  });
}

/** Lists the commands that answer a request, each after what it is for. */
export function listAnswerCommands(runId: string, request: ApprovalRequest): [purpose: string, command: string][] {
  const target = `${oneLine(runId)} --only ${oneLine(request.id)}`;
  return [
    isQuestion(request) ? ["To answer it:", `odd answer ${target} "…"`] : ["To allow it:", `odd approve ${target}`],
    ["To refuse it:", `odd deny ${target} --reason "…"`],
  ];
}

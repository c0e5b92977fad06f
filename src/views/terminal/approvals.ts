import type { RecordedRequest } from "../../core/approval.js";
import { describeRequest, getShownDiff, listAnswerCommands, listRequestLines } from "../../permissions/request-text.js";
import { oneLine } from "../../util/plain-text.js";
import { count } from "../../util/words.js";
import { indent, type Paint, paintDiffLine } from "./paint.js";

export function formatApprovalRequest({ request, diff }: Pick<RecordedRequest, "request" | "diff">, paint: Paint): string[] {
  const diffLines = (getShownDiff({ request, diff })?.split("\n") ?? []).map((line) => paintDiffLine(line, paint));
  const heading = `${paint.yellow("?")} ${paint.bold(describeRequest(request))} ${paint.dim(`(${oneLine(request.id)})`)}`;
  return [heading, ...indent([...listRequestLines(request, Boolean(diff)), ...diffLines], paint.yellow)];
}

/** Each open request, with the commands that answer it. */
export function formatWaiting(runId: string, requests: RecordedRequest[], paint: Paint): string[] {
  const id = oneLine(runId);
  if (!requests.length) return ["", `Every request has an answer. To continue: odd resume ${id}`];
  const blocks = requests.flatMap((each) => [
    "",
    ...formatApprovalRequest(each, paint),
    ...listAnswerCommands(id, each.request).map(([purpose, command]) => `  ${purpose.padEnd(13)} ${command}`),
    ...(each.expiresAt ? [`  It expires at ${new Date(each.expiresAt).toISOString()}.`] : []),
  ]);
  return [...blocks, "", paint.yellow(`The run is waiting for ${count(requests.length, "answer")}.`)];
}

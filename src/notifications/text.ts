// Words a stopped run for a chat service. The text is in Slack's format, and is also harmless in Discord and Feishu.
import type { ApprovalRequest } from "../core/approval.js";
import type { RunResult } from "../core/result.js";
import { describeRequest, getShownDiff, listAnswerCommands, listRequestLines, revealText } from "../permissions/request-text.js";
import { oneLine, shorten } from "../util/plain-text.js";
import { count } from "../util/words.js";

export interface StoppedRun {
  agent: string;
  result: RunResult;
  url: string | null;
  /** A run that could not start has no journal to show or to resume. */
  isRecorded: boolean;
}

/** Discord refuses a message of more than 2,000 characters. Slack's limit is higher. */
const MAX_LENGTH = 2000;
const MAX_QUOTE_LENGTH = 600;
const MAX_NAME_LENGTH = 100;
const ZERO_WIDTH_SPACE = "\u200b";

/**
 * Slack's mentions and labelled links need `<`, and so do Feishu's. Other services read `@name` and `[label](address)`, which
 * a space without width breaks. It also keeps backticks from closing the code block that a text is quoted in.
 */
function escapeText(text: string, maxLength: number): string {
  const escaped = text
    .replaceAll("&", "&amp;")
    .replaceAll("<", "&lt;")
    .replaceAll(">", "&gt;")
    .replace(/(?<![a-z\d])@|@(?=everyone|here|channel|all)|\](?=\()|`/gi, `$&${ZERO_WIDTH_SPACE}`);
  return shorten(escaped, maxLength).replace(/&\w*…$/, "…");
}

const quoteText = (text: string): string[] => (text.trim() ? ["```", escapeText(text, MAX_QUOTE_LENGTH), "```"] : []);

function describeOpenRequest(id: string, request: ApprovalRequest): string {
  return [
    `${escapeText(describeRequest(request), MAX_NAME_LENGTH)}${getShownDiff({ request }) ? ", with file changes" : ""}:`,
    ...quoteText(listRequestLines(request, false).join("\n")),
    ...listAnswerCommands(id, request).map(([purpose, command]) => `${purpose} \`${command}\``),
  ].join("\n");
}

export function formatNotification({ agent, result, url, isRecorded }: StoppedRun): string {
  const { id, status, error, waitingFor = [] } = result;
  const endings = {
    waiting: `is waiting for ${count(waitingFor.length, "answer")}`,
    failed: isRecorded ? "has failed" : "could not start",
    limit: "has stopped at a limit",
    interrupted: "was terminated",
    done: "is done",
  };
  const heading = `${escapeText(oneLine(agent), MAX_NAME_LENGTH)} ${endings[status]} (run ${id}).`;
  const quoted = quoteText(revealText(error?.message ?? (status === "done" ? result.text : "")));
  const next = [`To see all of it: \`odd show ${id}\``, ...(error ? [`To continue: \`odd resume ${id}\``] : [])];
  const footer = [...(isRecorded ? next : []), ...(url ? [url] : [])];
  const requests = waitingFor.map((request) => describeOpenRequest(id, request));
  const join = (shown: number): string => {
    const rest = shown < requests.length ? [`${count(requests.length - shown, "more request")} not shown.`] : [];
    return [heading, ...quoted, ...requests.slice(0, shown), ...rest, ...footer].join("\n");
  };
  let shown = 0;
  while (shown < requests.length && join(shown + 1).length <= MAX_LENGTH) shown++;
  return join(shown);
}

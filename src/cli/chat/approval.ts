import type { ApprovalRequest } from "../../core/approval.js";
import type { Answer, Approver } from "../../runtime/context.js";
import { visibleText } from "../../util/plain-text.js";
import { joinWords } from "../../util/words.js";
import type { Output } from "../console.js";
import { currentUser } from "../current-user.js";
import type { Keyboard } from "./keyboard.js";

/** Nothing is cut or left out: the person is about to approve it. */
function argumentLines({ args }: ApprovalRequest): string[] {
  return Object.entries(args).flatMap(([name, value]) => {
    const [first, ...rest] = visibleText(typeof value === "string" ? value : JSON.stringify(value)).split("\n");
    return [`${visibleText(name)}: ${first}`, ...rest.map((line) => `  ${line}`)];
  });
}

function readAnswer(text: string, by: string): Answer | undefined {
  if (/^(y|yes|o|once)$/i.test(text)) return { approved: true, by };
  if (/^(a|always)$/i.test(text)) return { approved: true, by, always: true };
  const [refusal, reason] = /^no?\b[\s,:.]*(.*)/i.exec(text) ?? [];
  return refusal ? { approved: false, by, reason: reason || undefined } : undefined;
}

async function ask(
  request: ApprovalRequest,
  asking: string[],
  keyboard: Keyboard,
  output: Output,
  signal: AbortSignal,
): Promise<Answer> {
  const { paint } = output;
  const rules = visibleText(joinWords(asking, "and"));
  const by = currentUser();
  const key = paint.bold;
  output.lines([
    `${paint.yellow("?")} ${paint.bold(`${visibleText(request.agent)} wants to call ${request.tool}`)}`,
    ...argumentLines(request).map((line) => `  ${paint.yellow("│")} ${line}`),
    `  ${key("y")} once · ${key("a")} always for ${rules} in this run · ${key("n")} no, or ${key("n")} and a reason`,
  ]);
  for (;;) {
    const typed = await keyboard.read({ prompt: `  ${paint.yellow("Allow?")} `, signal });
    if (typed === "interrupt") {
      process.emit("SIGINT");
      return "wait";
    }
    const answer = typeof typed === "object" ? readAnswer(typed.text.trim(), by) : { approved: false, by };
    if (answer) return answer;
  }
}

/** Asks the person at the terminal about a call. The live display is paused until they answer. */
export function createTerminalApprover(
  keyboard: Keyboard,
  output: Output,
  whilePaused: <T>(use: () => Promise<T>) => Promise<T>,
): Approver {
  return (request, { rules, signal }) =>
    whilePaused(() => keyboard.holdForQuestion(() => ask(request, rules, keyboard, output, signal)));
}

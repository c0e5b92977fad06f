import { type ApprovalRequest, checkAnswer, isQuestion, type QuestionRequest } from "../../core/approval.js";
import type { Answer, Approver, AskContext } from "../../runtime/context.js";
import { currentUser } from "../../util/current-user.js";
import { visibleText } from "../../util/plain-text.js";
import { joinWords } from "../../util/words.js";
import { formatApprovalRequest } from "../../views/terminal/approvals.js";
import type { Paint } from "../../views/terminal/paint.js";
import { wrap } from "../../views/terminal/wrap.js";
import type { Keyboard } from "./keyboard.js";

function readAnswer(text: string, by: string, { rules, prefixes }: AskContext): Answer | undefined {
  if (/^(y|yes|o|once)$/i.test(text)) return { approved: true, by };
  if (prefixes?.length && /^(p|prefix)$/i.test(text)) return { approved: true, by, always: "prefix" };
  if (rules.length && /^(a|always)$/i.test(text)) return { approved: true, by, always: true };
  const [refusal, reason] = /^no?\b[\s,:.]*(.*)/i.exec(text) ?? [];
  return refusal ? { approved: false, by, reason: reason || undefined } : undefined;
}

/** A choice can be given in any letter case, or by its number. A choice that is itself a number comes first. */
function readChoice({ choices = [] }: QuestionRequest, text: string): string {
  if (choices.includes(text)) return text;
  const named = choices.find((choice) => choice.trim().toLowerCase() === text.toLowerCase());
  return named ?? (/^\d+$/.test(text) ? choices[Number(text) - 1] : undefined) ?? text;
}

function describeAnswers(request: ApprovalRequest, { rules, prefixes = [] }: AskContext, key: Paint["bold"]): string {
  if (isQuestion(request))
    return `Type ${request.choices ? "a choice or its number" : "your answer"} · ${key("Ctrl-D")} declines`;
  const forPrefixes = prefixes.length ? `${key("p")} always for ${visibleText(joinWords(prefixes, "and"))} · ` : "";
  const always = `once · ${forPrefixes}${key("a")} always for ${visibleText(joinWords(rules, "and"))} in this run`;
  return `${key("y")} ${rules.length ? always : "yes"} · ${key("n")} no, or ${key("n")} and a reason`;
}

async function ask(request: ApprovalRequest, context: AskContext, keyboard: Keyboard): Promise<Answer> {
  const { diff, signal } = context;
  const { output } = keyboard;
  const { paint } = output;
  const by = currentUser();
  const question = isQuestion(request) ? request : undefined;
  const help = `  ${describeAnswers(request, context, paint.bold)}`;
  output.lines(["", ...formatApprovalRequest({ request, diff }, paint), ...wrap(help, output.stream.columns || 80, paint)]);
  for (;;) {
    const typed = await keyboard.read({ prompt: `  ${paint.yellow(question ? "Answer:" : "Allow?")} `, signal });
    if (typed === "interrupt") {
      process.emit("SIGINT");
      return "waiting";
    }
    if (typed === "end") return { approved: false, by };
    const text = typed.text.trim();
    if (question) {
      const answer = readChoice(question, text);
      const problem = checkAnswer(question, answer);
      if (!problem) return { approved: true, answer, by };
      output.lines([`  ${visibleText(problem)}`]);
    } else {
      const answer = readAnswer(text, by, context);
      if (answer) return answer;
    }
  }
}

/** Asks the person at the terminal to answer a request. */
export function createTerminalApprover(keyboard: Keyboard): Approver {
  return (request, context) => keyboard.holdForQuestion(() => ask(request, context, keyboard));
}

import type { Answer, Approver, Question } from "../../permissions/permissions.js";
import { visibleText } from "../../util/plain-text.js";
import { joinWords } from "../../util/words.js";
import type { Output } from "../console.js";
import type { Keyboard } from "./keyboard.js";

/** Nothing is cut or left out: the person is about to vouch for it. */
function argumentLines({ call }: Question): string[] {
  return Object.entries(call.arguments).flatMap(([name, value]) => {
    const [first, ...rest] = visibleText(typeof value === "string" ? value : JSON.stringify(value)).split("\n");
    return [`${visibleText(name)}: ${first}`, ...rest.map((line) => `  ${line}`)];
  });
}

function readAnswer(text: string): Answer | undefined {
  if (/^(y|yes|o|once)$/i.test(text)) return { allow: "once" };
  if (/^(a|always)$/i.test(text)) return { allow: "always" };
  const [refusal, reason] = /^no?\b[\s,:.]*(.*)/i.exec(text) ?? [];
  return refusal ? { allow: false, reason } : undefined;
}

async function ask(question: Question, keyboard: Keyboard, output: Output, signal: AbortSignal): Promise<Answer> {
  const { paint } = output;
  const rules = visibleText(joinWords(question.rules, "and"));
  const key = paint.bold;
  output.lines([
    `${paint.yellow("?")} ${paint.bold(`${visibleText(question.agent)} wants to call ${question.call.name}`)}`,
    ...argumentLines(question).map((line) => `  ${paint.yellow("│")} ${line}`),
    `  ${key("y")} once · ${key("a")} always for ${rules} in this run · ${key("n")} no, or ${key("n")} and a reason`,
  ]);
  for (;;) {
    const typed = await keyboard.read({ prompt: `  ${paint.yellow("Allow?")} `, signal });
    if (typed === "interrupt") process.emit("SIGINT");
    const answer = typeof typed === "object" ? readAnswer(typed.text.trim()) : { allow: false as const };
    if (answer) return answer;
  }
}

/** Puts a call to the person at the terminal. `lend` clears the terminal of all that moves for as long as it takes. */
export function terminalApprover(keyboard: Keyboard, output: Output, lend: <T>(use: () => Promise<T>) => Promise<T>): Approver {
  return (question, signal) => lend(() => keyboard.holdForQuestion(() => ask(question, keyboard, output, signal)));
}

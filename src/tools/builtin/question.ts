import type { Tool } from "../../core/tool.js";
import { defineBuiltin, parameters } from "./define.js";

export type QuestionArguments = { question: string; choices?: string[] };

const NOT_BLANK = { type: "string", pattern: "\\S" };

/** The pipeline asks the person before it runs this tool, since the run may have to wait for the answer. */
export const questionTool = defineBuiltin<QuestionArguments>({
  name: "question",
  description:
    "Ask the person a question, and get their answer. They may see nothing else, so say all that they need. " +
    "With choices, the answer is one of them. It can take long: ask only what you cannot find out or decide yourself.",
  parameters: parameters(["question"], { question: NOT_BLANK, choices: { type: "array", items: NOT_BLANK } }),
  traits: { access: "none", targets: [] },
  display: { subject: ({ question }) => question, summary: ({ answer }) => String(answer) },
  execute(_args, { decision }) {
    if (decision?.answer !== undefined) return { answer: decision.answer };
    if (!decision || decision.unattended)
      throw new Error("Nobody can answer in this run. Decide yourself, and say what you assumed.");
    throw new Error(`The user declined to answer${decision.reason ? `: ${decision.reason}` : "."}`);
  },
});

/** A tool that a program wrote may have the same name. */
export const isQuestionTool = ({ parameters }: Tool): boolean => parameters === questionTool.parameters;

// Words the steps of a workflow for the terminal and the report.
import type { StepEnding, StepPlace } from "../core/step-state.js";
import { oneLine, shorten } from "../util/plain-text.js";

const MAX_ITEM_LENGTH = 60;
/** What a step that waits for a person asks for, by the step's kind. */
export const REQUEST_KINDS: Record<string, string> = { approve: "approval", question: "question" };

export const nameStep = ({ step }: StepPlace): string => oneLine(/^\d/.test(step) ? `step ${step}` : step);

export const describeRounds = ({ rounds }: StepPlace): string => (rounds.length ? `round ${rounds.join(".")}` : "");

export const describeItem = (item: unknown): string =>
  shorten(oneLine(typeof item === "string" ? item : (JSON.stringify(item) ?? "")), MAX_ITEM_LENGTH);

/** What an agent answered, or what a script printed. */
export function formatStepResult({ result = {} }: Pick<StepEnding, "result">): string {
  const { text, output = null, stdout, stderr } = result;
  return [output === null ? text : JSON.stringify(output), stdout, stderr].filter(Boolean).join("\n").replace(/^\n+/, "");
}

export function describeEnding({ status, result, failure }: StepEnding): string {
  if (status !== "failed") return status === "skipped" ? status : "";
  return `${result?.exit_code ? `exit ${result.exit_code}` : "failed"}${failure?.isTolerated ? ", continuing" : ""}`;
}

import { listSteps } from "../config/steps.js";
import type { RunResult } from "../core/result.js";
import { fillValue } from "../expressions/evaluate.js";
import { type JsonObject, listStrings } from "../util/json.js";
import { MB } from "../util/size-limits.js";
import { sum } from "../util/sum.js";
import { buildScope, collectResults, type WorkflowState } from "./state.js";

/** An event is written as one line of JSON, which must fit a string even if each character is escaped. */
const MAX_STORED_BYTES = 32 * MB;

export type WorkflowResult = Pick<RunResult, "text" | "output">;

/** A step with `for_each` answers with its items' texts, one after the other, and the list of their outputs. */
function readAnswer({ text, stdout, output = null, results }: JsonObject): WorkflowResult {
  if (!Array.isArray(results)) return { text: String(text ?? stdout ?? ""), output };
  const answers = results.map(readAnswer);
  const outputs = answers.map((answer) => answer.output);
  return {
    text: answers.flatMap((answer) => answer.text || []).join("\n"),
    output: outputs.some((each) => each !== null) ? outputs : null,
  };
}

/** Returns the file's `result`, or else that of the last agent, script or action that ran. Throws if an expression fails. */
export function fillResult(template: unknown, state: WorkflowState): WorkflowResult {
  if (template !== undefined && template !== null) {
    const value = fillValue(template, buildScope(state));
    return typeof value === "string" ? { text: value, output: null } : { text: "", output: value };
  }
  const results = collectResults(state);
  const last = listSteps(state.steps)
    .map(({ kind, name }) => (["agent", "run", "action"].includes(kind) ? results.get(name) : undefined))
    .findLast((result) => result && result.status !== "skipped");
  return readAnswer(last ?? {});
}

/** Returns the value, or throws if it is too large for an event. `key` is the key of the file that gives it. */
export function requireStorable<Value>(value: Value, key: "result" | "for_each"): Value {
  if (sum(listStrings(value).map((text) => Buffer.byteLength(text))) <= MAX_STORED_BYTES) return value;
  const fix = `Set \`${key}\` to what you need, or let the steps write files. A resume then runs no finished step again.`;
  throw new Error(`The value of \`${key}\` is larger than the limit of ${MAX_STORED_BYTES / MB} MB.\n${fix}`);
}

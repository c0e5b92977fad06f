import type { Step } from "../config/steps.js";
import type { RunError } from "../core/result.js";
import type { JsonObject } from "../util/json.js";

const DEFAULTS: Partial<Record<Step["kind"], JsonObject>> = {
  agent: { text: "", output: null },
  run: { exit_code: 0, stdout: "", stderr: "" },
};

/** How a step ends when a test gives its result. `results` has one for each item. */
export function readStandIn(given: JsonObject, { kind }: Step, item = 1): { result?: JsonObject; error?: RunError } {
  const own: JsonObject | undefined = Array.isArray(given.results) ? given.results[item - 1] : given;
  if (!own) throw new Error("The test's `results` have none for this item.");
  const { status, ...fields } = own;
  const hasFailed = status === "failed" || Boolean(fields.exit_code);
  const result = { ...DEFAULTS[kind], ...(hasFailed && kind === "run" && { exit_code: 1 }), ...fields };
  if (!hasFailed) return { result };
  return { result: kind === "run" ? result : undefined, error: { kind: "step", message: "The test gives it a failed result." } };
}

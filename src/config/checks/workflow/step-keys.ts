// Which keys a step may have together.
import { joinWords, quote } from "../../../util/words.js";
import type { Problems } from "../../diagnostic.js";
import { MAX_ITEMS, type Step } from "../../steps.js";
import type { Node } from "../../yaml/node.js";

const KINDS: string[] = ["agent", "run", "action", "approve", "question", "steps"] satisfies Step["kind"][];

/** Each of these keys needs one of the listed keys beside it. */
const NEEDS: Record<string, string[]> = {
  task: ["agent"],
  inputs: ["agent"],
  env: ["run"],
  timeout: ["run"],
  rerun: ["run"],
  credentials: ["run"],
  args: ["action"],
  for_each: ["agent", "run", "action"],
  concurrency: ["for_each"],
  choices: ["question"],
  parallel: ["steps"],
  until: ["steps"],
  max_rounds: ["until"],
};

const HINTS: Record<string, string> = {
  timeout: "take it out; an agent's time is set by limits.time in its own file",
  env: "take it out; an agent takes values through `task` and `inputs`",
  for_each: "move these steps to a workflow of their own, and run that with `agent` and `for_each`",
  until: "put the step into a group, under `steps`, and give the group `until` and `max_rounds`",
};

/** Returns whether the step has exactly one kind. */
export function checkStepKeys(node: Node, problems: Problems): boolean {
  const report = (key: string, code: string, message: string, hint: string): void =>
    problems.error(node.get(key)?.keyPlace ?? node.place, code, message, hint);
  const [kind, second] = node.keysAt().filter((key) => KINDS.includes(key));
  if (second) report(second, "invalid-step", `a step cannot have both "${kind}" and "${second}"`, "make it two steps");
  if (!kind && !node.cutKeys)
    problems.error(node, "invalid-step", "this step does nothing", `give it one of ${joinWords(KINDS)}`);
  if (!kind || second || node.cutKeys) return kind !== undefined && !second;

  for (const [key, needed] of Object.entries(NEEDS)) {
    if (!node.get(key) || needed.some((other) => node.get(other))) continue;
    report(key, "misplaced-key", `"${key}" is for a step with ${joinWords(needed.map(quote))}`, HINTS[key] ?? "take it out");
  }
  if (kind === "steps" && node.get("until") && !node.get("max_rounds"))
    report("until", "missing-key", 'this loop has no "max_rounds"', "say how often it may run, as in max_rounds: 3");
  const items = node.itemsAt("for_each").length;
  if (items > MAX_ITEMS)
    report("for_each", "too-large", `for_each takes up to ${MAX_ITEMS} items, not ${items}`, "use `odd batch`");
  return true;
}

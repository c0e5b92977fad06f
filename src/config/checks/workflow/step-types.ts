// What an expression can know about a workflow's steps at each place in the file.
import { ANY, describeSchema, type Mistake, SCALAR, type ValueType } from "../../../expressions/value-type.js";
import { isObject, mapValues } from "../../../util/json.js";
import { quote, suggest } from "../../../util/words.js";
import { type AgentDefinition, isWorkflow } from "../../agent-config.js";
import { listKnownChoices, listSteps, type Step } from "../../steps.js";

/** Every step has these fields. */
const COMMON = { status: { ...SCALAR, choices: ["done", "failed", "skipped"] }, error: SCALAR, cost: SCALAR };

/** The steps whose results an expression can use, and those that run at the same time as it. */
export interface Visibility {
  available: Step[];
  beside: Step[];
}

export function describeOutput(agent: AgentDefinition | undefined): ValueType {
  if (!agent) return ANY;
  if (isWorkflow(agent)) return isObject(agent.config.result) ? { fields: mapValues(agent.config.result, () => ANY) } : ANY;
  const { name, output } = agent.config;
  if (output) return describeSchema(output);
  const hint = "give it an `output` schema, or use its text";
  const describe = (field: string): string => `the agent "${name}" has no output, so no ${quote(field)}`;
  return { fields: {}, explainMissing: (field) => ({ code: "unknown-field", message: describe(field), hint }) };
}

/** Lists the fields of a step's result that only its kind has. */
export function describeOwnFields(step: Step, workflow: AgentDefinition): Record<string, ValueType> {
  if (step.kind === "agent") return { text: SCALAR, output: describeOutput(workflow.subAgents[step.agent]) };
  if (step.kind === "run") return { exit_code: SCALAR, stdout: SCALAR, stderr: SCALAR };
  if (step.kind === "approve") return { approved: SCALAR, by: SCALAR, reason: SCALAR };
  if (step.kind === "question") return { answer: { ...SCALAR, choices: listKnownChoices(step) }, by: SCALAR };
  return step.kind === "action" ? { output: ANY } : {};
}

/** The type of `steps.ID`. */
export function describeStep(step: Step, workflow: AgentDefinition): ValueType {
  const own = describeOwnFields(step, workflow);
  const result = { fields: { ...COMMON, ...own } };
  if (!("for_each" in step)) return result;
  const explainMissing = (field: string): Mistake | undefined => {
    const hint = `write steps.${step.id}.results.*.${field} for that of each item`;
    const message = `the step "${step.id}" has for_each, so it has no ${quote(field)} of its own`;
    return Object.hasOwn(own, field) ? { code: "unknown-field", message, hint } : undefined;
  };
  return { fields: { ...COMMON, results: { item: result } }, explainMissing };
}

/** The type of `steps` at one place. `types` has every step of the file that has an id. */
export function describeSteps({ available, beside }: Visibility, types: ReadonlyMap<Step, ValueType>): ValueType {
  const usable = available.filter((step) => types.has(step) && !beside.includes(step));
  const ids = [...types.keys()].map(({ name }) => name);
  function explainMissing(id: string): Mistake {
    if (!ids.includes(id)) {
      const hint = ids.length ? suggest(id, ids) : "give the step an `id`";
      return { code: "unknown-step", message: `there is no step with the id ${quote(id)}`, hint };
    }
    const hint = beside.some((step) => step.id === id)
      ? "the two run at the same time; move this step to after the parallel group"
      : "a step sees those that end before it; only inside a loop is a later step that of the previous round";
    return { code: "step-not-run", message: `the step "${id}" cannot have run yet`, hint };
  }
  return { fields: Object.fromEntries(usable.map((step) => [step.name, types.get(step) ?? ANY])), explainMissing };
}

/** Visits each step with what it can see when it starts, and what it can see at the end of a round. */
export function visitSteps(
  steps: Step[],
  isParallel: boolean,
  outer: Visibility,
  visit: (step: Step, atStart: Visibility, atRoundEnd: Visibility) => void,
): void {
  for (const [index, step] of steps.entries()) {
    const atStart = isParallel
      ? { ...outer, beside: [...outer.beside, ...listSteps(steps.toSpliced(index, 1))] }
      : { ...outer, available: [...outer.available, ...listSteps(steps.slice(0, index))] };
    const isLoop = step.kind === "steps" && step.until !== undefined;
    const inside = isLoop ? { ...atStart, available: [...atStart.available, ...listSteps(step.steps)] } : atStart;
    visit(step, atStart, inside);
    if (step.kind === "steps") visitSteps(step.steps, step.parallel, inside, visit);
  }
}

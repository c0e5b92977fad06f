import type { WorkflowDefinition } from "../../config/agent-config.js";
import type { Step } from "../../config/steps.js";
import { asText } from "../../util/json.js";

/** Says what a step does, without its options. */
export function describeWork(step: Step, { subAgents }: WorkflowDefinition): string {
  if (step.kind === "agent") return `agent ${subAgents[step.agent]?.config.name}`;
  if (step.kind === "run") return `run ${asText(step.run).trim()}`;
  if (step.kind === "approve") return `approve ${step.approve.trim()}`;
  if (step.kind === "action") return `action ${step.action}`;
  if (step.kind === "question") return `question ${step.question.trim()}`;
  if (step.until === undefined) return step.parallel ? "in parallel" : "in order";
  return `${step.parallel ? "in parallel, " : ""}until ${step.until.trim()} (max_rounds ${step.max_rounds})`;
}

/** Lists the keys that decide how often a step runs, and what its failure does. */
export function listFlowOptions(step: Step): string[] {
  const repeat =
    "for_each" in step && step.for_each ? [`for each of ${asText(step.for_each).trim()}, ${step.concurrency} at a time`] : [];
  return [...repeat, ...(step.continue_on_error ? ["continues on error"] : [])];
}

function listDetails(step: Step): (string | false | undefined)[] {
  const listValues = (key: string, values: object): string[] =>
    Object.entries(values).map(([name, value]) => `${key}.${name}: ${asText(value)}`);
  if (step.kind === "agent") return [step.task && `task: ${step.task.trim()}`, ...listValues("inputs", step.inputs)];
  if (step.kind === "action") return listValues("args", step.args);
  if (step.kind === "question") return [step.choices && `choices: ${step.choices.join(", ")}`];
  if (step.kind !== "run") return [];
  return [
    ...listValues("env", step.env),
    ...(step.credentials ?? []).map((name) => `credential: ${name}`),
    step.timeout !== undefined && `timeout: ${step.timeout}`,
    step.rerun && "runs again unasked after a crash",
  ];
}

/** Describes the steps as an indented list. */
export function describeSteps(workflow: WorkflowDefinition, steps = workflow.config.steps): string[] {
  return steps.flatMap((step) => {
    const [first, ...rest] = describeWork(step, workflow).split("\n");
    const details = [...rest, step.if && `if: ${step.if.trim()}`, ...listFlowOptions(step), ...listDetails(step)];
    const inner = step.kind === "steps" ? describeSteps(workflow, step.steps) : [];
    return [
      `${step.name}: ${first}`,
      ...details.flatMap((detail) => (detail ? detail.split("\n") : [])).map((line) => `  │ ${line}`),
      ...inner.map((line) => `  ${line}`),
    ];
  });
}

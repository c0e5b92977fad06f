// Checks what a test says about the steps of a workflow.
import { checkAnswer } from "../../core/approval.js";
import { compileSchema, describeViolations } from "../../util/json-schema.js";
import { quote, suggest } from "../../util/words.js";
import { type AgentDefinition, isWorkflow, listAllSteps } from "../agent-config.js";
import { describeOwnFields } from "../checks/workflow/step-types.js";
import type { Problems } from "../diagnostic.js";
import { listKnownChoices, type Step } from "../steps.js";
import type { Node } from "../yaml/node.js";

async function checkResult(result: Node, step: Step, workflow: AgentDefinition, problems: Problems): Promise<void> {
  const fields = ["status", ...Object.keys(describeOwnFields(step, workflow))];
  for (const [name, { keyPlace }] of result.entries.filter(([key]) => !fields.includes(key)))
    problems.error(keyPlace, "unknown-field", `the step "${step.name}" has no ${quote(name)}`, `it has ${fields.join(", ")}`);
  if (step.kind === "question" && result.get("status")?.value !== "failed") {
    const problem = checkAnswer({ choices: listKnownChoices(step) }, result.get("answer")?.text ?? "");
    if (problem) problems.error(result.at("answer"), "invalid-value", "a person could not give this answer", problem);
  }
  // A test must not pass on an output that the agent could never give.
  const agent = step.kind === "agent" ? workflow.subAgents[step.agent] : undefined;
  const schema = agent && !isWorkflow(agent) ? agent.config.output : undefined;
  const output = result.get("output");
  const violations =
    schema && output && describeViolations(await compileSchema(schema, { checksFormats: true }), output.toJS(), "the output");
  if (output && violations) problems.error(output, "invalid-value", "this does not fit the agent's `output`", violations);
}

async function checkStandIn(node: Node, step: Step, workflow: AgentDefinition, problems: Problems): Promise<void> {
  const [replies, result] = [node.get("replies"), node.get("result")];
  const refuse = (message: string, hint: string): void => problems.error(node.keyPlace, "invalid-value", message, hint);
  if (step.kind === "steps") return refuse(`"${step.name}" is a group`, "name the steps inside it");
  if (replies && result) return refuse("a step takes `replies` or `result`, not both", "take one out");
  if (replies && step.kind !== "agent")
    return refuse(`"${step.name}" runs no agent, so it takes no replies`, "give it a `result`");
  const results = result?.entries.length === 1 ? result.get("results")?.items : undefined;
  for (const each of results ?? (result ? [result] : [])) await checkResult(each, step, workflow, problems);
}

export async function checkTestSteps(test: Node, workflow: AgentDefinition, problems: Problems): Promise<void> {
  const steps = listAllSteps(workflow.config);
  const ids = steps.flatMap(({ id }) => id ?? []);
  const withoutIds = isWorkflow(workflow) ? "give the step an `id`" : "only a workflow has steps";
  for (const [id, node] of [...test.entriesAt("expect", "steps"), ...test.entriesAt("steps")]) {
    const step = steps.find((each) => each.id === id);
    const hint = ids.length ? suggest(id, ids) : withoutIds;
    if (!step) problems.error(node.keyPlace, "unknown-step", `there is no step with the id ${quote(id)}`, hint);
    else if (node === test.get("steps", id)) await checkStandIn(node, step, workflow, problems);
  }
}

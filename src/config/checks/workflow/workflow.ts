import { ANY, type Mistake, SCALAR, type ValueType } from "../../../expressions/value-type.js";
import { quote } from "../../../util/words.js";
import type { WorkflowDefinition } from "../../agent-config.js";
import type { CheckContext } from "../../reader.js";
import { guessName } from "../../schema/errors.js";
import { listStepNodes, listSteps, type Step } from "../../steps.js";
import type { Node } from "../../yaml/node.js";
import { checkCall } from "../inputs.js";
import { describeInputs, TemplateChecker } from "../template-checker.js";
import { checkStepKeys } from "./step-keys.js";
import { describeStep, describeSteps, type Visibility, visitSteps } from "./step-types.js";

function explainMissingName(name: string): Mistake | undefined {
  const code = "unknown-expression";
  const explain = (hint: string, message = `there is no ${name} here`): Mistake => ({ code, message, hint });
  if (name === "item")
    return explain("a step with for_each has it in task, inputs, args, run and env; `if` is evaluated once, before the items");
  if (/^(failure|always|success|cancelled)$/i.test(name))
    return explain("a step's `if` can call failure() and always(); without them, a step runs only if none has failed");
  const hint = 'list the variable in sandbox.env, and read "$NAME" in a script; or declare an input';
  return name === "env" ? explain(hint, "a workflow's expressions cannot read variables") : undefined;
}

function warnOfUnusedLimits({ agent, tree, problems }: CheckContext): void {
  for (const [key, { keyPlace }] of tree.entriesAt("limits")) {
    if (!["turns", "attempts"].includes(key) || keyPlace.source.file !== agent.file) continue;
    const hint = "set it in each agent's own file";
    problems.warning(keyPlace, "unused-limit", `limits.${key} does not reach a workflow's agents`, hint);
  }
}

export function checkWorkflow(context: CheckContext<WorkflowDefinition>): void {
  const { agent, tree, problems, trusts } = context;
  const { steps, inputs } = agent.config;
  const nodes = listStepNodes(tree);
  const nodeByStep = new Map(listSteps(steps).map((step, index) => [step, nodes[index] as Node]));

  // What follows from a mistake that is already reported is not reported again: such a step, or its id, counts as unknown.
  const types = new Map<Step, ValueType>();
  for (const [step, node] of nodeByStep) {
    const hasKind = checkStepKeys(node, problems);
    const hasTwin = [...types.keys()].some(({ id }) => id === step.id);
    if (hasTwin) problems.error(node.at("id"), "name-clash", `another step has the id ${quote(step.id)} too`, "rename one");
    if (step.id) types.set(step, hasKind && !node.cutKeys && !hasTwin ? describeStep(step, agent) : ANY);
    const stepAgent = step.kind === "agent" && hasKind ? agent.subAgents[step.agent] : undefined;
    const inherited = Object.keys(trusts("inputs") ? inputs : (stepAgent?.config.inputs ?? {}));
    if (stepAgent) checkCall("step", node, stepAgent, problems, inherited);
  }
  warnOfUnusedLimits(context);
  const hasLostIds = nodes.some(({ cutKeys }) => cutKeys?.some((key) => guessName(key, ["id", "steps"])));

  const run = { fields: { id: SCALAR, url: SCALAR } };
  const given = { inputs: describeInputs(trusts("inputs") ? inputs : undefined), task: SCALAR };
  const createChecker = (visibility: Visibility, more: ValueType["fields"] = {}): TemplateChecker => {
    const fields = { ...given, steps: hasLostIds ? ANY : describeSteps(visibility, types), run, ...more };
    return new TemplateChecker({ fields, explainMissing: explainMissingName }, problems);
  };

  visitSteps(steps, false, { available: [], beside: [] }, (step, atStart, atRoundEnd) => {
    const node = nodeByStep.get(step) as Node;
    const checker = createChecker(atStart);
    createChecker(atStart, { "failure()": SCALAR, "always()": SCALAR }).checkBare(node.get("if"));
    if (step.kind === "steps" && step.until) createChecker(atRoundEnd).checkBare(node.get("until"));

    const list = node.get("for_each");
    const listType = checker.checkBare(list);
    if (Array.isArray(list?.value)) checker.checkTexts(list);
    const hint = "to read a text as JSON, use fromJSON(…)";
    if (list && listType.fields) problems.error(list, "wrong-type", "for_each needs a list, and this never is one", hint);

    const itemChecker = list || node.cutKeys ? createChecker(atStart, { item: listType.item ?? ANY }) : checker;
    for (const key of ["task", "inputs", "env", "args", "approve", "question", "choices"]) itemChecker.checkTexts(node.get(key));
    itemChecker.checkRun(node.get("run"));
  });
  createChecker({ available: listSteps(steps), beside: [] }).checkTexts(tree.get("result"));
}

// The steps of a workflow, as the engine and the views use them.
import { findExpressions } from "../expressions/template.js";
import type { Step as WrittenStep } from "../generated/agent-file.js";
import type { Node } from "./yaml/node.js";

export const MAX_ITEMS = 1000;

/** A step of one kind has all its `Certain` keys, from the file or as defaults, and may have the `Optional` ones. */
type StepOf<Kind, Certain extends keyof WrittenStep, Optional extends keyof WrittenStep = never> = {
  kind: Kind;
  /** The step's id, or else its position, such as `2.1` for the first step inside the second. */
  name: string;
} & Required<Pick<WrittenStep, Certain | "continue_on_error">> &
  Pick<WrittenStep, Optional | "id" | "if">;

/** `agent` is an index into the workflow's `subAgents`. */
export type AgentStep = StepOf<"agent", "inputs" | "concurrency", "task" | "for_each"> & { agent: number };
export type ScriptStep = StepOf<"run", "run" | "env" | "rerun" | "concurrency", "timeout" | "credentials" | "for_each">;
type ActionStep = StepOf<"action", "action" | "args" | "concurrency", "for_each">;
export type ApprovalStep = StepOf<"approve", "approve">;
export type QuestionStep = StepOf<"question", "question", "choices">;
export type GroupStep = StepOf<"steps", "parallel", "until" | "max_rounds"> & { steps: Step[] };

/** `kind` is the key that says what the step does. */
export type Step = AgentStep | ScriptStep | ActionStep | ApprovalStep | QuestionStep | GroupStep;

export const asksPerson = (step: Step): step is ApprovalStep | QuestionStep =>
  step.kind === "approve" || step.kind === "question";

/** Lists which of `failure` and `always` a condition calls. Either lets its step run after a failure. */
export const listStatusCalls = (condition = ""): string[] =>
  condition
    .replace(/'[^']*'/g, "")
    .toLowerCase()
    .match(/\b(failure|always)(?=\s*\()/g) ?? [];

/** Whether a step may start after a failure. A group without a condition starts for the sake of such a step inside it. */
export function runsAfterFailure(step: Step): boolean {
  return step.if === undefined && step.kind === "steps" ? step.steps.some(runsAfterFailure) : listStatusCalls(step.if).length > 0;
}

/** Lists each step, and then the steps inside it, in the file's order. */
export const listSteps = (steps: readonly Step[] = []): Step[] =>
  steps.flatMap((step) => [step, ...(step.kind === "steps" ? listSteps(step.steps) : [])]);

/** Lists the node of each step, in the order of `listSteps`. */
export const listStepNodes = (owner: Node): Node[] => owner.itemsAt("steps").flatMap((node) => [node, ...listStepNodes(node)]);

/** Lists the nodes that name an agent's sub-agents, or the agents of a workflow's steps. */
export const listSubAgentNodes = (tree: Node): Node[] => [
  ...tree.itemsAt("agents").filter(({ value }) => value !== "self"),
  ...listStepNodes(tree).flatMap((step) => step.itemsAt("agent")),
];

/** Fills in the defaults of the steps of a file or a group. `findAgent` gives the index of the agent that a node names. */
export function resolveSteps(owner: Node, findAgent: (file: Node) => number, prefix = ""): Step[] | undefined {
  return owner.get("steps")?.items.map((node, index): Step => {
    const position = `${prefix}${index + 1}`;
    const written = node.toJS() as WrittenStep;
    const step = { name: written.id ?? position, continue_on_error: false, ...written };
    const { action, question, run } = written;
    const [steps, agent] = [resolveSteps(node, findAgent, `${position}.`), node.get("agent")];
    if (steps) return { kind: "steps", parallel: false, ...step, steps };
    if (agent) return { kind: "agent", concurrency: 1, inputs: {}, ...step, agent: findAgent(agent) };
    if (action !== undefined) return { kind: "action", concurrency: 1, args: {}, ...step, action };
    if (question !== undefined) return { kind: "question", ...step, question };
    if (run !== undefined) return { kind: "run", concurrency: 1, env: {}, rerun: false, ...step, run };
    return { kind: "approve", approve: "", ...step };
  });
}

/** Returns the choices of a question, unless an expression makes them unknown before the run. */
export const listKnownChoices = ({ choices }: QuestionStep): string[] | undefined =>
  choices?.some((choice) => choice.includes("${{")) ? undefined : choices;

/** Lists the source of every expression in these steps and in a workflow's `result`. */
function listExpressions(steps: readonly Step[], result: unknown): string[] {
  const bare = listSteps(steps).flatMap((step) => [step.if, "until" in step && step.until, "for_each" in step && step.for_each]);
  return [...bare.filter((each) => typeof each === "string"), ...findExpressions([steps, result]).map(({ source }) => source)];
}

/** Whether an expression of a workflow may read `task`. Only then is standard input worth waiting for. */
export const mayReadTask = (steps: readonly Step[], result: unknown): boolean =>
  listExpressions(steps, result).some((source) => /(?<![.\w-])task\b/i.test(source));

/** `steps`, with the id and the field after it. Where a name is left out or computed, it may be any. */
export const STEP_REFERENCE = /(?<![.\w-])steps\b(?:\.([\w-]+)(?:\.([\w-]+))?)?/gi;

type Workflow = { steps: readonly Step[]; result?: unknown };

/** Whether a step may read the output of `step`: one of this workflow, or, through the result, one of a workflow above. */
export function mayReadOutput({ steps, result }: Workflow, step: Step, isResultRead: boolean): boolean {
  // Without `result`, the output is that of whichever step ends last.
  if (isResultRead && result === undefined) return true;
  const own = step.id?.toLowerCase();
  const expressions = own ? listExpressions(steps, isResultRead ? result : undefined) : [];
  const references = expressions.flatMap((source) => [...source.toLowerCase().matchAll(STEP_REFERENCE)]);
  return references.some(([, id = own, field = "output"]) => id === own && ["output", "results"].includes(field));
}

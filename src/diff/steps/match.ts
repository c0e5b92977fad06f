// Finds the steps that are on both sides of a change. A wrong match can only make a change look wider than it is.
import type { AgentDefinition, WorkflowDefinition } from "../../config/agent-config.js";
import type { GroupStep, Step } from "../../config/steps.js";
import type { JsonObject } from "../../util/json.js";

export interface PlacedStep {
  step: Step;
  /** The groups around the step, outermost first. */
  groups: GroupStep[];
  /** The step's rank in the file's order. */
  order: number;
  agent?: AgentDefinition;
}

export interface Matching {
  /** The lists leave out groups, which are judged by what they mean for the steps in them. */
  before: PlacedStep[];
  after: PlacedStep[];
  /** The new version of each old step that is still there. */
  kept: Map<PlacedStep, PlacedStep>;
  added: PlacedStep[];
}

function placeSteps({ config, subAgents }: WorkflowDefinition): PlacedStep[] {
  const visit = (steps: Step[], groups: GroupStep[]): Omit<PlacedStep, "order">[] =>
    steps.flatMap((step) =>
      step.kind === "steps"
        ? visit(step.steps, [...groups, step])
        : [{ step, groups, agent: step.kind === "agent" ? subAgents[step.agent] : undefined }],
    );
  return visit(config.steps, []).map((placed, order) => ({ ...placed, order }));
}

function getContent({ step }: PlacedStep): string {
  // These keys say what a step does. Each kind of step has only some of them.
  const { run, action, args, task, approve, question } = step as unknown as JsonObject;
  return JSON.stringify([run, action, args, task, approve, question]);
}

/** The matchers go from the surest sign to the weakest. Steps of different kinds, or with different agents, never match. */
const MATCHERS: ((old: PlacedStep, now: PlacedStep) => boolean)[] = [
  (old, now) => old.step.id !== undefined && old.step.id === now.step.id,
  (old, now) => getContent(old) === getContent(now),
  (old, now) => old.step.kind !== "run" || old.step.name === now.step.name,
];

export function matchSteps(oldWorkflow: WorkflowDefinition, workflow: WorkflowDefinition): Matching {
  const [before, after] = [placeSteps(oldWorkflow), placeSteps(workflow)];
  const kept = new Map<PlacedStep, PlacedStep>();
  const free = new Set(after);
  for (const matches of MATCHERS) {
    for (const old of before.filter((each) => !kept.has(each))) {
      const now = [...free].find(
        (each) => each.step.kind === old.step.kind && each.agent?.config.name === old.agent?.config.name && matches(old, each),
      );
      if (!now) continue;
      kept.set(old, now);
      free.delete(now);
    }
  }
  return { before, after, kept, added: [...free] };
}

export const listPath = ({ groups, step }: PlacedStep): Step[] => [...groups, step];
export const listConditions = (steps: Step[]): string[] => steps.flatMap((step) => step.if?.trim() ?? []);
export const listLoops = (groups: GroupStep[]): GroupStep[] => groups.filter((group) => group.until !== undefined);
export const listSharedGroups = (a: PlacedStep, b: PlacedStep): GroupStep[] =>
  a.groups.filter((group) => b.groups.includes(group));

/** Whether `first` has ended before `second` starts, in the same round. */
export const runsBefore = (first: PlacedStep, second: PlacedStep): boolean =>
  first.order < second.order && !listSharedGroups(first, second).at(-1)?.parallel;

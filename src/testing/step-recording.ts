// The part of a recording that belongs to a workflow's agent steps.
import { type AgentDefinition, isWorkflow, listAgentTree, listAllSteps } from "../config/agent-config.js";
import type { AgentStep } from "../config/steps.js";
import type { TestCase } from "../config/suites/test-file.js";
import { type EventOf, MAIN, type RunEvent } from "../core/events.js";
import type { JsonObject } from "../util/json.js";
import type { ScriptedReply } from "./script.js";

/** What a step asked of its agent. */
interface StepSetup {
  agent: string;
  task: string;
  inputs?: JsonObject;
  item?: unknown;
}

export interface RecordedStep extends StepSetup {
  /** The prompt is stored only if the step's inputs made it differ from the prompt under `agents`. */
  prompt?: string;
  replies: ScriptedReply[];
}

/** A step's key is `fix@2#3` for round 2 and item 3, or `inner/fix` for a step of another workflow. */
export const getStepKey = (thread: string): string => thread.slice(MAIN.length + 1);

/** Whether a thread lies in a step to which the test gives `replies` or a `result`. */
export function isGivenByTest(thread: string, given: TestCase["steps"] = {}): boolean {
  const step = given[getStepKey(thread).split(/[@#/]/)[0] ?? ""];
  return Boolean(step?.replies ?? step?.result);
}

/** Follows a run's events, to tell which step an agent's thread belongs to. */
export class StepTracker {
  readonly #workflows = new Map<string, string>();
  readonly #starts = new Map<string, EventOf<"step.started">>();

  constructor(private readonly top: AgentDefinition) {}

  add(event: RunEvent): void {
    if (event.type === "workflow.started") this.#workflows.set(event.thread, event.agent);
    if (event.type === "step.started") this.#starts.set(event.position, event);
  }

  isStep(thread: string): boolean {
    return this.#starts.has(thread);
  }

  /** A task that reads other steps is kept as it is written: what a script prints, such as a time, differs from run to run. */
  describe({ thread, text }: EventOf<"user.message">): StepSetup | undefined {
    const start = this.#starts.get(thread);
    if (!start) return undefined;
    const name = this.#workflows.get(start.thread);
    const workflow = listAgentTree(this.top).find(({ config }) => isWorkflow(config) && config.name === name);
    const step = workflow && listAllSteps(workflow.config).find((each): each is AgentStep => each.name === start.step);
    const written = step?.task ?? "";
    const inputs = step?.inputs ?? {};
    const isRepeatable = start.thread === MAIN && !/\$\{\{[^}]*\bsteps\b/i.test(written + JSON.stringify(inputs));
    return {
      agent: start.label ?? "",
      task: isRepeatable ? text : written,
      ...(Object.keys(inputs).length > 0 && { inputs }),
      ...(start.item && { item: this.#starts.get(start.parent ?? "")?.items?.[start.item - 1] }),
    };
  }
}

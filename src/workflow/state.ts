import { listStatusCalls, type Step } from "../config/steps.js";
import type { RunError } from "../core/result.js";
import type { StepFailure, StepPlace, StepRecord } from "../core/step-state.js";
import type { Scope } from "../expressions/evaluate.js";
import type { JsonObject } from "../util/json.js";

/** All that the choice of the next steps depends on. */
export interface WorkflowState {
  steps: readonly Step[];
  thread: string;
  records: ReadonlyMap<string, StepRecord>;
  inputs: JsonObject;
  task?: string;
  /** Expressions read this as `run`. */
  run?: JsonObject;
}

/** A step at one place of the run. */
export interface StepRun<Kind extends Step = Step> {
  step: Kind;
  place: StepPlace;
  /** This is true if the step, or a group around it, has `continue_on_error`. */
  isTolerated: boolean;
  /** Expressions read this as `item`. */
  item?: unknown;
}

const SKIPPED = { status: "skipped" };

export const findRecord = ({ records }: WorkflowState, { place }: StepRun): StepRecord | undefined => records.get(place.position);

function locate({ thread }: WorkflowState, step: Step, rounds: number[], group?: StepRun): StepRun {
  const position = `${thread}/${[step.name, ...rounds].join("@")}`;
  const place = { step: step.name, kind: step.kind, position, parent: group?.place.position, rounds };
  return { step, place, isTolerated: step.continue_on_error || group?.isTolerated === true };
}

export const listTopRuns = (state: WorkflowState): StepRun[] => state.steps.map((step) => locate(state, step, []));

/** Lists the steps inside a group. For a loop, they are those of one round, by default the latest. */
export function listInnerRuns(state: WorkflowState, group: StepRun, round = findRecord(state, group)?.round ?? 1): StepRun[] {
  if (group.step.kind !== "steps") return [];
  const rounds = group.step.until === undefined ? group.place.rounds : [...group.place.rounds, round];
  return group.step.steps.map((step) => locate(state, step, rounds, group));
}

/** Builds the failure of this run of a step. The message names the step, its item and its round. */
export function createFailure({ place, isTolerated }: StepRun, { kind, message }: RunError): StepFailure {
  const { step, item, rounds, position } = place;
  const name = /^\d/.test(step) ? `Step ${step}` : `The step "${step}"`;
  const where = `${item ? ` for item ${item}` : ""}${rounds.length ? ` in round ${rounds.at(-1)}` : ""}`;
  return { error: { kind, message: `${name} failed${where}. ${message}` }, position, isTolerated };
}

function readResult(record: StepRecord | undefined): JsonObject {
  if (!record?.ending) return SKIPPED;
  const { ending, items, itemRecords, cost, place } = record;
  const { status, result, failure } = ending;
  if (status === "skipped") return SKIPPED;
  const common = { status, error: failure?.error.message, cost };
  if (!items) return { ...common, ...(place.kind === "approve" && { approved: status === "done" }), ...result };
  return {
    ...common,
    // The list is built on demand, since it may be long and most expressions do not read it.
    get results(): JsonObject[] {
      return items.map((_item, index) => readResult(itemRecords[index]));
    },
  };
}

/** Collects each step's latest result by name. A step counts as skipped if its group has ended, or a failure has passed it by. */
export function collectResults(state: WorkflowState): Map<string, JsonObject> {
  const results = new Map<string, JsonObject>();
  function visit(runs: StepRun[], hasGroupEnded: boolean, isHalted = false): void {
    for (const run of runs) {
      const record = findRecord(state, run);
      const hasEnded = hasGroupEnded || (record ? record.ending !== undefined : isHalted);
      if (record?.ending?.failure && !run.step.continue_on_error) isHalted = true;
      if (hasEnded) results.set(run.step.name, readResult(record));
      const round = record?.round ?? 1;
      // What has not yet ended in this round still has the result of the round before.
      if (round > 1 && !hasEnded) visit(listInnerRuns(state, run, round - 1), true);
      // A failure before a group passes its steps by too, unless the group's own condition reacts to that failure.
      const haltsInner = isHalted && !listStatusCalls(run.step.if).length;
      if (record || hasEnded) visit(listInnerRuns(state, run, round), hasEnded, haltsInner);
    }
  }
  visit(listTopRuns(state), false);
  return results;
}

/** Returns the names that a workflow's expressions can use, with their values. */
export function buildScope(state: WorkflowState, item?: unknown): Scope {
  return {
    inputs: state.inputs,
    task: state.task,
    run: state.run,
    item,
    get steps(): JsonObject {
      return Object.fromEntries([...collectResults(state)].filter(([name]) => !/^\d/.test(name)));
    },
  };
}

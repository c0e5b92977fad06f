// The events of a workflow's steps, and their fold.
import type { JsonObject } from "../util/json.js";
import type { ActionState } from "./action-state.js";
import type { ApprovalState } from "./approval.js";
import { isBelow } from "./position.js";
import type { RunError, Status } from "./result.js";

/** One run of a step: in a certain round of the loops around it, and perhaps for one item. */
export interface StepPlace {
  /** The step's id, or else its position in the file. */
  step: string;
  kind: "agent" | "run" | "action" | "approve" | "question" | "steps";
  /** Unique in the run, such as `main/fix@2#3` for round 2 and item 3. It also names the thread of the step's agent. */
  position: string;
  /** The `position` of the enclosing group or, for an item, of the item's step. */
  parent?: string;
  /** The round of each enclosing loop, outermost first. Rounds count from 1. */
  rounds: number[];
  /** The item's number, from 1. */
  item?: number;
  /** Set if the step came to its turn after a failure of the run, so that a resume must decide on it again. */
  isAfterFailure?: true;
}

export interface StepFailure {
  error: RunError;
  /** The position of the step that caused the failure. A group that fails passes on the failure that stopped it. */
  position: string;
  /** Whether `continue_on_error` covers the failure. If not, a resume tries the step again. */
  isTolerated: boolean;
}

export interface StepEnding {
  status: "done" | "failed" | "skipped";
  /** These are the fields of the step's kind, such as an agent's `text` or a script's `exit_code`. */
  result?: JsonObject;
  failure?: StepFailure;
}

export type StepEntry =
  /** `label` is the agent's name or the script. A step with `for_each` has `items`, and each item has events of its own. */
  | ({ type: "step.started"; label?: string; items?: unknown[]; parallel?: true; maxRounds?: number } & StepPlace)
  | ({ type: "step.repeated"; round: number } & StepPlace)
  | ({ type: "step.ended" } & StepPlace & StepEnding);

/** What has happened to one run of a step. */
export class StepRecord {
  label?: string;
  hasStarted = false;
  /** Whether the step is a script that was started, and whose end was never recorded. */
  mayHaveRun = false;
  ending?: StepEnding;
  /** The cost in USD of the agents in this step. It is null if a price is unknown. */
  cost: number | null = 0;
  /** A loop's latest round, and how many of its rounds no longer count against `max_rounds`. */
  round = 1;
  earlierRounds = 0;
  items?: unknown[];
  readonly itemRecords: (StepRecord | undefined)[] = [];

  constructor(public place: StepPlace) {}
}

/** The part of a run's state that its steps change. */
interface StepsState {
  steps: Map<string, StepRecord>;
  threads: Map<string, unknown>;
  approvals: ApprovalState;
  actions: ActionState;
  lastStatus?: Status;
}

export function applyStep({ steps, approvals }: StepsState, event: StepEntry): void {
  const { position, kind, parent = "", item } = event;
  const record = steps.get(position) ?? new StepRecord(event);
  if (event.isAfterFailure) record.place = event;
  steps.set(position, record);
  const owner = steps.get(parent);
  if (item && owner) owner.itemRecords[item - 1] = record;

  if (event.type === "step.repeated") {
    record.round = event.round;
    return;
  }
  if (event.type === "step.started") {
    const { label, items } = event;
    Object.assign(record, { hasStarted: true, mayHaveRun: kind === "run" && !items, label, items });
    // An approval to run a script again covers one attempt.
    if (record.mayHaveRun) approvals.close(position);
    return;
  }
  // If a person refused to run the script again, the next resume must ask again before it runs it.
  record.mayHaveRun &&= approvals.open.get(position)?.decision?.approved === false;
  record.ending = { status: event.status, result: event.result, failure: event.failure };
  approvals.close(position);
}

/** Lists the step at this position, if there is one, and the groups around it. */
export function listEnclosingSteps(records: StepsState["steps"], position = ""): StepRecord[] {
  const record = records.get(position);
  return record ? [record, ...listEnclosingSteps(records, record.place.parent)] : [];
}

/** Forgets the steps that came after a failure, with the steps and the agents inside them, so that they start afresh. */
function forgetStepsAfterFailure({ steps, threads, approvals, actions }: StepsState): void {
  // A record comes after that of its parent, so one pass reaches every level.
  const forgotten = new Set<string>();
  for (const [position, { place }] of steps) {
    if (!place.isAfterFailure && !(place.parent && forgotten.has(place.parent))) continue;
    forgotten.add(position);
    approvals.close(position);
    actions.forgetStep(position);
    for (const map of [steps, threads]) for (const key of map.keys()) if (isBelow(key, position)) map.delete(key);
  }
}

/**
 * A resume tries the steps that failed the run again. A group keeps what it has done, and a loop that ran out gets new rounds.
 * A run that stopped while it was reacting to a failure first finishes that.
 */
export function reopenFailedSteps(run: StepsState): void {
  const isReacting = [...run.steps.values()].some(({ place, ending }) => place.isAfterFailure && !ending);
  if (run.lastStatus === "waiting" || (isReacting && run.lastStatus !== "failed")) return;
  forgetStepsAfterFailure(run);
  for (const record of run.steps.values()) {
    const failure = record.ending?.failure;
    if (!failure || failure.isTolerated) continue;
    record.ending = undefined;
    record.hasStarted &&= record.place.kind === "steps" || record.items !== undefined;
    if (failure.position === record.place.position) record.earlierRounds = record.round;
  }
}

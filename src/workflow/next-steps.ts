// Decides what a workflow does next. The same state gives the same moves, in a fresh run and in a resumed one.
import { asksPerson, type GroupStep, listStatusCalls, MAX_ITEMS, runsAfterFailure } from "../config/steps.js";
import type { StepEnding, StepEntry, StepFailure, StepRecord } from "../core/step-state.js";
import { evaluate, fillValue, holds } from "../expressions/evaluate.js";
import { errorMessage } from "../util/errors.js";
import { count, quote } from "../util/words.js";
import { requireStorable } from "./result.js";
import { buildScope, createFailure, findRecord, listInnerRuns, listTopRuns, type StepRun, type WorkflowState } from "./state.js";

/** A move records an event or runs a step. A step gets a `run` move until it has ended, even while it is running. */
export type Move = { kind: "record"; entry: StepEntry } | { kind: "run"; run: StepRun };

interface Context {
  state: WorkflowState;
  /** This process has begun the steps at these positions, but their start may not be recorded yet. */
  begun: ReadonlySet<string>;
  /** After this failure, only a step whose condition calls `failure()` or `always()` may start here. */
  halt?: StepFailure;
  /** This is true inside a step that runs although there is a failure outside it. */
  isReacting?: boolean;
}

const record = (entry: StepEntry): Move[] => [{ kind: "record", entry }];
const end = ({ place }: StepRun, ending: StepEnding): Move[] => record({ type: "step.ended", ...place, ...ending });
const endWith = (run: StepRun, failure?: StepFailure): Move[] => end(run, { status: failure ? "failed" : "done", failure });

const findFailedItem = (known?: StepRecord): StepFailure | undefined =>
  known?.itemRecords.find((item) => item?.ending?.failure)?.ending?.failure;

/** Finds the first failure that none of these steps tolerates. It counts at once, while the group around it is still open. */
export function findFailure(state: WorkflowState, runs: StepRun[]): StepFailure | undefined {
  for (const run of runs) {
    const known = run.step.continue_on_error ? undefined : findRecord(state, run);
    if (!known) continue;
    const failure = known.ending
      ? known.ending.failure
      : (findFailedItem(known) ?? findFailure(state, listInnerRuns(state, run)));
    if (failure) return failure;
  }
  return undefined;
}

function readItems(list: string | unknown[], state: WorkflowState): unknown[] {
  const items = typeof list === "string" ? evaluate(list, buildScope(state)) : fillValue(list, buildScope(state));
  if (!Array.isArray(items)) {
    const hint = typeof items === "string" ? " To read a text as JSON, use fromJSON." : "";
    throw new Error(`for_each needs a list, and was given ${quote(items)}.${hint}`);
  }
  if (items.length > MAX_ITEMS) throw new Error(`for_each takes up to ${MAX_ITEMS} items, and was given ${items.length}.`);
  return requireStorable(items, "for_each");
}

function planStart(run: StepRun, { state, halt, isReacting = false }: Context): Move[] {
  const { step, place } = run;
  const functions = { "failure()": halt !== undefined || isReacting, "always()": true };
  if (step.if !== undefined && !holds(step.if, Object.assign(buildScope(state), functions)))
    return end(run, { status: "skipped" });
  if (step.kind === "steps")
    return record({ type: "step.started", ...place, parallel: step.parallel || undefined, maxRounds: step.max_rounds });
  if (asksPerson(step) || step.for_each === undefined) return [{ kind: "run", run }];
  return record({ type: "step.started", ...place, items: readItems(step.for_each, state) });
}

function planItems(run: StepRun, known: StepRecord, items: unknown[], { begun, halt }: Context): Move[] {
  const concurrency = "concurrency" in run.step ? run.step.concurrency : 1;
  const moves: Move[] = [];
  let isCutShort = false;
  for (let index = 0; index < items.length && moves.length < concurrency; index++) {
    const item = known.itemRecords[index];
    if (item?.ending) continue;
    const place = { ...run.place, position: `${run.place.position}#${index + 1}`, parent: run.place.position, item: index + 1 };
    if (!halt || item?.hasStarted || begun.has(place.position))
      moves.push({ kind: "run", run: { ...run, item: items[index], place } });
    else isCutShort = true;
  }
  if (moves.length) return moves;
  // Items that another step's failure kept from starting are still to do after a resume.
  if (isCutShort && !halt?.isTolerated) return endWith(run, halt);
  return endWith(run, findFailedItem(known) ?? (isCutShort ? halt : undefined));
}

function planRoundEnd(run: StepRun, { until, max_rounds = 1 }: GroupStep, known: StepRecord, { state, halt }: Context): Move[] {
  if (until === undefined || holds(until, buildScope(state))) return endWith(run);
  if (known.round - known.earlierRounds >= max_rounds)
    throw new Error(`After ${count(known.round, "round")}, this still did not hold: ${until.trim()}`);
  return halt ? endWith(run, halt) : record({ type: "step.repeated", ...run.place, round: known.round + 1 });
}

function planGroup(run: StepRun, step: GroupStep, known: StepRecord, context: Context): Move[] {
  const { state } = context;
  const runs = listInnerRuns(state, run);
  const failure = findFailure(state, runs);
  const halt = failure ?? context.halt;
  const moves = planList(runs, step.parallel, { ...context, halt });
  if (moves.length) return moves;
  const isComplete = !failure && runs.every((inner) => findRecord(state, inner)?.ending);
  return isComplete ? planRoundEnd(run, step, known, context) : endWith(run, halt);
}

/** A failure outside a step that reacts to it does not halt that step's items or inner steps. One of its own still does. */
function enterStep(run: StepRun, outer: Context): Context {
  if (!outer.halt || !listStatusCalls(run.step.if).length) return outer;
  return { ...outer, halt: findFailure(outer.state, [run]), isReacting: true };
}

function planStep(planned: StepRun, context: Context): Move[] {
  const { state, begun, halt } = context;
  const known = findRecord(state, planned);
  if (known?.ending) return [];
  const isUnderWay = known?.hasStarted || begun.has(planned.place.position);
  const isAfterFailure = halt && !halt.isTolerated && !isUnderWay;
  const run: StepRun = isAfterFailure ? { ...planned, place: { ...planned.place, isAfterFailure } } : planned;
  try {
    if (known?.hasStarted && run.step.kind === "steps") return planGroup(run, run.step, known, enterStep(run, context));
    if (known?.hasStarted && known.items) return planItems(run, known, known.items, enterStep(run, context));
    if (isUnderWay) return [{ kind: "run", run }];
    return halt && !runsAfterFailure(run.step) ? [] : planStart(run, context);
  } catch (error) {
    return endWith(run, createFailure(run, { kind: "step", message: errorMessage(error) }));
  }
}

function planList(runs: StepRun[], isParallel: boolean, context: Context): Move[] {
  if (isParallel) return runs.flatMap((run) => planStep(run, context));
  for (const run of runs) {
    const moves = planStep(run, context);
    if (moves.length) return moves;
  }
  return [];
}

/** Returns what to do now. That is nothing once every step has ended, or a failure keeps the others from starting. */
export function nextSteps(state: WorkflowState, begun: ReadonlySet<string>): Move[] {
  const runs = listTopRuns(state);
  return planList(runs, false, { state, begun, halt: findFailure(state, runs) });
}

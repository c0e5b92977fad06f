import type { AgentDefinition } from "../config/agent-config.js";
import { listSteps, runsAfterFailure } from "../config/steps.js";
import { getThreadOf } from "../core/events.js";
import { DONE, failed, getAbortOutcome, type Outcome, WAITING } from "../core/result.js";
import type { Thread } from "../core/thread.js";
import { errorMessage } from "../util/errors.js";
import { findFailure, nextSteps } from "./next-steps.js";
import { fillResult, requireStorable, type WorkflowResult } from "./result.js";
import { labelStep, runStep, type Workflow } from "./run-step.js";
import { listTopRuns, type WorkflowState } from "./state.js";

/**
 * Finds a recorded step that has another name in the file as it is now. The journal knows a step without an id by its
 * position, so a step that is added above it would take over its result, and it would run a second time.
 */
function findMovedStep({ steps, thread, records }: WorkflowState, workflow: AgentDefinition): string | undefined {
  const current = new Map(listSteps(steps).map((step) => [step.name, { kind: step.kind, label: labelStep(step, workflow) }]));
  const labels = new Set([...current.values()].map(({ label }) => label));
  for (const { place, label, hasStarted, ending } of records.values()) {
    const isOwn = getThreadOf(place.position) === thread;
    // A script or an approval that is to be tried again has left nothing to take over.
    if (!isOwn || !(hasStarted || ending || place.kind === "agent")) continue;
    const now = current.get(place.step);
    if (now && now.kind !== place.kind) return place.step;
    if (label !== undefined && now?.label !== label && labels.has(label) && /^\d/.test(place.step)) return place.step;
  }
  return undefined;
}

/** Runs steps until all have ended, or all that could run are waiting. Returns only when none is running. */
async function runSteps(workflow: Workflow, state: WorkflowState, thread: Thread, signal: AbortSignal): Promise<void> {
  const begun = new Set<string>();
  const running = new Set<Promise<void>>();
  try {
    while (!signal.aborted) {
      const moves = nextSteps(state, begun);
      // An event may change what else is to be done, so the choice is made again after each.
      const due = moves.find((move) => move.kind === "record");
      if (due) {
        await thread.record(due.entry);
        if (due.entry.type === "step.ended") await workflow.releaseServers(due.entry.position);
        continue;
      }
      for (const move of moves) {
        if (move.kind !== "run" || begun.has(move.run.place.position)) continue;
        const { position } = move.run.place;
        begun.add(position);
        const work = runStep(move.run, state, workflow, { thread, position, signal }).then(() => void running.delete(work));
        running.add(work);
      }
      if (!running.size) return;
      await Promise.race(running);
    }
  } finally {
    await Promise.allSettled(running);
  }
}

/** The loop of a workflow. It keeps no state: each step records events, and the next steps are decided from them. */
export async function runWorkflow(workflow: Workflow, thread: Thread, signal: AbortSignal): Promise<Outcome> {
  if (thread.state.outcome) return thread.state.outcome;
  const { steps, result: template } = workflow.definition.config;
  const records = thread.log.state.steps;
  const { inputs, run } = workflow;
  const state = { steps, thread: thread.id, records, inputs, run, task: thread.state.request?.text };
  const moved = findMovedStep(state, workflow.definition);
  if (moved) {
    const fix = "Put the steps back in their order, or start a new run. A step with an id can be moved.";
    return failed("config", `Step ${moved} has already run, and is no longer at that place in the file.\n${fix}`);
  }
  await runSteps(workflow, state, thread, signal);
  if (signal.aborted) return getAbortOutcome(signal);

  const failure = findFailure(state, listTopRuns(state));
  const isWaiting = nextSteps(state, new Set()).length > 0;
  // A run that has failed waits for a person only if there are steps that react to the failure.
  if (isWaiting && (!failure || listSteps(steps).some(runsAfterFailure))) return WAITING;
  if (failure) return { status: "failed", error: failure.error };
  let result: WorkflowResult;
  try {
    result = requireStorable(fillResult(template, state), "result");
  } catch (error) {
    return failed("step", `The workflow's result cannot be filled in. ${errorMessage(error)}`);
  }
  await thread.record({ type: "workflow.ended", ...result });
  return DONE;
}

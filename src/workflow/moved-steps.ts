import type { AgentDefinition } from "../config/agent-config.js";
import { listSteps } from "../config/steps.js";
import { labelStep } from "./run-step.js";
import type { WorkflowState } from "./state.js";

/**
 * The name of a recorded step that has another name in the file as it is now. The journal knows a step without an id by its
 * position, so a step that is added above it would take over its result, and it would run a second time.
 */
export function findMovedStep({ steps, thread, records }: WorkflowState, workflow: AgentDefinition): string | undefined {
  const current = new Map(listSteps(steps).map((step) => [step.name, { kind: step.kind, label: labelStep(step, workflow) }]));
  const labels = new Set([...current.values()].map(({ label }) => label));
  for (const { place, label, hasStarted, ending } of records.values()) {
    const isOwn = place.position.slice(0, place.position.lastIndexOf("/")) === thread;
    // A script or an approval that is to be tried again has left nothing to take over.
    if (!isOwn || !(hasStarted || ending || place.kind === "agent")) continue;
    const now = current.get(place.step);
    if (now && now.kind !== place.kind) return place.step;
    if (label !== undefined && now?.label !== label && labels.has(label) && /^\d/.test(place.step)) return place.step;
  }
  return undefined;
}

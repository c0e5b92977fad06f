import type { AgentConfig } from "../config/agent-config.js";
import { compareLimit } from "../diff/comparers.js";
import type { Duration } from "../util/duration.js";
import type { Inspection } from "./inspection.js";
import type { TeamPolicy } from "./read.js";

type Limits = AgentConfig["limits"];

/** The policy's limits that are lower than the agent's, or that the agent lacks. */
export function findLowerLimits(limits: Limits, policy: TeamPolicy): [key: keyof Limits, bound: Duration][] {
  return (Object.entries(policy.limits ?? {}) as [keyof Limits, Duration][]).filter(([key, bound]) =>
    compareLimit(bound, limits[key]).some(({ effect }) => effect === "widens"),
  );
}

/** Only a written limit is an error. A default or a missing one is lowered. */
export function checkLimits(inspection: Inspection): void {
  const { agent, policy } = inspection;
  for (const [key, bound] of findLowerLimits(agent.config.limits, policy)) {
    const written = agent.tree.get("limits", key);
    if (written) inspection.refuse(written.place, `limits.${key}: ${written.value}`, `write at most ${bound}, or take it out`);
  }
}

import { NO_USAGE } from "./messages.js";
import type { Outcome, RunResult } from "./result.js";
import { mainThread, RunState } from "./state.js";

/** Without a state, this builds the result of a run that did not start. */
export function buildResult(id: string, { status, error }: Outcome, state = new RunState()): RunResult {
  const { text, output, replies } = mainThread(state);
  const { usage = NO_USAGE, cost = null } = state.bill ?? {};
  return {
    id,
    status,
    text,
    output: (status === "done" ? output : null) ?? null,
    turns: replies,
    cost,
    error,
    usage: { ...usage },
    refused: state.approvals.refused,
    actions: state.actions.results,
    ...(status === "waiting" && { waitingFor: state.approvals.waitingFor }),
  };
}

/** A run that got no reply costs nothing, even where no price is known. A workflow has no turns, so its usage tells. */
export const getCost = ({ cost, turns, usage }: RunResult): number | null =>
  cost ?? (turns || Object.values(usage).some(Boolean) ? null : 0);

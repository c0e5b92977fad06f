import { isDeepStrictEqual } from "node:util";
import { type ActionRecord, isSettled } from "../../core/action-state.js";
import type { CallSite } from "../../core/thread.js";
import { checkArguments } from "../../tools/arguments.js";
import { coerceArguments } from "../../tools/coerce.js";
import type { ActionCall, StepAttempt } from "../../workflow/run-step.js";
import { buildActionTool, type Proposer, propose } from "./propose.js";
import { sendActions } from "./send.js";

/** Proposes the action of a step, and sends it at once. */
export async function runActionStep(call: ActionCall, proposer: Proposer, site: CallSite): Promise<StepAttempt> {
  const { name, isOutputRead } = call;
  const { resources } = proposer;
  const { thread, position } = site;
  const { actions } = thread.log.state;
  await resources.beforeSending?.();
  // An action that has arrived, or may have, keeps its arguments.
  if ((actions.get(position)?.ending?.status ?? "failed") === "failed") {
    const tool = await buildActionTool(name, proposer);
    const given = Object.entries(call.args).filter(([, value]) => value !== null);
    const args = coerceArguments(Object.fromEntries(given), tool.parameters);
    const problem = await checkArguments(tool, { type: "toolCall", id: position, name, arguments: args });
    if (problem) throw new Error(problem);
    if (!isDeepStrictEqual(args, actions.get(position)?.proposal.args)) await propose(name, args, proposer, site);
  }

  const record = actions.get(position) as ActionRecord;
  const outcome = isSettled(record) ? undefined : await sendActions([record], resources, site);
  if (outcome?.status === "failed" && outcome.error) return { error: outcome.error };
  if (outcome && outcome.status !== "done") return "waiting";
  const { status, output = null } = record.ending ?? {};
  if (!status && isOutputRead && resources.runtime.sending === "held") {
    await thread.warn(`A later step reads the response to "${name}", so the run waits for a resume without --no-send.`);
    return "waiting";
  }
  return { result: { output }, isSkipped: status !== undefined && status !== "done" };
}

import { isQuestion } from "../core/approval.js";
import { REDACTED } from "../core/redact.js";
import type { Thread } from "../core/thread.js";
import { type PendingCall, UNKNOWN_OUTCOME } from "../core/thread-state.js";
import type { ToolEffect, ToolOutcome } from "../core/tool.js";
import { inParallel } from "../util/async.js";
import type { Agent } from "./agent.js";

const MAX_CONCURRENT: Record<ToolEffect, number> = { read: 8, delegate: 4, write: 1, propose: 1 };
const LOST_SECRET =
  `The run was interrupted, and the record of this call has ${REDACTED} in place of a part, ` +
  "so it was not run. Make it again.";

const STEERED = "Not run: the user has sent a message since. Repeat this call if it still fits.";

/** The status is `waiting` if a call cannot continue before a person has answered. */
type CallStatus = "continue" | "waiting";

/** Runs the next calls that have the same effect: reads and sub-agents in parallel, writes in order. */
export async function runTools(agent: Agent, thread: Thread, calls: PendingCall[], signal: AbortSignal): Promise<CallStatus> {
  const effects = calls.map(({ call }) => agent.getEffect(call.name));
  const [effect = "write"] = effects;
  const end = effects.findIndex((other) => other !== effect);

  let status: CallStatus = "continue";
  await inParallel(end < 0 ? calls : calls.slice(0, end), MAX_CONCURRENT[effect], async (pending) => {
    // A write must not run ahead of one that waits.
    if (signal.aborted || (status === "waiting" && effect === "write")) return;
    if ((await runTool(agent, thread, pending, signal)) === "waiting") status = "waiting";
  });
  return status;
}

async function runTool(agent: Agent, thread: Thread, pending: PendingCall, signal: AbortSignal): Promise<CallStatus> {
  const { id, name, arguments: recorded } = pending.call;
  const effect = agent.getEffect(name);
  const end = async (outcome: ToolOutcome): Promise<CallStatus> => {
    const result = thread.state.repeats.annotate(pending.call, outcome);
    await thread.record({ type: "tool.ended", callId: id, name, ...outcome, result });
    return "continue";
  };
  if (pending.started && effect === "write") return end({ result: { error: UNKNOWN_OUTCOME } });

  const written = thread.unredactedCalls.find((call) => call.id === id);
  // A `delegate` call can run from its redacted record, since a sub-agent always gets its task redacted.
  // So can a question that a person was shown in that form.
  const asked = thread.log.state.approvals.open.get(pending.position)?.request;
  const isRecordEnough = effect === "delegate" || (asked && isQuestion(asked));
  if (!written && !isRecordEnough && JSON.stringify(recorded).includes(REDACTED)) return end({ result: { error: LOST_SECRET } });

  const call = { ...pending.call, arguments: agent.coerceArguments(name, written?.arguments ?? recorded) };
  const site = { thread, position: pending.position, signal };
  // The user may have said to stop, so nothing is changed before the model has read that. A person's answer to this call stands.
  const isOvertaken = thread.state.steering.length > 0 && effect !== "read" && !pending.started && !asked;
  const authorization = isOvertaken ? { kind: "deny" as const, error: STEERED } : await agent.authorize(call, site);
  if (signal.aborted) return "continue";
  if (authorization.kind === "waiting") return "waiting";

  await thread.record({ type: "tool.started", call: { id, name, arguments: call.arguments } });
  if (authorization.kind === "deny") return end({ result: { error: authorization.error } });
  const outcome = await agent.execute(call, site);
  return outcome === "waiting" ? outcome : end(outcome);
}

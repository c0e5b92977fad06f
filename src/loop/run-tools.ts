import { REDACTED } from "../core/redact.js";
import { type PendingCall, UNKNOWN_OUTCOME } from "../core/state.js";
import type { Thread } from "../core/thread.js";
import type { Effect } from "../core/tool.js";
import { inParallel } from "../util/async.js";
import type { Agent } from "./agent.js";

const AT_ONCE: Record<Effect, number> = { read: 8, delegate: 4, write: 1 };
const LOST_SECRET =
  `The run was interrupted, and the record of this call has ${REDACTED} in place of a part, ` +
  "so it was not run. Make it again.";

/** Runs the next stretch of calls that have the same effect: reads and sub-agents side by side, writes in order. */
export async function runTools(agent: Agent, thread: Thread, calls: PendingCall[], signal: AbortSignal): Promise<void> {
  const effects = calls.map(({ call }) => agent.getEffect(call.name));
  const [effect = "write"] = effects;
  const end = effects.findIndex((other) => other !== effect);

  await inParallel(end < 0 ? calls : calls.slice(0, end), AT_ONCE[effect], async ({ call, position, started }) => {
    if (signal.aborted) return;
    const ended = { type: "tool.ended", callId: call.id, name: call.name } as const;
    if (started && effect === "write") return thread.record({ ...ended, result: { error: UNKNOWN_OUTCOME } });

    const written = thread.unredactedCalls.find(({ id }) => id === call.id);
    // A sub-agent is told its task redacted in any case.
    if (!written && effect !== "delegate" && JSON.stringify(call.arguments).includes(REDACTED)) {
      return thread.record({ ...ended, result: { error: LOST_SECRET } });
    }

    await thread.record({ type: "tool.started", call: { id: call.id, name: call.name, arguments: call.arguments } });
    const outcome = await agent.callTool({ ...call, arguments: (written ?? call).arguments }, { thread, position, signal });
    if (outcome) await thread.record({ ...ended, ...outcome });
  });
}

import { nextStep } from "../core/next-step.js";
import { getAbortOutcome, type Outcome, WAITING } from "../core/result.js";
import type { Thread } from "../core/thread.js";
import { type Agent, currentModel } from "./agent.js";
import { callModel, recordFailure } from "./call-model.js";
import { checkAnswer } from "./check-answer.js";
import { compact } from "./compact.js";
import { runTools } from "./run-tools.js";

/** The agent loop. It keeps no state: each step records events, and the next step is decided from them. */
export async function runLoop(agent: Agent, thread: Thread, signal: AbortSignal): Promise<Outcome> {
  while (!signal.aborted) {
    const step = nextStep(thread.state, thread.budgets, agent.settings, currentModel(agent, thread.state));
    switch (step.kind) {
      case "callModel":
        await callModel(agent, thread, signal);
        break;
      case "runTools":
        if ((await runTools(agent, thread, step.calls, signal)) === "waiting" && !signal.aborted) return WAITING;
        break;
      case "compact": {
        const postponed = await compact(agent, thread, step.cut, { signal });
        if (postponed?.failure) await recordFailure(agent, thread, postponed.failure);
        else if (postponed?.limit) return postponed.limit;
        break;
      }
      case "deliverSteering":
        await thread.record({ type: "steering.delivered" });
        break;
      case "checkAnswer":
        await checkAnswer(agent, thread, signal);
        break;
      case "stop":
        return step.outcome;
    }
  }
  return getAbortOutcome(signal);
}

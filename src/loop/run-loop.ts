import { nextStep } from "../core/next-step.js";
import { type Outcome, outcomeOfAbort } from "../core/result.js";
import type { Thread } from "../core/thread.js";
import { type Agent, modelOf } from "./agent.js";
import { ask } from "./call-model.js";
import { review } from "./check-answer.js";
import { compact } from "./compact.js";
import { act } from "./run-tools.js";

/** The one loop. No variable outlives an iteration: each step records what it did, and the next follows from the record. */
export async function drive(agent: Agent, thread: Thread, signal: AbortSignal): Promise<Outcome> {
  while (!signal.aborted) {
    const step = nextStep(thread.state, thread.budgets, agent.rules, modelOf(agent, thread.state));
    switch (step.kind) {
      case "ask":
        await ask(agent, thread, signal);
        break;
      case "act":
        await act(agent, thread, step.calls, signal);
        break;
      case "compact":
        await compact(agent, thread, step.cut, signal);
        break;
      case "review":
        await review(agent, thread, signal);
        break;
      case "stop":
        return step.outcome;
    }
  }
  return outcomeOfAbort(signal);
}

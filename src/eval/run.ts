// Runs the attempts of evaluations, one evaluation after another.
import path from "node:path";
import { createBudget } from "../batch/local.js";
import { OVER_BUDGET } from "../batch/runner.js";
import type { Outcome } from "../core/result.js";
import { inParallel } from "../util/async.js";
import { removeCopy } from "../workspace/copier.js";
import { type Attempt, AttemptRunner, type PlannedAttempt } from "./attempt.js";
import type { Plan } from "./plan.js";
import type { SavedAttempts } from "./saved-attempts.js";

export interface RunOptions {
  concurrency: number;
  /** In USD, for all evaluations and their judges together. */
  maxCost?: number;
  saved?: SavedAttempts;
  onAttempt(attempt: Attempt, plan: Plan): void;
}

export interface PlanResults {
  attempts: Map<Plan, Attempt[]>;
  /** Why it stopped by itself before the last attempt. */
  stop?: Outcome;
  /** An error that came after the first attempt. */
  error?: unknown;
}

/** Arms take turns, and a different one goes first each time. Every case is tried once before any is repeated. */
function* listAttempts({ arms, caseCount, repeat: repeats }: Plan): Generator<PlannedAttempt> {
  for (let repeat = 1; repeat <= repeats; repeat++) {
    for (let index = 0; index < caseCount; index++) {
      const first = (index + repeat - 1) % arms.length;
      for (const arm of [...arms.slice(first), ...arms.slice(0, first)]) yield { arm, index, repeat };
    }
  }
}

/** Rejects only if not even one attempt could start. */
export async function runPlans(plans: Plan[], options: RunOptions, signal: AbortSignal): Promise<PlanResults> {
  const { concurrency, saved, onAttempt } = options;
  const budget = createBudget(options.maxCost);
  const ran: PlanResults = { attempts: new Map(plans.map((plan) => [plan, []])) };

  function* untilStopped(plan: Plan): Generator<PlannedAttempt> {
    for (const planned of listAttempts(plan)) {
      if (budget.isSpent) ran.stop ??= OVER_BUDGET;
      if (ran.stop || signal.aborted) return;
      yield planned;
    }
  }

  for (const [plan, attempts] of ran.attempts) {
    const [current] = plan.arms;
    const copiesFolder = path.join(current.runner.copiesFolder, `eval-${crypto.randomUUID()}`);
    const runner = new AttemptRunner({ ...plan, current, budget, saved, copiesFolder });
    try {
      await inParallel(untilStopped(plan), concurrency, async (planned) => {
        const attempt = await runner.run(planned, signal);
        attempts.push(attempt);
        ran.stop ??= attempt.stop;
        onAttempt(attempt, plan);
      });
    } catch (error) {
      if (signal.aborted) return ran;
      if (![...ran.attempts.values()].some(({ length }) => length)) throw error;
      return { ...ran, error };
    } finally {
      await removeCopy(copiesFolder);
    }
  }
  return ran;
}

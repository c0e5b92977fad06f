// Runs the attempts of evaluations, one evaluation after another.
import type { Outcome } from "../core/result.js";
import { JobQueue } from "../jobs/job-queue.js";
import { type Attempt, AttemptRunner, type PlannedAttempt } from "./attempt.js";
import type { Plan } from "./plan.js";

export interface RunOptions {
  concurrency: number;
  /** What all evaluations and their judges may spend together, in USD. */
  maxCost?: number;
  onAttempt(attempt: Attempt, plan: Plan): void;
}

export interface PlanResults {
  attempts: Map<Plan, Attempt[]>;
  /** Why the evaluation stopped by itself before its last attempt. */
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
  const queue = new JobQueue(options.concurrency, options.maxCost);
  const attempts = new Map(plans.map((plan): [Plan, Attempt[]] => [plan, []]));
  const runPlan = (plan: Plan, copiesFolder: string): Promise<void> => {
    const runner = new AttemptRunner(plan, queue, copiesFolder);
    const runAttempt = async (planned: PlannedAttempt): Promise<Outcome | undefined> => {
      const attempt = await runner.run(planned, signal);
      attempts.get(plan)?.push(attempt);
      options.onAttempt(attempt, plan);
      return attempt.failure;
    };
    return queue.runAll(listAttempts(plan), runAttempt, signal);
  };
  try {
    for (const plan of plans)
      await plan.arms[0].runner.withCopies(`eval-${crypto.randomUUID()}`, (folder) => runPlan(plan, folder));
  } catch (error) {
    if (signal.aborted) return { attempts, stop: queue.stop };
    if (![...attempts.values()].some(({ length }) => length)) throw error;
    return { attempts, stop: queue.stop, error };
  }
  return { attempts, stop: queue.stop };
}

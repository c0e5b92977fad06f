import { planCut, thresholdOf, windowOf } from "./compaction.js";
import type { Cut } from "./events.js";
import { NO_USAGE } from "./messages.js";
import type { Model } from "./model.js";
import { failed, limitReached, type Outcome } from "./result.js";
import type { PendingCall, ThreadState } from "./state.js";
import { count } from "./words.js";

export interface Limits {
  turns: number;
  attempts: number;
  tokens?: number;
  cost?: number;
  timeMs?: number;
}

export interface Rules {
  limits: Limits;
  compaction: { strategy: "summary" | "window"; at: number } | false;
}

/** Limits, and the thread whose spending counts against them. An agent answers to its own and to those of its callers. */
export interface Budget {
  limits: Limits;
  owner: ThreadState;
}

export type Step =
  | { kind: "ask" }
  | { kind: "act"; calls: PendingCall[] }
  | { kind: "compact"; cut: Cut }
  | { kind: "review" }
  | { kind: "stop"; outcome: Outcome };

type Pricing = Pick<Model, "facts" | "maxTokens">;

/** Names what an agent does next. Pure: the same state gives the same step, in a fresh run and in a resumed one. */
export function nextStep(state: ThreadState, budgets: readonly Budget[], rules: Rules, model: Pricing): Step {
  const calls = state.round.filter((pending) => !pending.outcome);
  if (calls.length) return { kind: "act", calls };
  if (state.unreviewed) return { kind: "review" };

  const outcome = state.outcome ?? outOfAttempts(state, rules.limits) ?? outOfTurns(state, rules.limits);
  if (outcome) return { kind: "stop", outcome };

  const cut = dueCut(state, rules, model);
  if (cut) return { kind: "compact", cut };
  if (state.overflow) return { kind: "stop", outcome: tooLong(state.overflow, rules) };

  const overspent = overBudget(state.history.tokens, budgets, model);
  return overspent ? { kind: "stop", outcome: overspent } : { kind: "ask" };
}

function outOfAttempts({ objections, feedback }: ThreadState, { attempts }: Limits): Outcome | undefined {
  if (objections.check >= attempts) return failed("check", `The checks failed ${count(attempts, "time")}. ${feedback}`);
  if (objections.output > attempts) return failed("output", `The model gave no valid output. It was last told: ${feedback}`);
  if (objections.reply <= attempts) return undefined;
  return failed(
    "output",
    `The model's reply was cut off or empty ${objections.reply} times in a row. Try a higher model.max_tokens.`,
  );
}

function outOfTurns(state: ThreadState, { turns }: Limits): Outcome | undefined {
  return state.turns >= turns ? limitReached("turns", count(turns, "turn"), state.id) : undefined;
}

export function thresholdFor(state: ThreadState, { compaction }: Rules, model: Pricing): number {
  return thresholdOf(windowOf(state, model.facts.contextWindow), compaction ? compaction.at : 1, model.maxTokens);
}

function dueCut(state: ThreadState, rules: Rules, model: Pricing): Cut | undefined {
  if (!rules.compaction) return undefined;
  const threshold = thresholdFor(state, rules, model);
  const due = state.overflow || (!state.justCompacted && state.history.tokens >= threshold);
  return due ? planCut(state, threshold) : undefined;
}

function tooLong(said: string, { compaction }: Rules): Outcome {
  const fix = compaction
    ? "Nothing more can be dropped: shorten the task, the prompt, the skills or the tools, or use a model with a larger window."
    : "Remove `compaction: false` to let odd make room.";
  return failed("overflow", `${said}\n${fix}`);
}

/** The limit that a call with this much input would pass. */
export function overBudget(input: number, budgets: readonly Budget[], model: Pricing): Outcome | undefined {
  for (const { limits, owner } of budgets) {
    if (limits.tokens !== undefined && owner.spent.tokens + input > limits.tokens) {
      return limitReached("tokens", count(limits.tokens, "token"), owner.id);
    }
    // Without a price nothing can be shown to be within the limit.
    if (limits.cost !== undefined && owner.spent.cost + (model.facts.costOf({ ...NO_USAGE, input }) ?? Infinity) > limits.cost) {
      return limitReached("cost", `$${limits.cost}`, owner.id);
    }
  }
  return undefined;
}

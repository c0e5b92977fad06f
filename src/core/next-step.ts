import { count } from "../util/words.js";
import { computeTokenBudget, planCut, type TokenBudget } from "./compaction.js";
import type { Cut } from "./events.js";
import { NO_USAGE } from "./messages.js";
import type { Model } from "./model.js";
import { failed, limitReached, type Outcome } from "./result.js";
import type { PendingCall, ThreadState } from "./state.js";
import { summaryRequest } from "./summary.js";
import { estimateContext } from "./tokens.js";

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
  /** Whether the agent has `output`. Without it, a tool named `submit` is one like any other. */
  hasOutput?: boolean;
}

/** Limits, and the thread whose spending counts against them. An agent answers to its own and to those of its callers. */
export interface Budget {
  limits: Limits;
  owner: ThreadState;
}

export type Step =
  | { kind: "callModel" }
  | { kind: "runTools"; calls: PendingCall[] }
  | { kind: "compact"; cut: Cut }
  | { kind: "checkAnswer" }
  | { kind: "stop"; outcome: Outcome };

type Pricing = Pick<Model, "facts" | "maxTokens">;

/** Names what an agent does next. Pure: the same state gives the same step, in a fresh run and in a resumed one. */
export function nextStep(state: ThreadState, budgets: readonly Budget[], rules: Rules, model: Pricing): Step {
  const calls = state.round.filter((pending) => !pending.outcome);
  if (calls.length) return { kind: "runTools", calls };
  if (state.unreviewed) return { kind: "checkAnswer" };

  const outcome = state.outcome ?? outOfAttempts(state, rules) ?? outOfTurns(state, rules.limits);
  if (outcome) return { kind: "stop", outcome };

  const cut = dueCut(state, rules, model);
  if (!cut && state.overflow) return { kind: "stop", outcome: tooLong(state.overflow, rules) };

  // A summary that cannot be paid for stops the run with its history whole, so that a resume can still make it.
  const overspent = overBudget(cut ? summaryInput(state, cut, rules, model) : state.history.tokens, budgets, model);
  if (overspent) return { kind: "stop", outcome: overspent };
  return cut ? { kind: "compact", cut } : { kind: "callModel" };
}

function outOfAttempts({ objections, feedback }: ThreadState, { limits, hasOutput }: Rules): Outcome | undefined {
  const { attempts } = limits;
  if (objections.check >= attempts) return failed("check", `The checks failed ${count(attempts, "time")}. ${feedback}`);
  if (hasOutput && objections.output > attempts) {
    return failed("output", `The model gave no valid output. It was last told: ${feedback}`);
  }
  if (objections.reply <= attempts) return undefined;
  return failed(
    "output",
    `The model's reply was cut off or empty ${objections.reply} times in a row. Try a higher model.max_tokens.`,
  );
}

function outOfTurns(state: ThreadState, { turns }: Limits): Outcome | undefined {
  return state.turns >= turns ? limitReached("turns", count(turns, "turn"), state.id) : undefined;
}

export function getTokenBudget(state: ThreadState, { compaction }: Rules, model: Pricing): TokenBudget {
  return computeTokenBudget(state, model.facts.contextWindow, compaction ? compaction.at : 1, model.maxTokens);
}

function dueCut(state: ThreadState, rules: Rules, model: Pricing): Cut | undefined {
  if (!rules.compaction) return undefined;
  const tokenBudget = getTokenBudget(state, rules, model);
  const due = state.overflow || (!state.justCompacted && state.history.tokens >= tokenBudget.threshold);
  return due ? planCut(state, tokenBudget) : undefined;
}

export const needsSummary = (cut: Cut, { compaction }: Rules): boolean =>
  compaction !== false && compaction.strategy === "summary" && cut.keepFrom > 1;

function summaryInput(state: ThreadState, cut: Cut, rules: Rules, model: Pricing): number {
  return needsSummary(cut, rules) ? estimateContext(summaryRequest(state, cut.keepFrom, getTokenBudget(state, rules, model))) : 0;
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
    if (
      limits.cost !== undefined &&
      owner.spent.cost + (model.facts.computeCost({ ...NO_USAGE, input }) ?? Infinity) > limits.cost
    ) {
      return limitReached("cost", `$${limits.cost}`, owner.id);
    }
  }
  return undefined;
}

import { count } from "../util/words.js";
import { type Compaction, getContextBudget, planCut } from "./compaction.js";
import type { Cut } from "./events.js";
import { NO_USAGE } from "./messages.js";
import type { Model } from "./model.js";
import { failed, limitReached, type Outcome } from "./result.js";
import type { PendingCall, ThreadState } from "./thread-state.js";

const MAX_MODEL_CALLS = 500;
const MODEL_CALLS_PER_TURN = 5;

export interface Limits {
  turns: number;
  attempts: number;
  tokens?: number;
  cost?: number;
  timeMs?: number;
}

export interface LoopSettings {
  limits: Limits;
  compaction: Compaction;
  /** Whether the agent has `output`. Without it, a tool named `submit` is an ordinary tool. */
  hasOutput?: boolean;
  /** Whether a person reads each answer and replies to it, as in a chat or an editor. */
  isConversation?: boolean;
}

/** Limits, and the thread whose usage counts against them. An agent is bound by its own and by those of its callers. */
export interface Budget {
  limits: Limits;
  owner: ThreadState;
}

export type Step =
  | { kind: "callModel" }
  | { kind: "runTools"; calls: PendingCall[] }
  | { kind: "compact"; cut: Cut }
  | { kind: "deliverSteering" }
  | { kind: "checkAnswer" }
  | { kind: "stop"; outcome: Outcome };

/** Decides what an agent does next. It is pure: the same state gives the same step, in a fresh run and in a resumed one. */
export function nextStep(state: ThreadState, budgets: readonly Budget[], settings: LoopSettings, model: Model): Step {
  const calls = state.pendingCalls.filter((pending) => !pending.outcome);
  if (calls.length) return { kind: "runTools", calls };
  // An answer that was written without the steering is not final. A reply that was cut off or empty is corrected first.
  const takesSteering = (state.unreviewed ?? "answer") === "answer" && !state.outcome?.error;
  if (state.steering.length && takesSteering) return { kind: "deliverSteering" };
  if (state.unreviewed) return { kind: "checkAnswer" };

  const outcome = state.outcome ?? checkAttemptLimit(state, settings);
  if (outcome) return { kind: "stop", outcome };
  const { turns } = settings.limits;
  if (state.turns >= turns) return { kind: "stop", outcome: limitReached("turns", count(turns, "turn"), state.id) };

  const cut = planDueCut(state, settings, model);
  if (cut) return { kind: "compact", cut };
  if (state.overflow) return { kind: "stop", outcome: buildOverflowOutcome(state.overflow, settings) };

  const overspent = checkBudgets(state.history.tokens, budgets, model);
  return overspent ? { kind: "stop", outcome: overspent } : { kind: "callModel" };
}

function checkAttemptLimit({ rejections, feedback }: ThreadState, { limits, hasOutput }: LoopSettings): Outcome | undefined {
  const { attempts } = limits;
  if (rejections.check >= attempts) return failed("check", `The checks failed ${count(attempts, "time")}. ${feedback}`);
  if (hasOutput && rejections.output > attempts) {
    return failed("output", `The model gave no valid output. It was last told: ${feedback}`);
  }
  if (rejections.call > 1) {
    const fix = "Use a model and a server that support tool calls.";
    return failed("output", `The model wrote a tool call as text twice in a row, so its work was not done. ${fix}`);
  }
  if (rejections.reply <= attempts) return undefined;
  const fix = "Try a higher model.max_tokens.";
  return failed("output", `The model's reply was cut off or empty ${rejections.reply} times in a row. ${fix}`);
}

function planDueCut(state: ThreadState, { compaction }: LoopSettings, model: Model): Cut | undefined {
  if (!compaction) return undefined;
  const budget = getContextBudget(state, compaction, model);
  const due = state.overflow || (!state.justCompacted && state.history.tokens >= budget.threshold);
  return due ? planCut(budget) : undefined;
}

function buildOverflowOutcome(providerMessage: string, { compaction }: LoopSettings): Outcome {
  const fix = compaction
    ? "Nothing more can be dropped: shorten the task, the prompt, the skills or the tools, or use a model with a larger window."
    : "Remove `compaction: false` to let odd shorten the history.";
  return failed("overflow", `${providerMessage}\n${fix}`);
}

/**
 * `turns` starts again with each delegation, so it does not bound a run. Unless another limit does, an agent and its sub-agents
 * share a number of model calls. Each step of a workflow has its own. `more` is the number of calls that are about to start.
 */
export function checkCallLimit(budgets: readonly Budget[], more: number): Outcome | undefined {
  const first = budgets.findLastIndex(({ owner }) => owner.isWorkflow) + 1;
  const top = budgets[first];
  const isBounded = ({ limits }: Budget): boolean => (limits.tokens ?? limits.cost ?? limits.timeMs) !== undefined;
  if (!top || budgets.slice(0, first + 1).some(isBounded)) return undefined;
  const most = Math.max(MAX_MODEL_CALLS, top.limits.turns * MODEL_CALLS_PER_TURN);
  if (top.owner.modelCalls + more <= most) return undefined;
  const message =
    `Stopped at the limit of ${most} model calls for an agent and its sub-agents together. ` +
    "To allow more, set limits.tokens, limits.cost or limits.time.";
  return { status: "limit", error: { kind: "turns", message }, owner: top.owner.id };
}

/** Returns the outcome for the limit that a call with this much input would exceed, if any. */
export function checkBudgets(input: number, budgets: readonly Budget[], model: Model): Outcome | undefined {
  for (const { limits, owner } of budgets) {
    const { tokens = Infinity, cost } = limits;
    if (owner.spent.tokens + input > tokens) return limitReached("tokens", count(tokens, "token"), owner.id);
    if (cost === undefined) continue;
    // An unknown price counts as over the limit.
    const inputCost = model.facts.computeCost({ ...NO_USAGE, input }) ?? Infinity;
    if (owner.spent.cost + inputCost > cost) return limitReached("cost", `$${cost}`, owner.id);
  }
  return checkCallLimit(budgets, 1);
}

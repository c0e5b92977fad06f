import { keepEnds } from "../util/truncate.js";
import type { Cut } from "./events.js";
import { clipped } from "./history.js";
import type { ThreadState } from "./state.js";
import { BYTES_PER_TOKEN, estimateMessage, estimateText } from "./tokens.js";

/** The share of the free room that recent turns keep, so that the next compaction is a good while off. */
const KEPT_SHARE = 0.35;
const SUMMARY_SHARE = 0.2;
const MAX_SUMMARY = 4000;
const MIN_SUMMARY = 100;
const MIN_WINDOW = 4000;
const MIN_CLIP = 300;
/** A call with its result cut as short as can be. With less room than this an agent cannot work. */
const MIN_ROUND = 250;
const FRAMING = 50;

const sum = (numbers: number[]): number => numbers.reduce((total, number) => total + number, 0);

/** Sizes of a request, in tokens. */
export interface TokenBudget {
  /** From here on it is compacted. */
  threshold: number;
  /** The most that still leaves room for the reply. */
  ceiling: number;
}

/** Plans with the window that is believed, unless the provider has refused a request that it should have held. */
export function computeTokenBudget(state: ThreadState, believed: number, at: number, maxTokens = 0): TokenBudget {
  const window = Math.min(believed, Math.max((state.tooLong ?? Infinity) * 0.9, MIN_WINDOW));
  const ceiling = window - Math.min(maxTokens, window / 2);
  return { threshold: Math.min(window * at, ceiling), ceiling };
}

/** The size of all that stays word for word. */
const essentials = (state: ThreadState, keepFrom: number): number =>
  state.history.fixed + estimateText(buildPreface(state, keepFrom, undefined)) + FRAMING;

export function summaryTokens(state: ThreadState, { threshold, ceiling }: TokenBudget): number {
  const spare = ceiling - essentials(state, Infinity);
  return Math.floor(Math.max(MIN_SUMMARY, Math.min(threshold * SUMMARY_SHARE, MAX_SUMMARY, spare / 4)));
}

/** Cuts a summary to size. Where a cut drops and clips nothing else, the summary is the last thing left to give. */
export function fitSummary(summary: string, state: ThreadState, { keepFrom, clipTo }: Cut, tokenBudget: TokenBudget): string {
  const tokens = keepFrom === 1 && clipTo === undefined ? MIN_SUMMARY : summaryTokens(state, tokenBudget);
  return keepEnds(summary, tokens * BYTES_PER_TOKEN);
}

/** The message that stands in for all before `keepFrom`. All of it but the summary is word for word. */
export function buildPreface(state: ThreadState, keepFrom: number, summary: string | undefined): string {
  const { firstRequest, request, todo, skills } = state;
  const latest = request && request.index < keepFrom && request.text !== firstRequest ? request.text : undefined;
  const sections = [
    firstRequest,
    "[Earlier turns were removed to make room. Go on from where the work stands.]",
    summary && `<summary>\n${summary}\n</summary>`,
    ...[...skills].map(([name, text]) => `<skill name="${name}">\n${text}\n</skill>`),
    todo.length > 0 && `<todo>\n${todo.map((item) => `[${item.status}] ${item.text}`).join("\n")}\n</todo>`,
    latest && `The latest request:\n${latest}`,
  ];
  return sections.filter(Boolean).join("\n\n");
}

/**
 * Where to cut so that the history comes under the threshold; undefined when nothing more can go.
 * Every cut drops or shortens something, so compacting again and again always ends.
 */
export function planCut(state: ThreadState, tokenBudget: TokenBudget): Cut | undefined {
  const isSummaryInTheWay = state.overflow && estimateText(state.summary ?? "") > MIN_SUMMARY + FRAMING;
  return cutTurns(state, tokenBudget) ?? (isSummaryInTheWay ? { keepFrom: 1 } : undefined);
}

function cutTurns(state: ThreadState, tokenBudget: TokenBudget): Cut | undefined {
  const { messages, sizes } = state.history;
  // A cut may fall before any message but a result, which must stay with its call.
  const places = messages.flatMap((message, index) => (index > 0 && message.role !== "toolResult" ? [index] : []));
  const last = places.pop();
  if (last === undefined) return undefined;

  const used = essentials(state, last) + summaryTokens(state, tokenBudget);
  const free = tokenBudget.threshold - used;
  const budget = Math.min(free * KEPT_SHARE, sum(sizes.slice(1)) / 2);
  let keepFrom = last;
  let kept = sum(sizes.slice(last));
  for (const place of places.reverse()) {
    kept += sum(sizes.slice(place, keepFrom));
    if (kept > budget) break;
    keepFrom = place;
  }

  // The model has not seen its latest results yet, so they may pass a threshold that leaves them too little.
  const forLast = Math.max(free, (tokenBudget.ceiling - used) / 2);
  const lastRound = sum(sizes.slice(last));
  const isCramped = forLast < MIN_ROUND;
  if (lastRound <= forLast || (isCramped && !state.overflow)) {
    if (keepFrom > 1) return { keepFrom };
    if (!state.overflow) return undefined;
  }
  return shortenLastRound(state, last, Math.min(isCramped ? Infinity : forLast, lastRound / 2));
}

/** For a latest round that is too large by itself: cuts its results down, or else lets it go as well. */
function shortenLastRound(state: ThreadState, start: number, tokens: number): Cut | undefined {
  const { messages, sizes } = state.history;
  const keptWhole = start > 1 ? { keepFrom: start } : undefined;
  if (state.request?.index === start) return keptWhole;

  const sizeAt = (clipTo: number): number =>
    sum(messages.slice(start).map((message) => estimateMessage(clipped(message, clipTo))));
  for (let clipTo = Math.floor(tokens * BYTES_PER_TOKEN); clipTo >= MIN_CLIP; clipTo = Math.floor(clipTo * 0.7)) {
    if (sizeAt(clipTo) <= tokens) return { keepFrom: start, clipTo };
  }
  const smallest = sizeAt(MIN_CLIP);
  if (smallest > MIN_ROUND) return { keepFrom: messages.length };
  // A round this small is not what fills the window. Without it the model would only make the same call again.
  return smallest < sum(sizes.slice(start)) ? { keepFrom: start, clipTo: MIN_CLIP } : keptWhole;
}

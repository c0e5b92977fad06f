import type { Cut } from "./events.js";
import { clipped } from "./history.js";
import type { ThreadState } from "./state.js";
import { BYTES_PER_TOKEN, estimateMessage, estimateText } from "./tokens.js";

/** The share of the free room that recent turns keep, so that the next compaction is a good while off. */
const KEPT_SHARE = 0.35;
const SUMMARY_SHARE = 0.2;
const LONGEST_SUMMARY = 4000;
const SMALLEST_WINDOW = 4000;
const SMALLEST_CLIP = 300;
const FRAMING = 50;

const sum = (numbers: number[]): number => numbers.reduce((total, number) => total + number, 0);

/** The window to plan with: the one believed, unless the provider has refused a request that it should have held. */
export function windowOf(state: ThreadState, believed: number): number {
  return Math.min(believed, Math.max((state.tooLong ?? Infinity) * 0.9, SMALLEST_WINDOW));
}

/** The size from which a request is compacted. It leaves room for the reply. */
export function thresholdOf(window: number, at: number, maxTokens = 0): number {
  return Math.min(window * at, window - Math.min(maxTokens, window / 2));
}

export const summaryTokens = (threshold: number): number => Math.floor(Math.min(threshold * SUMMARY_SHARE, LONGEST_SUMMARY));

/** The message that stands in for all before `keepFrom`. All of it but the summary is word for word. */
export function prefaceOf(state: ThreadState, keepFrom: number, summary: string | undefined): string {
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
 * Where to cut so that the history comes under `threshold`; undefined when nothing more can go.
 * Every cut drops or shortens something, so compacting again and again always ends.
 */
export function planCut(state: ThreadState, threshold: number): Cut | undefined {
  const { messages, sizes, fixed } = state.history;
  // A cut may fall before any message but a result, which must stay with its call.
  const places = messages.flatMap((message, index) => (index > 0 && message.role !== "toolResult" ? [index] : []));
  const last = places.pop();
  if (last === undefined) return undefined;

  const free = threshold - fixed - estimateText(prefaceOf(state, last, undefined)) - summaryTokens(threshold) - FRAMING;
  const budget = Math.min(free * KEPT_SHARE, sum(sizes.slice(1)) / 2);
  let keepFrom = last;
  let kept = sum(sizes.slice(last));
  for (const place of places.reverse()) {
    kept += sum(sizes.slice(place, keepFrom));
    if (kept > budget) break;
    keepFrom = place;
  }

  const lastRound = sum(sizes.slice(last));
  if (lastRound <= free && keepFrom > 1) return { keepFrom };
  if (lastRound <= free && !state.overflow) return undefined;
  return shortenLastRound(state, last, Math.min(free, lastRound / 2));
}

/** For a latest round that is too large by itself: cuts its results down, or else lets it go as well. */
function shortenLastRound(state: ThreadState, start: number, room: number): Cut | undefined {
  const { messages } = state.history;
  const round = messages.slice(start);
  for (let clipTo = Math.floor(room * BYTES_PER_TOKEN); clipTo >= SMALLEST_CLIP; clipTo = Math.floor(clipTo * 0.7)) {
    if (sum(round.map((message) => estimateMessage(clipped(message, clipTo)))) <= room) return { keepFrom: start, clipTo };
  }
  if (state.request?.index !== start) return { keepFrom: messages.length };
  return start > 1 ? { keepFrom: start } : undefined;
}

import { sum } from "../util/sum.js";
import { keepEnds } from "../util/truncate.js";
import { buildUserMessage } from "./attachments.js";
import type { Cut } from "./events.js";
import { clipMessage } from "./history.js";
import type { Model } from "./model.js";
import type { ThreadState } from "./thread-state.js";
import { BYTES_PER_TOKEN, estimateMessage, estimateText } from "./tokens.js";

/** The share of the free tokens that recent turns keep, so that the next compaction is not due soon. */
const KEPT_SHARE = 0.35;
/** The share of the threshold that attachments may keep when their messages are removed. */
const ATTACHMENT_SHARE = 0.25;
/** The share of the window that the user's removed messages keep, besides the first and the latest. */
const USER_TEXT_SHARE = 0.1;
/** The share of the summary's tokens that the list of changed files may take. */
const FILE_LIST_SHARE = 1 / 3;
const SUMMARY_SHARE = 0.2;
const MAX_SUMMARY = 4000;
const MIN_SUMMARY = 100;
const MIN_WINDOW = 4000;
const MIN_CLIP = 300;
/** The tokens of one call with the shortest possible result. An agent cannot work with less. */
const MIN_CALL_TOKENS = 250;
const FRAMING = 50;
const USER_TEXT_FRAMING = 8;

/** `at` is a share of the window or, above 1, a number of tokens. */
export type Compaction = { strategy: "summary" | "window"; at: number } | false;

/** A thread's state, with the sizes in tokens that its requests must keep to. */
export interface ContextBudget {
  state: ThreadState;
  window: number;
  /** The size at which compaction starts. */
  threshold: number;
  /** The maximum size that still leaves room for the reply. */
  ceiling: number;
}

/** The parts of a preface that get only as much room as is left. `before` and `after` are the user's messages around the latest. */
type Notes = { summary?: string; files?: string; before?: string[]; after?: string[] };

/** Uses the model's context window, or a smaller one if the provider has rejected a request as too long. */
export function getContextBudget(state: ThreadState, compaction: Compaction, { facts, maxTokens = 0 }: Model): ContextBudget {
  const window = Math.min(facts.contextWindow, Math.max((state.tooLong ?? Infinity) * 0.9, MIN_WINDOW));
  const ceiling = window - Math.min(maxTokens, window / 2);
  const at = compaction ? compaction.at : 1;
  return { state, window, threshold: Math.min(at > 1 ? at : window * at, ceiling), ceiling };
}

/** Selects the newest attachments before `keepFrom` that fit. A summary cannot stand in for the file that a task is about. */
function keepAttachments({ state, threshold }: ContextBudget, keepFrom: number): { places: number[]; tokens: number } {
  const kept = { places: [] as number[], tokens: 0 };
  for (const [place, { attachment, index }] of [...state.attached.entries()].reverse()) {
    const size = estimateMessage(buildUserMessage("", [attachment]));
    if (index >= keepFrom || kept.tokens + size > threshold * ATTACHMENT_SHARE) continue;
    kept.places.unshift(place);
    kept.tokens += size;
  }
  return kept;
}

/**
 * Selects the newest of the user's removed messages that fit. The first message and the latest have places of their own.
 * `tokens` counts all that stays besides the summary and the recent turns.
 */
function keepUserTexts(budget: ContextBudget, keepFrom: number): { before: string[]; after: string[]; tokens: number } {
  const { state, window, threshold, ceiling } = budget;
  const attached = keepAttachments(budget, keepFrom);
  const preface = formatPreface(state, { keepFrom, keptAttachments: attached.places });
  const essential = state.history.fixed + attached.tokens + estimateText(preface) + FRAMING;
  // The messages must leave room for the work, or each request would need a compaction.
  let room = Math.min(window * USER_TEXT_SHARE, threshold / 2, (ceiling - essential) / 3);
  const [before, after]: [string[], string[]] = [[], []];
  // Steering may follow the latest request, and overrides it, so the order is kept.
  let side = state.request ? after : before;
  for (const { text, index, isRequest } of state.userTexts.slice(1).reverse()) {
    if (isRequest && side === after) side = before;
    else if (index < keepFrom && estimateText(text) <= room) {
      room -= estimateText(text) + USER_TEXT_FRAMING;
      side.unshift(`<user_message>\n${text}\n</user_message>`);
    }
  }
  return { before, after, tokens: essential + sum([...before, ...after].map(estimateText)) };
}

/** Returns how many tokens a summary may have. */
export function measureSummary(budget: ContextBudget): number {
  const spare = budget.ceiling - keepUserTexts(budget, Infinity).tokens;
  return Math.floor(Math.max(MIN_SUMMARY, Math.min(budget.threshold * SUMMARY_SHARE, MAX_SUMMARY, spare / 4)));
}

/**
 * Builds the message that replaces all messages before `keepFrom`, and returns it with the summary as far as that fits. A cut
 * that removes nothing else is the last resort after an overflow, and keeps only the essentials and the shortest summary.
 */
export function buildPreface(budget: ContextBudget, cut: Cut, notes: Notes): { preface: string; summary?: string } {
  const isLastResort = cut.keepFrom === 1 && cut.clipTo === undefined;
  const bytes = (isLastResort ? MIN_SUMMARY : measureSummary(budget)) * BYTES_PER_TOKEN;
  const files = isLastResort ? "" : keepEnds(notes.files ?? "", Math.floor(bytes * FILE_LIST_SHARE));
  const summary = notes.summary && keepEnds(notes.summary, bytes - Buffer.byteLength(files));
  const userTexts = isLastResort ? {} : keepUserTexts(budget, cut.keepFrom);
  return { preface: formatPreface(budget.state, cut, { summary, files, ...userTexts }), summary };
}

function formatPreface(state: ThreadState, { keepFrom, keptAttachments }: Cut, notes: Notes = {}): string {
  const { summary, files, before = [], after = [] } = notes;
  const { firstRequest, request, todo, skills } = state;
  const latest = request && request.index < keepFrom && request.text !== firstRequest ? request.text : undefined;
  const removed = state.attached.filter(({ index }, place) => index < keepFrom && !keptAttachments?.includes(place));
  const sections = [
    firstRequest,
    "[Earlier turns were removed to make room. Continue the work from here.]",
    removed.length > 0 && `[These attachments were removed too: ${removed.map(({ attachment }) => attachment.name).join(", ")}]`,
    summary && `<summary>\n${summary}\n</summary>`,
    files && `<changed_files>\n${files}\n</changed_files>`,
    ...[...skills].map(([name, text]) => `<skill name="${name}">\n${text}\n</skill>`),
    todo.length > 0 && `<todo>\n${todo.map((item) => `[${item.status}] ${item.text}`).join("\n")}\n</todo>`,
    ...before,
    latest && `The latest request:\n${latest}`,
    ...after,
  ];
  return sections.filter(Boolean).join("\n\n");
}

/**
 * Plans a cut that brings the history under the threshold. Returns undefined if nothing more can be removed. Every cut
 * drops or shortens something, so compacting again and again always ends.
 */
export function planCut(budget: ContextBudget): Cut | undefined {
  const { state } = budget;
  const shortest = estimateText(formatPreface(state, { keepFrom: 1 })) + MIN_SUMMARY + FRAMING;
  const canShortenPreface = state.overflow && estimateText(state.preface ?? "") > shortest;
  const cut = cutTurns(budget) ?? (canShortenPreface ? { keepFrom: 1 } : undefined);
  return cut && state.attached.length ? { ...cut, keptAttachments: keepAttachments(budget, cut.keepFrom).places } : cut;
}

function cutTurns(budget: ContextBudget): Cut | undefined {
  const { state, threshold, ceiling } = budget;
  const { messages, sizes } = state.history;
  // A result must stay with its call, and a request with files must stay whole until the model has seen it.
  const end = state.hasUnseenFiles ? (state.request?.index ?? 0) : Infinity;
  const places = messages.flatMap((message, index) =>
    index > 0 && index <= end && message.role !== "toolResult" ? [index] : [],
  );
  const last = places.pop();
  if (last === undefined) return undefined;

  const used = keepUserTexts(budget, last).tokens + measureSummary(budget);
  const free = threshold - used;
  const room = Math.min(free * KEPT_SHARE, sum(sizes.slice(1)) / 2);
  let keepFrom = last;
  let kept = sum(sizes.slice(last));
  for (const place of places.reverse()) {
    kept += sum(sizes.slice(place, keepFrom));
    if (kept > room) break;
    keepFrom = place;
  }

  // The model has not seen its latest results yet, so they may exceed the threshold.
  const forLast = Math.max(free, (ceiling - used) / 2);
  const lastRound = sum(sizes.slice(last));
  const isTooSmall = forLast < MIN_CALL_TOKENS;
  if (lastRound <= forLast || (isTooSmall && !state.overflow)) {
    if (keepFrom > 1) return { keepFrom };
    if (!state.overflow) return undefined;
  }
  return shortenLastCalls(state, last, Math.min(isTooSmall ? Infinity : forLast, lastRound / 2));
}

/** Handles latest calls that are too large by themselves: truncates their results, or else drops them too. */
function shortenLastCalls(state: ThreadState, start: number, tokens: number): Cut | undefined {
  const { messages, sizes } = state.history;
  const keptWhole = start > 1 ? { keepFrom: start } : undefined;
  if (state.request?.index === start) return keptWhole;

  const sizeAt = (clipTo: number): number =>
    sum(messages.slice(start).map((message) => estimateMessage(clipMessage(message, clipTo))));
  for (let clipTo = Math.floor(tokens * BYTES_PER_TOKEN); clipTo >= MIN_CLIP; clipTo = Math.floor(clipTo * 0.7)) {
    if (sizeAt(clipTo) <= tokens) return { keepFrom: start, clipTo };
  }
  const smallest = sizeAt(MIN_CLIP);
  if (smallest > MIN_CALL_TOKENS) return { keepFrom: messages.length };
  // Calls this small are not what fills the window. If they were dropped, the model would only make them again.
  return smallest < sum(sizes.slice(start)) ? { keepFrom: start, clipTo: MIN_CLIP } : keptWhole;
}

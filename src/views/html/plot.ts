import { addCost } from "../../core/cost.js";
import { getCharge, type JournalEvent, MAIN } from "../../core/events.js";
import { promptTokens } from "../../core/messages.js";
import { formatCost, formatTokens } from "../format.js";
import { type Content, html, type Markup } from "./markup.js";

/** One turn of the main agent. */
interface Point {
  context: number;
  window: number;
  /** This includes the turn's sub-agents, and the summary and failed attempts before it. It is null if a price is unknown. */
  cost: number | null;
  /** Whether the context was compacted after this turn. */
  isCompacted: boolean;
}

/** The style sheet has this many colours for the series of a plot. */
export const COLOURS = 7;
const MAX_TICKS = 8;
/** The context window is drawn only up to this multiple of the peak. A larger one would flatten the bars. */
const MAX_WINDOW_RATIO = 3;

export function buildPoints(events: JournalEvent[]): Point[] {
  const points: Point[] = [];
  let pendingCost: number | null = 0;
  for (const event of events) {
    const { cost = 0 } = getCharge(event) ?? {};
    const last = points.at(-1);
    if (event.thread !== MAIN) {
      if (last) last.cost = addCost(last.cost, cost);
      continue;
    }
    pendingCost = addCost(pendingCost, cost);
    if (event.type === "context.compacted" && last) last.isCompacted = true;
    if (event.type !== "model.replied") continue;
    const context = promptTokens(event.message.usage);
    points.push({ context, window: event.contextWindow, cost: pendingCost, isCompacted: false });
    pendingCost = 0;
  }
  const last = points.at(-1);
  if (last) last.cost = addCost(last.cost, pendingCost);
  return points;
}

/** The first of 1, 2, 5, 10, 20 and so on, at any scale, that is not below the value. */
export function roundUp(value: number): number {
  const unit = 10 ** Math.floor(Math.log10(value));
  return unit * ([1, 2, 5].find((step) => step * unit >= value) ?? 10);
}

export const getSeriesClass = (index: number): string => `series-${index % COLOURS}`;
export const percent = (share: number): string => `${(100 * share).toFixed(3)}%`;
const findMax = (values: number[]): number => values.reduce((a, b) => Math.max(a, b), 0);

/** One bar for each turn that has a height, from 0 to 1, all in one path. */
function renderBars(kind: string, heights: (number | undefined)[]): Markup {
  const gap = heights.length > 150 ? 0 : 0.12;
  const shapes = heights.map((height, index) =>
    height === undefined ? "" : `M${index + gap} 1V${(1 - height).toFixed(4)}H${index + 1 - gap}V1z`,
  );
  const d = shapes.join("");
  return html`<svg viewBox="0 0 ${heights.length} 1" preserveAspectRatio="none"><path class="${kind}" d="${d}"/></svg>`;
}

export function renderLine(kind: string, height: number): Markup {
  return html`<line class="${kind}" x2="100%" y1="${percent(1 - height)}" y2="${percent(1 - height)}"/>`;
}

export const renderAxisLabel = (share: number, text: string | number): Markup =>
  html`<text x="${percent(share)}" y="100%" dy="16" text-anchor="middle">${text}</text>`;

export const formatDollars = (value: number): string => `$${value.toLocaleString("en", { maximumSignificantDigits: 3 })}`;

/** The lines across a plot with their labels, and the value at its top. */
export function buildScale(maximum: number, format: (value: number) => string): { top: number; grid: Content } {
  const step = roundUp(maximum / 4);
  const steps = Math.ceil(maximum / step);
  const grid = Array.from({ length: steps + 1 }, (_, index) => [
    renderLine("grid", index / steps),
    html`<text x="-8" y="${percent(1 - index / steps)}" dy="4" text-anchor="end">${format(index * step)}</text>`,
  ]);
  return { top: step * steps, grid };
}

/** What both plots have: the numbers of the turns, the compactions, and a link to each turn. */
function renderFigure(id: string, caption: Content, points: Point[], drawing: Content): Markup {
  const at = (position: number): string => percent(position / points.length);
  const step = Math.max(1, roundUp(points.length / MAX_TICKS));
  const columns = points.map(({ context, cost, isCompacted }, index) => {
    const turn = index + 1;
    const tip = `Turn ${turn}: ${formatTokens(context)} tokens, ${formatCost(cost)}${isCompacted ? ", then compacted" : ""}`;
    return [
      isCompacted && html`<line class="compaction" x1="${at(turn)}" x2="${at(turn)}" y2="100%"/>`,
      (turn === 1 || turn % step === 0) && renderAxisLabel((turn - 0.5) / points.length, turn),
      html`<a href="#turn-${turn}" tabindex="-1"><rect x="${at(index)}" width="${at(1)}" height="100%"><title>${tip}</title></rect></a>`,
    ];
  });
  return html`<figure id="${id}"><figcaption>${caption}</figcaption>
    <svg class="plot" role="group" aria-label="${id} by turn">${drawing}${columns}</svg></figure>`;
}

export const legend = (kind: string, text: string): Markup => html`<span class="legend ${kind}">${text}</span>`;

function renderContextPlot(points: Point[]): Markup {
  const peak = findMax(points.map(({ context }) => context));
  const window = points.at(-1)?.window ?? 0;
  const showsWindow = window <= peak * MAX_WINDOW_RATIO;
  const { top, grid } = buildScale(Math.max(4, peak, showsWindow ? window : 0), formatTokens);
  const caption = [
    html`<b>Context</b> <span>peak ${formatTokens(peak)} of ${formatTokens(window)} tokens</span>`,
    showsWindow && legend("window", "window"),
    points.some(({ isCompacted }) => isCompacted) && legend("compaction", "compaction"),
  ];
  const heights = points.map(({ context }) => context / top);
  const drawing = [grid, renderBars("context", heights), showsWindow && renderLine("window", window / top)];
  return renderFigure("context", caption, points, drawing);
}

function renderCostPlot(points: Point[]): Markup {
  const unknown = points.filter(({ cost }) => cost === null).length;
  const peak = findMax(points.map(({ cost }) => cost ?? 0));
  if (unknown === points.length)
    return html`<p id="cost" class="dim">The cost is unknown, since a model has no known price. <code>model.price</code> sets one.</p>`;
  const { top, grid } = buildScale(peak || 0.01, formatDollars);
  const caption = html`<b>Cost</b> <span>with sub-agents and summaries</span>${unknown > 0 && legend("unknown", "price unknown")}`;
  const known = points.map(({ cost }) => (cost === null ? undefined : cost / top));
  const unpriced = points.map(({ cost }) => (cost === null ? 1 : undefined));
  return renderFigure("cost", caption, points, [grid, renderBars("cost", known), unknown > 0 && renderBars("unknown", unpriced)]);
}

export function renderPlots(events: JournalEvent[]): Markup | undefined {
  const points = buildPoints(events);
  return points.length ? html`<div class="plots">${renderContextPlot(points)}${renderCostPlot(points)}</div>` : undefined;
}

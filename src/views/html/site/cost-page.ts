import { sum } from "../../../util/sum.js";
import { formatCost } from "../../format.js";
import { type Content, html, type Markup } from "../markup.js";
import { renderSelect } from "../parts.js";
import { buildScale, COLOURS, formatDollars, getSeriesClass, percent, renderAxisLabel } from "../plot.js";
import { renderEmpty, type SitePage } from "./layout.js";

export const COST_PERIODS = [7, 30, 90];
const DAY_LABELS = 4;

/** What one group spent on one day. A cost of null is unknown. */
export interface DailyCost {
  day: string;
  key: string;
  cost: number | null;
}

export interface CostView {
  /** The days to show, oldest first. */
  days: string[];
  /** `agent`, `model` or `tag:NAME`. */
  by: string;
  tagNames: string[];
  costs: Iterable<DailyCost>;
}

interface Group {
  key: string;
  total: number;
  hasUnknown: boolean;
  byDay: Map<string, number>;
}

/** Sums the costs of each group. The dearest comes first. */
function sumGroups(costs: Iterable<DailyCost>): Group[] {
  const groups = new Map<string, Group>();
  for (const { day, key, cost } of costs) {
    const group = groups.get(key) ?? { key, total: 0, hasUnknown: false, byDay: new Map() };
    groups.set(key, group);
    group.total += cost ?? 0;
    group.hasUnknown ||= cost === null;
    group.byDay.set(day, (group.byDay.get(day) ?? 0) + (cost ?? 0));
  }
  return [...groups.values()].sort((a, b) => b.total - a.total);
}

const sumDay = (groups: Group[], day: string): number => sum(groups.map(({ byDay }) => byDay.get(day) ?? 0));
/** The cheapest groups share the last colour. */
const getColour = (rank: number): string => getSeriesClass(Math.min(rank, COLOURS - 1));

function renderPlot(groups: Group[], days: string[]): Markup {
  const { top, grid } = buildScale(Math.max(...days.map((day) => sumDay(groups, day))) || 0.01, formatDollars);
  const series = groups.slice(0, COLOURS).map((group, rank) => (rank === COLOURS - 1 ? groups.slice(rank) : [group]));
  const columns = days.map((day, index) => {
    let stacked = 0;
    const bars = series.map((members, rank): Content => {
      const cost = sumDay(members, day);
      if (!cost) return undefined;
      stacked += cost;
      const tip = `${day}, ${members.length > 1 ? "others" : members[0]?.key}: ${formatCost(cost)}`;
      return html`<rect class="${getColour(rank)}" x="${percent((index + 0.12) / days.length)}" width="${percent(0.76 / days.length)}"
        y="${percent(1 - stacked / top)}" height="${percent(cost / top)}"><title>${tip}</title></rect>`;
    });
    const hasLabel = (days.length - 1 - index) % Math.ceil(days.length / DAY_LABELS) === 0;
    return [bars, hasLabel && renderAxisLabel((index + 0.5) / days.length, day.slice(5))];
  });
  return html`<figure><figcaption><b>Cost by day</b> <span>in UTC</span></figcaption>
    <svg class="plot daily" role="img" aria-label="Cost by day. The table below has the sums.">${grid}${columns}</svg></figure>`;
}

function renderTable(groups: Group[], heading: string): Markup {
  const renderSum = (members: Group[]): Markup => {
    const total = sum(members.map((group) => group.total));
    const partial = total ? `at least ${formatCost(total)}` : "unknown";
    return html`<td class="right">${members.some(({ hasUnknown }) => hasUnknown) ? partial : formatCost(total)}</td>`;
  };
  const rows = groups.map(
    (group, rank) => html`<tr><td><span class="swatch ${getColour(rank)}"></span>${group.key}</td>${renderSum([group])}</tr>`,
  );
  const total = html`<tr><th>Total</th>${renderSum(groups)}</tr>`;
  return html`<table class="sums"><tr><th>${heading}</th><th class="right">Cost</th></tr>${rows}${total}</table>`;
}

export function buildCostPage({ days, by, tagNames, costs }: CostView): SitePage {
  const groupings = [["agent", "Agent"], ["model", "Model"], ...tagNames.map((name) => [`tag:${name}`, `Tag ${name}`])];
  const periods = COST_PERIODS.map((count) => [String(count), `Last ${count} days`]);
  const filters = html`<form class="filters"><label>Split by ${renderSelect("by", groupings, by)}</label>
    <label>Period ${renderSelect("days", periods, String(days.length))}</label><button>Show</button></form>`;
  const groups = sumGroups(costs);
  const heading = groupings.find(([key]) => key === by)?.[1] ?? by;
  const plot = groups.some(({ total }) => total > 0) && renderPlot(groups, days);
  const table = groups.length
    ? renderTable(groups, heading)
    : renderEmpty("Nothing was spent.", "No run called a model in this period.");
  const hint = html`<p class="dim">A model has no known price. <code>model.price</code> sets one.</p>`;
  const parts = [html`<h1>Cost</h1>`, filters, plot, table, groups.some(({ hasUnknown }) => hasUnknown) && hint];
  return { title: "Cost", section: "Cost", parts };
}

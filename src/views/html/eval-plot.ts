import type { ArmReport } from "../../eval/report.js";
import type { Estimate } from "../../eval/statistics.js";
import { formatEstimate } from "../eval-report.js";
import { type Content, html, type Markup } from "./markup.js";
import { buildScale, formatDollars, getSeriesClass, legend, percent, renderAxisLabel, renderLine, roundUp } from "./plot.js";

const MARK_SIZES = 5;

/** Each arm's mean and interval, against its cost per attempt. `minimum` is the least mean that passes. */
export function renderScorePlot(score: string, arms: ArmReport[], minimum: number | undefined): Markup {
  const hasCosts = arms.every(({ cost }) => cost !== null) && arms.some(({ cost }) => cost);
  const costs = arms.map(({ cost, attempts }) => (cost ?? 0) / (attempts || 1));
  const step = roundUp(Math.max(...costs) / 3);
  const steps = Math.floor(Math.max(...costs) / step) + 1;
  const ticks =
    hasCosts && Array.from({ length: steps + 1 }, (_, index) => renderAxisLabel(index / steps, formatDollars(index * step)));

  const marks = arms.map((arm, index): Content => {
    const estimate = arm.scores[score] as Estimate;
    const { mean, low, high } = estimate;
    if (mean === null || low === null || high === null) return undefined;
    const cost = costs[index] ?? 0;
    const x = percent(hasCosts ? cost / step / steps : (index + 1) / (arms.length + 1));
    const tip = `${arm.name}: ${formatEstimate(estimate)}${hasCosts ? `, ${formatDollars(cost)} per attempt` : ""}`;
    // Marks are hollow, and larger for each arm, so that arms with the same cost and score all show.
    return html`<g class="mark ${getSeriesClass(index)}"><title>${tip}</title>
      <line x1="${x}" x2="${x}" y1="${percent(1 - low)}" y2="${percent(1 - high)}"/>
      <circle cx="${x}" cy="${percent(1 - mean)}" r="${3.5 + (index % MARK_SIZES) * 1.5}"/></g>`;
  });
  const passes = minimum !== undefined && renderLine("window", minimum);
  const axis = hasCosts ? "against cost per attempt" : "by arm, since there are no costs to compare";
  return html`<figure><figcaption><b>${score}</b> <span>${axis}</span>${passes && legend("window", "pass")}</figcaption>
    <svg class="plot" role="img" aria-label="${score} ${axis}">${buildScale(1, String).grid}${ticks}${passes}${marks}</svg></figure>`;
}

import type { Attempt } from "../../eval/attempt.js";
import type { CaseReport, EvalReport } from "../../eval/report.js";
import { asText, mapValues } from "../../util/json.js";
import { oneLine, shorten } from "../../util/plain-text.js";
import { sum } from "../../util/sum.js";
import { count } from "../../util/words.js";
import * as words from "../eval-report.js";
import { renderDocument } from "./document.js";
import { renderScorePlot } from "./eval-plot.js";
import { type Content, html, type Markup } from "./markup.js";
import { joinWithDots, renderCollapsed, renderSection } from "./parts.js";
import { getSeriesClass } from "./plot.js";

/** Each of the two lists shows at most this many cases. A browser is slow with many more. */
const MAX_CASES_SHOWN = 500;
const MAX_CELL_LENGTH = 1000;
const VERDICT_CLASSES = { better: "good", worse: "bad", unclear: "warn" };

const STYLE = `
article + article { margin-top: 3.5rem; }
.scroll { overflow-x: auto; }
.scroll :is(th, td) { white-space: nowrap; font-variant-numeric: tabular-nums; }
.scroll small { display: block; }
.arm { margin-right: .75rem; }
.arm::before {
  content: ""; display: inline-block; width: .5em; height: .5em; margin-right: .35em;
  border: 2px solid var(--series); border-radius: 50%;
}
.plot { height: 13rem; }
.mark { stroke: var(--series); stroke-width: 2; fill: transparent; }
.answers {
  display: grid; grid-template-columns: repeat(auto-fit, minmax(min(14rem, 100%), 1fr)); gap: .75rem;
  padding: .5rem .9rem; border-top: 1px solid var(--line);
}
.answers pre { max-height: 16rem; }
`;

const renderArm = (name: string, index: number): Markup => html`<b class="arm ${getSeriesClass(index)}">${name}</b>`;

function renderTable(header: Content[], rows: Content[][]): Content {
  const body = rows.map((cells) => html`<tr>${cells.map((cell) => html`<td>${cell}</td>`)}</tr>`);
  const head = html`<tr>${header.map((cell) => html`<th>${cell}</th>`)}</tr>`;
  return rows.length > 0 && html`<div class="scroll"><table>${head}${body}</table></div>`;
}

function renderScores(report: EvalReport): Content {
  const [header = [], ...rows] = words.buildArmRows(report, String);
  const cells = rows.map(([name = "", ...figures], index) => [renderArm(name, index), ...figures]);
  return renderTable(header, cells);
}

function renderComparisons({ comparisons }: EvalReport): Content {
  const rows = comparisons.map((each) => [
    `${each.from} → ${each.to}`,
    each.score,
    words.formatDifference(each),
    html`<b class="${VERDICT_CLASSES[each.verdict]}">${each.verdict}</b> <small class="dim">${words.describeUnclear(each)}</small>`,
    `${each.better.length} better, ${each.worse.length} worse`,
  ]);
  return renderTable(["Arms", "Score", "Difference", "Verdict", "Cases"], rows);
}

function renderAttempt({ answer, scores, problem, runId }: Attempt): Markup {
  const values = [...(scores ?? [])].map(([name, value]) => `${name} ${words.formatScore(value)}`);
  const facts = [...values, problem !== undefined && html`<span class="warn">unfinished</span>`, `run ${runId}`];
  return html`<pre>${answer}</pre><p class="facts">${joinWithDots(facts)}</p>`;
}

function renderCase({ name, data, arms }: CaseReport, report: EvalReport): Markup {
  const cells = Object.entries(mapValues(data, (value) => shorten(asText(value ?? ""), MAX_CELL_LENGTH)));
  const preview = cells.find(([, text]) => text.trim() !== name)?.[1] ?? "";
  const renderMeans = (score: string): Markup[] =>
    arms.map(
      ({ means }, index) => html`<span class="arm ${getSeriesClass(index)}">${words.formatScore(means.get(score))}</span>`,
    );
  const means = report.scores.map((score) => html`${score} ${renderMeans(score)}`);
  const answers = arms.map(
    ({ attempts }, index) => html`<div>${renderArm(report.arms[index]?.name ?? "", index)}${attempts.map(renderAttempt)}</div>`,
  );
  const cellLines = cells.map(([column, text], index) => html`${index > 0 && "\n"}<b>${column}</b> ${text}`);
  const excerpt = shorten(oneLine(preview), 50);
  return html`<details class="call"><summary><b>${name}</b> ${excerpt}<span class="dim">${means}</span></summary>
    <p>${cellLines}</p><div class="answers">${answers}</div></details>`;
}

function renderCases(cases: CaseReport[], report: EvalReport): Content {
  const more =
    cases.length > MAX_CASES_SHOWN && html`<p class="dim">and ${count(cases.length - MAX_CASES_SHOWN, "more case")}</p>`;
  return cases.length > 0 && [cases.slice(0, MAX_CASES_SHOWN).map((each) => renderCase(each, report)), more];
}

const sumMeans = ({ arms: [current] }: CaseReport): number => sum([...(current?.means.values() ?? [])]);

function renderEvaluation(report: EvalReport): Markup {
  const { file, ok, arms, scores, pass, comparisons, caseReports } = report;
  const byName = new Map(caseReports.map((each) => [each.name, each]));
  const names = [...comparisons.flatMap(({ worse }) => worse), ...comparisons.flatMap(({ better }) => better)];
  const changed = new Set(names.flatMap((name) => byName.get(name) ?? []));
  const others = caseReports.filter((each) => !changed.has(each)).sort((a, b) => sumMeans(a) - sumMeans(b));
  const otherCases = renderCases(others, report);
  const legend = html`<p>${arms.map(({ name }, index) => renderArm(name, index))}</p>`;
  const plots = scores.map((score) => renderScorePlot(score, arms, pass.find((each) => each.score === score)?.minimum));
  const failures = words.listFailures(report, String);
  const problems = words.listProblems(report, String, MAX_CASES_SHOWN);
  const changedSection = changed.size > 0 && [legend, renderCases([...changed], report)];
  const otherSection = otherCases && (changed.size ? renderCollapsed(count(others.length, "case"), otherCases) : otherCases);
  return html`<article><header><h1>${file} <span class="status ${ok ? "done" : "failed"}">${ok ? "passed" : "failed"}</span></h1>
    <p class="dim">${words.describeSize(report)}. The ranges are 95% intervals.</p></header>
    ${failures.length > 0 && html`<p class="problem">${failures.join("\n")}</p>`}
    ${renderSection("Scores", renderScores(report))}
    ${renderSection("Comparisons", renderComparisons(report))}
    ${renderSection("Score against cost", html`${legend}<div class="plots">${plots}</div>`)}
    ${renderSection("Unfinished attempts", problems.length > 0 && html`<pre>${problems.join("\n")}</pre>`)}
    ${renderSection(`${count(changed.size, "changed case")}, the worse ones first`, changedSection)}
    ${renderSection(changed.size ? "Other cases" : "Cases, the lowest scores first", otherSection)}
    </article>`;
}

/** Renders evaluations as one self-contained page. */
export function renderEvalPage(reports: EvalReport[]): string {
  return renderDocument(reports.map(({ file }) => file).join(", "), html`<main>${reports.map(renderEvaluation)}</main>`, STYLE);
}

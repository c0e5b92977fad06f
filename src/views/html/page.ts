import { getAccess } from "../../catalog/tools.js";
import type { ActionResult } from "../../core/action-state.js";
import { type EventOf, getCharge, type JournalEvent, MAIN } from "../../core/events.js";
import type { RunResult } from "../../core/result.js";
import { isFailure } from "../../core/tool.js";
import { formatDuration } from "../../util/duration.js";
import { oneLine, shorten } from "../../util/plain-text.js";
import { keepEnds } from "../../util/truncate.js";
import { count } from "../../util/words.js";
import { describeActionEnding, hasActionFailed } from "../actions.js";
import { describeSubject } from "../calls.js";
import { formatAmount, formatTime, formatUsage } from "../format.js";
import { renderDocument } from "./document.js";
import { type Content, html, type Markup } from "./markup.js";
import { type Call, Outline } from "./outline.js";
import { joinWithDots, renderAttachments, renderDiff, renderDiffStats, renderSection, renderTodos } from "./parts.js";
import { renderPlots } from "./plot.js";
import { renderProse } from "./prose.js";
import { measureTimes, renderStepChart } from "./step-chart.js";
import { renderTimeline, Timeline } from "./timeline.js";

export interface Report {
  start: EventOf<"run.started">;
  events: JournalEvent[];
  result: RunResult;
  isRunning: boolean;
}

/** The parts of a report. The file of `odd show --html` and the page of a server each put them together. */
interface ReportParts {
  title: string;
  header: Markup;
  /** The task, and the answer or the reason why there is none. */
  outcome: Content[];
  details: Content[];
  timeline: Content[];
}

/** The page's header cuts a longer task. The timeline shows all of it. */
const MAX_TASK_LENGTH = 600;
/** A workflow's result can be too large for a browser. */
const MAX_ANSWER_BYTES = 2_000_000;
/** Beyond this length the diffs are shown only in the timeline, and the list of files links to them. */
const MAX_REPEATED_DIFF_LENGTH = 500_000;

function renderHeader({ start, events, result }: Report, status: string, { threads, calls, steps }: Outline, ms: number): Markup {
  const models = new Set(events.flatMap((event) => (event.type === "model.replied" ? event.model : [])));
  const tags = Object.entries(start.launch.tags ?? {}).map((pair) => pair.join("="));
  const figures = Object.entries({
    Time: formatDuration(ms),
    ...(start.isWorkflow ? { "Steps and items": steps.size } : { Turns: result.turns }),
    "Tool calls": calls.length,
    ...(threads.size > 1 && { "Sub-agents": threads.size - 1 }),
    Tokens: formatUsage(result.usage),
    // A result has no cost until a call is billed, which does not make the cost unknown.
    Cost: formatAmount(events.some(getCharge) ? result.cost : (result.cost ?? 0)),
  });
  return html`<header><h1>${start.agent} <span class="status ${status}">${status}</span></h1>
    <p class="dim">${joinWithDots([[...models].join(", "), formatTime(start.at), `run ${start.id}`, ...tags])}</p>
    <dl>${figures.map(([name, value]) => html`<div><dt>${name}</dt><dd>${value}</dd></div>`)}</dl></header>`;
}

function renderOutcome({ result: { error, output, text } }: Report, title: string): Content {
  if (error) return renderSection("Why it stopped", html`<p class="problem">${error.message}</p>`);
  const answer = keepEnds(output === null ? text : JSON.stringify(output, null, 2), MAX_ANSWER_BYTES);
  return renderSection(title, output === null ? answer && renderProse(answer) : html`<pre>${answer}</pre>`);
}

function renderAction(action: ActionResult): Markup {
  return html`<details class="call ${hasActionFailed(action) && "failed"}"><summary><b>${action.name}</b>
    <span class="dim">${describeActionEnding(action)}</span></summary><pre>${JSON.stringify(action.args, null, 2)}</pre></details>`;
}

function renderChangedFile(path: string, calls: Call[], showsDiffs: boolean): Markup {
  const diffs = calls.flatMap(({ end }) => end?.diff ?? []);
  const links = calls.map(({ position }) => html` <a href="#${position}">${position.slice(MAIN.length + 1)}</a>`);
  const facts = joinWithDots([count(calls.length, "change"), diffs.length > 0 && renderDiffStats(diffs)]);
  return html`<details class="call"><summary><code>${path}</code>
    <span class="dim">${facts}</span></summary>
    ${showsDiffs && diffs.map(renderDiff)}<p>In the timeline:${links}</p></details>`;
}

function renderChangedFiles({ calls }: Outline): Content {
  const byPath = new Map<string, Call[]>();
  const changes = calls.filter(({ call, end }) => getAccess(call.name) === "write" && end && !isFailure(end.result));
  const showsDiffs = changes.reduce((sum, { end }) => sum + (end?.diff?.length ?? 0), 0) <= MAX_REPEATED_DIFF_LENGTH;
  for (const entry of changes) {
    const path = describeSubject(entry.call.name, entry.call.arguments);
    if (!byPath.has(path)) byPath.set(path, []);
    byPath.get(path)?.push(entry);
  }
  return byPath.size > 0 && [...byPath].map(([path, fileCalls]) => renderChangedFile(path, fileCalls, showsDiffs));
}

function renderPatch(patch: string): Markup {
  const shown = keepEnds(patch.trimEnd(), MAX_REPEATED_DIFF_LENGTH);
  return html`<details class="call"><summary>All changes, made on a copy of the root</summary>${renderDiff(shown)}</details>`;
}

export function buildReportParts(report: Report, status: string): ReportParts {
  const { start, events, result } = report;
  const outline = new Outline(events);
  const clock = measureTimes(events);
  const [first, ...followUps] = outline.main.entries.filter((entry) => entry.type === "user.message");
  const task = first?.text ?? "";
  const plan = outline.calls.findLast(({ end }) => end?.todo && end.thread === MAIN)?.end?.todo ?? [];
  const request =
    task && html`<div class="request"><p>${shorten(task, MAX_TASK_LENGTH)}</p>${renderAttachments(first?.attachments)}</div>`;
  const answerTitle = followUps.length ? `Answer after ${count(followUps.length, "further message")}` : "Answer";
  const hasStopped = status !== "running" && status !== "queued";
  return {
    title: [start.agent, shorten(oneLine(task), 80)].filter(Boolean).join(": "),
    header: renderHeader(report, status, outline, clock.total),
    outcome: [renderSection("Task", request), hasStopped && renderOutcome(report, answerTitle)],
    details: [
      renderSection("Plan", plan.length > 0 && renderTodos(plan)),
      renderSection("Actions", result.actions?.length ? result.actions.map(renderAction) : undefined),
      renderSection("Patch", result.patch && renderPatch(result.patch)),
      renderSection("Written and edited", renderChangedFiles(outline)),
      renderSection("Steps", renderStepChart(outline, clock)),
      renderSection("By turn", renderPlots(events)),
    ],
    timeline: new Timeline(outline, start.at).renderRows(outline.main),
  };
}

/** Renders a run as one self-contained page. */
export function renderReport(report: Report): string {
  const status = report.isRunning ? "running" : report.result.status;
  const { title, header, outcome, details, timeline } = buildReportParts(report, status);
  const rows = renderSection("Timeline", renderTimeline(timeline));
  return renderDocument(title, html`${header}<main>${outcome}${details}${rows}</main>`);
}

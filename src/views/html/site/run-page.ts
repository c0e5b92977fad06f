import type { Approval } from "../../../core/approval.js";
import { MAIN, type RunEvent } from "../../../core/events.js";
import { IN_PASSING } from "../../calls.js";
import { type Content, html } from "../markup.js";
import { buildReportParts, type Report } from "../page.js";
import { renderSection } from "../parts.js";
import { renderProse } from "../prose.js";
import { renderApiForm, renderEmpty, type SitePage } from "./layout.js";
import type { ListedRun } from "./listed-run.js";
import { type CardSettings, renderRequestCard } from "./request-card.js";

type Status = ListedRun["status"];
/** For each thread, the text so far of the reply that is streaming. The journal has a reply only once it is whole. */
export type Drafts = Map<string, string>;

/** What a message does to a run that has not ended. Such a run can be cancelled, and cannot be a case yet. */
const EFFECTS: Partial<Record<Status, string>> = {
  running: "the model gets it in its next request",
  queued: "it waits for the run's turn",
  waiting: "it takes the place of an answer",
};

export function updateDrafts(drafts: Drafts, event: RunEvent): void {
  const { type, thread } = event;
  if (type === "model.delta" && event.delta.type === "text") drafts.set(thread, (drafts.get(thread) ?? "") + event.delta.text);
  if (type !== "model.delta" && !IN_PASSING.includes(type)) drafts.delete(thread);
  // A sub-agent that is interrupted has no last event of its own.
  if (type === "run.ended") drafts.clear();
}

function renderDraft([thread, text]: [string, string]): Content {
  const writer = thread === MAIN ? "The agent" : thread.slice(MAIN.length + 1);
  return html`<section id="draft-${thread}"><h2>${writer} is writing</h2>${renderProse(text)}</section>`;
}

function renderControls(id: string, status: Status, takesMessages: boolean): Content {
  const message = renderApiForm(`../api/runs/${id}/messages`, "The message was sent.", [
    html`<label>Message <span class="dim">(${EFFECTS[status] ?? "it continues the run"})</span>
      <textarea name="text" rows="2" required></textarea></label><div class="buttons"><button>Send</button></div>`,
  ]);
  const button = html`<button class="danger">Cancel run</button>`;
  const cancel = renderApiForm(`../api/runs/${id}/cancel`, "The run was cancelled.", button);
  const canCancel = status in EFFECTS;
  return (takesMessages || canCancel) && html`<div id="controls">${takesMessages && message}${canCancel && cancel}</div>`;
}

/** The report of `odd show --html`, with the run's open requests and its controls. */
export function buildRunPage(report: Report, status: Status, open: Approval[], cards: CardSettings, drafts?: Drafts): SitePage {
  const { id, isWorkflow } = report.start;
  const { title, header, outcome, details, timeline } = buildReportParts(report, status);
  const command = `odd cases ${id} --to agents/cases.jsonl`;
  const asCase = html`<p class="dim">This command adds the run to the cases of an evaluation.</p><pre class="command">${command}</pre>`;
  return {
    title: `${status === "waiting" ? "Waiting: " : ""}${title}`,
    section: "Runs",
    parts: [
      header,
      ...open.map((approval) => renderRequestCard(id, approval, cards)),
      ...outcome,
      renderControls(id, status, !isWorkflow),
      // A draft grows, so it stands below the controls, which must not move under a finger.
      ...[...(drafts ?? [])].map(renderDraft),
      ...details,
      !(status in EFFECTS) && renderSection("Keep as a case", asCase),
      html`<h2>Timeline</h2>`,
    ],
    timeline,
  };
}

/** The page of a run that has no journal yet. */
export function buildUnstartedPage({ id, agent, status, task }: ListedRun): SitePage {
  return {
    title: agent ?? id,
    section: "Runs",
    parts: [
      html`<header><h1>${agent ?? ""} <span class="status ${status}">${status}</span></h1><p class="dim">run ${id}</p></header>`,
      renderSection("Task", task && html`<div class="request"><p>${task}</p></div>`),
      renderEmpty(status === "queued" ? "The run waits for its turn." : "The run is starting.", "This page updates by itself."),
      renderControls(id, status, false),
    ],
  };
}

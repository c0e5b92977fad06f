import type { Approval } from "../../../core/approval.js";
import { oneLine, shorten } from "../../../util/plain-text.js";
import { formatCost, formatTime } from "../../format.js";
import { type Content, html, type Markup } from "../markup.js";
import { joinWithDots, type Option, renderSelect } from "../parts.js";
import { renderEmpty, type SitePage } from "./layout.js";
import { type ListedRun, RUN_STATUSES } from "./listed-run.js";
import { type CardSettings, renderRequestCard } from "./request-card.js";

const MAX_REASON_LENGTH = 300;
const PERIODS = { "": "Any time", "1h": "Last hour", "1d": "Last day", "7d": "Last week", "30d": "Last 30 days" };

const formatStart = ({ startedAt }: ListedRun): Content => startedAt !== null && formatTime(Date.parse(startedAt));

function renderOlderLink(query: URLSearchParams, next: string | null): Content {
  const older = new URLSearchParams(query);
  older.set("cursor", next ?? "");
  return next !== null && html`<p id="older"><a href="?${String(older)}">Older runs</a></p>`;
}

type WaitingRun = { run: ListedRun; open: Approval[] };

export function buildInboxPage(waiting: WaitingRun[], next: string | null, settings: CardSettings): SitePage {
  const cards = waiting.flatMap(({ run, open }) => {
    const link = html`<a href="runs/${run.id}">${run.agent ?? run.id}${run.task && `: ${shorten(oneLine(run.task), 80)}`}</a>`;
    return open.map((approval) => renderRequestCard(run.id, approval, settings, joinWithDots([link, formatStart(run)])));
  });
  const hint = html`Approvals and questions appear here. <a href="runs">See all runs</a>.`;
  const content = cards.length ? cards : [renderEmpty("Nothing waits for you.", hint)];
  const parts = [html`<h1>Inbox</h1>`, ...content, renderOlderLink(new URLSearchParams(), next)];
  return { title: cards.length ? `Inbox (${cards.length}${next ? "+" : ""})` : "Inbox", section: "Inbox", parts };
}

function renderRow(run: ListedRun): Markup {
  const { id, agent, status, task, tags, cost, error } = run;
  const facts = [formatStart(run), cost !== null && formatCost(cost), ...Object.entries(tags).map((pair) => pair.join("="))];
  const reason = error !== null && shorten(oneLine(error.message), MAX_REASON_LENGTH);
  return html`<div class="run" id="run-${id}"><a href="runs/${id}"><b>${agent ?? id}</b> ${oneLine(task)}</a>
    <span class="status ${status}">${status}</span><p class="dim">${joinWithDots(facts)}</p>
    ${error !== null && html`<p class="${status === "interrupted" ? "dim" : "bad"}">${reason}</p>`}</div>`;
}

export function buildRunsPage(runs: ListedRun[], next: string | null, query: URLSearchParams, agents: string[]): SitePage {
  const select = (label: string, name: string, options: Option[]): Markup =>
    html`<label>${label} ${renderSelect(name, options, query.get(name) ?? "")}</label>`;
  const any = ["", "Any"];
  const filters = html`<form class="filters" id="filters">${select("Status", "status", [any, ...RUN_STATUSES])}
    ${select("Agent", "agent", [any, ...agents])}${select("Active in", "since", Object.entries(PERIODS))}
    <label>Tag <input name="tag" value="${query.get("tag") ?? ""}" placeholder="name=value" pattern="[^=]+=.*"></label>
    <button>Filter</button></form>`;
  const empty = [...query.values()].some(Boolean)
    ? renderEmpty("No run matches.", html`<a href="runs">Show all runs</a>`)
    : renderEmpty("There are no runs yet.", html`<a href="new">Start one</a> here, or with <code>odd run</code>.`);
  const parts = [html`<h1>Runs</h1>`, filters, ...runs.map(renderRow), !runs.length && empty, renderOlderLink(query, next)];
  return { title: "Runs", section: "Runs", parts };
}

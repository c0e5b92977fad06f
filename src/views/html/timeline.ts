import { getAccess } from "../../catalog/tools.js";
import { isQuestion } from "../../core/approval.js";
import { MAIN } from "../../core/events.js";
import { getText } from "../../core/messages.js";
import { hasFailed, isFailure } from "../../core/tool.js";
import { getShownDiff, listRequestLines, listShownLines } from "../../permissions/request-text.js";
import { formatDuration } from "../../util/duration.js";
import { firstLine, oneLine, shorten } from "../../util/plain-text.js";
import { keepEnds, RESULT_BYTES } from "../../util/truncate.js";
import { count } from "../../util/words.js";
import { describeActionEnding, hasActionFailed } from "../actions.js";
import { describeDecision, describeUserChange, summarizeRequest } from "../approvals.js";
import { describeExit, describeSubject, formatResult, listNotes, summarizeResult } from "../calls.js";
import { formatCost, formatTokens, formatUsage } from "../format.js";
import { describeItem, describeRounds, formatStepResult, nameStep } from "../steps.js";
import { type Content, html, type Markup } from "./markup.js";
import type { ApprovalEntry, Call, Entry, Outline, StepOutline, ThreadOutline, Turn, Work } from "./outline.js";
import { joinWithDots, renderAttachments, renderCollapsed, renderDiff, renderDiffStats, renderTodos } from "./parts.js";
import { renderProse } from "./prose.js";
import { classifyStep, getStepAnchor, listStepFacts } from "./step-chart.js";

/** All calls share this many bytes, so that the page of a long run can still be attached and opened. */
const MAX_TOTAL_BYTES = 6_000_000;
const MIN_TEXT_BYTES = 1000;
const MAX_SUBJECT_LENGTH = 160;

export const renderTimeline = (rows: Content): Markup => html`<ol class="timeline">${rows}</ol>`;
const renderVerdict = (isGood: boolean, text: string): Markup => html`<span class="${isGood ? "good" : "bad"}">${text}</span>`;
const note = (className: string, ...content: Content[]): Markup => html`<li class="note ${className}">${content}</li>`;
const describeModelTime = (ms?: number): Content => ms !== undefined && `model took ${formatDuration(ms)}`;

/** Every step of the run, in order, with each sub-agent inside the call that started it. */
export class Timeline {
  readonly #maxTextBytes: number;

  constructor(
    private readonly outline: Outline,
    private readonly startedAt: number,
  ) {
    const share = Math.floor(MAX_TOTAL_BYTES / (outline.calls.length + outline.steps.size));
    this.#maxTextBytes = Math.max(MIN_TEXT_BYTES, Math.min(2 * RESULT_BYTES, share));
  }

  renderRows({ setup, entries }: ThreadOutline): Content[] {
    const tools = setup?.tools.map(({ name }) => name).join(", ") || "none";
    const prompt = setup?.systemPrompt && this.#renderText(setup.systemPrompt);
    const setupNote = setup && note("", renderCollapsed("System prompt and tools", [prompt, html`<p>Tools: ${tools}</p>`]));
    return [setupNote, ...entries.flatMap((entry) => this.#renderEntry(entry))];
  }

  #renderText(text: string): Content {
    return text && html`<pre>${keepEnds(text, this.#maxTextBytes)}</pre>`;
  }

  #renderEntry(event: Entry): Content {
    switch (event.type) {
      case "model.replied":
        return this.#renderTurn(event);
      case "step":
        return html`<li>${this.#renderStep(event)}</li>`;
      case "work.started":
        return event.work === "check" && this.#renderCheck(event);
      case "approval.requested":
        return this.#renderApproval(event);
      case "user.message": {
        const text = event.thread === MAIN ? event.text : keepEnds(event.text, this.#maxTextBytes);
        return html`<li class="request"><p>${text}</p>${renderAttachments(event.attachments)}</li>`;
      }
      case "steering.queued":
        return html`<li class="request"><p>${event.text}</p></li>`;
      case "steering.withdrawn":
        return note("", "The user took back what they had sent during the turn.");
      case "user.ran":
        return note("", `The user ran: ${event.command}`, this.#renderText(formatResult(event.result)));
      case "run.started":
        return event.resumed && note("", `Resumed after ${formatDuration(event.at - this.startedAt)}.`);
      case "model.retrying":
        return note("warn", `Retry ${event.attempt} of ${event.retries}: ${event.error.message}`);
      case "model.switched":
        return note("warn", `Continued with ${event.to} instead of ${event.from}: ${event.error.message}`);
      case "model.failed":
        return note("bad", joinWithDots([event.error.message, describeModelTime(event.durationMs)]));
      case "context.compacted": {
        const message = `Compacted the context, which held ${formatTokens(event.tokensBefore)} tokens.`;
        const title = joinWithDots([message, describeModelTime(event.durationMs)]);
        return note("compacted", event.summary ? renderCollapsed(title, renderProse(event.summary)) : title);
      }
      case "review.failed":
        return note("warn", "Sent back to the model:", this.#renderText(event.feedback));
      case "model.selected":
      case "host.allowed":
      case "context.cleared":
        return note("", describeUserChange(event));
      case "files.restored": {
        const paths = event.files.map(({ path }) => path).join(", ");
        return note("warn", `The user ${event.isRedo ? "redid" : "undid"} the changes to: ${paths}`);
      }
      case "action.prepared": {
        const shown = [this.#renderText(listShownLines(event.request).join("\n")), event.changes && renderDiff(event.changes)];
        return note("", renderCollapsed(`The request of the action ${event.name}`, shown));
      }
      case "action.ended":
        return note(hasActionFailed(event) ? "bad" : "", `Action ${event.name}: ${describeActionEnding(event)}`);
      case "warning":
        return note("warn", `Warning: ${event.message}`);
      case "agent.ended":
        return event.outcome.error ? note("bad", event.outcome.error.message) : undefined;
      case "run.ended":
        return event.result.error ? note("bad", `Ended: ${event.result.error.message}`) : undefined;
      default:
        return undefined;
    }
  }

  #renderTurn({ number, message, thread, at, cost, model, durationMs, calls }: Turn): Markup {
    const id = thread === MAIN ? `turn-${number}` : `${thread}/${number}`;
    const thinking = message.content.flatMap((block) => (block.type === "thinking" ? block.text : [])).join("\n\n");
    const details = [
      this.#formatTime(at),
      describeModelTime(durationMs),
      model !== this.outline.threads.get(thread)?.setup?.model && model,
      formatUsage(message.usage),
      typeof cost === "number" && formatCost(cost),
      message.stopReason === "length" && "cut off",
    ];
    const thoughts = thinking.trim() && renderCollapsed("Thinking", renderProse(thinking));
    return html`<li class="turn" id="${id}"><div class="facts"><a href="#${id}">Turn ${number}</a> ${joinWithDots(details)}</div>
      ${thoughts}${renderProse(getText(message))}${calls.map((call) => this.#renderCall(call))}</li>`;
  }

  #renderStep(step: StepOutline): Markup {
    const { place, start, end, children, approvals } = step;
    const agent = this.outline.threads.get(place.position);
    const subject = place.item ? describeItem(step.item) : shorten(oneLine(start?.label ?? ""), MAX_SUBJECT_LENGTH);
    const details = [describeRounds(place), ...listStepFacts(step), start && end && formatDuration(end.at - start.at)];
    const className = classifyStep(step);
    const isOpen = ["steps", "approve", "question"].includes(place.kind) || className === "failed" || !end;
    const result = end && !agent ? formatStepResult(end) : "";
    const problem = !agent && end?.failure?.position === place.position && end.failure.error.message;
    const answers = approvals.map((approval) => [
      approval.decision && note("", this.#renderText(listRequestLines(approval.request, false).join("\n"))),
      this.#renderApproval(approval),
    ]);
    const inner = [...answers, ...children.map((child) => this.#renderEntry(child))];
    return html`<details class="call ${className}"${isOpen && " open"} id="${getStepAnchor(step)}">
      <summary><b>${nameStep(place)}${place.item && ` #${place.item}`}</b> <code>${subject}</code>
      <span class="dim">${joinWithDots(details)}</span></summary>
      ${place.kind === "run" && start?.label && this.#renderText(`$ ${start.label}`)}${this.#renderText(result)}
      ${inner.length > 0 && renderTimeline(inner)}${agent && renderTimeline(this.renderRows(agent))}
      ${problem && html`<p class="bad">${result ? firstLine(problem) : problem}</p>`}</details>`;
  }

  /** Checks run in order until one fails, so the start of the next check means that this one passed. */
  #renderCheck({ label, at, next }: Work): Markup {
    const hasPassed = next?.type === "review.passed" || (next?.type === "work.started" && next.work === "check");
    const hasEnded = hasPassed || next?.type === "review.failed";
    const result = hasEnded ? renderVerdict(hasPassed, hasPassed ? "passed" : "failed") : "not finished";
    const details = joinWithDots([this.#formatTime(at), result, hasEnded && `took ${formatDuration(next.at - at)}`]);
    return note("check", html`<b>Check</b> <code>${label}</code> <span class="dim">${details}</span>`);
  }

  /** A request that has no answer is shown whole, since someone may approve it after reading this page. */
  #renderApproval({ request, diff, decision }: ApprovalEntry): Markup {
    const details = joinWithDots([request.id, decision && this.#formatTime(decision.at)]);
    const answer = decision ? renderVerdict(decision.approved, describeDecision(decision)) : "not answered";
    const heading = html`<b>${isQuestion(request) ? "Question" : "Approval"}</b> <code>${summarizeRequest(request)}</code>
      ${answer} <span class="dim">${details}</span>`;
    if (decision) return note("", heading);
    const lines = listRequestLines(request, Boolean(diff)).join("\n");
    const shownDiff = getShownDiff({ request, diff });
    return note("warn", heading, html`<pre>${lines}</pre>`, shownDiff && renderDiff(shownDiff));
  }

  #formatTime(at: number): string {
    return `at ${formatDuration(at - this.startedAt)}`;
  }

  #renderCall(entry: Call): Markup {
    const { call, position, startedAt, end } = entry;
    const subject = describeSubject(call.name, call.arguments);
    const threadOutline = this.outline.threads.get(position);
    const unfinished = startedAt === undefined ? "not run" : "not finished";
    const summary = end && (isFailure(end.result) ? "error" : describeExit(end.result) || summarizeResult(call.name, end.result));
    const details = [
      end ? summary : unfinished,
      end?.diff && renderDiffStats([end.diff]),
      threadOutline && joinWithDots([threadOutline.setup?.model, count(threadOutline.turns, "turn")]),
      end && startedAt !== undefined && formatDuration(end.at - startedAt),
    ];
    const className = end ? hasFailed(end.result) && "failed" : "unfinished";
    const isOpen = Boolean(end?.diff || className === "failed");
    return html`<details class="call ${className}" id="${position}"${isOpen && " open"}><summary><b>${call.name}</b>
      <code>${shorten(oneLine(subject), MAX_SUBJECT_LENGTH)}</code> <span class="dim">${joinWithDots(details)}</span></summary>
      ${threadOutline ? renderTimeline(this.renderRows(threadOutline)) : this.#renderOutcome(entry)}</details>`;
  }

  #renderOutcome({ call, end }: Call): Content {
    const isCommand = getAccess(call.name) === "command" && call.malformed === undefined;
    const input = this.#renderText(
      isCommand ? `$ ${describeSubject(call.name, call.arguments)}` : (call.malformed ?? JSON.stringify(call.arguments, null, 2)),
    );
    if (!end) return input;
    const notes = listNotes(end.result).map((text) => this.#renderText(text));
    if (end.todo) return [renderTodos(end.todo), notes];
    if (end.diff) return [renderDiff(keepEnds(end.diff, this.#maxTextBytes)), notes];
    return [input, this.#renderText(formatResult(end.result)), notes];
  }
}

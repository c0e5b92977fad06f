import { getAccess } from "../../catalog/tools.js";
import { type JournalEvent, MAIN } from "../../core/events.js";
import { getText } from "../../core/messages.js";
import { hasFailed, isFailure } from "../../core/tool.js";
import { formatDuration } from "../../util/duration.js";
import { oneLine, shorten } from "../../util/plain-text.js";
import { keepEnds, RESULT_BYTES } from "../../util/truncate.js";
import { count } from "../../util/words.js";
import { describeExit, describeSubject, listNotes, summarizeResult, textOfResult } from "../calls.js";
import { formatCost, formatTokens, formatUsage } from "../format.js";
import { type Content, html, type Markup } from "./markup.js";
import type { Call, Outline, ThreadOutline, Turn } from "./outline.js";
import { diffBlock, diffSize, dotted, folded, todoList } from "./parts.js";
import { prose } from "./prose.js";

/** Shared among the calls, so that the page of a long run can still be attached and opened. */
const ALL_CALLS_BYTES = 6_000_000;
const MIN_SHARE_BYTES = 1000;
const MAX_SUBJECT = 160;

const note = (tone: string, ...content: Content[]): Markup => html`<li class="note ${tone}">${content}</li>`;

/** All that happened, in order, with each sub-agent inside the call that started it. */
export class Timeline {
  readonly #share: number;

  constructor(
    private readonly outline: Outline,
    private readonly startedAt: number,
  ) {
    this.#share = Math.max(MIN_SHARE_BYTES, Math.min(2 * RESULT_BYTES, Math.floor(ALL_CALLS_BYTES / outline.calls.length)));
  }

  of({ setup, entries }: ThreadOutline): Markup {
    const tools = setup?.tools.map(({ name }) => name).join(", ") || "none";
    const prompt = setup?.systemPrompt && this.#text(setup.systemPrompt);
    const setupNote = setup && note("", folded("System prompt and tools", [prompt, html`<p>Tools: ${tools}</p>`]));
    const rows = entries.map((entry) => (entry.type === "turn" ? this.#turn(entry) : this.#note(entry)));
    return html`<ol class="timeline">${setupNote}${rows}</ol>`;
  }

  #text(text: string): Content {
    return text && html`<pre>${keepEnds(text, this.#share)}</pre>`;
  }

  #note(event: JournalEvent): Content {
    switch (event.type) {
      case "user.message":
        return html`<li class="request"><p>${event.text}</p></li>`;
      case "run.started":
        return event.resumed && note("", `Resumed after ${formatDuration(event.at - this.startedAt)}.`);
      case "model.retrying":
        return note("warn", `Retry ${event.attempt} of ${event.retries}: ${event.error.message}`);
      case "model.switched":
        return note("warn", `Went on with ${event.to} in place of ${event.from}: ${event.error.message}`);
      case "model.failed":
        return note("bad", event.error.message);
      case "context.compacted": {
        const title = `Compacted the context, which held ${formatTokens(event.tokensBefore)} tokens.`;
        return note("compacted", event.summary ? folded(title, prose(event.summary)) : title);
      }
      case "review.failed":
        return note("warn", "Sent back to the model:", this.#text(event.feedback));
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

  #turn({ number, reply: { message, thread, at, cost, model }, calls }: Turn): Markup {
    const id = thread === MAIN ? `turn-${number}` : `${thread}/${number}`;
    const thinking = message.content.flatMap((block) => (block.type === "thinking" ? block.text : [])).join("\n\n");
    const facts = [
      `at ${formatDuration(at - this.startedAt)}`,
      model !== this.outline.threads.get(thread)?.setup?.model && model,
      formatUsage(message.usage),
      typeof cost === "number" && formatCost(cost),
      message.stopReason === "length" && "cut off",
    ];
    return html`<li class="turn" id="${id}"><div class="facts"><a href="#${id}">Turn ${number}</a> ${dotted(facts)}</div>
      ${thinking.trim() && folded("Thinking", prose(thinking))}${prose(getText(message))}${calls.map((call) => this.#call(call))}</li>`;
  }

  #call(entry: Call): Markup {
    const { call, position, startedAt, end } = entry;
    const subject = describeSubject(call.name, call.arguments);
    const threadOutline = this.outline.threads.get(position);
    const unfinished = startedAt === undefined ? "not run" : "not finished";
    const facts = [
      end ? (isFailure(end.result) ? "error" : describeExit(end.result) || summarizeResult(call.name, end.result)) : unfinished,
      end?.diff && diffSize([end.diff]),
      threadOutline && dotted([threadOutline.setup?.model, count(threadOutline.turns, "turn")]),
      end && startedAt !== undefined && formatDuration(end.at - startedAt),
    ];
    const tone = end ? hasFailed(end.result) && "failed" : "unfinished";
    const isOpen = Boolean(end?.diff || tone === "failed");
    return html`<details class="call ${tone}" id="${position}"${isOpen && " open"}><summary><b>${call.name}</b>
      <code>${shorten(oneLine(subject), MAX_SUBJECT)}</code> <span class="dim">${dotted(facts)}</span></summary>
      ${threadOutline ? this.of(threadOutline) : this.#outcome(entry)}</details>`;
  }

  #outcome({ call, end }: Call): Content {
    const isCommand = getAccess(call.name) === "command" && call.malformed === undefined;
    const given = this.#text(
      isCommand ? `$ ${describeSubject(call.name, call.arguments)}` : (call.malformed ?? JSON.stringify(call.arguments, null, 2)),
    );
    if (!end) return given;
    const notes = listNotes(end.result).map((text) => this.#text(text));
    if (end.todo) return [todoList(end.todo), notes];
    if (end.diff) return [diffBlock(keepEnds(end.diff, this.#share)), notes];
    return [given, this.#text(textOfResult(end.result)), notes];
  }
}

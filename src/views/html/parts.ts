import type { Attachment } from "../../core/attachments.js";
import type { TodoItem } from "../../core/tool.js";
import { describeAttachment } from "../attachments.js";
import { type Content, html, type Markup } from "./markup.js";

const DIFF_KINDS: Record<string, string> = { "+": "added", "-": "removed", "@": "hunk" };
const TODO_MARKS: Record<TodoItem["status"], string> = { done: "✔", in_progress: "▸", pending: "☐" };

export function renderDiff(diff: string): Markup {
  const lines = diff.split("\n").map((line) => html`<span class="${DIFF_KINDS[line[0] ?? ""]}">${line}${"\n"}</span>`);
  return html`<pre class="diff">${lines}</pre>`;
}

export function renderDiffStats(diffs: string[]): Markup {
  const lines = diffs.flatMap((diff) => diff.split("\n"));
  const countLines = (mark: string): number => lines.filter((line) => line.startsWith(mark)).length;
  return html`<span class="good">+${countLines("+")}</span> <span class="bad">−${countLines("-")}</span>`;
}

export function renderTodos(items: TodoItem[]): Markup {
  const rows = items.map(
    ({ text, status }) => html`<li class="${status}"><span title="${status}">${TODO_MARKS[status]}</span> ${text}</li>`,
  );
  return html`<ul class="todo">${rows}</ul>`;
}

/** A section that opens on a click. */
export function renderCollapsed(title: Content, body: Content): Markup {
  return html`<details class="folded"><summary>${title}</summary>${body}</details>`;
}

/** Empty parts are skipped. */
export function joinWithDots(parts: Content[]): Content {
  return parts.filter(Boolean).map((part, index) => [index > 0 && " · ", part]);
}

export const renderAttachments = (attachments: Attachment[] = []): Markup[] =>
  attachments.map((file) => html`<p><small>Attached: ${describeAttachment(file)}</small></p>`);

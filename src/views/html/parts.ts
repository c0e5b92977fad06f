import type { Attachment } from "../../core/attachments.js";
import type { TodoItem } from "../../core/tool.js";
import { describeAttachment } from "../attachments.js";
import { type Content, html, type Markup } from "./markup.js";

const DIFF_KINDS: Record<string, string> = { "+": "added", "-": "removed", "@": "hunk" };
const TODO_MARKS: Record<TodoItem["status"], string> = { done: "✔", in_progress: "▸", pending: "☐" };

export function renderDiff(diff: string): Markup {
  // The lines between a file's name and its first hunk start with `---` and `+++`, and are no changes.
  let isInHeader = false;
  const lines = diff.split("\n").map((line) => {
    const startsFile = line.startsWith("diff --git ");
    isInHeader = startsFile || (isInHeader && !line.startsWith("@@"));
    const kind = isInHeader ? "hunk" : DIFF_KINDS[line[0] ?? ""];
    return html`<span class="${startsFile ? "file" : kind}">${line}${"\n"}</span>`;
  });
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

export const renderSection = (title: string, content: Content): Content =>
  content && html`<section><h2>${title}</h2>${content}</section>`;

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

/** An option is a value and its label, or a value that is its own label. */
export type Option = string | string[];

export function renderSelect(name: string, options: Option[], selected: string, isRequired = false): Markup {
  const items = options.map((option) => {
    const [value, label = value] = [option].flat();
    return html`<option value="${value}"${value === selected && " selected"}>${label}</option>`;
  });
  return html`<select name="${name}"${isRequired && " required"}>${items}</select>`;
}

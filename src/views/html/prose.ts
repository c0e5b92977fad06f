import { plainText } from "../../util/plain-text.js";
import { type InlineStyles, type MarkdownLine, MarkdownReader, styleInline } from "../terminal/markdown.js";
import { escapeHtml, html, Markup } from "./markup.js";

const STYLES: InlineStyles = {
  code: (text) => `<code>${text}</code>`,
  bold: (text) => `<strong>${text}</strong>`,
  italic: (text) => `<em>${text}</em>`,
  address: (text) => `<span class="dim">${text}</span>`,
};
const TABLE_RULE = /^\|[ :|-]+\|$/;

interface Block {
  kind: MarkdownLine["kind"] | "table";
  lines: string[];
}

const inline = (text: string): Markup => new Markup(styleInline(escapeHtml(text), STYLES));

function parseBlocks(text: string): Block[] {
  const reader = new MarkdownReader();
  const blocks: Block[] = [];
  for (const raw of plainText(text).split("\n")) {
    const line = reader.read(raw);
    const kind = line.kind === "text" && /^\|.*\|$/.test(line.text) ? "table" : line.kind;
    const last = blocks.at(-1);
    if (last?.kind === kind) last.lines.push(line.text);
    else blocks.push({ kind, lines: [line.text] });
  }
  return blocks;
}

function table([head = "", , ...body]: string[]): Markup {
  const renderCells = (row: string): Markup[] =>
    row
      .slice(1, -1)
      .split(/(?<!\\)\|/)
      .map((cell) => inline(cell.replaceAll("\\|", "|").trim()));
  const rows = body.map((row) => html`<tr>${renderCells(row).map((cell) => html`<td>${cell}</td>`)}</tr>`);
  return html`<table><tr>${renderCells(head).map((cell) => html`<th>${cell}</th>`)}</tr>${rows}</table>`;
}

function block({ kind, lines }: Block): Markup | undefined {
  const text = lines.join("\n");
  if (kind === "fence" || !text.trim()) return undefined;
  if (kind === "code") return html`<pre>${text}</pre>`;
  if (kind === "table" && TABLE_RULE.test(lines[1] ?? "")) return table(lines);
  const styled = text
    .trim()
    .split("\n")
    .map((line, index) => [index > 0 && "\n", inline(line)]);
  if (kind === "heading") return html`<h4>${styled}</h4>`;
  return kind === "quote" ? html`<blockquote>${styled}</blockquote>` : html`<p>${styled}</p>`;
}

/** A model's words as light Markdown. HTML in them stays text, and links are not followed. */
export function prose(text: string): Markup {
  return html`<div class="prose">${parseBlocks(text).map(block)}</div>`;
}

import type { MarkedToken, Token, Tokens } from "marked";
import { plainText } from "../../util/plain-text.js";
import { type InlineStyles, parseMarkdown, renderInline } from "../markdown.js";
import { type Content, escapeHtml, html, Markup } from "./markup.js";

const STYLES: InlineStyles = {
  text: escapeHtml,
  code: (text) => html`<code>${text}</code>`.source,
  url: (text) => html`<span class="dim">${text}</span>`.source,
  strong: (source) => `<strong>${source}</strong>`,
  em: (source) => `<em>${source}</em>`,
  del: (source) => `<del>${source}</del>`,
};

const renderSpans = (tokens: Token[]): Markup => new Markup(renderInline(tokens, STYLES));
const renderBlocks = (tokens: Token[]): Content => (tokens as MarkedToken[]).map(renderBlock);

function renderCell({ tokens, align, header }: Tokens.TableCell): Markup {
  const tag = header ? "th" : "td";
  return html`<${tag} class="${align ?? "left"}">${renderSpans(tokens)}</${tag}>`;
}

function renderBlock(token: MarkedToken): Content {
  switch (token.type) {
    case "space":
      return undefined;
    case "hr":
      return html`<hr>`;
    case "code":
      return html`<pre>${token.text}</pre>`;
    case "heading":
      return html`<h4>${renderSpans(token.tokens)}</h4>`;
    case "paragraph":
      return html`<p>${renderSpans(token.tokens)}</p>`;
    case "blockquote":
      return html`<blockquote>${renderBlocks(token.tokens)}</blockquote>`;
    case "table":
      return html`<table>${[token.header, ...token.rows].map((cells) => html`<tr>${cells.map(renderCell)}</tr>`)}</table>`;
    case "list": {
      const items = token.items.map(({ tokens }) => html`<li>${renderBlocks(tokens)}</li>`);
      return token.ordered ? html`<ol start="${token.start}">${items}</ol>` : html`<ul>${items}</ul>`;
    }
    default:
      return renderSpans([token]);
  }
}

/** Renders a model's Markdown. Raw HTML and links stay text. */
export function renderProse(text: string): Markup {
  return html`<div class="prose">${renderBlocks(parseMarkdown(plainText(text)))}</div>`;
}

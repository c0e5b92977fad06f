import { type Content, html, Markup } from "./markup.js";
import { STYLE } from "./style.js";

/** A page has no script and loads nothing. This policy makes the browser enforce that. */
const POLICY = "default-src 'none'; style-src 'unsafe-inline'";

/** One self-contained page. `style` is added to the rules that all pages share. */
export function renderDocument(title: string, body: Content, style = ""): string {
  return html`<!doctype html><html lang="en"><head><meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${POLICY}">
    <meta name="viewport" content="width=device-width, initial-scale=1">
    <title>${title}</title><style>${new Markup(STYLE + style)}</style></head>
    <body>${body}</body></html>`.source;
}

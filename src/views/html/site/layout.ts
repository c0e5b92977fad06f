// The frame of the pages that `odd serve --api` and `odd ui` serve.
import { sha256 } from "../../../util/hash.js";
import { type Content, html, Markup } from "../markup.js";

const NAVIGATION = { Inbox: "", Runs: "runs", "New run": "new", Cost: "cost" };

export interface SitePage {
  title: string;
  /** The entry of the navigation that the page belongs to. */
  section?: keyof typeof NAVIGATION;
  /** Each part is one element. A live page is updated part by part. */
  parts: Content[];
  /** The rows of a run's timeline, which follows the other parts. */
  timeline?: Content[];
}

/** A live page asks the server for changes this often, and sends its `version` so that there may be nothing to render. */
export interface LiveSettings {
  intervalMs: number;
  version?: string;
}

/** A part's key is the hash of its HTML, so a browser that has the key has the part. */
function addKeys(parts: Content[] = []): [key: string, source: string][] {
  const repeats = new Map<string, number>();
  return parts.flatMap((part): [string, string][] => {
    if (!(part instanceof Markup)) return [];
    const hash = sha256(part.source).slice(0, 16);
    repeats.set(hash, (repeats.get(hash) ?? 0) + 1);
    const key = `${hash}${repeats.get(hash)}`;
    return [[key, part.source.replace(/^<\w+/, `$& data-key="${key}"`)]];
  });
}

const renderKeyed = (parts?: Content[]): Markup[] => addKeys(parts).map(([, source]) => new Markup(source));

/** Lists the keys of each container, with the HTML of only those parts that the browser lacks. */
export function buildUpdate(page: SitePage, known: string[]): { title: string; containers: Record<string, string[][]> } {
  const has = new Set(known);
  const list = (parts?: Content[]): string[][] => addKeys(parts).map(([key, source]) => (has.has(key) ? [key] : [key, source]));
  return { title: `${page.title} · odd`, containers: { parts: list(page.parts), timeline: list(page.timeline) } };
}

/** `root` is the relative address of the first page, such as `../`. No address is absolute, so a proxy may add a prefix. */
export function renderSitePage(page: SitePage, root: string, live?: LiveSettings): string {
  const links = Object.entries(NAVIGATION).map(
    ([name, path]) => html`<a href="${root}${path}"${name === page.section && html` aria-current="page"`}>${name}</a>`,
  );
  return html`<!doctype html><html lang="en"><head><meta charset="utf-8">
    <meta name="viewport" content="width=device-width, initial-scale=1"><title>${page.title} · odd</title>
    <link rel="icon" href="${root}assets/icon.svg"><link rel="stylesheet" href="${root}assets/site.css">
    <script src="${root}assets/site.js" defer></script></head><body>
    <nav aria-label="Main"><b>odd</b>${links}</nav>
    <main tabindex="-1"${live && html` data-interval="${live.intervalMs}" data-version="${live.version}"`}>
    <noscript><p class="problem">This page needs JavaScript to update itself and to send answers.</p></noscript>
    <div id="parts">${renderKeyed(page.parts)}</div><ol id="timeline" class="timeline">${renderKeyed(page.timeline)}</ol></main>
    <div id="notice" role="status"></div></body></html>`.source;
}

export const renderEmpty = (title: string, hint: Content): Markup =>
  html`<div class="empty"><p><b>${title}</b></p><p class="dim">${hint}</p></div>`;

/** The script sends such a form to the API as JSON. It shows `done` if that succeeds, and the error in the form if not. */
export const renderApiForm = (action: string, done: string, fields: Content): Markup =>
  html`<form method="post" action="${action}" data-done="${done}">${fields}</form>`;

export function buildErrorPage(title: string, message: string): SitePage {
  return { title, parts: [html`<h1>${title}</h1>`, html`<p class="problem">${message}</p>`] };
}

/** The form has no `action`, so it is sent to the page that the person wanted. */
export function buildLoginPage(wasWrong: boolean): SitePage {
  const form = html`<form method="post"><label>Token
    <input type="password" name="token" autocomplete="current-password" required autofocus></label>
    <p class="dim">This is the server's <code>ODD_API_TOKEN</code>. With <code>odd ui</code>, open the link that it printed.</p>
    ${wasWrong && html`<p class="problem" role="alert">That is not this server's token.</p>`}
    <div class="buttons"><button class="primary">Log in</button></div></form>`;
  return { title: "Log in", parts: [html`<h1>Log in</h1>`, form] };
}

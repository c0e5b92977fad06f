// The routes of the page. A GET renders a page, and a POST to the same address logs in or asks what has changed.

import type { Hono } from "hono";
import type { StoredRun } from "../../journal/stored-run.js";
import { formatDay } from "../../util/duration.js";
import { orUndefined } from "../../util/errors.js";
import { tryStat } from "../../util/files.js";
import { unique } from "../../util/json.js";
import { packageFile, readOwnFile } from "../../util/own-files.js";
import { buildCostPage, COST_PERIODS, type DailyCost } from "../../views/html/site/cost-page.js";
import { buildLoginPage, buildUpdate, type LiveSettings, renderSitePage, type SitePage } from "../../views/html/site/layout.js";
import { buildInboxPage, buildRunsPage } from "../../views/html/site/list-pages.js";
import { buildNewRunPage } from "../../views/html/site/new-run-page.js";
import { buildRunPage, buildUnstartedPage } from "../../views/html/site/run-page.js";
import { ICON, SITE_STYLE } from "../../views/html/site/style.js";
import type { Access } from "./access.js";
import { ApiError } from "./api-error.js";
import { type AppEnvironment, type RequestContext, readBody, readText, selectPage } from "./read-request.js";
import type { RunService } from "./run-service.js";

const LIST_INTERVAL_MS = 3000;
const RUN_INTERVAL_MS = 1000;
const INBOX_RUNS = 25;
const MAX_LOGIN_BYTES = 16 * 1024;
const DAY_MS = 86_400_000;
const UPDATE_REQUEST = { type: "object", properties: { keys: { type: "array", items: { type: "string" } } }, required: ["keys"] };

interface PageRoute {
  build(context: RequestContext): SitePage | Promise<SitePage>;
  /** Only a live page has this. It is called before `build`, so that a change during that is not missed. */
  getLive?(context: RequestContext): LiveSettings;
}

/** A page has only relative links, so that a proxy can offer it under any path. */
export const sendPage = (context: RequestContext, page: SitePage, live?: LiveSettings): Response =>
  context.html(renderSitePage(page, "../".repeat(context.req.path.split("/").length - 2) || "./", live));

function askForToken(context: RequestContext, wasWrong: boolean): Response {
  context.status(401);
  return sendPage(context, buildLoginPage(wasWrong));
}

function buildInbox(service: RunService, cursor: string | undefined, asksName: boolean): SitePage {
  const waiting = [];
  // A run that has been given one answer goes on, and may still have other open requests.
  for (const run of service.list(({ status }) => status === "waiting")) {
    if (cursor && run.id >= cursor) continue;
    const open = orUndefined(() => service.read(run.id).open) ?? [];
    if (open.length) waiting.push({ run, open });
    if (waiting.length > INBOX_RUNS) break;
  }
  const next = waiting.length > INBOX_RUNS ? (waiting[INBOX_RUNS - 1]?.run.id ?? null) : null;
  return buildInboxPage(waiting.slice(0, INBOX_RUNS), next, { root: "./", asksName });
}

function buildCost({ catalog }: RunService, by = "agent", period = "30"): SitePage {
  if (!/^(agent|model|tag:.+)$/s.test(by) || !COST_PERIODS.includes(Number(period)))
    throw new ApiError("invalid", "The cost is split by agent, model or tag:NAME, over 7, 30 or 90 days.");
  const days = Array.from({ length: Number(period) }, (_, ago) => formatDay(Date.now() - ago * DAY_MS)).reverse();
  const runs = catalog.list().filter(({ charges }) => charges.some(({ day }) => days.includes(day)));
  const costs = runs.flatMap(({ charges, tags }): DailyCost[] => {
    const tag = new Map(Object.entries(tags)).get(by.slice("tag:".length)) ?? "(without the tag)";
    const inPeriod = charges.filter(({ day }) => days.includes(day));
    return inPeriod.map((charge) => ({ ...charge, key: by === "agent" || by === "model" ? charge[by] : tag }));
  });
  return buildCostPage({ days, by, costs, tagNames: unique(runs.flatMap(({ tags }) => Object.keys(tags))).sort() });
}

function listPageRoutes(service: RunService, asksName: boolean): Record<string, PageRoute> {
  const getId = ({ req }: RequestContext): string => req.param("id") ?? "";
  const getLive = (): LiveSettings => ({ intervalMs: LIST_INTERVAL_MS });
  return {
    "/": { getLive, build: ({ req }) => buildInbox(service, req.query("cursor"), asksName) },
    "/runs": {
      getLive,
      async build(context) {
        const { runs, next } = await selectPage(service, context);
        const agents = unique([...service.catalog.agents, ...(context.req.queries("agent") ?? []).filter(Boolean)]).sort();
        return buildRunsPage(runs, next, new URL(context.req.url).searchParams, agents);
      },
    },
    "/runs/:id": {
      getLive(context) {
        const id = getId(context);
        service.requireRun(id);
        const size = tryStat(service.store.journalPath(id))?.size;
        // Without a write, a request can be answered while the run is queued, or can expire. So a version lasts only so long.
        const status = service.findLiveStatus(id);
        const period = Math.floor(Date.now() / (status ? 3000 : 60_000));
        const drafted = [...(service.active.get(id)?.drafts.values() ?? [])].join("").length;
        return { intervalMs: RUN_INTERVAL_MS, version: `${size} ${drafted} ${status} ${period}` };
      },
      build(context) {
        const { id, stored, status, open } = service.read(getId(context));
        const active = service.active.get(id);
        if (active && !stored) return buildUnstartedPage(active.describe());
        return buildRunPage(stored as StoredRun, status, open, { root: "../", asksName }, active?.drafts);
      },
    },
    "/new": {
      build({ req }) {
        const name = req.query("agent");
        return buildNewRunPage(service.agents, name ? service.findAgent(name).prepared.top.config : service.agents[0]);
      },
    },
    "/cost": { build: ({ req }) => buildCost(service, req.query("by"), req.query("days")) },
  };
}

/** Takes a token from the login form or from a link, and then sends the browser to the same page without it. */
async function logIn(context: RequestContext, access: Access): Promise<Response | undefined> {
  const { req } = context;
  const url = new URL(req.url);
  const isForm = req.method === "POST" && req.header("content-type")?.startsWith("application/x-www-form-urlencoded");
  const token = (isForm ? new URLSearchParams(await readText(context, MAX_LOGIN_BYTES)) : url.searchParams).get("token");
  if (token === null) return undefined;
  if (!access.logIn(context, token) && isForm) return askForToken(context, true);
  url.searchParams.delete("token");
  return context.redirect(`./${url.pathname.split("/").at(-1)}${url.search}`, 303);
}

export function addPages(app: Hono<AppEnvironment>, service: RunService, access: Access, asksName: boolean): void {
  const assets: [name: string, type: string, content: string][] = [
    ["site.js", "text/javascript", String(readOwnFile(packageFile("dist/site.js")))],
    ["site.css", "text/css", SITE_STYLE],
    ["icon.svg", "image/svg+xml", ICON],
  ];
  for (const [name, type, content] of assets)
    app.get(`/assets/${name}`, (context) => context.body(content, 200, { "content-type": `${type}; charset=utf-8` }));

  for (const [path, { build, getLive }] of Object.entries(listPageRoutes(service, asksName))) {
    app.on(["GET", "POST"], path, async (context) => {
      const loggedIn = await logIn(context, access);
      if (loggedIn) return loggedIn;
      if (!access.isAllowed(context)) return askForToken(context, false);
      const known =
        context.req.method === "POST" ? await readBody<{ keys: string[]; version?: string }>(context, UPDATE_REQUEST) : undefined;
      const live = getLive?.(context);
      if (!known) return sendPage(context, await build(context), live);
      if (live?.version && live.version === known.version) return context.body(null, 204);
      return context.json({ ...buildUpdate(await build(context), known.keys), version: live?.version });
    });
  }
}

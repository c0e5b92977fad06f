import type { RequestListener } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { Hono } from "hono";
import type { JobRunner } from "../../jobs/job-runner.js";
import { UserError } from "../../util/errors.js";
import { quote } from "../../util/words.js";
import { buildErrorPage } from "../../views/html/site/layout.js";
import type { HttpServer } from "../http-server.js";
import { Access } from "./access.js";
import { ApiError, classifyError, ERROR_STATUSES } from "./api-error.js";
import { buildOpenApi } from "./openapi.js";
import { type AnswerSettings, listOperations } from "./operations.js";
import { addPages, sendPage } from "./pages.js";
import { type AppEnvironment, type RequestContext, readBody } from "./read-request.js";
import type { RunCatalog } from "./run-catalog.js";
import { RunService, type ServiceOptions } from "./run-service.js";

const HEADERS = {
  "content-security-policy":
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; " +
    "base-uri 'none'; frame-ancestors 'none'",
  "x-content-type-options": "nosniff",
  // With `no-referrer`, a browser would send `Origin: null` with the login form.
  "referrer-policy": "same-origin",
  "cache-control": "no-store",
};

/** The API and the page of `odd serve --api` and `odd ui`. */
export class ApiServer {
  readonly #service: RunService;
  readonly #publicUrl?: URL;

  /** Throws a `UserError` if a setting is wrong. It starts nothing. */
  constructor(
    private readonly options: ServiceOptions & AnswerSettings & { runners: JobRunner[]; token: string; singleUseToken?: string },
    catalog: RunCatalog,
  ) {
    const { runners, runtime, userHeader } = options;
    if (userHeader !== undefined && !/^[\w-]+$/.test(userHeader))
      throw new UserError(`--user-header cannot be "${userHeader}".`, "Give the name of a header, such as X-Forwarded-User.");
    const { ODD_URL } = runtime.env;
    if (ODD_URL && !(/^https?:\/\//i.test(ODD_URL) && URL.canParse(ODD_URL)))
      throw new UserError("ODD_URL is not an HTTP or HTTPS address.", "Write it as in ODD_URL=https://odd.example.com.");
    this.#publicUrl = ODD_URL ? new URL(ODD_URL) : undefined;
    this.#service = new RunService(runners, catalog, options);
  }

  /** Continues the runs that were accepted before a restart, and returns the listener for requests. */
  start(server: HttpServer): RequestListener {
    const { token, singleUseToken, userHeader, user } = this.options;
    this.#service.open();
    const access = new Access(token, server, this.#publicUrl, singleUseToken);
    const app = new Hono<AppEnvironment>();
    app.get("/healthz", (context) => context.json({ ok: true }));
    app.use((context, next) => {
      for (const [name, value] of Object.entries(HEADERS)) context.header(name, value);
      access.requireOwnOrigin(context);
      return next();
    });
    app.use("/api/*", (context, next) => {
      if (access.isAllowed(context)) return next();
      throw new ApiError("unauthorized", "Send the server's ODD_API_TOKEN as a Bearer token.");
    });

    const operations = listOperations(this.#service, this.options);
    app.get("/api/openapi.json", (context) => context.json(buildOpenApi(operations)));
    for (const { route, body, status = 200, handle } of operations) {
      const [method = "", path = ""] = route.replace(/\{(\w+)\}/g, ":$1").split(" ");
      app.on(method, path, async (context) => {
        const id = context.req.param("id") ?? "";
        const result = await handle({ id, context, body: (body && (await readBody(context, body))) as never });
        return result instanceof Response ? result : context.json(result ?? { id }, status);
      });
    }
    addPages(app, this.#service, access, !userHeader && !user);
    app.all("*", ({ req }) => {
      const fix = req.path === "/mcp" ? "MCP is off without ODD_SERVE_TOKEN." : "/api/openapi.json lists what there is.";
      throw new ApiError("not-found", `There is no ${req.method} ${quote(req.path)}.`, fix);
    });
    app.onError((error, context) => this.#sendError(error, context));
    return getRequestListener(app.fetch, { overrideGlobalObjects: false });
  }

  close(): Promise<void> {
    return this.#service.close();
  }

  #sendError(error: Error, context: RequestContext): Response {
    const { req } = context;
    const kind = classifyError(error);
    if (kind === "internal") this.options.warn(`A request failed: ${error instanceof UserError ? error.message : error.stack}`);
    if (kind === "unauthorized") context.header("www-authenticate", "Bearer");
    context.status(ERROR_STATUSES[kind]);
    if (req.method !== "GET" || req.path.startsWith("/api/") || !req.header("accept")?.includes("text/html"))
      return context.json({ error: { kind, message: error.message } });
    return sendPage(context, buildErrorPage(kind === "not-found" ? "Not found" : "This page cannot be shown", error.message));
  }
}

import type { HttpBindings } from "@hono/node-server";
import type { Context } from "hono";
import { isDuration, measureDuration } from "../../util/duration.js";
import { hasLargeInteger, type JsonObject, parseJson } from "../../util/json.js";
import { compileSchema, describeViolations } from "../../util/json-schema.js";
import { MAX_SERVED_CALL_BYTES, readStream, TooLargeError } from "../../util/size-limits.js";
import { quote } from "../../util/words.js";
import type { ListedRun } from "../../views/html/site/listed-run.js";
import { ApiError } from "./api-error.js";
import type { CatalogEntry } from "./run-catalog.js";
import type { RunService } from "./run-service.js";
import { LIST_QUERY, type ListQuery } from "./schemas.js";

export type AppEnvironment = { Bindings: HttpBindings };
export type RequestContext = Context<AppEnvironment>;
type RunPage = { runs: ListedRun[]; next: string | null };

const DEFAULT_LIMIT = 50;

async function check<T>(schema: JsonObject, value: unknown, whole: string): Promise<T> {
  const violations = describeViolations(await compileSchema(schema), value, whole);
  if (violations) throw new ApiError("invalid", `The request is invalid: ${violations}.`, "/api/openapi.json describes it.");
  return value as T;
}

export async function readText({ env: { incoming } }: RequestContext, maxBytes = MAX_SERVED_CALL_BYTES): Promise<string> {
  try {
    // The connection must stay open, or the client could not read why it was refused.
    return String(await readStream(incoming.iterator({ destroyOnReturn: false }), maxBytes));
  } catch (error) {
    if (!(error instanceof TooLargeError)) throw new ApiError("invalid", "The body was cut off.");
    throw new ApiError("too-large", `${new TooLargeError("The body", maxBytes).message}.`);
  }
}

/** An empty body counts as `{}`. */
export async function readBody<T>(context: RequestContext, schema: JsonObject): Promise<T> {
  const text = await readText(context);
  const body = parseJson(text || "{}");
  if (body === undefined) throw new ApiError("invalid", "The body is not valid JSON.");
  const checked = await check<T>(schema, body, "the body");
  if (hasLargeInteger(text))
    throw new ApiError("invalid", "The body has an integer that would lose digits.", "Put it in quotes.");
  return checked;
}

/** An empty parameter, as a form sends it, counts as missing. */
function readListQuery(context: RequestContext): Promise<ListQuery> {
  const entries = Object.entries(context.req.queries()).flatMap(([name, all]): [string, unknown][] => {
    const values = all.filter(Boolean);
    if (!values.length) return [];
    if (name === "tag" || values.length > 1) return [[name, values]];
    return [[name, name === "limit" ? Number(values[0]) : values[0]]];
  });
  return check(LIST_QUERY, Object.fromEntries(entries), "the query");
}

/** Returns the time in ISO 8601. */
function readSince(text: string): string {
  const date = /^\d{4}-/.test(text) ? text : Number.NaN;
  const time = new Date(isDuration(text) ? Math.max(0, Date.now() - measureDuration(text)) : date);
  if (!Number.isNaN(time.getTime())) return time.toISOString();
  throw new ApiError("invalid", `since cannot be ${quote(text)}.`, "Give a duration such as 12h or 7d, or a time in ISO 8601.");
}

/** Takes one page of the runs that match the query. */
export async function selectPage(service: RunService, context: RequestContext): Promise<RunPage> {
  const { status, agent, tag = [], limit = DEFAULT_LIMIT, cursor, since: written } = await readListQuery(context);
  const since = written && readSince(written);
  const runs: ListedRun[] = [];
  for (const run of service.list((stored) => !status || stored.status === status)) {
    if ((cursor && run.id >= cursor) || (status && run.status !== status) || (agent && run.agent !== agent)) continue;
    if (since && (run.updatedAt ?? since) < since) continue;
    if (!tag.every((wanted) => Object.entries(run.tags).some((pair) => pair.join("=") === wanted))) continue;
    if (runs.length === limit) return { runs, next: runs.at(-1)?.id ?? null };
    // The catalogue keeps more of a run than the API promises.
    const { batch: _batch, charges: _charges, ...listed } = run as CatalogEntry;
    runs.push(listed);
  }
  return { runs, next: null };
}

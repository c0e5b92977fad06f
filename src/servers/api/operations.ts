// The operations of the API. This one table gives both the routes and the OpenAPI description.
import type { Decision } from "../../core/approval.js";
import { INTERRUPTED } from "../../core/result.js";
import { buildResult } from "../../core/state.js";
import type { JsonObject } from "../../util/json.js";
import { ApiError } from "./api-error.js";
import { streamEvents } from "./event-stream.js";
import { type RequestContext, selectPage } from "./read-request.js";
import type { CurrentRun, RunService } from "./run-service.js";

import * as schemas from "./schemas.js";

export interface AnswerSettings {
  /** The header in which a proxy names the person whom it has logged in. */
  userHeader?: string;
  /** The one person who uses this server, as with `odd ui`. An answer without `by` is recorded under this name. */
  user?: string;
}

export interface Operation {
  name: string;
  /** The method and the path, as in `GET /api/runs/{id}`. */
  route: string;
  summary: string;
  /** The optional headers, with their descriptions. */
  headers?: Record<string, string>;
  query?: JsonObject;
  body?: JsonObject;
  /** The default is 200. */
  status?: 200 | 201 | 202;
  /** The schema of the JSON that `handle` returns. Without one, the response is a stream of events. */
  response?: JsonObject;
  /** `body` has passed the operation's schema. An operation that returns nothing answers with the run's `id`. */
  handle(request: { id: string; body: never; context: RequestContext }): unknown;
}

/** An operation that gives work to a run answers once that work is on disk. */
const ACCEPTED = { status: 202, response: schemas.RUN_ID } as const;

function describeRun({ id, agent, tags, status, stored, open }: CurrentRun): JsonObject {
  if (stored && status !== "queued" && status !== "running") return { ...stored.result, agent, tags };
  const waitingFor = open.length ? open.map(({ request }) => request) : undefined;
  return { ...buildResult(id, INTERRUPTED, stored?.state), status, error: null, agent, tags, waitingFor };
}

function readDecision(context: RequestContext, body: Partial<Decision>, { userHeader, user = "api" }: AnswerSettings): Decision {
  const { approved, reason, answer } = body;
  // Node reads a header as Latin-1, while proxies send names in UTF-8.
  const named = userHeader && Buffer.from(context.req.header(userHeader) ?? "", "latin1").toString();
  const by = named?.trim() ?? (body.by?.trim() || user);
  const fix = "Send it through the proxy that logs people in.";
  if (!by) throw new ApiError("unauthorized", `An answer needs the header ${userHeader}.`, fix);
  if (answer === undefined ? approved === undefined : approved !== undefined || reason !== undefined)
    throw new ApiError("invalid", "An answer is either { approved, reason, by } or { answer, by }.");
  return { approved: approved ?? true, by, reason: reason?.trim() ? reason : undefined, answer };
}

export const listOperations = (service: RunService, settings: AnswerSettings): Operation[] => [
  {
    name: "listAgents",
    route: "GET /api/agents",
    summary: "Lists the agents that can be run.",
    response: schemas.AGENT_LIST,
    handle: () => ({ agents: service.agents.map(({ name, description = null, inputs }) => ({ name, description, inputs })) }),
  },
  {
    name: "startRun",
    route: "POST /api/runs",
    summary: "Starts a run. It continues without the connection, and after a restart of the server.",
    headers: { "Idempotency-Key": "A repeated key for the same agent gives the first run's id, and starts nothing." },
    body: schemas.NEW_RUN,
    status: 201,
    response: schemas.RUN_ID,
    handle: async ({ context, body }) => ({ id: await service.start(body, context.req.header("idempotency-key")) }),
  },
  {
    name: "listRuns",
    route: "GET /api/runs",
    summary: "Lists runs, newest first.",
    query: schemas.LIST_QUERY,
    response: schemas.RUN_LIST,
    handle: ({ context }) => selectPage(service, context),
  },
  {
    name: "getRun",
    route: "GET /api/runs/{id}",
    summary: "Gives a run's result so far.",
    response: schemas.RUN,
    handle: ({ id }) => describeRun(service.read(id)),
  },
  {
    name: "followRun",
    route: "GET /api/runs/{id}/events",
    summary: "Sends the journal so far, and then live events and deltas until the run stops. Stored events have an id.",
    headers: { "Last-Event-ID": "The stream continues after the event that has this id." },
    handle: ({ id, context }) => streamEvents(context, service, id),
  },
  {
    name: "sendMessage",
    route: "POST /api/runs/{id}/messages",
    summary: "Continues a run that has stopped, or steers one that is running.",
    body: schemas.MESSAGE,
    ...ACCEPTED,
    handle: ({ id, body }) => service.addMessage(id, body),
  },
  {
    name: "answerRequest",
    route: "POST /api/runs/{id}/requests/{request}",
    summary: "Answers an open request, and continues the run.",
    body: schemas.ANSWER,
    ...ACCEPTED,
    handle: ({ id, context, body }) =>
      service.answer(id, context.req.param("request") ?? "", readDecision(context, body, settings)),
  },
  {
    name: "cancelRun",
    route: "POST /api/runs/{id}/cancel",
    summary: "Interrupts a run that is queued, running or waiting.",
    body: schemas.NO_FIELDS,
    ...ACCEPTED,
    handle: ({ id }) => service.cancel(id),
  },
];

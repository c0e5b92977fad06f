// The JSON Schemas of the API. Requests are checked against them, and the OpenAPI description is made from them.
import type { JsonObject } from "../../util/json.js";
import { RUN_STATUSES } from "../../views/html/site/listed-run.js";
import { ERROR_STATUSES } from "./api-error.js";

export interface NewRun {
  agent: string;
  task?: string;
  inputs?: Record<string, string | number | boolean | { name: string; data: string }>;
  tags?: Record<string, string>;
  patch?: boolean;
}

export interface ListQuery {
  status?: string;
  agent?: string;
  tag?: string[];
  since?: string;
  limit?: number;
  cursor?: string;
}

const text = (description?: string): JsonObject => ({ type: "string", description });
const listOf = (items: JsonObject, description?: string): JsonObject => ({ type: "array", items, description });

/** A request with an unknown field is refused. */
const requestOf = (properties: JsonObject, required: string[] = []): JsonObject => ({
  type: "object",
  properties,
  required,
  additionalProperties: false,
});

/** A response may gain fields in a later release. */
const responseOf = (properties: JsonObject, optional: JsonObject = {}): JsonObject => ({
  type: "object",
  properties: { ...properties, ...optional },
  required: Object.keys(properties),
});

const OPTIONAL_TEXT = { type: ["string", "null"] };
const STATUS = { type: "string", enum: RUN_STATUSES };
const TAGS = {
  type: "object",
  propertyNames: { pattern: "^[^=]+$", maxLength: 200 },
  additionalProperties: { type: "string", maxLength: 1000 },
  maxProperties: 100,
};
const COST = { type: ["number", "null"], description: "In USD. It is null if a price is unknown, or no model has replied." };
const UPLOAD = { name: text("The file's name, without a folder."), data: text("Its content, in base64.") };
const RUN_ERROR = { ...responseOf({ kind: text(), message: text() }), type: ["object", "null"] };

export const NEW_RUN = requestOf(
  {
    agent: text("The agent's name."),
    task: text("It is required unless the agent has a task of its own, or is a workflow."),
    inputs: {
      type: "object",
      description: "An input of the type file is an object.",
      additionalProperties: { ...requestOf(UPLOAD, ["name", "data"]), type: ["string", "number", "boolean", "object"] },
    },
    tags: TAGS,
    patch: { type: "boolean", description: "Work on a copy of the root. The result then has the changes as its patch." },
  },
  ["agent"],
);

export const MESSAGE = requestOf({ text: { type: "string", minLength: 1 } }, ["text"]);

export const ANSWER = {
  ...requestOf({
    approved: { type: "boolean", description: "With false, it also declines a question." },
    reason: text("It goes with approved."),
    answer: text("The answer to a question."),
    by: { ...text("Who answers."), maxLength: 200 },
  }),
  description: "It has either approved or answer.",
};

export const NO_FIELDS = requestOf({});

export const LIST_QUERY = requestOf({
  status: STATUS,
  agent: text("The agent's name."),
  tag: listOf({ type: "string", pattern: "^[^=]+=" }, "NAME=VALUE. If it is repeated, a run must have them all."),
  since: text("Only runs with an event since then: a duration such as 12h or 7d, or a time in ISO 8601."),
  limit: { type: "integer", minimum: 1, maximum: 1000, default: 50 },
  cursor: { ...text("The next of the page before."), pattern: "^[\\w-]+$" },
});

export const RUN_ID = responseOf({ id: text() });

const INPUT = responseOf({ type: text() }, { description: text(), enum: listOf({}), default: {} });
const AGENT = responseOf({ name: text(), description: OPTIONAL_TEXT, inputs: { type: "object", additionalProperties: INPUT } });
export const AGENT_LIST = responseOf({ agents: listOf(AGENT) });

/** A run has these fields both in a list and by itself. */
const RUN_FIELDS = { id: text(), agent: OPTIONAL_TEXT, status: STATUS, tags: TAGS, cost: COST, error: RUN_ERROR };
const TIME = { ...OPTIONAL_TEXT, format: "date-time" };

export const RUN_LIST = responseOf({
  runs: listOf(responseOf({ ...RUN_FIELDS, startedAt: TIME, updatedAt: TIME, task: text("The start of the task.") })),
  next: { ...OPTIONAL_TEXT, description: "The cursor of the next page, if there is one." },
});

export const RUN = responseOf(
  {
    ...RUN_FIELDS,
    text: text("The latest reply."),
    output: { description: "The checked output of a run that is done, or null." },
    turns: { type: "integer" },
    usage: { type: "object", additionalProperties: { type: "number" } },
  },
  {
    waitingFor: listOf(responseOf({ id: text() }), "The requests that can be answered: calls, steps, actions and questions."),
    actions: listOf(responseOf({ name: text(), status: text() }, { args: { type: "object" } })),
    patch: text("All changes so far, for git apply, if the run works on a copy."),
  },
);

export const ERROR = responseOf({ error: responseOf({ kind: { enum: Object.keys(ERROR_STATUSES) }, message: text() }) });

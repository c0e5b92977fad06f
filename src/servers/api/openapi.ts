import { VERSION } from "../../generated/version.js";
import type { JsonObject } from "../../util/json.js";
import type { Operation } from "./operations.js";
import { ERROR, NO_FIELDS } from "./schemas.js";

const STRING = { type: "string" };
const asJson = (schema: JsonObject): JsonObject => ({ "application/json": { schema } });

type Description = Omit<Operation, "handle">;

function describeOperation({ name, route, summary, headers = {}, query, body, status = 200, response }: Description): JsonObject {
  const parameters = [
    ...[...route.matchAll(/\{(\w+)\}/g)].map(([, name]) => ({ name, in: "path", required: true, schema: STRING })),
    ...Object.entries(query?.properties ?? {}).map(([name, schema]) => ({ name, in: "query", schema })),
    ...Object.entries(headers).map(([name, description]) => ({ name, in: "header", description, schema: STRING })),
  ];
  const responses = {
    [status]: { description: "Success", content: response ? asJson(response) : { "text/event-stream": { schema: STRING } } },
    default: { description: "An error, whose kind decides the status", content: asJson({ $ref: "#/components/schemas/Error" }) },
  };
  const requestBody = body && { required: body !== NO_FIELDS, content: asJson(body) };
  return { operationId: name, summary, parameters, requestBody, responses, security: route.includes("/api/") ? undefined : [] };
}

export function buildOpenApi(operations: Description[]): JsonObject {
  const own = [
    { name: "checkHealth", route: "GET /healthz", summary: "Answers while the server is up.", response: { type: "object" } },
    { name: "describeApi", route: "GET /api/openapi.json", summary: "Gives this description.", response: { type: "object" } },
  ];
  const paths: Record<string, JsonObject> = {};
  for (const operation of [...own, ...operations]) {
    const [method = "", path = ""] = operation.route.split(" ");
    paths[path] = { ...paths[path], [method.toLowerCase()]: describeOperation(operation) };
  }
  return {
    openapi: "3.1.0",
    info: { title: "odd", version: VERSION, description: "Starts, follows and answers the runs of agents." },
    security: [{ token: [] }],
    paths,
    components: {
      schemas: { Error: ERROR },
      securitySchemes: { token: { type: "http", scheme: "bearer", description: "ODD_API_TOKEN" } },
    },
  };
}

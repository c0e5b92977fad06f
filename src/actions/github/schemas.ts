// The pieces from which the GitHub actions build the JSON Schemas of their options and arguments.
import type { JsonObject } from "../../util/json.js";

export const TEXT = { type: "string" };
export const FLAG = { type: "boolean" };
export const NUMBER = { type: "integer", minimum: 1 };
export const NAMES = { type: "array", items: { ...TEXT, minLength: 1 } };
/** These leave room for a marker and a prefix within GitHub's own limits. */
export const BODY = { ...TEXT, minLength: 1, maxLength: 60_000, description: "Markdown." };
export const TITLE = { ...TEXT, pattern: "\\S", maxLength: 200 };

export function describeObject(properties: JsonObject, required = Object.keys(properties)): JsonObject {
  return { type: "object", required, properties, additionalProperties: false };
}

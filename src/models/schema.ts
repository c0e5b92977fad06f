import { isObject, type JsonObject, mapValues } from "../core/json.js";

const UNIONS = ["anyOf", "oneOf", "allOf"];
const SCHEMA_MAPS = ["properties", "$defs", "definitions"];

/** OpenAI refuses an object without `properties` and an array without `items`. */
function complete(schema: unknown): unknown {
  if (Array.isArray(schema)) return schema.map(complete);
  if (!isObject(schema)) return schema;
  const types = [schema.type].flat();
  const filled = mapValues(schema, (value, key) => {
    if (SCHEMA_MAPS.includes(key) && isObject(value)) return mapValues(value, complete);
    return [...UNIONS, "items", "prefixItems", "additionalProperties"].includes(key) ? complete(value) : value;
  });
  if (types.includes("object")) filled.properties ??= {};
  if (types.includes("array")) filled.items ??= {};
  return filled;
}

const known = new WeakMap<JsonObject, JsonObject>();

/**
 * A tool's schema as every provider takes it. A union at the root becomes one object with all of its properties;
 * arguments are still checked against the schema as it was written.
 */
export function wireSchema(schema: JsonObject): JsonObject {
  const cached = known.get(schema);
  if (cached) return cached;
  const { $schema: _dialect, anyOf, oneOf, allOf, ...rest } = schema;
  const parts = [anyOf, oneOf, allOf, rest].flat().filter(isObject);
  const properties = Object.assign({}, ...parts.map((part) => part.properties));
  const wire = complete({ ...rest, type: "object", properties }) as JsonObject;
  known.set(schema, wire);
  return wire;
}

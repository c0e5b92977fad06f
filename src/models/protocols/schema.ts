import { isObject, type JsonObject, mapValues } from "../../util/json.js";

const UNIONS = ["anyOf", "oneOf", "allOf"];
const SCHEMA_MAPS = ["properties", "$defs", "definitions"];

/** OpenAI refuses an object without `properties` and an array without `items`. */
function addRequiredKeywords(schema: unknown): unknown {
  if (Array.isArray(schema)) return schema.map(addRequiredKeywords);
  if (!isObject(schema)) return schema;
  const types = [schema.type].flat();
  const filled = mapValues(schema, (value, key) => {
    if (SCHEMA_MAPS.includes(key) && isObject(value)) return mapValues(value, addRequiredKeywords);
    return [...UNIONS, "items", "prefixItems", "additionalProperties"].includes(key) ? addRequiredKeywords(value) : value;
  });
  // Draft 7 writes a tuple as a list in `items`, which draft 2020-12 forbids. Not every provider knows `prefixItems`.
  if (Array.isArray(filled.items)) filled.items = filled.items.length ? { anyOf: filled.items } : {};
  if (types.includes("object")) filled.properties ??= {};
  if (types.includes("array")) filled.items ??= {};
  return filled;
}

/** Generators of schemas write each member of a union as a reference to a definition. */
function resolveReference(part: unknown, root: JsonObject): unknown {
  const [, map = "", name = ""] = (isObject(part) && /^#\/(\$defs|definitions)\/([^/]+)$/.exec(String(part.$ref))) || [];
  const definitions = root[map];
  return isObject(definitions) ? definitions[name] : part;
}

/** A property that alternatives describe differently, such as the tag of a union, may be as in any of them. */
function mergeProperties(alternatives: JsonObject[]): JsonObject {
  const entries = alternatives.flatMap(({ properties }) => (isObject(properties) ? Object.entries(properties) : []));
  return mapValues(Object.fromEntries(entries), (last, name) => {
    const forms = new Map(entries.flatMap(([key, form]) => (key === name ? [[JSON.stringify(form), form]] : [])));
    return forms.size > 1 ? { anyOf: [...forms.values()] } : last;
  });
}

const cache = new WeakMap<JsonObject, JsonObject>();

/**
 * Rewrites a tool's schema so that every provider accepts it. A union at the root becomes one object with all of its
 * properties; arguments are still checked against the schema as it was written.
 */
export function wireSchema(schema: JsonObject): JsonObject {
  const cached = cache.get(schema);
  if (cached) return cached;
  const { $schema: _dialect, anyOf, oneOf, allOf, ...rest } = schema;
  const resolve = (part: unknown): unknown => resolveReference(part, schema);
  const listSubschemas = (...lists: unknown[]): JsonObject[] => lists.flat().map(resolve).filter(isObject);
  const shared = [...listSubschemas(allOf), rest].map((part) => part.properties);
  const properties = Object.assign(mergeProperties(listSubschemas(anyOf, oneOf)), ...shared);
  const wire = addRequiredKeywords({ ...rest, type: "object", properties }) as JsonObject;
  cache.set(schema, wire);
  return wire;
}

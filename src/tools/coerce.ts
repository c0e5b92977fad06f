// Corrects the arguments of a call where its schema leaves no doubt about what the model meant.
import { isDeeperThan, isObject, type JsonObject, parseJson } from "../util/json.js";
import { MAX_JSON_DEPTH } from "../util/size-limits.js";

function getJsonType(value: unknown): string {
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
}

/** The alternatives that a schema allows, with local references followed. What is not understood becomes `{}`, which allows all. */
function listBranches(schema: unknown, top: JsonObject, seen: unknown[] = []): JsonObject[] {
  if (!isObject(schema) || seen.includes(schema)) return [{}];
  const { $ref, anyOf, oneOf, allOf } = schema;
  const follow = (inner: unknown): JsonObject[] => listBranches(inner, top, [...seen, schema]);
  if (schema.type !== undefined || schema.properties !== undefined) return [schema];
  if (typeof $ref === "string" && /^#(\/|$)/.test($ref)) {
    const [, ...steps] = $ref.split("/");
    return follow(steps.reduce<unknown>((inner, step) => (isObject(inner) ? inner[step] : undefined), top));
  }
  const alternatives = anyOf ?? oneOf ?? (Array.isArray(allOf) && allOf.length === 1 ? allOf : undefined);
  return Array.isArray(alternatives) ? alternatives.flatMap(follow) : [schema];
}

function allowsType(branch: JsonObject, value: unknown): boolean {
  const type = getJsonType(value);
  const listed = "const" in branch ? [branch.const] : branch.enum;
  if (branch.type === undefined) return !Array.isArray(listed) || listed.some((item) => getJsonType(item) === type);
  const types = [branch.type, branch.nullable === true ? "null" : []].flat();
  return types.includes(type) || (types.includes("integer") && Number.isInteger(value));
}

/** A long id would lose digits as a number, and "null" may be a word. */
function parseText(text: string): unknown {
  const parsed = parseJson(text);
  const isInexact = typeof parsed === "number" && Math.abs(parsed) > Number.MAX_SAFE_INTEGER;
  return parsed === undefined || parsed === null || isInexact || isDeeperThan(parsed, MAX_JSON_DEPTH) ? text : parsed;
}

function coerceProperties(value: JsonObject, schema: JsonObject, top: JsonObject): JsonObject {
  const properties = isObject(schema.properties) ? schema.properties : {};
  const required = Array.isArray(schema.required) ? schema.required : [];
  const entries = Object.entries(value).flatMap(([name, item]) => {
    const isDeclared = Object.hasOwn(properties, name);
    const inner = isDeclared ? properties[name] : schema.patternProperties ? undefined : schema.additionalProperties;
    const isAbsent =
      item === null && !required.includes(name) && !listBranches(inner, top).some((each) => allowsType(each, null));
    return isAbsent ? [] : [[name, coerce(item, inner, top)]];
  });
  return Object.fromEntries(entries);
}

function coerce(given: unknown, schema: unknown, top: JsonObject): unknown {
  const branches = listBranches(schema, top);
  const findFitting = (value: unknown): JsonObject[] => branches.filter((branch) => allowsType(branch, value));
  const value = typeof given === "string" && !findFitting(given).length ? parseText(given) : given;
  const [branch, another] = findFitting(value);
  if (!branch) return given;
  if (another) return value;
  if (isObject(value)) return coerceProperties(value, branch, top);
  return Array.isArray(value) && !branch.prefixItems ? value.map((item) => coerce(item, branch.items, top)) : value;
}

/** Parses a number, boolean, list or object that came as text, and drops `null` for an optional argument. */
export function coerceArguments(args: JsonObject, schema: JsonObject): JsonObject {
  return coerce(args, schema, schema) as JsonObject;
}

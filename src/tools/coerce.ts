// Corrects the arguments of a call where its schema leaves no doubt about what the model meant.
import { hasLargeInteger, isDeeperThan, isObject, type JsonObject, mapValues, parseJson } from "../util/json.js";
import { MAX_JSON_DEPTH } from "../util/size-limits.js";

/** The number of alternatives is limited, since unions inside `allOf` multiply. */
const MAX_BRANCHES = 1000;

const getProperties = ({ properties }: JsonObject): JsonObject => (isObject(properties) ? properties : {});

function getJsonType(value: unknown): string {
  if (value === null) return "null";
  return Array.isArray(value) ? "array" : typeof value;
}

/** Returns the values that a schema lists in `const` or `enum`, if it has either. */
export function listChoices(schema: unknown): unknown[] | undefined {
  if (isObject(schema) && "const" in schema) return [schema.const];
  return isObject(schema) && Array.isArray(schema.enum) ? schema.enum : undefined;
}

/** Lists a schema's alternatives, with local references followed. What is not understood becomes `{}`, which allows all. */
export function listBranches(schema: unknown, top: JsonObject, seen: unknown[] = []): JsonObject[] {
  if (!isObject(schema) || seen.includes(schema)) return [{}];
  const { $ref, anyOf, oneOf, allOf } = schema;
  const follow = (inner: unknown): JsonObject[] => listBranches(inner, top, [...seen, schema]);
  const alternatives = anyOf ?? oneOf;
  const own = { ...schema, anyOf: undefined, oneOf: undefined, allOf: undefined };
  const parts = Array.isArray(allOf) ? allOf.map(follow) : [];
  if (Array.isArray(alternatives)) parts.push(alternatives.flatMap(follow));
  if (typeof $ref === "string" && /^#(\/|$)/.test($ref)) {
    const [, ...steps] = $ref.split("/");
    parts.push(follow(steps.reduce<unknown>((inner, step) => (isObject(inner) ? inner[step] : undefined), top)));
  }
  if (parts.reduce((count, part) => count * part.length, 1) > MAX_BRANCHES) return [{}];
  return parts.reduce((branches, part) => branches.flatMap((branch) => part.map((each) => combine(branch, each))), [own]);
}

/** Merges two schemas that both apply. Where both describe a property, its value must fit both. */
function combine(a: JsonObject, b: JsonObject): JsonObject {
  const [first, second] = [getProperties(a), getProperties(b)];
  const properties = mapValues({ ...first, ...second }, (inner, name) =>
    Object.hasOwn(first, name) && Object.hasOwn(second, name) ? { allOf: [first[name], inner] } : inner,
  );
  return { ...a, ...b, properties, required: [a.required ?? [], b.required ?? []].flat() };
}

/** Says whether the value has a tag, such as `kind: "file"`, that belongs to another member of a union. */
function hasOtherTag(branch: JsonObject, value: JsonObject): boolean {
  return Object.entries(getProperties(branch)).some(([name, inner]) => {
    const tags = listChoices(inner) ?? [];
    return typeof tags[0] === "string" && typeof value[name] === "string" && !tags.includes(value[name]);
  });
}

function allowsType(branch: JsonObject, value: unknown): boolean {
  const type = getJsonType(value);
  if (branch.type === undefined) return listChoices(branch)?.some((item) => getJsonType(item) === type) ?? true;
  const types = [branch.type, branch.nullable === true ? "null" : []].flat();
  return types.includes(type) || (types.includes("integer") && Number.isInteger(value));
}

/** A long id would lose digits as a number, and "null" may be a word. Some models write a boolean as Python does. */
function parseText(text: string): unknown {
  const parsed = parseJson(/^(True|False)$/.test(text) ? text.toLowerCase() : text);
  const isInexact = typeof parsed === "number" ? Math.abs(parsed) > Number.MAX_SAFE_INTEGER : parsed && hasLargeInteger(text);
  return parsed === undefined || parsed === null || isInexact || isDeeperThan(parsed, MAX_JSON_DEPTH) ? text : parsed;
}

function coerceProperties(value: JsonObject, schema: JsonObject, top: JsonObject): JsonObject {
  const properties = getProperties(schema);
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
  const fitting = findFitting(value);
  if (!fitting.length) return given;
  const [branch, another] = fitting.length > 1 && isObject(value) ? fitting.filter((each) => !hasOtherTag(each, value)) : fitting;
  // What the schema itself says of a property holds in each of its alternatives.
  if (!branch || another)
    return isObject(value) && isObject(schema) && schema.properties ? coerceProperties(value, schema, top) : value;
  if (isObject(value)) return coerceProperties(value, branch, top);
  const tuple = [branch.prefixItems, branch.items].find(Array.isArray) ?? [];
  return Array.isArray(value) ? value.map((item, index) => coerce(item, tuple[index] ?? branch.items, top)) : value;
}

/** Parses a number, boolean, list or object that came as text, and drops `null` for an optional argument. */
export function coerceArguments(args: JsonObject, schema: JsonObject): JsonObject {
  return coerce(args, schema, schema) as JsonObject;
}

import { isObject, type JsonObject, mapValues } from "../util/json.js";

/** The wording of a diagnostic. */
export interface Mistake {
  code: string;
  message: string;
  hint: string;
}

/** What is known about a value before the run. Whatever is left out is unknown, and passes every check. */
export interface ValueType {
  /** These are all of the value's fields. A text, a number or a boolean has none. */
  fields?: Record<string, ValueType>;
  /** A list's items have this type. */
  item?: ValueType;
  /** The value is one of these, or null. */
  choices?: unknown[];
  /** Explains a name that is not among `fields`, where the usual message would mislead. */
  explainMissing?(name: string): Mistake | undefined;
}

export const ANY: ValueType = {};
export const SCALAR: ValueType = { fields: {} };

const OPEN_KEYWORDS = ["anyOf", "oneOf", "allOf", "if", "patternProperties", "dependentSchemas"];

function followReference(reference: string, root: JsonObject): unknown {
  const [start, ...path] = reference.split("/");
  return start === "#" ? path.reduce<unknown>((node, key) => (isObject(node) ? node[key] : undefined), root) : undefined;
}

/** Returns the type of the values that a JSON Schema accepts. An object has its listed properties, unless it allows others. */
export function describeSchema(root: JsonObject): ValueType {
  const referenced = new Map<string, ValueType>();

  function describe(schema: unknown): ValueType {
    if (!isObject(schema) || OPEN_KEYWORDS.some((keyword) => keyword in schema)) return ANY;
    const { $ref, type, properties, additionalProperties, items } = schema;
    if (typeof $ref === "string") {
      // Inside itself, a recursive definition is unknown.
      if (!referenced.has($ref)) referenced.set($ref, ANY).set($ref, describe(followReference($ref, root)));
      return referenced.get($ref) ?? ANY;
    }
    const choices = "const" in schema ? [schema.const] : schema.enum;
    if (Array.isArray(choices)) return choices.some((each) => each && typeof each === "object") ? ANY : { ...SCALAR, choices };
    const types = [type ?? []].flat().filter((each) => each !== "null");
    if (types.length === 1 && types[0] === "array") return { item: "prefixItems" in schema ? ANY : describe(items) };
    if (types.includes("array")) return ANY;
    if (isObject(properties)) return additionalProperties ? ANY : { fields: mapValues(properties, describe) };
    return types.length && !types.includes("object") ? SCALAR : ANY;
  }

  return describe(root);
}

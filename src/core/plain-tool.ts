import { isObject, type JsonObject } from "../util/json.js";
import type { ToolSpec } from "./tool.js";

/** These lengths are the strictest limits among the providers. */
const MAX_DESCRIPTION_LENGTH = 1024;
const PROPERTY_NAME = /^[a-zA-Z0-9_.-]{1,64}$/;
const MAX_DEPTH = 5;
/** References can multiply the size of a schema. */
const MAX_REFERENCES = 100;
const TYPES = ["string", "number", "integer", "boolean", "array", "object"];

const listObjects = (...lists: unknown[]): JsonObject[] => lists.flat().filter(isObject);

function toPlainSchema(root: JsonObject): JsonObject {
  let references = 0;

  function resolve(schema: JsonObject): JsonObject {
    const [start, ...steps] = String(schema.$ref).split("/");
    if (start !== "#" || references++ >= MAX_REFERENCES) return schema;
    const target = steps.reduce<unknown>((parent, step) => (isObject(parent) ? parent[step] : undefined), root);
    return isObject(target) ? { ...target, ...schema } : schema;
  }

  function describeObject(forms: JsonObject[], required: unknown, depth: number): JsonObject {
    const needed = Array.isArray(required) ? required : [];
    // A required property stays whatever its name, since no call could succeed without it.
    const entries = forms
      .flatMap(({ properties }) => (isObject(properties) && depth < MAX_DEPTH ? Object.entries(properties) : []))
      .filter(([name]) => PROPERTY_NAME.test(name) || needed.includes(name));
    const properties = Object.fromEntries(entries.map(([name, inner]) => [name, simplify(inner, depth + 1)]));
    const kept = Object.keys(properties).filter((name) => needed.includes(name));
    return { properties, ...(kept.length > 0 && { required: kept }) };
  }

  function simplify(written: unknown, depth: number): JsonObject {
    const schema = isObject(written) ? resolve(written) : {};
    const forms = [schema, ...listObjects(schema.allOf, schema.anyOf, schema.oneOf).map(resolve)];
    const typed = forms.flatMap((form) => [form.type].flat().map((type) => ({ form, type })));
    const { form = schema, type } = typed.find((each) => TYPES.includes(String(each.type))) ?? {};
    const plain: JsonObject = type ? { type } : {};
    if (typeof schema.description === "string") plain.description = schema.description;
    if (Array.isArray(form.enum) && form.enum.length && form.enum.every((choice) => choice && typeof choice === "string"))
      plain.enum = form.enum;
    if (type === "array") plain.items = depth < MAX_DEPTH ? simplify(form.items, depth + 1) : {};
    return type === "object" ? { ...plain, ...describeObject(forms, schema.required, depth) } : plain;
  }

  return simplify(root, 0);
}

/** Keeps only the types, descriptions, choices and required names of a definition. Arguments are checked against the original. */
export function toPlainTool({ name, description, parameters }: ToolSpec): ToolSpec {
  const shortened = description.slice(0, MAX_DESCRIPTION_LENGTH).toWellFormed();
  return { name, description: shortened, parameters: toPlainSchema(parameters) };
}

// An `output` schema bounds what a model can hand to the steps that read it, such as the argument of a script.
import { isDeepStrictEqual } from "node:util";
import { isObject, type JsonObject } from "../../util/json.js";
import { difference, narrows, type Verdict, widens } from "../change.js";
import type { Comparison } from "../version.js";

/** The keywords that accept every value. */
const ANNOTATION = /^(title|description|examples|default|deprecated|readOnly|writeOnly|\$comment|x-.*)$/;
/** The keywords whose meaning depends on other parts of the schema, so that they cannot be compared one by one. */
const ENTANGLED = /^(\$ref|\$dynamicRef|patternProperties|prefixItems|additionalItems|unevaluated\w+|m..Contains|nullable)$/;
const LOWER_BOUND = /^(minimum|exclusiveMinimum|minLength|minItems|minProperties)$/;
const UPPER_BOUND = /^(maximum|exclusiveMaximum|maxLength|maxItems|maxProperties)$/;

const toList = (value: unknown): unknown[] => [value ?? []].flat();
const listValues = (schema: JsonObject): unknown[] | undefined =>
  "const" in schema ? [schema.const] : (schema.enum as unknown[] | undefined);
const getProperty = ({ properties, additionalProperties }: JsonObject, name: string): unknown =>
  isObject(properties) && Object.hasOwn(properties, name) ? properties[name] : additionalProperties;

function getType(value: unknown): string {
  if (Number.isInteger(value)) return "integer";
  return value === null ? "null" : Array.isArray(value) ? "array" : typeof value;
}

/** Whether every value that `inner` accepts also passes one keyword of `outer`. */
function satisfies(inner: JsonObject, outer: JsonObject, keyword: string): boolean {
  const [own, wanted] = [inner[keyword], outer[keyword]];
  if (LOWER_BOUND.test(keyword)) return Number(own) >= Number(wanted);
  if (UPPER_BOUND.test(keyword)) return Number(own) <= Number(wanted);
  switch (keyword) {
    case "type": {
      const types = own === undefined ? listValues(inner)?.map(getType) : toList(own);
      const allowed = toList(wanted).flatMap((type) => (type === "number" ? [type, "integer"] : type));
      return types?.every((type) => allowed.includes(type)) ?? false;
    }
    case "enum":
    case "const": {
      const values = listValues(inner);
      return values !== undefined && !difference(values, keyword === "enum" ? (wanted as unknown[]) : [wanted]).length;
    }
    case "required":
      return !difference(toList(wanted), toList(own)).length;
    case "items":
      return isSubschema(own, wanted);
    case "properties":
    case "additionalProperties": {
      const names = Object.keys({ ...(inner.properties as JsonObject), ...(outer.properties as JsonObject) });
      return (
        isSubschema(inner.additionalProperties, outer.additionalProperties) &&
        names.every((name) => isSubschema(getProperty(inner, name), getProperty(outer, name)))
      );
    }
    default:
      return isDeepStrictEqual(own, wanted);
  }
}

/** Whether `inner` provably accepts no value that `outer` refuses. In doubt it says no. */
export function isSubschema(inner: unknown = {}, outer: unknown = {}): boolean {
  if (inner === false || outer === true) return true;
  if (inner === true) return isSubschema({}, outer);
  if (!isObject(inner) || !isObject(outer)) return isDeepStrictEqual(inner, outer);
  const listKeywords = (schema: JsonObject): string[] => Object.keys(schema).filter((key) => !ANNOTATION.test(key));
  const keywords = listKeywords(outer);
  const all = [...keywords, ...listKeywords(inner)];
  // A reference can lead anywhere in the schema, even to a part that became stricter under a `not`.
  const isEntangled = all.some((key) => ENTANGLED.test(key)) || /"\$(ref|dynamicRef)":/.test(JSON.stringify(outer));
  if (isEntangled && keywords.length) return all.every((key) => isDeepStrictEqual(inner[key], outer[key]));
  return keywords.every((keyword) => satisfies(inner, outer, keyword));
}

export function compareOutput(before: JsonObject | undefined, after: JsonObject | undefined, comparison: Comparison): Verdict[] {
  if (isDeepStrictEqual(before, after)) return [];
  const [isWithin, isBeyond] = [isSubschema(after, before), isSubschema(before, after)];
  if (!comparison.isOutputRead || (isWithin && isBeyond))
    return [{ effect: "neutral", message: "the schema of the answer changed" }];
  if (before && isWithin) return [narrows("accepts fewer answers, and a step reads them")];
  return [widens("may accept other answers, and a step reads them")];
}

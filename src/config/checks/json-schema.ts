import { errorMessage } from "../../util/errors.js";
import type { JsonObject } from "../../util/json.js";
import { compileSchema, isDraft7, loadFormats } from "../../util/json-schema.js";
import { nearest, quote } from "../../util/words.js";
import type { Problems } from "../diagnostic.js";
import { readBoolean, readNumber } from "../schema/shape.js";
import { type Node, pathText, splitPointer } from "../yaml/node.js";

const words = (text: string): string[] => text.split(/\s+/);
const HOLD_NAMED_SCHEMAS = words("properties patternProperties dependentSchemas dependencies $defs definitions");
const HOLD_SCHEMAS = words(`items prefixItems additionalItems unevaluatedItems contains additionalProperties
  unevaluatedProperties propertyNames allOf anyOf oneOf not if then else contentSchema`);
const TAKE_NUMBERS = words(`minLength maxLength minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minItems maxItems
  minContains maxContains minProperties maxProperties`);
const TAKE_BOOLEANS = words(`nullable uniqueItems deprecated readOnly writeOnly additionalProperties additionalItems
  unevaluatedProperties unevaluatedItems`);
const KEYWORDS = [
  ...TAKE_NUMBERS,
  ...TAKE_BOOLEANS,
  ...HOLD_NAMED_SCHEMAS,
  ...HOLD_SCHEMAS,
  ...words(`type enum const required format pattern dependentRequired title description default examples
    contentEncoding contentMediaType $schema $id $ref $anchor $dynamicRef $dynamicAnchor $vocabulary $comment`),
];
const NOT_IN_DRAFT_7 = words(`prefixItems unevaluatedItems unevaluatedProperties dependentRequired dependentSchemas minContains
  maxContains $dynamicRef`);

/** A schema, and all the schemas inside it. */
function listSchemas(schema: Node): Node[] {
  const direct = schema.entries.flatMap(([key, node]) => (HOLD_SCHEMAS.includes(key) ? node.items : []));
  const named = HOLD_NAMED_SCHEMAS.flatMap((key) => schema.valuesAt(key));
  return [schema, ...[...direct, ...named].flatMap(listSchemas)];
}

/** Converts loosely typed values, such as `maxLength: "80"`, or `enum: [1.10]` for a string. */
function readValues(schema: Node): void {
  const isText = schema.get("type")?.value === "string";
  for (const [key, node] of schema.entries) {
    if (typeof node.value === "string" && TAKE_NUMBERS.includes(key)) node.value = readNumber(node.value) ?? node.value;
    if (typeof node.value === "string" && TAKE_BOOLEANS.includes(key)) node.value = readBoolean(node.value) ?? node.value;
    for (const choice of isText && ["enum", "const", "default"].includes(key) ? node.items : [])
      if (typeof choice.value === "number" || typeof choice.value === "boolean") choice.value = choice.written ?? choice.value;
  }
}

/** JSON Schema ignores a keyword that it does not know, so a typo would let anything through. */
function checkKeywords(schema: Node, problems: Problems): void {
  const tooNew = isDraft7(schema.toJS() as JsonObject) ? NOT_IN_DRAFT_7 : [];
  for (const [key, { keyPlace }] of listSchemas(schema).flatMap(({ entries }) => entries)) {
    if (tooNew.includes(key)) {
      const hint = 'take out "$schema", and write a list under "items" as "prefixItems"';
      problems.error(keyPlace, "unknown-keyword", `draft 7 of JSON Schema ignores ${quote(key)}`, hint);
    }
    if (KEYWORDS.includes(key) || key.startsWith("x-")) continue;
    const meant = nearest(key, KEYWORDS);
    const guess = meant ? `did you mean "${meant}"?` : `a field is written as properties: { ${key}: { type: string } };`;
    const hint = `${guess} to keep it as a remark, write x-${key}`;
    problems.error(keyPlace, "unknown-keyword", `JSON Schema ignores ${quote(key)}`, hint);
  }
}

/** A format of the author's own still tells the model something, so it is no error. */
async function checkFormats(schema: Node, problems: Problems): Promise<void> {
  for (const { value, place } of listSchemas(schema).flatMap((inner) => inner.get("format") ?? [])) {
    const known = Object.keys(await loadFormats());
    if (typeof value !== "string" || known.includes(value)) continue;
    const meant = nearest(value, known);
    const hint = meant ? `did you mean "${meant}"?` : 'say it in "description", or check it with "pattern"';
    problems.warning(place, "unknown-format", `the format ${quote(value)} is not known, so it is not checked`, hint);
  }
}

/** AJV's wording of each mistake in a schema, with what odd says about the value in its place. The first match counts. */
const WORDINGS: [ajv: RegExp, problem: string, hint: string][] = [
  [/resolve reference/, "has a $ref that leads nowhere", "a $ref can only point into this schema, as in #/$defs/NAME"],
  [/regular expression/, "has a pattern that is not a regular expression", "escape ( [ * + and ? with a backslash"],
  [/"nullable"/, 'has "nullable" without a fitting "type"', 'write type: [string, "null"] in its place'],
  [/must be object,boolean/, "is not a schema", "a schema is a mapping, such as { type: string }"],
  [/\/type(\/\d+)? must/, "is not a type", 'use string, number, integer, boolean, array, object or "null"'],
  [/\/required(\/\d+)? must/, "is not a list of distinct names", "list the names beside `properties`: required: [name]"],
  [/must be object/, "is not a mapping", 'write each entry as "NAME: …", with no "- " before it'],
  [/must be array|NOT have fewer/, "is not a list with items", "write it as [a, b]"],
  [/must be (number|integer|>)/, "is not a number that fits here", "write a number; a count is whole, and at least 0"],
  [/must be boolean/, "is neither true nor false", "write one of the two"],
  [/must be string/, "is not text", "write text, in quotes"],
];

/** AJV throws all mistakes in one message. A union gives several for one mistake, so only the first and deepest is kept. */
function reportSchemaErrors(schema: Node, text: string, problems: Problems): void {
  const all = [...text.matchAll(/(?:: |, )data(.*?) must .*?(?=, data|$)/g)].slice(0, 100);
  const first = new Map(all.toReversed().map(([whole, pointer = ""]) => [pointer, whole]));
  const deepest = [...first].filter(([pointer]) => !all.some(([, other]) => other?.startsWith(`${pointer}/`)));
  for (const [pointer, said] of deepest.length ? deepest : [["", text] as const]) {
    const path = splitPointer(pointer);
    const [, problem = `is not valid: ${said.replace(/^[:,] data\S* /, "it ")}`, hint = "fix it as JSON Schema 2020-12 says"] =
      WORDINGS.find(([ajv]) => ajv.test(said)) ?? [];
    const subject = path.length ? `in this JSON Schema, ${pathText(path)}` : "this JSON Schema";
    problems.error(schema.at(...path), "invalid-schema", `${subject} ${problem}`, hint);
  }
}

/** Converts and checks the user's own schemas: `output`, and the `parameters` of command tools and actions. */
export async function checkJsonSchemas(tree: Node, problems: Problems): Promise<void> {
  const parameters = [...tree.itemsAt("tools"), ...tree.valuesAt("actions")].flatMap((tool) => tool.itemsAt("parameters"));
  for (const schema of [...tree.itemsAt("output"), ...parameters]) {
    const type = schema.get("type");
    if (type && type.value !== "object" && parameters.includes(schema)) {
      problems.error(type, "invalid-schema", "a tool's parameters must be of type object", "list them under `properties`");
      continue;
    }
    listSchemas(schema).forEach(readValues);
    checkKeywords(schema, problems);
    await checkFormats(schema, problems);
    const compiling = compileSchema(schema.toJS() as JsonObject, { checksFormats: true });
    await compiling.catch((error: unknown) => reportSchemaErrors(schema, errorMessage(error), problems));
  }
}

import { messageOf } from "../core/errors.js";
import type { JsonObject } from "../core/json.js";
import { compileSchema } from "../core/json-schema.js";
import { nearest, quote } from "../core/words.js";
import type { Problems } from "./diagnostic.js";
import { type Node, stepsOf } from "./node.js";

const words = (text: string): string[] => text.split(/\s+/);
const HOLD_NAMED_SCHEMAS = words("properties patternProperties dependentSchemas $defs definitions");
const HOLD_SCHEMAS = words(`items prefixItems additionalItems unevaluatedItems contains additionalProperties
  unevaluatedProperties propertyNames allOf anyOf oneOf not if then else contentSchema`);
const KEYWORDS = [
  ...HOLD_NAMED_SCHEMAS,
  ...HOLD_SCHEMAS,
  ...words(`type enum const required nullable format pattern minLength maxLength minimum maximum exclusiveMinimum
    exclusiveMaximum multipleOf minItems maxItems uniqueItems minContains maxContains minProperties maxProperties
    dependencies dependentRequired title description default examples deprecated readOnly writeOnly contentEncoding
    contentMediaType $schema $id $ref $anchor $dynamicRef $dynamicAnchor $comment`),
];

/** JSON Schema ignores a keyword that it does not know, so a slip would let anything through. */
function checkKeywords(schema: Node, problems: Problems): void {
  for (const [key, node] of schema.entries) {
    if (KEYWORDS.includes(key) || key.startsWith("x-")) {
      const named = HOLD_NAMED_SCHEMAS.includes(key) ? node.entries.map(([, inner]) => inner) : [];
      for (const inner of HOLD_SCHEMAS.includes(key) ? node.items : named) checkKeywords(inner, problems);
      continue;
    }
    const meant = nearest(key, KEYWORDS);
    const hint = meant ? `did you mean "${meant}"?` : `a field is written as properties: { ${key}: { type: string } }`;
    problems.warning(node.keyPlace ?? node.place, "unknown-keyword", `JSON Schema ignores ${quote(key)}`, hint);
  }
}

/** AJV's complaints by JSON pointer. A union gives several for one mistake, of which the first and deepest says most. */
function complaintsIn(error: unknown): [pointer: string, complaint: string][] {
  const text = messageOf(error);
  const all = [...text.matchAll(/(?:: |, )data(.*?) (must .*?)(?=, data|$)/g)].slice(0, 100);
  const first = new Map(all.toReversed().map(([, pointer = "", complaint = ""]) => [pointer, complaint]));
  const deepest = [...first].filter(([pointer]) => !all.some(([, other]) => other?.startsWith(`${pointer}/`)));
  return deepest.length ? deepest : [["", text]];
}

function hintFor(pointer: string): string {
  if (/\/type(\/\d+)?$/.test(pointer)) return 'use string, number, integer, boolean, array, object or "null"';
  if (pointer.endsWith("/required")) return "list the names beside `properties`: required: [name]";
  return "mend it as JSON Schema 2020-12 says";
}

/** Checks a schema of the user's own: `output`, or a command tool's `parameters`. */
export async function checkJsonSchema(schema: Node | undefined, problems: Problems): Promise<void> {
  if (!schema) return;
  checkKeywords(schema, problems);
  await compileSchema(schema.toJS() as JsonObject).catch((error: unknown) => {
    for (const [pointer, complaint] of complaintsIn(error)) {
      const message = `this is not a valid JSON Schema: ${`${pointer.slice(1)} ${complaint}`.trim()}`;
      problems.error(schema.at(...stepsOf(pointer)), "invalid-schema", message, hintFor(pointer));
    }
  });
}

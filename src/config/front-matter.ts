// Reads the YAML at the top of a Markdown file that another tool's user wrote, such as a skill or an agent to import.
import { parseDocument } from "yaml";
import { orUndefined } from "../util/errors.js";
import { isObject, type JsonObject } from "../util/json.js";

const FRONT_MATTER = /^(\s*---[ \t]*\n)((?:[^\n]*\n)*?)---[ \t]*(?:\n|$)/;
const MAX_FRONT_MATTER = 256 * 1024;

/** Under `failsafe` every value is text, so a name of `1.10` stays that. */
type Schema = "failsafe" | "core";

export function parseFields(yaml: string, schema: Schema): { fields: JsonObject } | { errorAt: number } {
  const document = orUndefined(() => parseDocument(yaml, { schema, merge: true, prettyErrors: false, logLevel: "error" }));
  const fields = document && !document.errors.length ? orUndefined(() => document.toJS() ?? {}) : undefined;
  return isObject(fields) ? { fields } : { errorAt: document?.errors[0]?.pos[0] ?? 0 };
}

/** Reads front matter that is not quite YAML. Each key is read by itself, and taken as plain text if even that fails. */
function parseFieldsLeniently(yaml: string, schema: Schema): JsonObject {
  const entries = yaml.split(/^(?=[\w-]+:)/m).map((entry) => {
    const [key = ""] = entry.split(":", 1);
    const parsed = parseFields(entry, schema);
    const plain = entry.slice(key.length + 1).trim();
    return [key, "fields" in parsed ? parsed.fields[key] : plain.replace(/^(["'])([\s\S]*)\1$/, "$2")];
  });
  return Object.fromEntries(entries);
}

/** `errorAt` is the offset of the first error, if the front matter is not valid YAML. */
export function readFrontMatter(text: string, schema: Schema): { fields: JsonObject; body: string; errorAt?: number } {
  const [whole = "", opening = "", yaml = ""] = FRONT_MATTER.exec(text.slice(0, MAX_FRONT_MATTER)) ?? [];
  const parsed = parseFields(yaml, schema);
  const body = text.slice(whole.length);
  if ("fields" in parsed) return { ...parsed, body };
  return { fields: parseFieldsLeniently(yaml, schema), body, errorAt: opening.length + parsed.errorAt };
}

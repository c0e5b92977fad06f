import { defineTool, type Tool, type ToolDisplay } from "../core/tool.js";
import { hasLargeInteger, isDeeperThan, isObject, type JsonObject, parseJson } from "../util/json.js";
import { compileSchema, describeViolations } from "../util/json-schema.js";
import { MAX_JSON_DEPTH } from "../util/size-limits.js";
import { LARGE_INTEGER } from "./arguments.js";
import { listBranches, listChoices } from "./coerce.js";

export const SUBMIT_DISPLAY: ToolDisplay = { subject: () => undefined, summary: () => "received" };

function describesObject(branch: JsonObject): boolean {
  if (branch.type !== undefined) return branch.type === "object";
  return listChoices(branch)?.every(isObject) ?? !("items" in branch);
}

/** Moves the schema into the argument `value`. Its definitions stay at the top, and other references follow it down. */
function asValue(schema: JsonObject): JsonObject {
  const moveDown = (reference: string): string => reference.replace(/^#(?=$|\/(?!\$defs\/|definitions\/))/, "#/properties/value");
  const follow = (key: string, item: unknown): unknown => (key === "$ref" && typeof item === "string" ? moveDown(item) : item);
  const { $schema, $defs, definitions, ...value } = JSON.parse(JSON.stringify(schema, follow)) as JsonObject;
  return { $schema, $defs, definitions, type: "object", properties: { value }, required: ["value"] };
}

/** A tool's arguments are always an object, so any other output goes in as `value`. */
export function submitTool(schema: JsonObject): Tool {
  const isWhole = (schema.type ? [schema] : listBranches(schema, schema)).every(describesObject);
  return defineTool({
    name: "submit",
    description: "Give your final answer. This ends your work.",
    parameters: isWhole ? schema : asValue(schema),
    effect: "read",
    checksFormats: true,
    execute(args, { attach }) {
      attach({ output: isWhole ? args : args.value });
      return { received: true };
    },
  });
}

/** Takes a final text as the output, if it is JSON that fits. Models like to put it in a code fence. */
export async function readOutput(schema: JsonObject, text: string): Promise<{ output: unknown } | { problem: string }> {
  const json = text.trim().replace(/^```\w*[^\S\n]*\n([\s\S]*)```$/, "$1");
  const output = parseJson(json);
  if (output === undefined) return { problem: "An answer in prose is not accepted." };
  if (hasLargeInteger(json)) return { problem: LARGE_INTEGER };
  if (isDeeperThan(output, MAX_JSON_DEPTH)) return { problem: `The answer is nested deeper than ${MAX_JSON_DEPTH} levels.` };
  const wrong = describeViolations(await compileSchema(schema, { checksFormats: true }), output, "the answer");
  return wrong ? { problem: `The answer does not fit its schema: ${wrong}.` } : { output };
}

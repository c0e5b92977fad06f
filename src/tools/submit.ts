import { type JsonObject, parseJson } from "../core/json.js";
import { compileSchema, violations } from "../core/json-schema.js";
import { defineTool, type Tool } from "../core/tool.js";

/** A tool's arguments are always an object, so any other output goes in as `value`. */
export function submitTool(schema: JsonObject): Tool {
  const { $schema, $defs, definitions, ...value } = schema;
  const isObject = (schema.type ?? "object") === "object";
  return defineTool({
    name: "submit",
    description: "Give your final answer. This ends your work.",
    parameters: isObject ? schema : { $schema, $defs, definitions, type: "object", properties: { value }, required: ["value"] },
    effect: "read",
    execute(args, { attach }) {
      attach({ output: isObject ? args : args.value });
      return { received: true };
    },
  });
}

/** Takes a final text as the output, if it is JSON that fits. Models like to put it in a code fence. */
export async function readOutput(schema: JsonObject, text: string): Promise<{ output: unknown } | { problem: string }> {
  const output = parseJson(text.trim().replace(/^```\w*\n([\s\S]*)```$/, "$1"));
  if (output === undefined) return { problem: "An answer in prose is not accepted." };
  const wrong = violations(await compileSchema(schema), output, "the answer");
  return wrong ? { problem: `The answer does not fit its schema: ${wrong}.` } : { output };
}

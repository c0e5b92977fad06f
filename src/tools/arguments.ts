import type { ToolCall } from "../core/messages.js";
import type { ToolSpec } from "../core/tool.js";
import { toolValidators } from "../generated/tool-validators.js";
import { compileSchema, describeViolations } from "../util/json-schema.js";
import { keepEnds } from "../util/truncate.js";

/** Why the call cannot run as it is, worded so that the model can fix it. */
export async function checkArguments({ name, parameters }: ToolSpec, call: ToolCall): Promise<string | undefined> {
  if (call.malformed !== undefined) {
    return `The arguments are not a JSON object, so ${name} was not run. They were: ${keepEnds(call.malformed, 400)}`;
  }
  // An MCP server may have a schema that AJV cannot compile. The server then judges the arguments itself.
  const validator = toolValidators.get(JSON.stringify(parameters)) ?? (await compileSchema(parameters).catch(() => undefined));
  const wrong = validator && describeViolations(validator, call.arguments, "the arguments");
  const known = Object.keys(parameters.properties ?? {});
  return wrong && `${name} was not run: ${wrong}.${known.length ? ` It takes ${known.join(", ")}.` : ""}`;
}

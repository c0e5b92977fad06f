// Finds the action that `use` names, and checks its `with`.
import type { Action } from "../actions/action.js";
import type { ToolSpec } from "../core/tool.js";
import type { JsonObject } from "../util/json.js";
import { compileSchema, describeViolations } from "../util/json-schema.js";
import { count } from "../util/words.js";
import type { ActionConfig } from "./agent-config.js";
import { Shape } from "./schema/shape.js";

export const loadBuiltinActions = async (): Promise<Map<string, Action>> =>
  new Map(Object.entries((await import("../actions/github/index.js")).BUILTIN_ACTIONS));

/** Gives each option its type, and says what is wrong with them. The `pending` options wait for a value, and are not checked. */
export async function readOptions(
  { optionsSchema: schema = {} }: Action,
  written: JsonObject,
  pending: string[],
): Promise<{ options: JsonObject; problem?: string }> {
  const options = new Shape(schema).readAll(written) as JsonObject;
  const anyValue = pending.filter((key) => key in Object(schema.properties)).map((key) => [key, true]);
  const properties = { ...(schema.properties as JsonObject), ...Object.fromEntries(anyValue) };
  return { options, problem: describeViolations(await compileSchema({ ...schema, properties }), options, "with") };
}

/** Returns what the model is told about an action. `action` is needed only if the file has `use`. */
export function describeActionTool(name: string, config: ActionConfig, action?: Action, options = config.with ?? {}): ToolSpec {
  const description = config.description ?? action?.description;
  const bound = `A call only proposes this, and it is sent after your work has succeeded. Call it at most ${count(config.max, "time")}.`;
  return {
    name,
    description: description ? `${description.trim()}\n${bound}` : bound,
    parameters: config.parameters ?? action?.getParameters(options) ?? {},
  };
}

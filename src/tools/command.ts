import type { ToolSpec } from "../core/tool.js";
import { fill, findExpressions, type Reference } from "../expressions/template.js";
import type { Duration } from "../util/duration.js";
import { toVariableName, toVariables } from "../util/environment.js";
import { asText, isObject, type JsonObject } from "../util/json.js";
import type { SandboxTool } from "./builtin/define.js";
import { toCommandResult } from "./run-command.js";

interface CommandToolSpec extends ToolSpec {
  run: string | string[];
  timeout?: Duration;
  env: Record<string, string>;
}

/** Each expression fills in within its one argument, and an argument that names an absent value is dropped. */
function fillArguments(templates: string[], values: Record<string, JsonObject>): string[] {
  const lookUp = ({ scope = "", name }: Reference): unknown =>
    Object.hasOwn(values[scope] ?? {}, name) ? (values[scope]?.[name] ?? undefined) : undefined;
  const absentIn = (template = ""): Reference | undefined => findExpressions(template).find((each) => lookUp(each) === undefined);
  // Were the program dropped, its first argument would run in its place.
  const needed = absentIn(templates[0]);
  if (needed) throw new Error(`Give "${needed.name}": it names the program to run.`);
  return templates
    .filter((template) => !absentIn(template))
    .map((template) => fill(template, (expression) => asText(lookUp(expression))));
}

/** Adds the schema's defaults to the arguments, since the model has been told of them. */
function applyDefaults(args: JsonObject, { properties }: JsonObject): JsonObject {
  const declared = isObject(properties) ? properties : {};
  const names = Object.keys(declared);
  for (const name of Object.keys(args).filter((each) => !names.includes(each))) {
    // `PATH` would set the variable of `path`, with a value that the schema has not seen.
    const meant = names.find((each) => toVariableName("ARG", each) === toVariableName("ARG", name));
    if (meant) throw new Error(`There is no argument "${name}". Write it as "${meant}".`);
  }
  const defaults = Object.entries(declared).flatMap(([name, each]) =>
    isObject(each) && "default" in each ? [[name, each.default]] : [],
  );
  return { ...Object.fromEntries(defaults), ...args };
}

/** Builds a command tool of the agent file. The model's text is never read by a shell. */
export function commandTool({ run, timeout, env: ownEnv, ...spec }: CommandToolSpec, inputs: JsonObject): SandboxTool {
  return {
    ...spec,
    effect: "write",
    checksFormats: true,
    async execute(given, context) {
      const args = applyDefaults(given, spec.parameters);
      const env = { ...ownEnv, ...toVariables("ARG", args) };
      const invalid = Object.keys(args).find((name) => !(toVariableName("ARG", name) in env));
      if (invalid) throw new Error(`"${invalid}" is too long for a command, or holds a NUL character.`);
      const filled = typeof run === "string" ? run : fillArguments(run, { args, inputs });
      const timeoutKey = "this tool's timeout in the agent file";
      const script = { run: filled, env, timeout, timeoutKey, keepsOutputIfStopped: true };
      return toCommandResult(await context.runScript(script, context), context);
    },
  };
}

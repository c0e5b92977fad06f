import type { Redactor } from "../../core/redact.js";
import type { Effect, Tool, ToolContext, ToolSpec } from "../../core/tool.js";
import type { Sandbox } from "../../sandbox/sandbox.js";
import type { Environment } from "../../util/environment.js";
import type { JsonObject } from "../../util/json.js";

/** What an agent file gives its tools to work with. */
export interface Toolbox {
  sandbox: Sandbox;
  redactor: Redactor;
  /** `sandbox.timeout`. */
  timeoutMs: number;
  /** The variables that odd sets for this agent's commands. */
  commandEnv: Record<string, string>;
  /** For the user's proxies. */
  env: Environment;
  /** Whether the permissions let a search that began at `start` look into this file. */
  maySearch(file: { path: string; start: string }): boolean;
}

/** A tool that needs a sandbox. Its schema is fixed, so its validator is compiled when odd is built. */
export interface Builtin<Args = JsonObject> extends ToolSpec {
  effect: Effect;
  execute(args: Args, context: Toolbox & ToolContext): JsonObject | Promise<JsonObject>;
}

export function defineBuiltin<Args>(builtin: Builtin<Args>): Builtin {
  return builtin as Builtin;
}

export function bind(builtin: Builtin, toolbox: Toolbox): Tool {
  return { ...builtin, execute: (args, context) => builtin.execute(args, { ...toolbox, ...context }) };
}

/** An argument that the tool does not know is refused, since passing it by would do something other than was meant. */
export function parameters(properties: Record<string, JsonObject>, ...required: string[]): JsonObject {
  return { type: "object", properties, ...(required.length > 0 && { required }), additionalProperties: false };
}

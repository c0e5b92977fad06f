import type { Redactor } from "../../core/redact.js";
import type { FileChange, Tool, ToolContext, ToolDisplay, ToolEffect, ToolSpec, ToolTraits } from "../../core/tool.js";
import type { Sandbox } from "../../sandbox/sandbox.js";
import type { Environment } from "../../util/environment.js";
import type { JsonObject } from "../../util/json.js";
import { count } from "../../util/words.js";
import type { RunScript } from "../run-command.js";

/** The sandbox and the settings that an agent's tools run with. */
export interface Toolbox {
  sandbox: Sandbox;
  redactor: Redactor;
  /** This is `sandbox.timeout`. */
  timeoutMs: number;
  /** A result is cut at this size. It is less for a small context window. */
  maxResultBytes: number;
  /** The variables that odd sets for this agent's commands. */
  commandEnv: Record<string, string>;
  runScript: RunScript;
  /** What is added to this list goes into the `hint` of the agent's next result. */
  notices: string[];
  /** Lists the run's own changes so far. It is not complete if the root is too large to follow what commands change. */
  listChanges(): Promise<{ changes: FileChange[]; isComplete: boolean }>;
  /** Tools read the user's proxies from these variables. */
  env: Environment;
  /** Says whether the permissions let a search that began at `start` look into this file. */
  maySearch(file: { path: string; start: string }): boolean;
  /** Says whether the rules let a fetch of `from` go on to `to`. */
  mayRedirect(from: string, to: string): boolean;
}

/** A tool that works in an agent's sandbox. */
export interface SandboxTool<Args = JsonObject> extends ToolSpec, Pick<Tool, "checksFormats"> {
  effect: ToolEffect;
  /** Returns the part of the description that depends on the sandbox. It must be the same in every run. */
  describeSandbox?(toolbox: Toolbox): string;
  execute(args: Args, context: Toolbox & ToolContext): JsonObject | Promise<JsonObject>;
}

/** A tool that agent files name in `tools`. Its validator and its traits are written out when odd is built. */
export interface Builtin<Args = JsonObject> extends SandboxTool<Args> {
  traits: ToolTraits<keyof Args>;
  display: ToolDisplay;
  /** Returns the diff that the call would make, for the person who is asked to approve it. It changes nothing. */
  preview?(args: Args, toolbox: Toolbox): Promise<string | undefined>;
}

export function defineBuiltin<Args>({ traits, ...tool }: Omit<Builtin<Args>, "effect">): Builtin {
  const effect = traits.access === "write" || traits.access === "command" ? "write" : "read";
  return { ...tool, traits, effect } as Builtin;
}

export function bind(tool: SandboxTool, toolbox: Toolbox): Tool {
  const description = tool.describeSandbox ? `${tool.description} ${tool.describeSandbox(toolbox)}` : tool.description;
  return { ...tool, description, execute: (args, context) => tool.execute(args, { ...toolbox, ...context }) };
}

export const TEXT = { type: "string" };

/** Builds a schema that rejects unknown arguments, because ignoring one would do something that the model did not mean. */
export function parameters(required: string[], properties: Record<string, JsonObject>): JsonObject {
  return { type: "object", properties, ...(required.length > 0 && { required }), additionalProperties: false };
}

/** Joins the sentences that apply into the `hint` of a result. */
export function toHint(...sentences: (string | false | undefined)[]): { hint?: string } {
  return sentences.some(Boolean) ? { hint: sentences.filter(Boolean).join(" ") } : {};
}

/** Words the length of the list that a result has under `plural`, as in "3 files or more". */
export function countListed(result: JsonObject, plural: string, noun: string): string {
  const list = result[plural];
  return count(Array.isArray(list) ? list.length : 0, noun, plural) + (result.truncated ? " or more" : "");
}

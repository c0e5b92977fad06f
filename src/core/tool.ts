import type { JsonObject } from "../util/json.js";
import type { Decision } from "./approval.js";
import type { ImageBlock } from "./messages.js";

/** The definition of a tool that is sent to the model. */
export interface ToolSpec {
  name: string;
  description: string;
  /** A JSON Schema for the arguments. */
  parameters: JsonObject;
}

export interface TodoItem {
  text: string;
  status: "pending" | "in_progress" | "done";
}

/** What a call yields beside its JSON result. */
export interface ToolDetails {
  images?: ImageBlock[];
  /** A unified diff, for people. */
  diff?: string;
  /** The new plan. */
  todo?: TodoItem[];
  /** The name of the skill that the result holds. */
  skill?: string;
  /** The agent's structured answer. */
  output?: unknown;
  /** Whether a process of the agent was running in the background when the call ended. */
  hasBackground?: true;
}

export interface ToolContext {
  signal: AbortSignal;
  /** The position of the call in the run, such as `main/3.1`: the same on resume and on replay. */
  position: string;
  /** How a person answered the request about this call, if there was one. */
  decision?: Decision;
  attach(details: ToolDetails): void;
}

/**
 * `read` calls run in parallel and are safe to repeat. `delegate` calls run in parallel and resume from their own events.
 * `write` calls run one at a time and are never repeated. `propose` calls only record an action, in order, and are safe to repeat.
 */
export type ToolEffect = "read" | "write" | "delegate" | "propose";

/**
 * What a built-in tool reaches: nothing, the names of files, their content, the right to change them, a shell, or the network.
 * Rules, batch copies, the sandbox's start and recordings all follow from it.
 */
export type Access = "none" | "list" | "read" | "write" | "command" | "network";

/** `targets` are the arguments that hold the paths, commands or URLs. The pattern of a rule is matched against each. */
export type ToolTraits<Name = string> =
  { access: "none"; targets: [] } | { access: Exclude<Access, "none">; targets: [Name, ...Name[]] };

/** How a call is shown to people. A stored call may have any arguments and any result. */
export interface ToolDisplay {
  /** The main argument of the call. If this returns no text, all arguments are shown. */
  subject(args: JsonObject): unknown;
  /** A successful result in a few words. Without it, the result itself is shown. */
  summary?(result: JsonObject): string;
}

export interface Tool<Args = JsonObject> extends ToolSpec {
  /** The default is `write`. */
  effect?: ToolEffect;
  /** Whether `format` in `parameters` is checked, as it is for the tools of an agent file. */
  checksFormats?: boolean;
  /** Returns a JSON object. What it throws reaches the model as `{ "error": message }`. */
  execute(args: Args, context: ToolContext): unknown;
}

export interface ToolOutcome extends ToolDetails {
  result: JsonObject;
  /** The files that the call has read or changed, with a hash of what the agent now knows them to hold. */
  seen?: { path: string; hash: string }[];
  /** The folders whose AGENTS.md the call has given to the model. */
  instructedFolders?: string[];
}

/** One file's part of a unified diff. A file that was moved has two paths, the old one first. */
export interface FileChange {
  paths: string[];
  diff: string;
}

export const TOOL_NAME = /^[a-zA-Z0-9_-]{1,64}$/;

/** `Args` is what `parameters` describes: arguments are checked against that schema before `execute` sees them. */
// biome-ignore lint/suspicious/noExplicitAny: a schema has no static type, and `unknown` would refuse `({ a, b }) => a + b`
export function defineTool<Args = Record<string, any>>(tool: Tool<Args>): Tool {
  return tool as Tool;
}

export const isFailure = (result: JsonObject): boolean => typeof result.error === "string";

/** Whether a result is an error, or comes from a command that did not succeed. */
export const hasFailed = (result: JsonObject): boolean =>
  isFailure(result) || Boolean(result.exit_code) || result.timed_out === true;

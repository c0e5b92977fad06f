import type { ToolCall } from "../core/messages.js";
import type { Model } from "../core/model.js";
import type { LoopSettings } from "../core/next-step.js";
import type { CallSite, Thread } from "../core/thread.js";
import type { ThreadState } from "../core/thread-state.js";
import type { ToolEffect, ToolOutcome, ToolSpec } from "../core/tool.js";
import type { JsonObject } from "../util/json.js";

/** `error` is worded for the model. A `waiting` call has been sent to a person, who has not answered. */
export type Authorization = { kind: "allow" } | { kind: "deny"; error: string } | { kind: "waiting" };

/** An error in a call is its outcome. A call that was stopped, or whose sub-agent waits, is `waiting`, and a resume continues it. */
export type Execution = ToolOutcome | "waiting";

/** Everything that the loop depends on. The loop itself knows nothing about files, providers or sandboxes. */
export interface Agent {
  name: string;
  systemPrompt: string;
  tools: ToolSpec[];
  /** The tools that are simplified or left out if a provider refuses them. */
  mcpToolNames: readonly string[];
  settings: LoopSettings;
  /** The model, then its fallbacks. */
  models: [Model, ...Model[]];
  getEffect(toolName: string): ToolEffect;
  /** Corrects the arguments where the schema leaves no doubt. Rules, hooks, approvals and the tool all get these. */
  coerceArguments(name: string, args: JsonObject): JsonObject;
  /** Decides whether a call may run. It has no effect, other than to record an approval. */
  authorize(call: ToolCall, site: CallSite): Promise<Authorization>;
  execute(call: ToolCall, site: CallSite): Promise<Execution>;
  /** Returns the output of the first check that fails, if one does. */
  runChecks(thread: Thread, signal: AbortSignal): Promise<string | undefined>;
  /** Lists the paths of the files that the run has changed. */
  listChangedFiles(thread: Thread): Promise<string[]>;
  /** Reads a final text as the structured output. Only an agent with `output` has this. */
  readOutput?(text: string): Promise<{ output: unknown } | { problem: string }>;
}

export const currentModel = ({ models }: Agent, { modelIndex }: ThreadState): Model => models[modelIndex] ?? models[0];

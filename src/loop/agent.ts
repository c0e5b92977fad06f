import type { ToolCall } from "../core/messages.js";
import type { Model } from "../core/model.js";
import type { Rules } from "../core/next-step.js";
import type { ThreadState } from "../core/state.js";
import type { Thread } from "../core/thread.js";
import type { Effect, ToolOutcome, ToolSpec } from "../core/tool.js";

export interface CallSite {
  thread: Thread;
  position: string;
  signal: AbortSignal;
}

/** All that the loop needs, handed to it. It knows nothing of files, providers or sandboxes. */
export interface Agent {
  name: string;
  systemPrompt: string;
  tools: ToolSpec[];
  rules: Rules;
  /** The model, then its fallbacks. */
  models: [Model, ...Model[]];
  getEffect(toolName: string): Effect;
  /** Whatever goes wrong is a result. Only a call that was stopped midway gives none. */
  callTool(call: ToolCall, site: CallSite): Promise<ToolOutcome | undefined>;
  /** What the first failing check printed, if one failed. */
  runChecks(thread: Thread, signal: AbortSignal): Promise<string | undefined>;
  /** Present for an agent with `output`: reads a final text as that output. */
  readOutput?(text: string): Promise<{ output: unknown } | { problem: string }>;
}

export function currentModel(agent: Agent, state: ThreadState): Model {
  return agent.models[state.modelIndex] ?? agent.models[0];
}

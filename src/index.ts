import { setMaxListeners } from "node:events";
import type { AgentDefinition } from "./config/agent-config.js";
import { currentFolder } from "./config/files.js";
import { loadAgent as load } from "./config/load.js";
import { forPrograms, type Validation, validateFiles } from "./config/validate.js";
import type { RunEvent } from "./core/events.js";
import type { AssistantMessage } from "./core/messages.js";
import type { Context } from "./core/model.js";
import { failed, INTERRUPTED, type RunResult } from "./core/result.js";
import type { Tool } from "./core/tool.js";
import { newRunId } from "./journal/store.js";
import type { ModelProvider, ModelRef } from "./models/provider.js";
import { complete as completeOnce, type StreamPiece, stream } from "./models/single-call.js";
import { createRuntimeContext } from "./runtime/context.js";
import { buildResult, type Session } from "./runtime/session.js";
import { requireTask, runToEnd, startSession } from "./runtime/start.js";
import { checkToolInCode } from "./tools/in-code.js";
import { UserError } from "./util/errors.js";

export type { Diagnostic } from "./config/diagnostic.js";
export type { AssistantMessage, Message, Usage } from "./core/messages.js";
export { defineTool } from "./core/tool.js";
export { ToolRegistry } from "./tools/registry.js";
export type { Context, ModelProvider, ModelRef, RunEvent, RunResult, Tool };

/** An agent file with all that it refers to, checked. Pass it to `run`; what is inside is odd's own. */
export interface Agent {
  readonly name: string;
  readonly description?: string;
  readonly file: string;
}

export interface RunOptions {
  /** Default: the file's `task`. */
  task?: string;
  inputs?: Record<string, string | number | boolean>;
  /** In place of `sandbox.root`. */
  root?: string;
  /** Tools written in code, beside those of the file. They run in this process, outside the sandbox. */
  tools?: readonly Tool[];
  /** Answers in place of every provider that the file names. */
  provider?: ModelProvider;
  onEvent?: (event: RunEvent) => void;
  signal?: AbortSignal;
}

const definitions = new WeakMap<Agent, AgentDefinition>();
const currentRuntime = () => createRuntimeContext(process.env, currentFolder());

/** Rejects with an error that carries `diagnostics` if the file is not valid. */
export async function loadAgent(file: string): Promise<Agent> {
  const definition = await load(file, currentRuntime());
  const { name, description } = definition.config;
  const agent = Object.freeze({ name, description, file: definition.file });
  definitions.set(agent, definition);
  return agent;
}

/** Runs one task. A run that fails, stops at a limit or cannot start is a result, not an exception. */
export async function run(agent: Agent, options: RunOptions = {}): Promise<RunResult> {
  const definition = definitions.get(agent);
  if (!definition) throw new TypeError("run takes an agent that loadAgent has given: run(await loadAgent(file), options).");
  const { task, inputs, root, tools, provider, onEvent, signal = new AbortController().signal } = options;
  // Many runs may share one signal, and Node would warn of a leak from the eleventh on.
  setMaxListeners(0, signal);
  let session: Session;
  try {
    requireTask(definition, task, "Give run a `task`, or the agent file one.");
    for (const tool of tools ?? []) await checkToolInCode(tool);
    session = await startSession(definition, { task, inputs, root }, { ...currentRuntime(), tools, provider, onEvent }, signal);
  } catch (error) {
    if (!(error instanceof UserError) && !signal.aborted) throw error;
    return buildResult(newRunId(), error instanceof UserError ? failed("config", error.message) : INTERRUPTED);
  }
  return runToEnd(session, undefined, signal);
}

/** What `odd validate --format json` prints. */
export async function validate(paths: string | readonly string[] = []): Promise<Validation> {
  return forPrograms(await validateFiles([paths].flat(), currentRuntime()));
}

/** Single calls to a model. Each makes one attempt, and a failure is a reply with an `error`. */
export const models = {
  complete(model: ModelRef, context: Context, options: { signal?: AbortSignal } = {}): Promise<AssistantMessage> {
    return completeOnce(model, context, options, process.env);
  },
  stream(model: ModelRef, context: Context, options: { signal?: AbortSignal } = {}): AsyncIterable<StreamPiece> {
    return stream(model, context, options, process.env);
  },
};

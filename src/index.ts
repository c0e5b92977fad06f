import type { AgentDefinition } from "./config/agent-config.js";
import { currentFolder } from "./config/files.js";
import { loadAgent as load } from "./config/load.js";
import type { RunEvent } from "./core/events.js";
import type { AssistantMessage } from "./core/messages.js";
import type { Context } from "./core/model.js";
import { failed, INTERRUPTED, type RunResult } from "./core/result.js";
import { buildResult } from "./core/state.js";
import type { Tool } from "./core/tool.js";
import { newRunId } from "./journal/store.js";
import { LockedRun } from "./journal/stored-run.js";
import { describeType, readOptions } from "./library/options.js";
import { exposeSession } from "./library/session.js";
import type { RunOptions, Session, SessionOptions } from "./library/types.js";
import type { ModelProvider, ModelRef } from "./models/provider.js";
import { complete as completeOnce, type StreamPiece, stream } from "./models/single-call.js";
import { readAttachments } from "./runtime/attachments/attachments.js";
import { createRuntimeContext, type RuntimeContext } from "./runtime/context.js";
import { notify, notifyOfFailedStart } from "./runtime/notify.js";
import { resumeSession as resume } from "./runtime/resume.js";
import { requireAttachable, requireTask, runToEnd, startSession } from "./runtime/start.js";
import { removeExcerpts, type Validation, validateFiles } from "./setup/validate.js";
import { once } from "./util/async.js";
import { UserError } from "./util/errors.js";
import { createTracing, isTracingOn } from "./views/traces/tracing.js";

export type { Diagnostic } from "./config/diagnostic.js";
export type { ApprovalRequest } from "./core/approval.js";
export type { AssistantMessage, Message, Usage } from "./core/messages.js";
export { defineTool } from "./core/tool.js";
export { ToolRegistry } from "./tools/registry.js";
export type { Context, ModelProvider, ModelRef, RunEvent, RunOptions, RunResult, Session, SessionOptions, Tool };

/** A checked agent file, with all that it refers to. Pass it to `run`. Its fields are internal to odd. */
export interface Agent {
  readonly name: string;
  readonly description?: string;
  readonly file: string;
}

const definitions = new WeakMap<Agent, AgentDefinition>();
const warn = (message: string): void => process.emitWarning(message, "OddWarning");
const getTracing = once(() => createTracing(process.env, { warn, flushesEachRun: true }));
const currentRuntime = (): RuntimeContext => ({
  ...createRuntimeContext(process.env, currentFolder()),
  warn,
  tracing: isTracingOn(process.env) ? getTracing() : undefined,
});

/** Rejects with an error that carries `diagnostics` if the file is not valid. */
export async function loadAgent(file: string): Promise<Agent> {
  const definition = await load(file, currentRuntime());
  const { name, description } = definition.config;
  const agent = Object.freeze({ name, description, file: definition.file });
  definitions.set(agent, definition);
  return agent;
}

function getDefinition(agent: Agent, caller: string): AgentDefinition {
  const definition = definitions.get(agent);
  if (definition) return definition;
  const message = `${caller} takes an agent that loadAgent returned: ${caller}(await loadAgent(file), options).`;
  throw Object.assign(new TypeError(message), { kind: "config" });
}

/** Runs one task. A run that fails, stops at a limit or cannot start is a result, not an exception. */
export async function run(agent: Agent, options: RunOptions = {}): Promise<RunResult> {
  const definition = getDefinition(agent, "run");
  try {
    const { settings, runtime, signal } = await readOptions(options, currentRuntime());
    requireTask(definition, settings.task, "Give run a `task`, or the agent file one.");
    const where = { ...runtime, sandbox: definition.config.sandbox };
    const attachments = await readAttachments(options.attachments ?? [], where, signal);
    requireAttachable(definition, attachments);
    const session = await startSession(definition, settings, runtime, signal);
    return runToEnd(session.attach(attachments), undefined, signal);
  } catch (error) {
    if (!(error instanceof UserError || options.signal?.aborted)) throw error;
    const result = buildResult(newRunId(), error instanceof UserError ? failed("config", error.message) : INTERRUPTED);
    await notify(definition, currentRuntime(), { result });
    return result;
  }
}

/** Starts a run that takes message after message. Rejects, with the cause, if it cannot start. */
export async function openSession(agent: Agent, options: SessionOptions = {}): Promise<Session> {
  const definition = getDefinition(agent, "openSession");
  const { settings, runtime, signal } = await readOptions(options, currentRuntime());
  const session = await startSession(definition, settings, runtime, signal).catch(async (error) => {
    await notifyOfFailedStart(definition, runtime, { id: newRunId(), error, signal });
    throw error;
  });
  return exposeSession(session, runtime, signal);
}

/** Opens a stored run again, in any process. `id` must be whole. Rejects, with the cause, if it cannot start. */
export async function resumeSession(id: string, options: SessionOptions = {}): Promise<Session> {
  if (typeof id !== "string" || !id) throw new UserError(`resumeSession takes the id of a run, not ${describeType(id)}.`);
  const { settings, runtime, signal } = await readOptions(options, currentRuntime());
  if (!runtime.store.has(id)) {
    const fix = "Give the whole `id` of a result or a session. Only the command line takes `last` or a part of an id.";
    throw new UserError(`There is no run "${id}" in ${runtime.store.runsFolder}.`, fix);
  }
  return exposeSession(await resume(LockedRun.open(runtime.store, id), settings, runtime, signal), runtime, signal);
}

/** Checks files, and returns what `odd validate --format json` prints. */
export async function validate(paths: string | readonly string[] = []): Promise<Validation> {
  return removeExcerpts(await validateFiles([paths].flat(), currentRuntime()));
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

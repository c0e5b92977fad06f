import path from "node:path";
import { type AgentDefinition, isWorkflow } from "../config/agent-config.js";
import type { RunSettings } from "../core/events.js";
import type { RunResult } from "../core/result.js";
import { FileJournal } from "../journal/file.js";
import { newRunId } from "../journal/store.js";
import { UserError } from "../util/errors.js";
import { resolveFileInputs } from "./attachments/file-inputs.js";
import type { MachineContext, RuntimeContext } from "./context.js";
import type { OpenJournal } from "./open-run.js";
import { prepareAgent } from "./prepare.js";
import { type SendOptions, Session } from "./session.js";
import { createWorkflowAttachmentError } from "./session-errors.js";

/** Drops the settings that were not given, and makes paths absolute, so that they mean the same from any folder. */
export function normalizeSettings(settings: RunSettings, cwd: string): RunSettings {
  const given = Object.entries(settings).filter(([, value]) => value !== undefined && value !== null);
  const isPath = (key: string): boolean => key === "root" || key === "envFile" || key === "patch";
  return Object.fromEntries(given.map(([key, value]) => [key, isPath(key) && value ? path.resolve(cwd, value) : value]));
}

export function createJournal({ store }: MachineContext, id = newRunId()): OpenJournal {
  return { id, writer: new FileJournal(store.journalPath(id), store.createLock(id)), past: [] };
}

export function requireTask(agent: AgentDefinition, task: string | undefined, fix: string): void {
  if (!isWorkflow(agent) && !(task ?? agent.config.task)?.trim()) throw new UserError("There is no task.", fix);
}

export function requireAttachable(agent: AgentDefinition, attachments: readonly unknown[]): void {
  if (isWorkflow(agent) && attachments.length) throw createWorkflowAttachmentError();
}

export async function startSession(
  agent: AgentDefinition,
  given: RunSettings,
  runtime: RuntimeContext,
  signal: AbortSignal,
): Promise<Session> {
  const inputs = given.inputs && resolveFileInputs(agent.config, given.inputs, runtime);
  const settings = normalizeSettings({ ...given, inputs }, runtime.cwd);
  const prepared = await prepareAgent(agent, settings, runtime);
  return Session.open(prepared, settings, runtime, createJournal(runtime), signal);
}

/** Sends one message, or none, and closes the session whatever happens. */
export async function runToEnd(
  session: Session,
  message: string | undefined,
  signal: AbortSignal,
  beforeDone?: SendOptions["beforeDone"],
): Promise<RunResult> {
  await session.send(message, { signal, beforeDone }).catch(async (error: unknown) => {
    await session.close().catch(() => {});
    throw error;
  });
  return session.close();
}

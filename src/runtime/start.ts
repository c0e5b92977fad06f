import fs from "node:fs";
import path from "node:path";
import type { AgentDefinition } from "../config/agent-config.js";
import { loadAgent } from "../config/load.js";
import type { RunSettings } from "../core/events.js";
import type { RunResult } from "../core/result.js";
import { FileJournal } from "../journal/file.js";
import { requireOrder } from "../journal/order.js";
import { readJournal } from "../journal/read.js";
import { newRunId } from "../journal/store.js";
import { removeAbandonedFolders } from "../sandbox/temporary-folder.js";
import { UserError } from "../util/errors.js";
import type { RuntimeContext } from "./context.js";
import { prepareAgent } from "./prepare.js";
import { type OpenJournal, Session } from "./session.js";

/** Without what was not given, and with paths that mean the same from any folder. */
function settle(settings: RunSettings, cwd: string): RunSettings {
  const absolute = (file: string | undefined): string | undefined => file && path.resolve(cwd, file);
  const entries = Object.entries({ ...settings, root: absolute(settings.root), envFile: absolute(settings.envFile) });
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}

export function createJournal({ store }: RuntimeContext): OpenJournal {
  const id = newRunId();
  return { id, writer: new FileJournal(store.journalPath(id), store.claim(id)), past: [] };
}

export function requireTask(agent: AgentDefinition, task: string | undefined, fix: string): void {
  if (!(task ?? agent.config.task)?.trim()) throw new UserError("There is no task.", fix);
}

export async function startSession(
  agent: AgentDefinition,
  given: RunSettings,
  runtime: RuntimeContext,
  signal: AbortSignal,
): Promise<Session> {
  const settings = settle(given, runtime.cwd);
  const prepared = await prepareAgent(agent, settings, runtime);
  return Session.open(prepared, settings, runtime, createJournal(runtime), signal);
}

/**
 * Opens a run again, with its agent file as it is now, and its root, inputs and overrides unless they are given anew.
 * A finished run with nothing to add just gives its result, for which no key is needed.
 */
export async function resumeSession(
  wanted: string,
  given: RunSettings,
  addsToIt: boolean,
  runtime: RuntimeContext,
  signal: AbortSignal,
): Promise<Session | RunResult> {
  const { store } = runtime;
  const id = store.find(wanted);
  const lock = store.lock(id);
  removeAbandonedFolders(store.claimsFolder);
  try {
    const { start, events, intact } = readJournal(store.journalPath(id));
    const last = events.at(-1);
    if (!addsToIt && last?.type === "run.ended" && last.result.status === "done") {
      lock.release();
      return last.result;
    }
    requireOrder(events, store.journalPath(id));
    const earlier = (events.findLast((event) => event.type === "run.started") ?? start).launch;
    if (!fs.existsSync(start.file)) {
      throw new UserError(`${start.file}, the agent file of this run, is gone.`, "Put it back there: a resume reads it again.");
    }
    const agent = await loadAgent(start.file, { ...runtime, envFile: given.envFile ?? earlier.envFile });
    const kept = Object.entries(earlier.inputs ?? {}).filter(([name]) => Object.hasOwn(agent.config.inputs, name));
    const settings = { ...earlier, ...settle(given, runtime.cwd), inputs: { ...Object.fromEntries(kept), ...given.inputs } };
    const journal = { id, writer: new FileJournal(store.journalPath(id), lock, intact), past: events };
    return await Session.open(await prepareAgent(agent, settings, runtime), settings, runtime, journal, signal);
  } catch (error) {
    lock.release();
    throw error;
  }
}

/** Sends one message, or none, and closes the session whatever happens. */
export async function runToEnd(session: Session, message: string | undefined, signal: AbortSignal): Promise<RunResult> {
  try {
    await session.send(message, signal);
  } catch (error) {
    await session.close().catch(() => {});
    throw error;
  }
  return session.close();
}

import fs from "node:fs";
import { loadAgent } from "../config/load.js";
import type { RunSettings } from "../core/events.js";
import type { RunResult } from "../core/result.js";
import { FileJournal } from "../journal/file.js";
import { requireOrder } from "../journal/order.js";
import { type Recorded, readJournal } from "../journal/read.js";
import type { RunStore } from "../journal/store.js";
import { removeAbandonedFolders } from "../sandbox/temporary-folder.js";
import { UserError } from "../util/errors.js";
import type { ProcessLock } from "../util/process-lock.js";
import type { RuntimeContext } from "./context.js";
import { prepareAgent } from "./prepare.js";
import { Session } from "./session.js";
import { normalizeSettings } from "./start.js";

/** A stored run that no other process can continue until `lock` is released. */
export interface LockedRun extends Recorded {
  id: string;
  lock: ProcessLock;
}

/** `wanted` is an id, a part of one, or `last`. */
export function lockRun(wanted: string, store: RunStore): LockedRun {
  const id = store.find(wanted);
  const lock = store.lock(id);
  removeAbandonedFolders(store.locksFolder);
  try {
    return { ...readJournal(store.journalPath(id)), id, lock };
  } catch (error) {
    lock.release();
    throw error;
  }
}

/** The result of a run that is done. Reading it needs no key and no agent file. */
export function findFinalResult({ events }: Recorded): RunResult | undefined {
  const last = events.at(-1);
  return last?.type === "run.ended" && last.result.status === "done" ? last.result : undefined;
}

/**
 * Opens a run again, with its agent file as it is now, and its root, inputs and overrides unless new ones are given.
 * The session takes over the lock. If it cannot start, the lock is released.
 */
export async function resumeSession(
  { id, lock, start, events, intact }: LockedRun,
  given: RunSettings,
  runtime: RuntimeContext,
  signal: AbortSignal,
): Promise<Session> {
  const file = runtime.store.journalPath(id);
  try {
    requireOrder(events, file);
    const earlier = (events.findLast((event) => event.type === "run.started") ?? start).launch;
    if (!fs.existsSync(start.file)) {
      throw new UserError(`${start.file}, the agent file of this run, is gone.`, "Put it back there: a resume reads it again.");
    }
    const agent = await loadAgent(start.file, { ...runtime, envFile: given.envFile ?? earlier.envFile });
    const kept = Object.entries(earlier.inputs ?? {}).filter(([name]) => Object.hasOwn(agent.config.inputs, name));
    const inputs = { ...Object.fromEntries(kept), ...given.inputs };
    const settings = { ...earlier, ...normalizeSettings(given, runtime.cwd), inputs };
    const journal = { id, writer: new FileJournal(file, lock, intact), past: events };
    return await Session.open(await prepareAgent(agent, settings, runtime), settings, runtime, journal, signal);
  } catch (error) {
    lock.release();
    throw error;
  }
}

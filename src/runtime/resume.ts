import fs from "node:fs";
import { loadAgent } from "../config/load.js";
import type { RunSettings } from "../core/events.js";
import type { RunResult } from "../core/result.js";
import { fold } from "../core/state.js";
import { FileJournal } from "../journal/file.js";
import { requireOrder } from "../journal/order.js";
import { type Recorded, readJournal } from "../journal/read.js";
import type { RunStore } from "../journal/store.js";
import { withPolicy } from "../policy/select.js";
import { removeAbandonedFolders } from "../sandbox/temporary-folder.js";
import { UserError } from "../util/errors.js";
import { unique } from "../util/json.js";
import type { ProcessLock } from "../util/process-lock.js";
import { joinWords, quote } from "../util/words.js";
import { resolveFileInputs } from "./attachments/file-inputs.js";
import type { RuntimeContext } from "./context.js";
import { prepareAgent } from "./prepare.js";
import { Session } from "./session.js";
import { normalizeSettings } from "./start.js";

/** A stored run that no other process can continue until `lock` is released. */
interface LockedRun extends Recorded {
  id: string;
  lock: ProcessLock;
  /** Where the agent file is now, if it has moved. */
  agentFile?: string;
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

/** The ids of the requests that wait for an answer, or of those among them that are `wanted`. Throws if there are none. */
export function selectRequests({ id, events }: LockedRun, wanted: string[]): string[] {
  const waiting = fold(events).approvals.waitingFor.map((request) => request.id);
  if (!waiting.length)
    throw new UserError(`Run ${id} is not waiting for an approval.`, `\`odd show ${id}\` shows what was decided.`);
  const unknown = wanted.find((each) => !waiting.includes(each));
  if (unknown === undefined) return wanted.length ? unique(wanted) : waiting;
  throw new UserError(`Run ${id} has no open request ${quote(unknown)}.`, `It waits for ${joinWords(waiting, "and")}.`);
}

/** A run stays under its policies. One that is gone, as on another machine, must be replaced by another. */
function keepPolicies({ policies = [] }: RunSettings, runtime: RuntimeContext): RuntimeContext {
  const gone = policies.filter((file) => !fs.existsSync(file));
  if (gone[0] && !runtime.policyFiles)
    throw new UserError(
      `${gone[0]}, the policy of this run, is gone.`,
      "Put it back there, or name it with --policy or ODD_POLICY.",
    );
  const kept = policies.filter((file) => !gone.includes(file));
  return withPolicy(runtime, runtime.env, kept);
}

/**
 * Opens a run again, with its agent file as it is now, and its root, inputs and overrides unless new ones are given.
 * The session takes over the lock. If it cannot start, the lock is released.
 */
export async function resumeSession(
  { id, lock, start, events, intact, agentFile }: LockedRun,
  given: RunSettings,
  context: RuntimeContext,
  signal: AbortSignal,
): Promise<Session> {
  const file = context.store.journalPath(id);
  try {
    requireOrder(events, file);
    const latest = events.findLast((event) => event.type === "run.started") ?? start;
    const selected = events.slice(events.indexOf(latest)).findLast((event) => event.type === "model.selected");
    const earlier = { ...latest.launch, ...(selected && { model: selected.id }) };
    if (agentFile === undefined && !fs.existsSync(latest.file)) {
      throw new UserError(`${latest.file}, the agent file of this run, is gone.`, "Put it back there, or name it with --agent.");
    }
    const runtime = keepPolicies(earlier, context);
    const agent = await loadAgent(agentFile ?? latest.file, { ...runtime, envFile: given.envFile ?? earlier.envFile });
    const kept = Object.entries(earlier.inputs ?? {}).filter(([name]) => Object.hasOwn(agent.config.inputs, name));
    const inputs = { ...Object.fromEntries(kept), ...resolveFileInputs(agent.config, given.inputs ?? {}, runtime) };
    const settings = { ...earlier, ...normalizeSettings(given, runtime.cwd), inputs };
    const journal = { id, writer: new FileJournal(file, lock, intact), past: events };
    return await Session.open(await prepareAgent(agent, settings, runtime), settings, runtime, journal, signal);
  } catch (error) {
    lock.release();
    throw error;
  }
}

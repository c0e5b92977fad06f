import fs from "node:fs";
import { loadAgent } from "../config/load.js";
import type { RunSettings } from "../core/events.js";
import { hasOnlyActionsLeft } from "../core/state.js";
import { requireOrder } from "../journal/read.js";
import type { LockedRun } from "../journal/stored-run.js";
import { withPolicy } from "../policy/select.js";
import { removeAbandonedFolders } from "../sandbox/temporary-folder.js";
import { UserError } from "../util/errors.js";
import { WITH_OPTIONAL_MODELS, WITHOUT_MODELS, withoutServices } from "./actions/without-model.js";
import { resolveFileInputs } from "./attachments/file-inputs.js";
import type { RuntimeContext } from "./context.js";
import { notifyOfFailedStart } from "./notify.js";
import { prepareAgent } from "./prepare.js";
import { Session } from "./session.js";
import { normalizeSettings } from "./start.js";

/** A run stays under its policies. If a policy file is gone, as on another machine, the user must name another. */
function keepPolicies({ policies = [] }: RunSettings, runtime: RuntimeContext): RuntimeContext {
  const gone = policies.filter((file) => !fs.existsSync(file));
  const fix = "Put it back there, or name it with --policy or ODD_POLICY.";
  if (gone[0] && !runtime.policyFiles) throw new UserError(`${gone[0]}, the policy of this run, is gone.`, fix);
  const kept = policies.filter((file) => !gone.includes(file));
  return withPolicy(runtime, runtime.env, kept);
}

/**
 * Opens a run again, with its agent file as it is now, and its root, inputs and overrides unless new ones are given.
 * A run that has come to sending its actions needs no key, unless `hasMessage` says that there is new work for a model.
 * `agentFile` says where that file is if it has moved. The session takes over the lock. If it cannot start, the lock is released.
 */
export async function resumeSession(
  run: LockedRun,
  { agentFile, hasMessage, ...given }: RunSettings & { agentFile?: string; hasMessage?: boolean },
  context: RuntimeContext,
  signal: AbortSignal,
): Promise<Session> {
  const { id, writer, events, latestStart: latest, settings: earlier } = run;
  let reportFailure: ((error: unknown) => Promise<void>) | undefined;
  try {
    requireOrder(events, context.store.journalPath(id));
    removeAbandonedFolders(context.store.locksFolder);
    if (agentFile === undefined && !fs.existsSync(latest.file)) {
      throw new UserError(`${latest.file}, the agent file of this run, is gone.`, "Put it back there, or name it with --agent.");
    }
    const onlySends = hasMessage === false && hasOnlyActionsLeft(run.state);
    const optional = !hasMessage && run.state.actions.hasReachedSending ? WITH_OPTIONAL_MODELS : {};
    const runtime = { ...keepPolicies(earlier, context), ...(onlySends ? WITHOUT_MODELS : optional), onlySends };
    const envFile = given.envFile ?? earlier.envFile;
    const agent = await loadAgent(agentFile ?? latest.file, { ...runtime, envFile });
    reportFailure = (error) => notifyOfFailedStart(agent, runtime, { id, error, signal, envFile, isRecorded: true });
    const kept = Object.entries(earlier.inputs ?? {}).filter(([name]) => Object.hasOwn(agent.config.inputs, name));
    const lost = kept.find(([name]) => latest.redactedInputs?.includes(name) && !Object.hasOwn(given.inputs ?? {}, name))?.[0];
    if (lost) {
      const fix = `Give it again: --input ${lost}=VALUE.`;
      throw new UserError(`The input "${lost}" holds a secret, which the journal does not keep.`, fix);
    }
    const inputs = { ...Object.fromEntries(kept), ...resolveFileInputs(agent.config, given.inputs ?? {}, runtime) };
    const tags = given.tags ? { ...earlier.tags, ...given.tags } : earlier.tags;
    const settings = { ...earlier, ...normalizeSettings(given, runtime.cwd), inputs, tags };
    const prepared = await prepareAgent(onlySends ? withoutServices(agent) : agent, settings, runtime);
    return await Session.open(prepared, settings, runtime, { id, writer, past: events }, signal);
  } catch (error) {
    run.close();
    await reportFailure?.(error);
    throw error;
  }
}

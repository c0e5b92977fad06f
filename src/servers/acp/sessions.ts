// Starts and resumes the runs of one agent file, in an editor's folder.
import path from "node:path";
import { RequestError } from "@agentclientprotocol/sdk";
import { loadAgent } from "../../config/load.js";
import type { JournalEvent, RunSettings } from "../../core/events.js";
import { LockedRun } from "../../journal/stored-run.js";
import type { RuntimeContext } from "../../runtime/context.js";
import { resumeSession } from "../../runtime/resume.js";
import type { Session } from "../../runtime/session.js";
import { startSession } from "../../runtime/start.js";
import { UserError } from "../../util/errors.js";
import { quote } from "../../util/words.js";

const NOT_FOUND = -32002;

/** What `odd acp` was started with. */
export interface AcpOptions {
  /** The absolute path of the agent file. */
  file: string;
  settings: RunSettings;
  runtime: RuntimeContext;
}

const NOT_STORED = "Start a new one. A session is stored from its first message on.";
export const createNotFoundError = (id: string) => new RequestError(NOT_FOUND, `Session not found: ${quote(id)}.\n${NOT_STORED}`);

/** Starts a run, or resumes the run `id`. The default root is the editor's folder. Variables come from where odd was started. */
export async function openInFolder(
  { file, settings, runtime }: AcpOptions,
  folder: string,
  id: string | undefined,
  signal: AbortSignal,
): Promise<{ session: Session; past: JournalEvent[] }> {
  if (id !== undefined && !runtime.store.has(id)) throw createNotFoundError(id);
  if (!path.isAbsolute(folder)) throw new UserError(`The editor's folder ${quote(folder)} is relative.`, "Send an absolute cwd.");
  const agent = await loadAgent(file, { ...runtime, cwd: folder, envFile: path.resolve(runtime.cwd, runtime.envFile ?? ".env") });
  const root = settings.root ?? agent.config.sandbox.root;
  // In any other root, the agent would change files that the person is not looking at.
  if (runtime.files.identify(root) !== runtime.files.identify(folder)) {
    const change = settings.root ? "take --root out of the editor's settings" : `take sandbox.root out of ${file}`;
    throw new UserError(
      `The editor's folder is ${folder}, but the agent works in ${root}.`,
      `Open ${root} in the editor, or ${change}.`,
    );
  }
  if (id === undefined) return { session: await startSession(agent, settings, runtime, signal), past: [] };

  // An editor must not be able to choose another agent by naming its run.
  const run = LockedRun.open(runtime.store, id);
  const owner = run.latestStart.file;
  if (runtime.files.identify(owner) !== runtime.files.identify(file)) {
    run.close();
    throw new UserError(`Run ${id} belongs to ${owner}.`, `Start a new session, or continue it with \`odd resume ${id}\`.`);
  }
  return { session: await resumeSession(run, { ...settings, root }, runtime, signal), past: run.events };
}

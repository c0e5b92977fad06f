import { listAgentTree } from "../config/agent-config.js";
import { headline } from "../config/diagnostic.js";
import { fillInputs } from "../config/fill-variables.js";
import type { Attachment } from "../core/attachments.js";
import { type Journal, type JournalEvent, MAIN, type RunEvent, type RunSettings } from "../core/events.js";
import { fold } from "../core/state.js";
import { Thread } from "../core/thread.js";
import type { RunTrace } from "../core/trace.js";
import { unlessAborted } from "../util/async.js";
import { UserError } from "../util/errors.js";
import { AgentRunner, type Runnable } from "./agent-runner.js";
import { readFileInputs } from "./attachments/file-inputs.js";
import type { PatchRun } from "./changes/patch-run.js";
import type { RuntimeContext } from "./context.js";
import type { PreparedAgent } from "./prepare.js";
import { RunResources } from "./resources.js";

/** A run's journal writer and its earlier events. The session closes the journal. */
export interface OpenJournal {
  id: string;
  writer: Journal;
  past: JournalEvent[];
}

/** The parts of a run that is ready to work. */
export interface OpenRun {
  resources: RunResources;
  runner: AgentRunner;
  agent: Runnable;
  /** The settings as the journal keeps them, with the task and the root filled in. */
  settings: RunSettings;
  journal: OpenJournal;
  thread: Thread;
  /** These files go with the next message. At first they are those of the inputs. */
  attachments: Attachment[];
  patchRun?: PatchRun;
  trace?: RunTrace;
}

/** Makes a run ready to work. After a failure it closes all that it has opened, and the journal too. */
export async function openRun(
  prepared: PreparedAgent,
  settings: RunSettings,
  runtime: RuntimeContext,
  journal: OpenJournal,
  signal: AbortSignal,
): Promise<OpenRun> {
  let resources: RunResources | undefined;
  let patchRun: PatchRun | undefined;
  try {
    let { copy } = settings;
    if (settings.patch !== undefined) {
      patchRun = new (await import("./changes/patch-run.js")).PatchRun(prepared, settings, runtime, journal);
      copy = await patchRun.open(signal, runtime.onlySends);
    }
    resources = new RunResources(prepared, { ...settings, copy }, runtime, journal.id);
    resources.restore(journal.past);
    const { top } = prepared;
    const attachments = await readFileInputs(top.config, settings, journal.past, runtime, signal);
    if (!runtime.sending && listAgentTree(top).some(({ config }) => Object.keys(config.actions).length))
      await (await import("./actions/propose.js")).requireActionVariables(resources, journal.past);
    const runner = new AgentRunner(resources);
    const agent = await unlessAborted(runner.build(top), signal);
    agent.warnings.unshift(...top.warnings.map((warning) => `${headline(warning).replace(" warning:", "")}; ${warning.hint}`));
    agent.warnings.push(...resources.warnings);
    const inputs = resources.inputs.get(top) ?? {};
    const task = settings.task ?? (top.config.task && fillInputs(top.config.task, inputs));
    if (top.config.task && task?.trim() === "")
      throw new UserError("The agent's task is empty once its inputs are filled in.", "Give those inputs a value.");
    const stored = { ...settings, task, root: patchRun?.root ?? resources.sandboxes.root, copy: undefined };
    const trace = await runtime.tracing?.startTrace();
    const thread = openMainThread(agent, journal, resources, trace);
    return { resources, runner, agent, settings: stored, journal, thread, attachments, patchRun, trace };
  } catch (error) {
    await resources?.close();
    await patchRun?.abandon();
    await journal.writer.close();
    throw error instanceof UserError ? Object.assign(error, { message: prepared.redactor.text(error.message) }) : error;
  }
}

function openMainThread(agent: Runnable, journal: OpenJournal, resources: RunResources, trace: RunTrace | undefined): Thread {
  const { activity, machine } = resources.sandboxes;
  const log = {
    state: fold(journal.past),
    journal: journal.writer,
    redactor: resources.prepared.redactor,
    onEvent(event: RunEvent): void {
      activity.observe(event);
      trace?.onEvent(event, log.state);
      resources.runtime.onEvent?.(event);
    },
    warned: new Set<string>(),
  };
  const thread = new Thread(log, MAIN, agent.settings.limits);
  resources.mainThread = thread;
  machine.warn = (message) => thread.warn(message);
  machine.recordHidden = (files) => thread.record({ type: "files.hidden", files });
  return thread;
}

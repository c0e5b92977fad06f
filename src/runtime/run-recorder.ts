import fs from "node:fs";
import { type AgentDefinition, isWorkflow } from "../config/agent-config.js";
import type { Attachment } from "../core/attachments.js";
import { getRunKind, JOURNAL_VERSION, type JournalEntry, type RunSettings } from "../core/events.js";
import type { Redactor } from "../core/redact.js";
import { DONE, failedWith, INTERRUPTED, type Outcome, type RunResult } from "../core/result.js";
import { buildResult } from "../core/state.js";
import { readProject } from "../sandbox/git/head.js";
import { currentUser } from "../util/current-user.js";
import { orUndefined, UserError } from "../util/errors.js";
import type { MachineContext } from "./context.js";
import { isOwnTask } from "./inputs.js";
import type { OpenRun } from "./open-run.js";
import { createWorkflowAttachmentError } from "./session-errors.js";

/** Builds the first entry of a new run. */
export function buildStart(
  id: string,
  definition: AgentDefinition,
  settings: RunSettings,
  machine: MachineContext,
  redactor: Redactor,
): Extract<JournalEntry, { type: "run.started" }> {
  const redacted = Object.entries(settings.inputs ?? {}).filter(([, value]) => redactor.text(String(value)) !== String(value));
  return {
    type: "run.started",
    version: JOURNAL_VERSION,
    id,
    agent: definition.config.name,
    file: definition.file,
    cwd: machine.cwd,
    ...readProject(machine.cwd),
    user: currentUser(),
    kind: getRunKind(settings),
    launch: { ...settings, policies: machine.policyFiles },
    redactedInputs: redacted.length ? redacted.map(([name]) => name) : undefined,
    resumed: false,
    isWorkflow: isWorkflow(definition) || undefined,
  };
}

/** Writes the start, the messages and the end of a run, and keeps its outcome. Nothing is written before the first work. */
export class RunRecorder {
  outcome: Outcome = DONE;
  #hasStarted = false;

  constructor(readonly run: OpenRun) {}

  /** Whether there is a journal to resume from. */
  get isRecorded(): boolean {
    return this.#hasStarted || this.run.journal.past.length > 0;
  }

  get result(): RunResult {
    const { state, redactor } = this.run.thread.log;
    const patch = this.run.patchRun?.patch;
    return redactor.value({ ...buildResult(this.run.journal.id, this.outcome, state), ...(patch !== undefined && { patch }) });
  }

  /** Keeps the outcome of the work, if it has one. A `UserError`, such as a journal that cannot be written, fails the run. */
  async recordWork(work: () => Promise<Outcome | undefined>): Promise<void> {
    try {
      if (!this.#hasStarted) await this.#start();
      this.outcome = (await work()) ?? this.outcome;
    } catch (error) {
      if (!(error instanceof UserError)) throw error;
      this.outcome = failedWith(error);
    }
  }

  /** Records the message, and the task if that is still due. Attachments go with the last of them. */
  async recordMessages(message: string | undefined, given: Attachment[] = []): Promise<void> {
    const { thread, journal, settings, agent } = this.run;
    // A run that died before its task was recorded still gets that task, ahead of any new message.
    const isTaskDue = !thread.state.requests && (message === undefined || journal.past.length > 0);
    const task = isTaskDue ? settings.task : undefined;
    if (task !== undefined && message !== undefined) await thread.record({ type: "user.message", text: task });
    const attachments = [...this.run.attachments.splice(0), ...given];
    if (agent.kind === "workflow" && attachments.some(({ input }) => !input)) throw createWorkflowAttachmentError();
    const text = message ?? task;
    if (attachments.length) await thread.record({ type: "user.message", text: text ?? "", attachments });
    else if (text !== undefined) await thread.record({ type: "user.message", text });
  }

  /** Writes the start of the run, if that is still due. A resumed run keeps the status that it had. */
  async startBetweenMessages(): Promise<void> {
    if (this.#hasStarted) return;
    const { past } = this.run.journal;
    if (past.length) this.outcome = (await import("../journal/stored-run.js")).StoredRun.of(past)?.result ?? INTERRUPTED;
    await this.#start();
  }

  async recordBetweenMessages(entry: JournalEntry): Promise<void> {
    await this.startBetweenMessages();
    await this.run.thread.record(entry);
  }

  /** Saves the patch and records the result, if the run has started. Then it closes the journal. */
  async end(warnings: string[]): Promise<void> {
    const { patchRun, thread, journal, resources } = this.run;
    if (this.#hasStarted) {
      // These are two pieces of work, so that a patch that cannot be saved is part of the recorded result.
      await this.recordWork(async () => void (await patchRun?.save(thread, this.outcome.status === "done")));
      await this.recordWork(async () => {
        for (const warning of warnings) await thread.warn(warning);
        await thread.record({ type: "run.ended", result: this.result });
      });
      // The API keeps the secret inputs of a waiting run, and they must not outlive the wait, whoever ends it.
      if (journal.past.length && this.outcome.status !== "waiting")
        orUndefined(() => fs.unlinkSync(resources.runtime.store.waitingWorkFile(journal.id)));
      if (this.outcome.status === "done") await patchRun?.removeCopy();
    } else await patchRun?.abandon();
    await journal.writer.close();
  }

  async #start(): Promise<void> {
    const { agent, settings, journal, thread, resources, patchRun, runner } = this.run;
    const { top, redactor } = resources.prepared;
    await thread.record({
      ...buildStart(journal.id, top, settings, resources.runtime, redactor),
      hasOwnTask: isOwnTask(top, settings.task, resources.inputs.get(top)),
      resumed: journal.past.length > 0,
    });
    this.#hasStarted = true;
    await patchRun?.recordStart(thread);
    await runner.recordStart(agent, thread);
  }
}

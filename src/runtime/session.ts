import { headline } from "../config/diagnostic.js";
import { fillInputs } from "../config/fill-variables.js";
import { planCut } from "../core/compaction.js";
import { JOURNAL_VERSION, type Journal, type JournalEvent, MAIN, type RunSettings } from "../core/events.js";
import { NO_USAGE } from "../core/messages.js";
import { getTokenBudget } from "../core/next-step.js";
import { DONE, failed, type Outcome, type RunResult } from "../core/result.js";
import { fold, mainThread, type RunState, type ThreadState } from "../core/state.js";
import { Thread } from "../core/thread.js";
import { currentModel } from "../loop/agent.js";
import { compact } from "../loop/compact.js";
import { unlessAborted } from "../util/async.js";
import { UserError } from "../util/errors.js";
import type { RuntimeContext } from "./context.js";
import { Crew, type Member } from "./crew.js";
import type { PreparedAgent } from "./prepare.js";

/** Where a run is written down, with what is there already. The session closes the journal. */
export interface OpenJournal {
  id: string;
  writer: Journal;
  past: JournalEvent[];
}

export function buildResult(id: string, { status, error }: Outcome, state: RunState = fold([])): RunResult {
  const { text, output, replies } = mainThread(state);
  const { usage = NO_USAGE, cost = null } = state.bill ?? {};
  return {
    id,
    status,
    text,
    output: (status === "done" ? output : null) ?? null,
    turns: replies,
    cost,
    error,
    usage: { ...usage },
  };
}

/** A run that is ready to go: it takes one task, or message after message in a chat. */
export class Session {
  readonly #thread: Thread;
  #hasStarted = false;
  #outcome: Outcome = DONE;
  #usedMs = 0;

  private constructor(
    private readonly prepared: PreparedAgent,
    private readonly crew: Crew,
    readonly agent: Member,
    private readonly settings: RunSettings,
    private readonly journal: OpenJournal,
    onEvent: RuntimeContext["onEvent"] = () => {},
  ) {
    const log = {
      state: fold(journal.past),
      journal: journal.writer,
      redactor: prepared.redactor,
      onEvent,
      warned: new Set<string>(),
    };
    this.#thread = new Thread(log, MAIN, agent.rules.limits);
  }

  /** Rejects with a `UserError` if the run cannot start. Nothing has then been sent or written. */
  static async open(
    prepared: PreparedAgent,
    settings: RunSettings,
    runtime: RuntimeContext,
    journal: OpenJournal,
    signal: AbortSignal,
  ): Promise<Session> {
    let crew: Crew | undefined;
    try {
      crew = new Crew(prepared, settings, runtime);
      const agent = await unlessAborted(crew.assemble(prepared.top), signal);
      agent.warnings.unshift(
        ...prepared.top.warnings.map((warning) => `${headline(warning).replace(" warning:", "")}; ${warning.hint}`),
      );
      const inputs = crew.inputs.get(prepared.top) ?? {};
      const task = settings.task ?? (prepared.top.config.task && fillInputs(prepared.top.config.task, inputs));
      if (prepared.top.config.task && task?.trim() === "")
        throw new UserError("The agent's task is empty once its inputs are filled in.", "Give those inputs a value.");
      return new Session(prepared, crew, agent, { ...settings, task, root: crew.sandboxes.root }, journal, runtime.onEvent);
    } catch (error) {
      await crew?.close();
      await journal.writer.close();
      throw error instanceof UserError ? Object.assign(error, { message: prepared.redactor.text(error.message) }) : error;
    }
  }

  get id(): string {
    return this.journal.id;
  }

  get root(): string {
    return this.crew.sandboxes.root;
  }

  get state(): ThreadState {
    return this.#thread.state;
  }

  /** Whether there is a journal to resume from. */
  get isRecorded(): boolean {
    return this.#hasStarted || this.journal.past.length > 0;
  }

  get result(): RunResult {
    return buildResult(this.id, this.#outcome, this.#thread.log.state);
  }

  /** Works on a new message or, without one, on what is unfinished. */
  async send(message: string | undefined, signal: AbortSignal): Promise<Outcome> {
    const began = process.uptime();
    this.#outcome = await this.#recording(async () => {
      // A run that died before its task was written down still gets that task, ahead of any new message.
      const isTaskDue = !this.state.request && (message === undefined || this.journal.past.length > 0);
      for (const text of [isTaskDue ? this.settings.task : undefined, message]) {
        if (text !== undefined) await this.#thread.record({ type: "user.message", text });
      }
      return this.state.request ? this.crew.work(this.agent, this.#thread, signal, this.#usedMs) : DONE;
    });
    this.#usedMs += (process.uptime() - began) * 1000;
    return this.#outcome;
  }

  /** Compacts now. Says whether there was anything to compact. */
  async compact(signal: AbortSignal): Promise<boolean> {
    const { agent, state } = this;
    const cut = state.round.length ? undefined : planCut(state, getTokenBudget(state, agent.rules, currentModel(agent, state)));
    if (!cut) return false;
    const rules = { ...agent.rules, compaction: agent.rules.compaction || { strategy: "summary" as const, at: 1 } };
    this.#outcome = await this.#recording(() =>
      compact({ ...agent, rules }, this.#thread, cut, signal).then(() => this.#outcome),
    );
    return true;
  }

  /** Ends every process, then the journal. */
  async close(): Promise<RunResult> {
    const warnings = await this.crew.close();
    if (this.#hasStarted) {
      this.#outcome = await this.#recording(async () => {
        for (const warning of warnings) await this.#thread.warn(warning);
        await this.#thread.record({ type: "run.ended", result: this.result });
        return this.#outcome;
      });
    }
    await this.journal.writer.close();
    return this.prepared.redactor.value(this.result);
  }

  /** The one error that the loop lets through is a journal that cannot be written. */
  async #recording(work: () => Promise<Outcome>): Promise<Outcome> {
    try {
      if (!this.#hasStarted) await this.#start();
      return await work();
    } catch (error) {
      if (error instanceof UserError) return failed("config", error.message);
      throw error;
    }
  }

  async #start(): Promise<void> {
    const { id, agent, settings } = this;
    const start = {
      version: JOURNAL_VERSION,
      id,
      agent: agent.name,
      file: this.prepared.top.file,
      launch: settings,
      resumed: this.journal.past.length > 0,
    };
    await this.#thread.record({ type: "run.started", ...start });
    this.#hasStarted = true;
    await this.crew.introduce(agent, this.#thread);
  }
}

import type { Journal, JournalEntry, JournalEvent, RunEvent } from "./events.js";
import type { ToolCall } from "./messages.js";
import type { Budget, Limits } from "./next-step.js";
import type { Redactor } from "./redact.js";
import { apply, getThread, type RunState } from "./state.js";
import type { ThreadState } from "./thread-state.js";

/** What all the threads of a run share. */
interface RunLog {
  state: RunState;
  journal: Journal;
  redactor: Redactor;
  onEvent: (event: RunEvent) => void;
  warned: Set<string>;
}

/** Where a call or a step runs. */
export interface CallSite {
  thread: Thread;
  position: string;
  signal: AbortSignal;
}

/** Records the events of one agent in a run. */
export class Thread {
  readonly state: ThreadState;
  readonly budgets: readonly Budget[];
  /** The latest reply's calls as the model wrote them. Their record is redacted, and running that would spoil files. */
  unredactedCalls: readonly ToolCall[] = [];

  constructor(
    readonly log: RunLog,
    readonly id: string,
    limits: Limits,
    caller?: Thread,
  ) {
    this.state = getThread(log.state, id);
    this.budgets = [...(caller?.budgets ?? []), { limits, owner: this.state }];
  }

  /** Appends an event to the journal, folds it, and tells the views. It throws if it cannot append, so nothing goes unrecorded. */
  async record(entry: JournalEntry): Promise<void> {
    const event: JournalEvent = { ...this.log.redactor.event(entry), thread: this.id, at: Date.now() };
    await this.log.journal.append(event);
    apply(this.log.state, event);
    this.log.onEvent(event);
  }

  /** Records each distinct warning once per run. */
  async warn(message: string): Promise<void> {
    if (this.log.warned.has(message)) return;
    this.log.warned.add(message);
    await this.record({ type: "warning", message });
  }
}

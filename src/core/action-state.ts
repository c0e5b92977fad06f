// The events of actions, their fold, and the choice of the next action to send.
import type { JsonObject } from "../util/json.js";
import { isBelow } from "./position.js";

/** A request as a person sees it before it is sent. A secret appears as the name of its variable. */
export interface ShownRequest {
  method: string;
  url: string;
  body?: unknown;
  /** Says what else the action sends, or what it sends instead if the service's state calls for that. */
  note?: string;
}

/** How one try of an action ended. After `failed`, the service has surely not acted. After `unknown`, it may have. */
export interface Receipt {
  status: "done" | "skipped" | "failed" | "unknown";
  /** The address of what the action has made. */
  url?: string;
  /** Says what went wrong, or why the action was skipped. */
  error?: string;
  /** The JSON of the response, which a step's `output` holds. */
  output?: unknown;
}

/** What an action collects before it is approved. */
export interface Prepared {
  /** The unified diff that the action would publish. */
  changes?: string;
  /** An action that has nothing to send, or may not send it, ends with this receipt. */
  receipt?: Receipt;
}

/** An entry of a result's `actions`. */
export interface ActionResult {
  name: string;
  args: JsonObject;
  status: Receipt["status"] | "proposed" | "denied";
  url: string | null;
  error: string | null;
}

export interface Proposal {
  /** The position of the call or the step that proposed the action. */
  position: string;
  name: string;
  /** The agent that declares the action, and its file as seen from the top agent's folder. */
  agent: string;
  file: string;
  args: JsonObject;
  /** The inputs that the action reads are stored for a sub-agent, whose caller may have given them. */
  inputs?: JsonObject;
  key: string;
  /** The `ask` rules that covered the action when it was proposed. */
  rules: string[];
  /** How long a request about the action stays open, if there is a limit. */
  expiresMs?: number;
  isStep?: true;
}

/** What would be sent. */
export type Preview = Omit<Prepared, "receipt"> & { request: ShownRequest };

/** `isGivenUp` is set if a person chose not to send the action again after an unknown outcome. */
export type ActionEnding = Omit<Receipt, "status"> & { status: Receipt["status"] | "denied"; isGivenUp?: true };

export type ActionEntry =
  | ({ type: "action.proposed" } & Proposal)
  /** `isHeld` is set if `--no-send` holds the action back. */
  | ({ type: "action.prepared"; position: string; name: string; isHeld?: true } & Preview)
  | { type: "action.started"; position: string; name: string }
  | ({ type: "action.ended"; position: string; name: string } & ActionEnding);

/** What has happened to one proposal. */
export interface ActionRecord {
  proposal: Proposal;
  preview?: Preview;
  tries: number;
  ending?: ActionEnding;
  /** A later message of the user has withdrawn the proposal. */
  isWithdrawn?: boolean;
}

const CUT_OFF: ActionEnding = { status: "unknown", error: "odd stopped while it was sending this action." };

/** A request about an action has a position of its own, since it outlives the call or the step that proposed the action. */
export const locateRequest = (position: string, kind?: "ask" | "again"): string => `${position}!send${kind ? `/${kind}` : ""}`;

/** Whether nothing more is to be done for an action. */
export const isSettled = ({ ending }: Pick<ActionRecord, "ending">): boolean =>
  ending !== undefined && (ending.isGivenUp === true || (ending.status !== "failed" && ending.status !== "unknown"));

/** The actions of a run, in the order of their proposals. */
export class ActionState {
  readonly #records = new Map<string, ActionRecord>();
  /** The threads of the sub-agents that have failed. A resume may start a step's agent again, and its proposals return. */
  readonly failedThreads = new Set<string>();

  get(position: string): ActionRecord | undefined {
    return this.#records.get(position);
  }

  /** Every proposal, except those of a sub-agent that has failed. An action that a step has tried to send always stays. */
  list(): ActionRecord[] {
    const hasFailed = ({ position }: Proposal): boolean => [...this.failedThreads].some((thread) => isBelow(position, thread));
    return [...this.#records.values()].filter(({ proposal, tries }) => tries || !hasFailed(proposal));
  }

  /** The actions to send once the run is done, the next one first. A step that has failed has had its own consequences. */
  get due(): ActionRecord[] {
    return this.list().filter((record) => !record.isWithdrawn && !(record.proposal.isStep ? record.ending : isSettled(record)));
  }

  /** Whether the run has come to sending. From then on, running it afresh could repeat a write, or send what nobody has seen. */
  get hasReachedSending(): boolean {
    return [...this.#records.values()].some(({ preview, ending }) => preview ?? ending);
  }

  get results(): ActionResult[] {
    return this.list().map(({ proposal: { name, args }, ending }) => {
      const { status = "proposed", url = null, error = null } = ending ?? {};
      return { name, args, status, url, error };
    });
  }

  /** Counts the proposals that an agent and its sub-agents have made for the current message. */
  countProposals(thread: string, counts: (proposal: Proposal) => boolean): number {
    const current = this.list().filter(({ proposal, isWithdrawn }) => !isWithdrawn && isBelow(proposal.position, thread));
    return current.filter(({ proposal }) => counts(proposal)).length;
  }

  apply(event: ActionEntry): void {
    if (event.type === "action.proposed") {
      if (this.#restoreSent(event)) return;
      // A step that is tried again proposes again, and what is known of its earlier tries must stay.
      this.#records.set(event.position, { tries: 0, ...this.get(event.position), proposal: event });
      return;
    }
    const record = this.get(event.position);
    if (!record) return;
    if (event.type === "action.prepared") record.preview = event;
    // Until a receipt is recorded, nobody knows whether the request has arrived.
    else if (event.type === "action.started") Object.assign(record, { tries: record.tries + 1, ending: CUT_OFF });
    else record.ending = event;
  }

  /** A step that starts afresh and proposes what it has already sent gets its earlier record back, so nothing is sent twice. */
  #restoreSent({ position, name, args, isStep }: Proposal): boolean {
    if (!isStep || this.get(position)) return false;
    const isSame = ({ proposal }: ActionRecord): boolean =>
      proposal.position === position && proposal.name === name && JSON.stringify(proposal.args) === JSON.stringify(args);
    const sent = [...this.#records.values()].find((record) => isSame(record) && record.ending?.status !== "failed");
    if (!sent) return false;
    this.#records.delete(sent.proposal.key);
    this.#records.set(position, { ...sent, isWithdrawn: false });
    return true;
  }

  /** A new message may well ask for something else, so nothing earlier is sent after it. Returns what was left unsent. */
  withdraw(): ActionRecord[] {
    const isUnsent = (record: ActionRecord): boolean => !isSettled(record) || record.ending?.status === "denied";
    const unsent = this.list().filter((record) => !record.isWithdrawn && isUnsent(record));
    for (const record of this.#records.values()) record.isWithdrawn = true;
    return unsent;
  }

  /** Frees the positions of a step that is to start afresh. What it has tried to send stays in the results. */
  forgetStep(position: string): void {
    for (const [proposedAt, record] of [...this.#records]) {
      if (!isBelow(proposedAt, position)) continue;
      this.#records.delete(proposedAt);
      if (record.tries) this.#records.set(record.proposal.key, { ...record, isWithdrawn: true });
    }
  }

  /** Drops what an agent step has proposed in its earlier rounds. */
  replaceEarlierRounds(step: string, position: string): void {
    const anyRound = `${position.slice(0, position.lastIndexOf("/"))}/${step}@`;
    for (const [proposedAt, { proposal }] of this.#records) {
      const isThisRound = isBelow(proposedAt, position) || proposedAt.startsWith(`${position}#`);
      if (!proposal.isStep && proposedAt.startsWith(anyRound) && !isThisRound) this.#records.delete(proposedAt);
    }
  }
}

import type { JsonObject } from "../util/json.js";

/** A call that an `ask` rule covers. */
export interface CallRequest {
  id: string;
  agent: string;
  tool: string;
  args: JsonObject;
  step?: undefined;
}

/** A step of a workflow that needs a person. */
export interface StepRequest {
  id: string;
  step: string;
  message: string;
  tool?: undefined;
}

export type ApprovalRequest = CallRequest | StepRequest;

export interface Decision {
  approved: boolean;
  /** A person's name, or the flag or program that answered. */
  by: string;
  reason?: string;
  /** Set if the request was refused because there was nobody to ask. */
  unattended?: true;
}

/** What the journal keeps of a request. */
export interface RecordedRequest {
  request: ApprovalRequest;
  /** Of the call or the step. */
  position: string;
  /** For a call that changes a file: what it would change. */
  diff?: string;
  /** Of the agent's files. An approval holds only as long as they stay the same. */
  filesHash?: string;
}

/** A request, from when it is made until its call or step has ended. */
export interface Approval extends RecordedRequest {
  decision?: Decision;
  /** Whether a run has stopped to wait for it. */
  hasWaited?: boolean;
}

/** The approvals of a run, by the position of their call. */
export class ApprovalState {
  readonly open = new Map<string, Approval>();
  /** How many requests the run has made. */
  count = 0;
  /** How many calls were refused because there was nobody to ask. */
  refused = 0;

  get unanswered(): Approval[] {
    return [...this.open.values()].filter(({ decision }) => !decision);
  }

  get waitingFor(): ApprovalRequest[] {
    return this.unanswered.map(({ request }) => request);
  }

  request({ request, position, diff, filesHash }: RecordedRequest): void {
    this.count++;
    this.open.set(position, { request, position, diff, filesHash, hasWaited: this.open.get(position)?.hasWaited });
  }

  decide(requestId: string, decision: Decision): void {
    const approval = [...this.open.values()].find(({ request }) => request.id === requestId);
    if (!approval) return;
    approval.decision = decision;
    if (decision.unattended && approval.request.tool) this.refused++;
  }

  markWaiting(): void {
    for (const approval of this.unanswered) approval.hasWaited = true;
  }

  /** A call has ended, and so has every call of the sub-agent that it started. */
  close(position: string): void {
    for (const other of this.open.keys()) if (`${other}/`.startsWith(`${position}/`)) this.open.delete(other);
  }
}

import type { JsonObject } from "../util/json.js";

/** A call that an `ask` rule covers. */
export interface CallRequest {
  id: string;
  agent: string;
  tool: string;
  args: JsonObject;
}

export type ApprovalRequest = CallRequest;

export interface Decision {
  approved: boolean;
  /** A person's name, or the flag or program that answered. */
  by: string;
  reason?: string;
  /** Set if the call was refused because there was nobody to ask. */
  unattended?: true;
}

/** A request, from when it is made until its call has ended. */
export interface Approval {
  request: ApprovalRequest;
  decision?: Decision;
}

/** The approvals of a run, by the position of their call. */
export class ApprovalState {
  readonly open = new Map<string, Approval>();
  /** How many requests the run has made. */
  count = 0;

  get waitingFor(): ApprovalRequest[] {
    return [...this.open.values()].flatMap(({ request, decision }) => (decision ? [] : [request]));
  }

  request(position: string, request: ApprovalRequest): void {
    this.count++;
    this.open.set(position, { request });
  }

  decide(requestId: string, decision: Decision): void {
    for (const approval of this.open.values()) if (approval.request.id === requestId) approval.decision = decision;
  }

  /** A call has ended, and so has every call of the sub-agent that it started. */
  close(position: string): void {
    for (const other of this.open.keys()) if (`${other}/`.startsWith(`${position}/`)) this.open.delete(other);
  }
}

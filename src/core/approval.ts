import type { JsonObject } from "../util/json.js";
import { joinWords, quote } from "../util/words.js";
import type { ShownRequest } from "./action-state.js";
import { isBelow } from "./position.js";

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
  /** The run's file changes so far, as a unified diff. It is missing if there are none. */
  changes?: string;
  tool?: undefined;
}

/** An action that an `ask` rule covers, or whose last try has an unknown outcome. */
export interface ActionRequest {
  id: string;
  agent: string;
  action: string;
  args: JsonObject;
  request: ShownRequest;
  /** The unified diff that the action would publish. */
  changes?: string;
  /** Says why the outcome of the last try is unknown. If it is set, an approval may make the action happen twice. */
  unknown?: string;
  tool?: undefined;
  step?: undefined;
}

/** A question of an agent, through the `question` tool, or of a workflow's step. It has either `agent` or `step`. */
export interface QuestionRequest {
  id: string;
  question: string;
  /** If there are choices, the answer must be one of them. */
  choices?: string[];
  agent?: string;
  step?: string;
  tool?: undefined;
}

/** A request as the journal stores it and as programs get it. Its fields alone say what kind it is. */
export type ApprovalRequest = CallRequest | StepRequest | QuestionRequest | ActionRequest;

/** A request before it has its id. */
export type NewRequest<Request = ApprovalRequest> = Request extends ApprovalRequest ? Omit<Request, "id"> : never;

/** Code switches on `kind`, so that the compiler finds each place that must handle a new kind of request. */
type ClassifiedRequest =
  | ({ kind: "call" } & CallRequest)
  | ({ kind: "step" } & StepRequest)
  | ({ kind: "question" } & QuestionRequest)
  | ({ kind: "action" } & ActionRequest);

export const isQuestion = (request: ApprovalRequest): request is QuestionRequest => "question" in request;

/** Says why a text is no answer to this question, if it is none. */
export function checkAnswer({ choices }: Pick<QuestionRequest, "choices">, answer: string): string | undefined {
  if (!answer.trim()) return "The answer is blank.";
  if (!choices || choices.includes(answer)) return undefined;
  return `The answer must be ${joinWords(choices.map(quote))}, not ${quote(answer)}.`;
}

export function classifyRequest(request: ApprovalRequest): ClassifiedRequest {
  if (isQuestion(request)) return { kind: "question", ...request };
  if ("action" in request) return { kind: "action", ...request };
  return request.tool === undefined ? { kind: "step", ...request } : { kind: "call", ...request };
}

/** Whether an `ask` rule is behind a request. Only then do `--yes`, "always" and `unattended` apply to it. */
export function isAskedByRule(stored: ApprovalRequest): boolean {
  const request = classifyRequest(stored);
  return request.kind === "call" || (request.kind === "action" && request.unknown === undefined);
}

export interface Decision {
  /** A question counts as approved if it has an answer, and as denied if the person declined to give one. */
  approved: boolean;
  answer?: string;
  /** A person's name, or the flag or program that answered. */
  by: string;
  reason?: string;
  /** Set if the request was refused because there was nobody to ask. */
  unattended?: true;
}

/** What the journal keeps of a request. */
export interface RecordedRequest {
  request: ApprovalRequest;
  /** The position of the call or the step. */
  position: string;
  /** The changes that the call would make, if it changes a file. */
  diff?: string;
  /** A hash of the agent's files. An approval holds only as long as they stay the same. */
  filesHash?: string;
  /** A hash of the files that the request is about. An approval also holds only as long as these stay the same. */
  targetHash?: string;
  /** After this time, in milliseconds since 1970, the request cannot be answered. */
  expiresAt?: number;
}

/** A request, from when it is made until its call or step has ended. */
export interface Approval extends RecordedRequest {
  decision?: Decision;
  /** Whether a run has stopped to wait for it. */
  hasWaited?: boolean;
  /** Set if the run's copy has lost work since the request was made. An approval of it then no longer counts. */
  isWithdrawn?: boolean;
}

export const hasExpired = ({ decision, expiresAt = Infinity }: Approval): boolean => !decision && Date.now() > expiresAt;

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

  applyRequest(recorded: RecordedRequest): void {
    this.count++;
    this.open.set(recorded.position, { ...recorded, hasWaited: this.open.get(recorded.position)?.hasWaited });
  }

  applyDecision(requestId: string, decision: Decision): void {
    const approval = [...this.open.values()].find(({ request }) => request.id === requestId);
    if (!approval) return;
    approval.decision = decision;
    if (decision.unattended && isAskedByRule(approval.request)) this.refused++;
  }

  /** Withdraws the approvals that lost work may affect. A step's request shows the run's changes, so only lost commits count. */
  applyRebuild({ mayLackChanges, lacks = [] }: { mayLackChanges: boolean; lacks?: readonly string[] }): void {
    for (const approval of this.open.values()) {
      const { kind } = classifyRequest(approval.request);
      // An action sends only what the journal holds, and an answer does not depend on files.
      if (kind === "action" || kind === "question") continue;
      const hasLostWork = kind === "call" ? mayLackChanges || lacks.length > 0 : lacks.includes("commits");
      if (hasLostWork) approval.isWithdrawn = true;
    }
  }

  /** Closes the request of a call that has ended, and those of the sub-agent that it started. */
  close(position: string): void {
    for (const other of this.open.keys()) if (isBelow(other, position)) this.open.delete(other);
  }
}

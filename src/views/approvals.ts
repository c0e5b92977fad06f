// Words what a person was asked and has decided, in one line each, for the terminal and the report.

import { type ApprovalRequest, classifyRequest, type Decision } from "../core/approval.js";
import type { EventOf } from "../core/events.js";
import { unique } from "../util/json.js";
import { oneLine, shorten } from "../util/plain-text.js";
import { describeSubject } from "./calls.js";

const MAX_SUMMARY_LENGTH = 100;

/** Describes a request in one line, for a list of what was decided. */
export function summarizeRequest(stored: ApprovalRequest): string {
  const request = classifyRequest(stored);
  const fit = (text: string): string => shorten(oneLine(text), MAX_SUMMARY_LENGTH);
  if (request.kind === "question") return fit(request.question);
  if (request.kind === "call") return fit(`${request.tool} ${describeSubject(request.tool, request.args)}`);
  return fit(request.kind === "step" ? `step ${request.step}` : `action ${request.action}`);
}

export function describeDecision({ approved, answer, by, reason, unattended }: Decision): string {
  if (unattended) return "refused, with nobody to ask";
  const verb = answer !== undefined ? "answered" : approved ? "approved" : "denied";
  const said = answer || reason;
  return oneLine(`${verb} by ${by}${said ? `: ${said}` : ""}`);
}

/** Returns a text such as "2 approved by release-desk, 1 denied by root". */
export function summarizeDecisions(decisions: Decision[]): string {
  const texts = decisions.map((decision) => describeDecision({ ...decision, answer: decision.answer && "", reason: undefined }));
  return unique(texts)
    .map((text) => `${texts.filter((other) => other === text).length} ${text}`)
    .join(", ");
}

export function describeUserChange(event: EventOf<"model.selected" | "context.cleared" | "host.allowed">): string {
  if (event.type === "host.allowed") return `The user allowed the host ${event.host}.`;
  if (event.type === "model.selected") return `The user chose the model ${event.model}.`;
  return event.only ? "The refused message was removed from the context." : "The user cleared the context.";
}

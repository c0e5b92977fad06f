// Words actions for the terminal, the report and editors.
import type { ActionEnding, ActionResult } from "../core/action-state.js";
import { oneLine } from "../util/plain-text.js";

const STATUSES: Record<ActionResult["status"], string> = {
  proposed: "not sent",
  done: "sent",
  skipped: "skipped",
  denied: "denied",
  failed: "failed",
  unknown: "outcome unknown",
};

/** Says in one line what has become of an action. */
export function describeActionEnding({ status, url, error }: ActionEnding | ActionResult): string {
  const detail = url ?? error;
  return oneLine(`${STATUSES[status]}${detail ? `: ${detail}` : ""}`);
}

export const hasActionFailed = ({ status }: ActionEnding | ActionResult): boolean => status === "failed" || status === "unknown";

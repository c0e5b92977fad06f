// Words actions for the terminal, the report and editors.
import type { ActionEnding, ActionResult } from "../core/action-state.js";
import { oneLine } from "../util/plain-text.js";

const WORDS: Record<string, string> = { proposed: "not sent", done: "sent", unknown: "outcome unknown" };

/** Says in one line what has become of an action. */
export function describeActionEnding({ status, url, error }: ActionEnding | ActionResult): string {
  const detail = url ?? error;
  return oneLine(`${WORDS[status] ?? status}${detail ? `: ${detail}` : ""}`);
}

export const hasActionFailed = ({ status }: ActionEnding | ActionResult): boolean => status === "failed" || status === "unknown";

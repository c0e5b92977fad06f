import type { Outcome, RunResult } from "../../core/result.js";
import { plainText } from "../../util/plain-text.js";
import { count } from "../../util/words.js";
import { formatCost, formatUsage } from "../format.js";
import type { Paint } from "./paint.js";

export function formatUsageLine({ turns, usage, cost }: RunResult): string {
  // A workflow has no turns of its own, although its agents use tokens.
  const ownTurns = turns || !usage.output ? `${count(turns, "turn")} · ` : "";
  return `${ownTurns}${formatUsage(usage)} · ${formatCost(cost)}`;
}

/** An error whose first line is the cause, and the rest the fix. */
export function formatErrorLines(message: string, paint: Paint, label = paint.red("error:")): string[] {
  const [cause, ...fix] = plainText(message).split("\n");
  return [`${paint.bold(label)} ${cause}`, ...fix.map((line) => `  ${line}`)];
}

export function formatOutcomeError({ status, error }: Outcome, paint: Paint): string[] {
  return error ? formatErrorLines(error.message, paint, status === "failed" ? undefined : paint.yellow(`${status}:`)) : [];
}

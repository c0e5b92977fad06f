import type { Outcome, RunResult } from "../../core/result.js";
import { plainText } from "../../util/plain-text.js";
import { count } from "../../util/words.js";
import { formatCost, formatUsage } from "../format.js";
import type { Paint } from "./paint.js";

export function usageLine({ turns, usage, cost }: RunResult): string {
  return `${count(turns, "turn")} · ${formatUsage(usage)} · ${formatCost(cost)}`;
}

/** An error whose first line is the cause, and the rest the fix. */
export function errorLines(message: string, paint: Paint, label = paint.red("error:")): string[] {
  const [cause, ...fix] = plainText(message).split("\n");
  return [`${paint.bold(label)} ${cause}`, ...fix.map((line) => `  ${line}`)];
}

export function outcomeErrorLines({ status, error }: Outcome, paint: Paint): string[] {
  return error ? errorLines(error.message, paint, status === "failed" ? undefined : paint.yellow(`${status}:`)) : [];
}

import { addCost } from "../core/cost.js";
import type { TestResult } from "../testing/run-test.js";
import { formatDuration } from "../util/duration.js";
import { oneLine, plainText } from "../util/plain-text.js";
import { formatCost } from "./format.js";
import type { Paint } from "./terminal/paint.js";

const SOURCES = { scripted: "scripted replies", replayed: "recorded replies", recorded: "live, and recorded", live: "live" };

export function formatTestResult({ file, name, source, failures, ms, cost }: TestResult, paint: Paint): string[] {
  const details = failures.flatMap((failure) =>
    plainText(failure)
      .split("\n")
      .map((line, index) => (index ? `      ${line}` : `    ${paint.red(line)}`)),
  );
  const mark = failures.length ? paint.red("✘") : paint.green("✔");
  const facts = `(${SOURCES[source]}, ${formatDuration(ms)}${cost === undefined ? "" : `, ${formatCost(cost)}`})`;
  return [`${mark} ${paint.dim(`${oneLine(file)} ›`)} ${oneLine(name)} ${paint.dim(facts)}`, ...details];
}

export const hasPassed = ({ failures }: TestResult): boolean => failures.length === 0;

export function formatTestTotals(results: TestResult[]): string {
  const passed = results.filter(hasPassed).length;
  const costs = results.flatMap(({ cost }) => (cost === undefined ? [] : [cost]));
  return `${passed} passed, ${results.length - passed} failed${costs.length ? `, ${formatCost(costs.reduce(addCost))}` : ""}`;
}

export function buildTestJson(results: TestResult[]): object {
  return { ok: results.every(hasPassed), tests: results.map((result) => ({ ok: hasPassed(result), ...result })) };
}

// The text and Markdown forms of an evaluation, and the wording that the page shares with them.

import { type Comparison, type EvalReport, isRegression } from "../eval/report.js";
import type { Estimate } from "../eval/statistics.js";
import { formatDuration } from "../util/duration.js";
import { oneLine, shorten } from "../util/plain-text.js";
import { sum } from "../util/sum.js";
import { count, limitList } from "../util/words.js";
import { formatAmount } from "./format.js";
import { codeCell, formatMarkdownTable } from "./markdown-table.js";
import type { Paint } from "./terminal/paint.js";
import { table } from "./terminal/table.js";

const MAX_CASES_NAMED = 20;
const MAX_PROBLEMS_SHOWN = 20;
const MAX_PROBLEM_LENGTH = 300;

/** Makes a name or a message safe for one form. */
type Escape = (text: string) => string;

/** Uses three decimals if two would make a value look like exactly 0 or 1. */
export function formatScore(value: number | null | undefined): string {
  if (value === null || value === undefined) return "none";
  const isMisleading = Number.isInteger(Number(value.toFixed(2))) && !Number.isInteger(Number(value.toFixed(3)));
  return value.toFixed(isMisleading ? 3 : 2).replace(/^-(0\.0+)$/, "$1");
}

const formatChange = (value: number | null): string => formatScore(value).replace(/^(?=\d)(?!0\.00$)/, "+");

export const formatEstimate = ({ mean, low, high }: Estimate): string =>
  mean === null ? "none" : `${formatScore(mean)} (${formatScore(low)} to ${formatScore(high)})`;

export const formatDifference = ({ difference, low, high }: Comparison): string =>
  difference === null ? "none" : `${formatChange(difference)} (${formatChange(low)} to ${formatChange(high)})`;

export const describeSize = ({ cases, repeat }: EvalReport): string =>
  `${count(cases, "case")}, ${count(repeat, "attempt")} each`;

export function describeUnclear({ verdict, cases, detectable }: Comparison): string {
  if (verdict !== "unclear") return "";
  if (!cases) return "no case was finished by both arms";
  const size = detectable < 1 ? `a difference under about ${formatScore(detectable)}` : "any difference";
  return `${count(cases, "case")} could not show ${size}`;
}

/** Lists the reasons why the evaluation does not pass. */
export function listFailures({ pass, mustPass, arms, comparisons, missing }: EvalReport, safe: Escape): string[] {
  const unfinished = sum(arms.map((arm) => arm.unfinished));
  const describeMean = (score: string): string => {
    const mean = arms[0]?.scores[score]?.mean ?? null;
    return `${safe(score)} ${mean === null ? "has no mean" : `is ${Number(mean.toFixed(4))}`}`;
  };
  const describeCase = (failed: string[]): string => (failed.length ? `fails ${failed.map(safe).join(", ")}` : "is unfinished");
  return [
    ...pass.filter(({ ok }) => !ok).map(({ score, minimum }) => `${describeMean(score)}, and must be at least ${minimum}.`),
    ...mustPass.filter(({ ok }) => !ok).map((each) => `The case ${safe(each.case)} must pass, and ${describeCase(each.failed)}.`),
    ...comparisons.filter(isRegression).map(({ score }) => `${safe(score)} is worse than at the base.`),
    ...(unfinished ? [`${count(unfinished, "attempt is", "attempts are")} unfinished, and left out of the means.`] : []),
    ...(missing ? [`Stopped early, with ${count(missing, "attempt")} still to do.`] : []),
  ];
}

export function listProblems({ arms, repeat }: EvalReport, safe: Escape, maximum = MAX_PROBLEMS_SHOWN): string[] {
  const lines = arms.flatMap(({ name, problems }) =>
    problems.map((problem) => {
      const message = safe(shorten(oneLine(problem.message), MAX_PROBLEM_LENGTH));
      return `${safe(name)}, case ${safe(problem.case)}${repeat > 1 ? `, attempt ${problem.repeat}` : ""}: ${message}`;
    }),
  );
  return limitList(lines, maximum);
}

function listChangedCases(comparison: Comparison, safe: Escape): string[] {
  return (["worse", "better"] as const).flatMap((direction) => {
    const names = comparison[direction];
    const more = names.length > MAX_CASES_NAMED ? ` and ${names.length - MAX_CASES_NAMED} more` : "";
    const shown = names.slice(0, MAX_CASES_NAMED).map((name) => safe(shorten(name, 40)));
    return names.length ? [`${count(names.length, "case")} ${direction}: ${shown.join(", ")}${more}`] : [];
  });
}

export function buildArmRows({ arms, scores }: EvalReport, safe: Escape): string[][] {
  const rows = arms.map(({ name, scores: estimates, cost, judgeCost, ms, attempts }) => [
    safe(name),
    ...scores.map((score) => formatEstimate(estimates[score] as Estimate)),
    `${formatAmount(cost)}${judgeCost === 0 ? "" : ` (judges ${formatAmount(judgeCost)})`}`,
    attempts ? formatDuration(ms / attempts) : "none",
  ]);
  return [["Arm", ...scores.map(safe), "Cost", "Time per attempt"], ...rows];
}

export function formatEvalText(report: EvalReport, paint: Paint): string[] {
  const colours = { better: paint.green, worse: paint.red, unclear: paint.yellow };
  const [header = "", ...rows] = table(buildArmRows(report, oneLine));
  const comparisons = report.comparisons.flatMap((comparison) => {
    const { from, to, score, verdict } = comparison;
    const details = [describeUnclear(comparison) || [], listChangedCases(comparison, oneLine)].flat();
    return [
      `${oneLine(from)} → ${oneLine(to)}, ${oneLine(score)}: ${colours[verdict](verdict)}, ${formatDifference(comparison)}`,
      ...details.map((line) => `  ${paint.dim(line)}`),
    ];
  });
  const blocks = [
    [paint.dim(header), ...rows],
    comparisons,
    listProblems(report, oneLine).map((line) => `${paint.yellow("unfinished:")} ${line}`),
    listFailures(report, oneLine).map(paint.red),
  ];
  const mark = report.ok ? paint.green("✔") : paint.red("✘");
  return [
    `${mark} ${paint.bold(oneLine(report.file))} ${paint.dim(`${describeSize(report)}, 95% intervals`)}`,
    ...blocks.flatMap((lines) => (lines.length ? ["", ...lines.map((line) => `  ${line}`)] : [])),
  ];
}

const foldList = (title: string, items: string[]): string[] =>
  items.length ? [`<details><summary>${title}</summary>`, "", ...items.map((item) => `- ${item}`), "", "</details>"] : [];

export function formatEvalMarkdown(report: EvalReport): string[] {
  const { comparisons } = report;
  const nameArms = ({ from, to }: Comparison): string => `${codeCell(from)} → ${codeCell(to)}`;
  const rows = comparisons.map((each) => [
    nameArms(each),
    codeCell(each.score),
    formatDifference(each),
    each.verdict === "unclear" ? `unclear: ${describeUnclear(each)}` : `**${each.verdict}**`,
  ]);
  const changed = comparisons.flatMap((each) =>
    listChangedCases(each, codeCell).map((line) => `${nameArms(each)}, ${codeCell(each.score)}, ${line}`),
  );
  const blocks = [
    [`### ${report.ok ? "✔" : "✘"} ${codeCell(report.file)}`],
    [`${describeSize(report)}. The ranges are 95% intervals.`],
    listFailures(report, codeCell).map((line) => `- ${line}`),
    formatMarkdownTable(buildArmRows(report, codeCell)),
    rows.length ? formatMarkdownTable([["Comparison", "Score", "Difference", "Verdict"], ...rows]) : [],
    foldList("Changed cases", changed),
    foldList("Unfinished attempts", listProblems(report, codeCell)),
  ];
  return blocks.flatMap((lines) => (lines.length ? ["", ...lines] : [])).slice(1);
}

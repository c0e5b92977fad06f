// Turns attempts into means and comparisons, and decides whether the evaluation passes.
import type { Case } from "../config/suites/eval-cases.js";
import { addCost } from "../core/cost.js";
import { relativePath } from "../util/files.js";
import { sum } from "../util/sum.js";
import { BASE, CURRENT } from "./arms.js";
import type { Attempt } from "./attempt.js";
import { countAttempts, type Plan } from "./plan.js";
import { average, type Difference, type Estimate, estimateDifference, estimateMean, TOLERANCE } from "./statistics.js";

export interface ArmReport {
  name: string;
  /** What the agent's attempts cost, saved ones too, in USD. It is null if a price is unknown. */
  cost: number | null;
  judgeCost: number | null;
  attempts: number;
  /** The time of all the arm's attempts, added up. */
  ms: number;
  unfinished: number;
  /** The unfinished attempts. `run` is the id of a journal. */
  problems: { case: string; repeat: number; run: string; message: string }[];
  scores: Record<string, Estimate>;
}

export interface Comparison extends Difference {
  from: string;
  to: string;
  score: string;
  /** How many cases both arms finished. */
  cases: number;
  /** The cases that changed, the largest change first. */
  better: string[];
  worse: string[];
}

/** What `--format json` prints of one evaluation. */
interface EvalSummary {
  file: string;
  ok: boolean;
  cases: number;
  repeat: number;
  /** How many attempts were not made, or not scored, because the command stopped. */
  missing: number;
  arms: ArmReport[];
  comparisons: Comparison[];
  pass: { score: string; minimum: number; ok: boolean }[];
  /** The cases with `must_pass`. `failed` names the scores that an attempt of `current` got less than 1 for. */
  mustPass: { case: string; ok: boolean; failed: string[] }[];
}

export interface CaseReport extends Pick<Case, "name" | "data"> {
  /** Each arm has its attempts in order, and their mean for each score. There are no means if none is finished. */
  arms: { attempts: Attempt[]; means: Map<string, number> }[];
}

export interface EvalReport extends EvalSummary {
  scores: string[];
  caseReports: CaseReport[];
}

function buildCaseReports({ evaluation, arms, caseCount }: Plan, attempts: Attempt[]): CaseReport[] {
  const { redactor } = arms[0].runner.prepared;
  const reports = evaluation.cases.list.slice(0, caseCount).map(({ name, data }): CaseReport => {
    return { ...redactor.value({ name, data }), arms: arms.map(() => ({ attempts: [], means: new Map() })) };
  });
  for (const attempt of attempts.toSorted((a, b) => a.repeat - b.repeat))
    reports[attempt.index]?.arms[arms.indexOf(attempt.arm)]?.attempts.push(attempt);
  for (const { attempts, means } of reports.flatMap((report) => report.arms)) {
    for (const { name } of evaluation.scores) {
      const values = attempts.flatMap(({ scores }) => scores?.get(name) ?? []);
      if (values.length) means.set(name, average(values));
    }
  }
  return reports;
}

function summarizeArm(name: string, arm: number, cases: CaseReport[], scores: string[]): ArmReport {
  const attempts = cases.flatMap(({ arms }) => arms[arm]?.attempts ?? []);
  const problems = attempts.flatMap(({ index, repeat, runId, problem }) =>
    problem === undefined ? [] : [{ case: cases[index]?.name ?? "", repeat, run: runId, message: problem }],
  );
  const estimate = (score: string): Estimate => estimateMean(cases.flatMap(({ arms }) => arms[arm]?.means.get(score) ?? []));
  return {
    name,
    cost: attempts.map(({ cost }) => cost).reduce(addCost, 0),
    judgeCost: attempts.map(({ judgeCost }) => judgeCost).reduce(addCost, 0),
    attempts: attempts.length,
    ms: sum(attempts.map(({ ms }) => ms)),
    unfinished: problems.length,
    problems,
    scores: Object.fromEntries(scores.map((score) => [score, estimate(score)])),
  };
}

function compareArms(from: string, to: string, names: string[], cases: CaseReport[], scores: string[]): Comparison[] {
  return scores.map((score) => {
    const pairs = cases.flatMap(({ name, arms }) => {
      const [before, after] = [from, to].map((arm) => arms[names.indexOf(arm)]?.means.get(score));
      return before === undefined || after === undefined ? [] : [{ name, change: after - before }];
    });
    const changes = pairs.map(({ change }) => change);
    const largestFirst = pairs.toSorted((a, b) => Math.abs(b.change) - Math.abs(a.change));
    const listChanged = (sign: number): string[] =>
      largestFirst.flatMap(({ name, change }) => (change * sign > TOLERANCE ? name : []));
    const difference = estimateDifference(changes, scores.length);
    return { from, to, score, cases: pairs.length, ...difference, better: listChanged(1), worse: listChanged(-1) };
  });
}

function checkRequiredCases({ evaluation, repeat }: Plan, cases: CaseReport[], scores: string[]): EvalSummary["mustPass"] {
  return cases.flatMap(({ name, arms }, index) => {
    if (!evaluation.cases.list[index]?.mustPass) return [];
    const scored = arms[0]?.attempts.flatMap((attempt) => attempt.scores ?? []) ?? [];
    const failed = scores.filter((score) => scored.some((values) => values.get(score) !== 1));
    return [{ case: name, ok: scored.length === repeat && !failed.length, failed }];
  });
}

export const isRegression = ({ from, verdict }: Comparison): boolean => from === BASE && verdict === "worse";

export function buildReport(plan: Plan, attempts: Attempt[], cwd: string): EvalReport {
  const { evaluation, repeat } = plan;
  const scores = evaluation.scores.map(({ name }) => name);
  const names = plan.arms.map(({ name }) => name);
  const caseReports = buildCaseReports(plan, attempts);
  const arms = names.map((name, index) => summarizeArm(name, index, caseReports, scores));
  const comparisons = names.slice(1).flatMap((name) => {
    const [from, to] = name === BASE ? [BASE, CURRENT] : [CURRENT, name];
    return compareArms(from, to, names, caseReports, scores);
  });
  const pass = Object.entries(evaluation.pass).map(([score, minimum]) => {
    const mean = arms[0]?.scores[score]?.mean ?? null;
    return { score, minimum, ok: mean !== null && mean >= minimum - TOLERANCE };
  });
  const scored = attempts.filter((attempt) => attempt.scores).length;
  const missing = countAttempts(plan) - scored - sum(arms.map(({ unfinished }) => unfinished));
  const mustPass = checkRequiredCases(plan, caseReports, scores);
  const ok = scored === countAttempts(plan) && [...pass, ...mustPass].every((each) => each.ok) && !comparisons.some(isRegression);
  const file = relativePath(cwd, evaluation.file);
  return { file, ok, cases: plan.caseCount, repeat, missing, arms, comparisons, pass, mustPass, scores, caseReports };
}

export function buildEvalJson(reports: EvalReport[]): { ok: boolean; evals: EvalSummary[] } {
  const evals = reports.map(({ scores: _scores, caseReports: _cases, ...summary }) => summary);
  return { ok: reports.every(({ ok }) => ok), evals };
}

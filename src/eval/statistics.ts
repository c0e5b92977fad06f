// Means, intervals and verdicts over cases. docs/reference/evaluation-statistics.md explains the method and why it was chosen.

import { sum } from "../util/sum.js";

/** How often an interval may miss, and two equal agents may get a verdict. */
const ERROR_RATE = 0.05;
/** How many cases the worst possible value counts for. With 1, all-or-nothing scores get the Clopper-Pearson interval. */
const MEAN_PRIOR_WEIGHT = 1;
/** The worst difference, a whole point, is far from most real ones. At full weight it would hide small, steady changes. */
const DIFFERENCE_PRIOR_WEIGHT = 2 / 3;
/** Means that differ by less differ only by rounding. */
export const TOLERANCE = 1e-9;

/** Every field is null if there is no case. `stderr` needs at least two cases. */
export interface Estimate {
  mean: number | null;
  stderr: number | null;
  low: number | null;
  high: number | null;
}

export interface Difference extends Omit<Estimate, "mean"> {
  difference: number | null;
  verdict: "better" | "worse" | "unclear";
  /** The approximate size of the smallest difference that these cases could have shown. */
  detectable: number;
}

export const average = (values: number[]): number => sum(values) / values.length;
const sumSquares = (values: number[], center: number): number => sum(values.map((value) => (value - center) ** 2));

/**
 * A lower bound of the mean: a quantile of the Bayesian bootstrap of the values, to which the `worst` possible one is added
 * (Gaffke's bound). A beta distribution with the same mean and variance replaces the resampling.
 */
function findLowerBound(values: number[], worst: number, weight: number, tail: number): number {
  const range = values.reduce((max, value) => Math.max(max, value), worst) - worst;
  if (range < TOLERANCE) return worst;
  const scaled = values.map((value) => (value - worst) / range);
  const total = values.length + weight;
  const mean = sum(scaled) / total;
  const variance = (sumSquares(scaled, mean) + weight * mean ** 2) / total / (total + 1);
  const size = (mean * (1 - mean)) / variance - 1;
  return worst + range * findBetaQuantile(tail, mean * size, (1 - mean) * size);
}

/** The values must lie between `minimum` and 1. */
function estimate(values: number[], minimum: number, weight: number, errorRate: number): Estimate {
  const { length } = values;
  if (!length) return { mean: null, stderr: null, low: null, high: null };
  const mean = average(values);
  const negated = values.map((value) => -value);
  return {
    mean,
    stderr: length > 1 ? Math.sqrt(sumSquares(values, mean) / (length - 1) / length) : null,
    low: findLowerBound(values, minimum, weight, errorRate / 2),
    high: -findLowerBound(negated, -1, weight, errorRate / 2),
  };
}

/** `scores` has one value from 0 to 1 for each case. */
export const estimateMean = (scores: number[]): Estimate => estimate(scores, 0, MEAN_PRIOR_WEIGHT, ERROR_RATE);

/** `differences` has one value for each case. The `scoreCount` scores of a comparison share one error rate (Bonferroni). */
export function estimateDifference(differences: number[], scoreCount: number): Difference {
  const { mean, stderr, low, high } = estimate(differences, -1, DIFFERENCE_PRIOR_WEIGHT, ERROR_RATE / scoreCount);
  const figures = { difference: mean, stderr, low, high };
  if (mean === null || low === null || high === null) return { ...figures, verdict: "unclear", detectable: 1 };
  const verdict = low > 0 ? "better" : high < 0 ? "worse" : "unclear";
  return { ...figures, verdict, detectable: Math.min(1, Math.max(mean - low, high - mean)) };
}

// The rest of this file is as much of the beta distribution as the intervals need.

const BISECTIONS = 32;

/** Stirling's series, after the argument has been raised to where that is exact to 10 digits. */
function logGamma(x: number): number {
  if (x < 10) return logGamma(x + 1) - Math.log(x);
  return (x - 0.5) * Math.log(x) - x + Math.log(2 * Math.PI) / 2 + 1 / (12 * x) - 1 / (360 * x ** 3) + 1 / (1260 * x ** 5);
}

/** The hypergeometric series of the incomplete beta function. Below the mean, each term is smaller than the one before. */
function sumSeries(x: number, a: number, b: number): number {
  let total = 0;
  for (let n = 0, term = 1; term > total * 1e-13; n++) {
    total += term;
    term *= (x * (a + b + n)) / (a + 1 + n);
  }
  return total;
}

/** The value that Beta(a, b) stays below with this probability. */
function findBetaQuantile(probability: number, a: number, b: number): number {
  const logBeta = logGamma(a) + logGamma(b) - logGamma(a + b);
  function cumulate(x: number): number {
    const factor = Math.exp(a * Math.log(x) + b * Math.log1p(-x) - logBeta);
    return x < (a + 1) / (a + b + 2) ? (factor / a) * sumSeries(x, a, b) : 1 - (factor / b) * sumSeries(1 - x, b, a);
  }
  let [low, high] = [0, 1];
  for (let step = 0; step < BISECTIONS; step++) {
    const middle = (low + high) / 2;
    if (cumulate(middle) < probability) low = middle;
    else high = middle;
  }
  return (low + high) / 2;
}

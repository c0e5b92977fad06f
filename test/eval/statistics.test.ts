import { describe, expect, test } from "vitest";
import { average, estimateDifference, estimateMean } from "../../src/eval/statistics.js";

const TRIALS = 2000;

function createRandom(seed) {
  return () => {
    seed = (seed + 0x6d2b79f5) | 0;
    let mixed = Math.imul(seed ^ (seed >>> 15), seed | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
}

const times = (length, make) => Array.from({ length }, make);
const measureShare = (holds) => times(TRIALS, holds).filter(Boolean).length / TRIALS;
const passOrFail = (chance, random) => Number(random() < chance);

/** `drawCase` gives a case's difficulty, and `attempt` one score on it. */
const AGENTS = {
  "right half the time": { mean: 0.5, drawCase: () => 0.5, attempt: passOrFail },
  "right nine times in ten": { mean: 0.9, drawCase: () => 0.9, attempt: passOrFail },
  "on cases of unequal difficulty": { mean: 0.75, drawCase: (random) => 1 - random() ** 3, attempt: passOrFail },
  "graded high, with rare zeros": {
    mean: 0.85 * 0.9,
    drawCase: (random) => (random() < 0.15 ? 0 : 1),
    attempt: (level, random) => level * (0.8 + 0.2 * random()),
  },
};

describe.each(Object.entries(AGENTS))("an agent that is %s", (_name, { mean, drawCase, attempt }) => {
  test.each([5, 20, 100].flatMap((cases) => [1, 5].map((repeat) => [cases, repeat])))("%i cases, %i repeats", (cases, repeat) => {
    const random = createRandom(cases + repeat);
    const score = (level) => average(times(repeat, () => attempt(level, random)));
    const covered = measureShare(() => {
      const { low, high } = estimateMean(times(cases, () => score(drawCase(random))));
      return low <= mean && mean <= high;
    });
    const verdicts = measureShare(() => {
      const differences = times(cases, () => drawCase(random)).map((level) => score(level) - score(level));
      return estimateDifference(differences, 1).verdict !== "unclear";
    });
    expect(covered).toBeGreaterThanOrEqual(0.93);
    expect(verdicts).toBeLessThanOrEqual(0.06);
  });
});

const drawChange = (cases, from, to, random) => times(cases, () => passOrFail(to, random) - passOrFail(from, random));

test("a drop from 0.9 to 0.7 over 100 cases is found", () => {
  const random = createRandom(1);
  const found = measureShare(() => estimateDifference(drawChange(100, 0.9, 0.7, random), 1).verdict === "worse");
  expect(found).toBeGreaterThanOrEqual(0.9);
});

test.each([
  [5, 1, 0.55],
  [5, 0.9, 0.7],
  [20, 1, 0.86],
  [100, 0.9, 0.7],
])("with %i cases, the interval of a change from %f to %f holds it", (cases, from, to) => {
  const random = createRandom(2);
  const covered = measureShare(() => {
    const { low, high } = estimateDifference(drawChange(cases, from, to, random), 1);
    return low <= to - from && to - from <= high;
  });
  expect(covered).toBeGreaterThanOrEqual(0.93);
});

test("equal agents rarely get a verdict on any of four scores", () => {
  const random = createRandom(3);
  const hasVerdict = () => estimateDifference(drawChange(50, 0.5, 0.5, random), 4).verdict !== "unclear";
  expect(measureShare(() => times(4, hasVerdict).includes(true))).toBeLessThanOrEqual(0.06);
});

test("all-or-nothing scores get the Clopper-Pearson interval", () => {
  const { mean, stderr, low, high } = estimateMean(times(20, (_, index) => Number(index < 15)));
  expect([mean, stderr, low, high].map((value) => value.toFixed(4))).toEqual(["0.7500", "0.0993", "0.5090", "0.9134"]);
  expect(estimateMean([1, 1, 1, 1, 1])).toEqual({ mean: 1, stderr: 0, low: expect.closeTo(0.025 ** (1 / 5), 6), high: 1 });
});

test("an interval holds its mean and is never of zero width", () => {
  for (const cases of [1, 2, 5, 10_000]) {
    for (const value of [0, 1e-12, 0.3, 1]) {
      const { mean, low, high } = estimateMean(times(cases, () => value));
      expect([low >= 0, low <= mean, mean <= high, high <= 1, low < high]).toEqual([true, true, true, true, true]);
    }
  }
});

test("a steady change in graded scores gets a verdict, and no change says what could have shown", () => {
  expect(
    estimateDifference(
      times(20, () => 0.2),
      1,
    ).verdict,
  ).toBe("better");
  expect(
    estimateDifference(
      times(20, () => 0),
      1,
    ),
  ).toMatchObject({ verdict: "unclear", detectable: expect.closeTo(0.14, 2) });
  expect(estimateDifference([], 1)).toMatchObject({ verdict: "unclear", difference: null });
});

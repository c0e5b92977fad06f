import { expect, test } from "vitest";
import { createPaint } from "../../src/views/terminal/paint.js";
import { formatProgress } from "../../src/views/terminal/progress.js";

const paint = createPaint(false, {});

test("the time left is estimated from the rows of this invocation only", () => {
  const counts = { total: 100, doneBefore: 40, done: 48, failed: 2, cost: 1.5 };
  expect(formatProgress(counts, 5000, paint)).toBe("██████████░░░░░░░░░░ 48/100 done · 2 failed · $1.50 · 25s left");
  expect(formatProgress({ ...counts, done: 40, failed: 0, cost: null }, 5000, paint)).toMatch(/ 40\/100 done · cost unknown$/);
});

import { expect, onTestFinished, test, vi } from "vitest";
import { stderr, warnOnce } from "../../src/cli/console.js";
import { plainText } from "../../src/util/plain-text.js";

test("a warning is printed once, and the last of too many says that no more will follow", () => {
  const printed = [];
  const spy = vi.spyOn(stderr.surface, "print").mockImplementation((lines) => void printed.push(...lines.map(plainText)));
  onTestFinished(() => spy.mockRestore());
  for (let n = 0; n < 200; n++) warnOnce(`Number ${n >> 1}.`);
  expect(printed).toHaveLength(51);
  expect(printed.slice(-2)).toEqual(["warning: Number 49.", "warning: Further warnings are not shown."]);
});

import { getEventListeners } from "node:events";
import { setImmediate as tick } from "node:timers/promises";
import { expect, test } from "vitest";
import { inParallel, pause, unlessAborted } from "../../src/util/async.js";

test("after a failure no more work starts, and what is under way is waited for", async () => {
  const finished = [];
  const work = async (item) => {
    if (item === 1) throw new Error("the first failed");
    await tick();
    finished.push(item);
  };
  await expect(inParallel([1, 2, 3, 4], 2, work)).rejects.toThrow("the first failed");
  expect(finished).toEqual([2]);
});

test("an abort ends a wait, also one that came before it", async () => {
  const signal = AbortSignal.abort(new Error("stopped"));
  await pause(3_600_000, signal);
  await expect(unlessAborted(new Promise(() => {}), signal)).rejects.toThrow("stopped");
});

test("waits that have ended leave no listener", async () => {
  const { signal } = new AbortController();
  await Promise.all([pause(1, signal), unlessAborted(Promise.resolve(), signal)]);
  expect(getEventListeners(signal, "abort")).toEqual([]);
});

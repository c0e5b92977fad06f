import { expect, test } from "vitest";
import { TestHarness } from "../support/in-process.js";

test("lists runs newest first, whatever state they are in", async () => {
  const harness = new TestHarness(["Done.", { error: "auth" }, "Done.", "Done."]);
  expect((await harness.odd(["runs", "--format", "json"])).json()).toEqual([]);
  const { id } = await harness.runTask({ task: "First\n\u001b[2Jtask" });
  await harness.runTask();
  await harness.runTask();
  harness.write({ [harness.journal()]: harness.lines().slice(0, -2).join(""), "state/runs/0-damaged.jsonl": "{}\n" });
  const live = await harness.open({ task: "Do it." });
  await live.send();

  const runs = (await harness.odd(["runs", "--format", "json"])).json();
  const { stdout } = await harness.odd(["runs"]);
  await live.close();
  expect(runs.map(({ status }) => status)).toEqual(["running", "interrupted", "failed", "done", "unreadable"]);
  expect(runs[3]).toMatchObject({ id, agent: "agent", turns: 1, cost: null });
  expect(runs[4].problem).toContain("line 1");
  expect(stdout.trimEnd().split("\n")).toHaveLength(6);
  expect(stdout).not.toContain("\u001b");
});

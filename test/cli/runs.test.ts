import { expect, test } from "vitest";
import { Rig } from "../support/in-process.js";

test("lists runs newest first, whatever state they are in", async () => {
  const rig = new Rig(["Done.", { error: "auth" }, "Done.", "Done."]);
  expect((await rig.odd(["runs", "--format", "json"])).json()).toEqual([]);
  const { id } = await rig.go({ task: "First\n\u001b[2Jtask" });
  await rig.go();
  await rig.go();
  rig.write({ [rig.journal()]: rig.lines().slice(0, -2).join(""), "state/runs/0-damaged.jsonl": "{}\n" });
  const live = await rig.open({ task: "Do it." });
  await live.send();

  const runs = (await rig.odd(["runs", "--format", "json"])).json();
  const { stdout } = await rig.odd(["runs"]);
  await live.close();
  expect(runs.map(({ status }) => status)).toEqual(["running", "interrupted", "failed", "done", "unreadable"]);
  expect(runs[3]).toMatchObject({ id, agent: "agent", turns: 1, cost: null });
  expect(runs[4].problem).toContain("line 1");
  expect(stdout.trimEnd().split("\n")).toHaveLength(6);
  expect(stdout).not.toContain("\u001b");
});

import fs from "node:fs";
import { expect, test } from "vitest";
import { TestHarness } from "../support/in-process.js";
import { call } from "../support/model.js";

test("hooks and checks keep their folder when a link on the way to it is replaced during the run", async () => {
  const run = 'echo "$ODD_FILE_DIR"; exit 1';
  const base = JSON.stringify({ partial: true, hooks: { before_tool: [{ run }] }, checks: [run] });
  const harness = new TestHarness([], { extends: "./link/base.yaml", tools: ["list"], limits: { attempts: 1 } });
  harness.write({ "agents/first/base.yaml": base, "agents/second/base.yaml": base });
  fs.symlinkSync("first", harness.path("agents/link"));
  harness.script = ({ results }) => {
    if (results.length) return "Done.";
    fs.unlinkSync(harness.path("agents/link"));
    fs.symlinkSync("second", harness.path("agents/link"));
    return call("list");
  };
  const { error } = await harness.runTask();
  for (const said of [harness.requests[1].results[0].error, error.message]) expect(said).toContain(harness.path("agents/first"));
});

import { setTimeout } from "node:timers/promises";
import { expect, test } from "vitest";
import { CheckpointRecorder } from "../../src/workspace/checkpoints/recorder.js";
import { Project } from "../support/project.js";

test("in a large root, what the person edits between a call's checkpoint and its start is not the agent's", async () => {
  const project = new Project({ "root/mine": "old\n" });
  project.sh("mkdir $(seq 3100)", "root");
  const recorder = new CheckpointRecorder(project.path("root"), project.path("run"), project.env());
  const { signal } = new AbortController();
  await recorder.prepare(1, { hide: [], alwaysHidden: [], write: [] }, "command", signal);
  await setTimeout(200);
  project.write({ "root/mine": "new\n" });
  await recorder.begin("command", signal);
  project.write({ "root/made": "by the command\n" });
  await recorder.end("command");
  expect((await recorder.listChanges()).map(({ name }) => name)).toEqual(["made"]);
  await recorder.finish();
});

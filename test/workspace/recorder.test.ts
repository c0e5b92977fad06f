import fs from "node:fs";
import { setTimeout } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { CheckpointRecorder } from "../../src/workspace/checkpoints/recorder.js";
import { Project } from "../support/project.js";

const SCOPE = { hide: [], alwaysHidden: [], write: [] };

test("in a large root, what the person edits between a call's checkpoint and its start is not the agent's", async () => {
  const project = new Project({ "root/mine": "old\n" });
  project.sh("mkdir $(seq 3100)", "root");
  const recorder = new CheckpointRecorder(project.path("root"), project.path("run"), project.env());
  const { signal } = new AbortController();
  await recorder.prepare(1, SCOPE, "command", signal);
  await setTimeout(500);
  project.write({ "root/mine": "new\n" });
  await recorder.begin("command", signal);
  project.write({ "root/made": "by the command\n" });
  await recorder.end("command");
  expect((await recorder.listChanges()).map(({ name }) => name)).toEqual(["made"]);
  await recorder.finish();
});

test("the hash of a root is the same in another copy of it, also with a file that cannot be read", async () => {
  const project = new Project({ "one/a": "a\n", "one/closed": "x", "two/a": "a\n", "two/closed": "x" });
  // The tests may run as root, who can read any file.
  const open = fs.openSync;
  const opening = vi.spyOn(fs, "openSync").mockImplementation((file, ...rest) => {
    if (String(file).endsWith("/closed")) throw Object.assign(new Error("denied"), { code: "EACCES" });
    return open(file, ...rest);
  });
  onTestFinished(() => opening.mockRestore());
  const hash = (root) =>
    new CheckpointRecorder(project.path(root), project.path("run"), project.env()).hashRoot(SCOPE, new AbortController().signal);
  expect(await hash("two")).toBe(await hash("one"));
  project.write({ "two/a": "b\n" });
  expect(await hash("two")).not.toBe(await hash("one"));
});

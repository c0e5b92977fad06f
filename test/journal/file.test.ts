import fs from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { FileJournal } from "../../src/journal/file.js";
import { RunStore } from "../../src/journal/store.js";
import { Project } from "../support/project.js";

async function openJournal() {
  const project = new Project();
  const store = new RunStore(project.env(), project.folder, project.folder);
  store.prepare();
  const journal = new FileJournal(store.journalPath("run"), store.createLock("run"));
  const handle = await fs.promises.open(project.folder);
  const sync = vi.spyOn(Object.getPrototypeOf(handle), "sync");
  await handle.close();
  onTestFinished(() => {
    sync.mockRestore();
    journal.close();
  });
  return { journal, sync };
}

test.each([
  [{ type: "action.started" }, true],
  [{ type: "run.ended", result: { status: "waiting" } }, true],
  [{ type: "run.ended", result: { status: "done" } }, false],
  [{ type: "tool.started" }, false],
])("whether the disk must have %j before the run goes on is %s", async (event, isSynced) => {
  const { journal, sync } = await openJournal();
  await journal.append(event);
  expect(sync.mock.settledResults.map(({ type }) => type)).toEqual(isSynced ? ["fulfilled", "fulfilled"] : []);
});

test("a failed sync stops the run, unless the file system cannot sync at all", async () => {
  const { journal, sync } = await openJournal();
  sync.mockRejectedValue(Object.assign(new Error("not supported"), { code: "EINVAL" }));
  await journal.append({ type: "action.started" });
  sync.mockRejectedValue(Object.assign(new Error("no space"), { code: "ENOSPC" }));
  await expect(journal.append({ type: "action.started" })).rejects.toThrow("the disk is full");
  expect(() => journal.append({ type: "warning" })).toThrow("the disk is full");
});

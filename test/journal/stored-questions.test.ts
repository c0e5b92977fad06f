import fs from "node:fs";
import { expect, onTestFinished, test, vi } from "vitest";
import { JournalReader } from "../../src/journal/read.js";
import { listRuns } from "../../src/journal/run-index.js";
import { RunStore } from "../../src/journal/store.js";
import { summarizeJournal } from "../../src/journal/summary.js";
import { Project } from "../support/project.js";

// One run has an answer to its first question, and waits for the second. The only question of the other run has expired.
const read = (name) => fs.readFileSync(new URL(`../fixtures/stored/${name}`, import.meta.url), "utf8");
const [WAITING, EXPIRED] = ["run.jsonl", "expired.jsonl"].map((name) => read(`question-v3/${name}`));
const getId = (journal) => JSON.parse(journal.split("\n")[0]).id;

function openStored(journal) {
  const project = new Project(
    Object.fromEntries(["agent.yaml", "expiring.yaml"].map((name) => [`agents/${name}`, read(`question-v3/${name}`)])),
  );
  project.write({ [`state/runs/${getId(journal)}.jsonl`]: journal.replaceAll('"/project', `"${project.folder}`) });
  return (text) => project.odd(["answer", getId(journal), text, "--format", "json"]);
}

test("a stored run keeps its earlier answer and its choices, and takes the next answer", async () => {
  const answer = openStored(WAITING);
  expect((await answer("nightly")).code).toBe(2);
  expect((await answer("beta")).json()).toMatchObject({ status: "done", text: "Aurora goes to beta" });
});

test.each([
  ["has recorded that", EXPIRED],
  ["still waits", EXPIRED.slice(0, EXPIRED.lastIndexOf('{"type":"run.started"'))],
])("a stored question that has expired cannot be answered if the run %s", async (_, journal) => {
  const { status, error } = (await openStored(journal)("Aurora")).json();
  expect([status, error.kind]).toEqual(["failed", "expired"]);
});

test("a stored index gives the summaries of its journals, without reading them", () => {
  const project = new Project({ "state/runs/.index/20261230.tsv": read("run-index-v1/20261230.tsv") });
  const store = new RunStore(project.env(), project.folder, project.folder);
  for (const journal of [WAITING, EXPIRED]) {
    fs.writeFileSync(store.journalPath(getId(journal)), journal);
    fs.utimesSync(store.journalPath(getId(journal)), 1_800_000_000, 1_800_000_000);
  }
  const summaries = store.ids().map((id) => summarizeJournal(store, id));
  const reading = vi.spyOn(JournalReader.prototype, "read");
  onTestFinished(() => reading.mockRestore());
  expect([[...listRuns(store)], reading.mock.calls]).toEqual([summaries, []]);
});

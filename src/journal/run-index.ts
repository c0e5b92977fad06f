// The index of summaries, which spares a list the reading of finished journals. It is only a cache. Each entry names the
// size and time of the journal that it was made from, and counts only while the journal still has them. So it needs no lock:
// whichever process writes last, and whatever changes a journal, no reader gets a wrong summary.
import fs from "node:fs";
import path from "node:path";
import { orUndefined } from "../util/errors.js";
import { tryReadText, tryStat, writeAtomically } from "../util/files.js";
import { parseJson } from "../util/json.js";
import type { RunStore } from "./store.js";
import { type RunSummary, summarizeJournal } from "./summary.js";

const INDEX_VERSION = 1;
/** A longer summary gets a file of its own, so that a few long tasks do not slow down every list. */
const MAX_INLINE_LENGTH = 4096;

export interface RunQuery {
  /** The runs to look at, in the order of `store.ids()`. The default is all. */
  ids?: string[];
  /** Keeps the runs with an event since then, in milliseconds since 1970. */
  since?: number;
  status?: RunSummary["status"];
}

/** The index lies among the journals, where it is hidden from agents as they are. */
const locate = (store: RunStore, name: string): string => path.join(store.runsFolder, ".index", name);
const getPageName = (id: string): string => `${id.slice(0, 8)}.tsv`;
const readText = (file: string): string => tryReadText(file) ?? "";

/** A list is just as right without the index, so a folder that cannot be written is no error. */
function writeText(file: string, text: string): void {
  orUndefined(() => {
    fs.mkdirSync(path.dirname(file), { recursive: true, mode: 0o700 });
    writeAtomically(file, text);
  });
}

/** The entries of the runs that started on one day. Each is a line of the id, a tab, and the entry's JSON unless that is long. */
class IndexPage {
  readonly #entries = new Map<string, string>();
  #hasChanged = false;

  constructor(
    private readonly store: RunStore,
    readonly name: string,
  ) {
    const lines = readText(locate(store, name)).matchAll(/([^\t\n]+)\t([^\n]*)\n/g);
    for (const [, id = "", json = ""] of lines) this.#entries.set(id, json);
  }

  find(id: string, stamp: string): RunSummary | undefined {
    const json = this.#entries.get(id) || readText(locate(this.store, `${id}.json`));
    const entry = parseJson(json) as { stamp: string; summary: RunSummary } | undefined;
    // A waiting run fails with no change to its journal when a request expires.
    return entry?.stamp !== stamp || Date.parse(entry.summary.expiresAt ?? "") < Date.now() ? undefined : entry.summary;
  }

  add(summary: RunSummary, stamp: string): void {
    const json = JSON.stringify({ stamp, summary });
    const isLong = json.length > MAX_INLINE_LENGTH;
    if (isLong) writeText(locate(this.store, `${summary.id}.json`), json);
    this.#entries.set(summary.id, isLong ? "" : json);
    this.#hasChanged = true;
  }

  save(): void {
    if (this.#hasChanged)
      writeText(locate(this.store, this.name), [...this.#entries].map((entry) => `${entry.join("\t")}\n`).join(""));
  }
}

/** Yields the summaries of the runs that match, newest first. It works only as far as the caller reads. */
export function* listRuns(store: RunStore, { ids = store.ids(), since, status }: RunQuery = {}): Generator<RunSummary> {
  const locked = store.listLocked();
  let page: IndexPage | undefined;
  try {
    for (const id of ids) {
      const stats = tryStat(store.journalPath(id));
      if (stats && since !== undefined && stats.mtimeMs < since) continue;
      if (page?.name !== getPageName(id)) {
        page?.save();
        page = new IndexPage(store, getPageName(id));
      }
      const stamp = `${INDEX_VERSION} ${stats?.size} ${stats?.mtimeMs}`;
      const known = page.find(id, stamp);
      // The lock is checked first: a run that ended just after the read would otherwise seem to have been killed.
      const isRunning = (locked.has(id) || !known) && store.isRunning(id);
      const stored = known ?? summarizeJournal(store, id);
      // A journal may be unreadable only for now, or only to this odd.
      const isReadable = stored.status !== "unreadable";
      if (isReadable && !isRunning && !known) page.add(stored, stamp);
      const summary: RunSummary = isReadable && isRunning ? { ...stored, status: "running", error: null } : stored;
      // A copied journal has a new modification time, but its events keep theirs.
      const isRecent = since === undefined || summary.updatedAt === null || Date.parse(summary.updatedAt) >= since;
      if (isRecent && (status ?? summary.status) === summary.status) yield summary;
    }
  } finally {
    page?.save();
  }
}

/** Removes what the index holds of a run. The other runs of its day are summarized again by the next list. */
export function forgetRun(store: RunStore, id: string): void {
  for (const name of [getPageName(id), `${id}.json`]) fs.rmSync(locate(store, name), { force: true });
}

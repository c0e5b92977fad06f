// What a server has promised to do and no journal holds yet. It is on disk before the client gets its answer.

import fs from "node:fs";
import path from "node:path";
import type { EventOf, RunSettings } from "../../core/events.js";
import type { RunStore } from "../../journal/store.js";
import { StoredRun } from "../../journal/stored-run.js";
import { orUndefined, UserError } from "../../util/errors.js";
import { readFolderNames, tryReadText, tryStat, writeAtomically } from "../../util/files.js";
import { sha256 } from "../../util/hash.js";
import { isObject, type JsonObject, parseJson } from "../../util/json.js";
import { createLock, LockedError, type ProcessLock } from "../../util/process-lock.js";

const VERSION = 1;

export type Answer = Omit<EventOf<"approval.decided">, "thread" | "at">;

export interface AcceptedWork {
  id: string;
  /** When it was accepted, in milliseconds since 1970. */
  at: number;
  /** It is missing if the work continues a run that has a journal. */
  start?: { file: string; task?: string; inputs: JsonObject; tags?: RunSettings["tags"]; patch: boolean };
  answers: Answer[];
  /** `sentAfter` is the journal's length when a session got the message. After a crash, it tells whether that was recorded. */
  messages: { text: string; sentAfter?: number }[];
  isCancelled?: true;
}

function isWellFormed({ at, start, answers, messages }: JsonObject): boolean {
  const hasText = (value: unknown, key: string): boolean => isObject(value) && typeof value[key] === "string";
  const isListWith = (list: unknown, key: string): boolean => Array.isArray(list) && list.every((item) => hasText(item, key));
  const hasTime = typeof at === "number" && !Number.isNaN(new Date(at).getTime());
  const hasStart = start === undefined || hasText(start, "file");
  return hasTime && hasStart && isListWith(answers, "requestId") && isListWith(messages, "text");
}

/** Each run has a folder here, with its work and its uploaded files, until it stops. */
export class AcceptedWorkStore {
  readonly #workFolder: string;
  readonly #keysFolder: string;
  /** The work of these runs is parked in their own folders, where no server takes it up, and `odd prune` removes it. */
  readonly #parked: Set<string>;

  constructor(private readonly store: RunStore) {
    this.#workFolder = path.join(store.acceptedFolder, "work");
    this.#keysFolder = path.join(store.acceptedFolder, "keys");
    for (const folder of [this.#workFolder, this.#keysFolder]) fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
    this.#parked = new Set(readFolderNames(store.workspacesFolder).filter((id) => fs.existsSync(store.waitingWorkFile(id))));
  }

  ids(): string[] {
    return readFolderNames(this.#workFolder);
  }

  getFolder(id: string): string {
    return path.join(this.#workFolder, id);
  }

  /** Servers may share a store. Only the one that holds this lock changes a run's work. */
  lock(id: string): ProcessLock {
    const held = createLock(this.store.locksFolder, `accepted-${id}`);
    const [holder] = held.listOtherHolders();
    if (!holder) return held;
    held.release();
    throw new LockedError(holder, `Another server, process ${holder.pid}, has work for run ${id}.`, "Wait for that to end.");
  }

  /** Returns undefined if no work was saved for the run. */
  read(id: string): AcceptedWork | undefined {
    const file = fs.existsSync(this.#getFile(id)) ? this.#getFile(id) : this.store.waitingWorkFile(id);
    const text = tryReadText(file);
    if (text === undefined) return undefined;
    const { version, ...work } = { ...(parseJson(text) as JsonObject) };
    if (Number(version) > VERSION)
      throw new UserError(`${file} has version ${version}, and this odd reads up to ${VERSION}.`, "Please upgrade odd.");
    if (version === VERSION && isWellFormed(work)) return { ...(work as unknown as AcceptedWork), id };
    throw new UserError(`${file} is damaged, so its run is not continued.`, "Repair the file, or remove its folder.");
  }

  save(work: AcceptedWork, file = this.#getFile(work.id)): void {
    fs.mkdirSync(path.dirname(file), { recursive: true, mode: 0o700 });
    writeAtomically(file, JSON.stringify({ version: VERSION, ...work }), { mode: 0o600 });
  }

  /** Removes the work of a run that has stopped. A journal does not keep secret inputs, so those of a waiting run are parked. */
  finish({ id, start, ...work }: AcceptedWork): void {
    const run = start && StoredRun.readIfStarted(this.store, id);
    const secrets = run?.result.status === "waiting" ? run.latestStart.redactedInputs : undefined;
    if (start && secrets) {
      const inputs = Object.fromEntries(secrets.map((name) => [name, start.inputs[name]]));
      this.save({ ...work, id, start: { ...start, task: undefined, inputs } }, this.store.waitingWorkFile(id));
      this.#parked.add(id);
    } else fs.rmSync(this.store.waitingWorkFile(id), { force: true });
    this.remove(id);
  }

  /** Removes the run's folder, but not what is parked. */
  remove(id: string): void {
    fs.rmSync(this.getFolder(id), { recursive: true, force: true });
  }

  /** Removes the parked work of the runs that have ended without this server, as when a request has expired. */
  removeStaleSecrets(): void {
    for (const id of this.#parked) {
      const status = orUndefined(() => StoredRun.read(this.store, id).status);
      if (!status || status === "waiting" || status === "running") continue;
      orUndefined(() => fs.unlinkSync(this.store.waitingWorkFile(id)));
      this.#parked.delete(id);
    }
  }

  /** Finds the run that an agent was given with this idempotency key. */
  findByKey(agentFile: string, key: string): string | undefined {
    return this.#readKey(this.#getKeyFile(agentFile, key));
  }

  /** Call this before `save`. A key without a run counts for nothing, while a run without its key would be started twice. */
  saveKey(agentFile: string, key: string, id: string): void {
    writeAtomically(this.#getKeyFile(agentFile, key), JSON.stringify({ version: VERSION, id }));
  }

  /** Removes the keys of the runs that were pruned. */
  removeStaleKeys(): void {
    for (const name of fs.readdirSync(this.#keysFolder)) {
      const file = path.join(this.#keysFolder, name);
      // A new key may be that of a run which another server is just saving.
      const isOld = Date.now() - (tryStat(file)?.mtimeMs ?? Date.now()) > 60_000;
      if (isOld && !this.#readKey(file)) fs.rmSync(file, { force: true });
    }
  }

  #readKey(file: string): string | undefined {
    const id = orUndefined(() => String(JSON.parse(fs.readFileSync(file, "utf8")).id));
    return id && (fs.existsSync(this.#getFile(id)) || this.store.has(id)) ? id : undefined;
  }

  #getFile(id: string): string {
    return path.join(this.getFolder(id), "work.json");
  }

  #getKeyFile(agentFile: string, key: string): string {
    return path.join(this.#keysFolder, sha256(JSON.stringify([agentFile, key])));
  }
}

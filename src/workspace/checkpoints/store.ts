import fs from "node:fs";
import path from "node:path";
import { removeFolder } from "../../sandbox/files/file-system.js";
import { orUndefined, UserError } from "../../util/errors.js";
import { readFolderNames, tryReadText, writeAtomically } from "../../util/files.js";
import { sha256 } from "../../util/hash.js";
import { isObject, parseJson } from "../../util/json.js";
import type { FileStamp } from "../file-stamp.js";
import type { Pacer } from "../pacer.js";
import type { IgnoreFile, Scope } from "./coverage.js";
import { hashContent, isUnread } from "./file-content.js";
import type { FileChange, FileState } from "./file-state.js";

const VERSION = 2;

type Numbered<Fields> = { number: number; message: number } & Fields;
/** A checkpoint is one stretch of work on a message. A message that was stopped and resumed has several. */
export type Checkpoint = Header | Finished | Numbered<{ status: "skipped"; reason: string }>;
export type Header = Numbered<{ status: "open"; scope: Scope; startedAt: number; log?: LogRecord[] }>;
/**
 * The changes of an `undone` checkpoint are those that the undo made, so a redo is an undo of them. While an undo or a redo is
 * under way, `replaces` names the checkpoints that this one was made from.
 */
export type Finished = Numbered<{ status: "closed" | "undone"; changes: FileChange[]; replaces?: number[] }>;

/** A line in the log of an open checkpoint. After a crash, the lines give the last known state of the root. */
export interface LogRecord {
  files?: { name: string; state?: FileState; stamp?: FileStamp; inode?: number }[];
  changes?: FileChange[];
  ignoreFiles?: IgnoreFile[];
  /** What the calls that run from here on may change: any file, or the named ones. */
  running?: "command" | string[];
}

/** Version 1 kept the first state of the root in the open checkpoint itself, and had no log. */
type Version1Baseline = Pick<Header, "scope" | "startedAt"> & {
  ignoreFiles: IgnoreFile[];
  files: [name: string, state: FileState][];
  inodes: number[];
};

function migrate({ baseline, ...checkpoint }: Checkpoint & { baseline?: Version1Baseline }): Checkpoint {
  if (!baseline) return checkpoint;
  const { scope, startedAt, ignoreFiles, inodes } = baseline;
  const files = baseline.files.map(([name, state], index) => ({ name, state, inode: inodes[index] }));
  return { ...checkpoint, status: "open", scope, startedAt, log: [{ files, ignoreFiles, running: "command" }] };
}

/** Whether a name stays inside the root and out of `.git`. */
const isCoverable = (name: string): boolean => name.split("/").every((part) => !["", ".", "..", ".git"].includes(part));
const isState = (state: FileState | undefined): boolean =>
  !state || /^([0-9a-f]*|unread:[\d:.]+|git:[0-9a-f]+:\d+)$/.test(state.content);
const isChange = ({ name, before, after }: FileChange): boolean => isCoverable(name) && isState(before) && isState(after);
const isRecord = ({ files = [], changes = [], running = [] }: LogRecord): boolean =>
  files.every(({ name, state }) => (name === "" || isCoverable(name)) && isState(state)) &&
  changes.every(isChange) &&
  (running === "command" || running.every(isCoverable));

function isValid(stored: Checkpoint): boolean {
  if (!Number.isInteger(stored.message)) return false;
  if (stored.status === "open") return [stored.scope.hide, stored.scope.alwaysHidden, stored.scope.write].every(Array.isArray);
  if (stored.status === "skipped") return true;
  const { status, changes, replaces = [] } = stored;
  return ["closed", "undone"].includes(status) && changes.every(isChange) && replaces.every(Number.isInteger);
}

export const isFinished = (checkpoint: Checkpoint): checkpoint is Finished => "changes" in checkpoint;

const createDamaged = (file: string): UserError =>
  new UserError(`The checkpoint ${file} is damaged.`, "Remove it; the changes that it records cannot be undone.");

/** A run's checkpoints on disk: a JSON file for each, and the earlier contents of files, named by their hash. */
export class CheckpointStore {
  constructor(readonly folder: string) {}

  prepare(): void {
    fs.mkdirSync(this.locateContent(""), { recursive: true, mode: 0o700 });
  }

  /** Lists the checkpoints in the order in which they last changed the root. */
  list(): Checkpoint[] {
    const all = this.#listNumbers().map((number) => this.#read(number));
    const replaced = all.filter(isFinished).flatMap(({ replaces = [] }) => replaces);
    return all.filter(({ number }) => !replaced.includes(number));
  }

  nextNumber(): number {
    return (this.#listNumbers().at(-1) ?? 0) + 1;
  }

  write({ number, ...checkpoint }: Checkpoint): void {
    writeAtomically(this.locate(number), JSON.stringify({ version: VERSION, ...checkpoint }));
  }

  /** Replaces an open checkpoint and its log by its changes. */
  close({ number, message }: Checkpoint, changes: FileChange[]): void {
    if (changes.length) this.write({ number, message, status: "closed", changes });
    fs.rmSync(this.#locateLog(number), { force: true });
    if (!changes.length) this.remove(number);
  }

  remove(number: number): void {
    fs.rmSync(this.locate(number), { force: true });
  }

  /** The line end comes first, so that a record which a crash or a full disk has cut short does not spoil the next. */
  appendToLog(number: number, record: LogRecord): void {
    fs.appendFileSync(this.#locateLog(number), `\n${JSON.stringify(record)}`, { mode: 0o600 });
  }

  readLog({ number, log = [] }: Header): LogRecord[] {
    const lines = tryReadText(this.#locateLog(number))?.split("\n") ?? [];
    const records = [...log, ...lines.flatMap((line) => (parseJson(line) as LogRecord | undefined) ?? [])];
    if (orUndefined(() => records.every(isRecord))) return records;
    throw createDamaged(this.locate(number));
  }

  locate(number: number): string {
    return path.join(this.folder, `${number}.json`);
  }

  locateContent(hash: string): string {
    return path.join(this.folder, "contents", hash);
  }

  listContents(): string[] {
    return readFolderNames(this.locateContent(""));
  }

  /** Returns the hash of what was saved, or the stand-in for a file that cannot be read. */
  async saveFile(file: string, stats: fs.Stats, pacer: Pacer): Promise<string> {
    if (stats.isDirectory()) return "";
    const draft = this.locateContent("draft");
    const fd = fs.openSync(draft, "w", 0o600);
    try {
      const content = await hashContent(file, stats, pacer, fd);
      if (!isUnread(content)) fs.renameSync(draft, this.locateContent(content));
      return content;
    } catch (error) {
      // On a full disk, this makes room for the journal to record the failure.
      fs.rmSync(draft, { force: true });
      throw error;
    } finally {
      fs.closeSync(fd);
    }
  }

  saveBytes(bytes: Buffer): string {
    const hash = sha256(bytes);
    writeAtomically(this.locateContent(hash), bytes, { mode: 0o600 });
    return hash;
  }

  /** Keeps only what an undo or a redo could need, which is little: most files do not change. */
  removeUnused(): void {
    const checkpoints = this.list();
    if (checkpoints.some(({ status }) => status === "open")) return;
    removeFolder(checkpoints.length ? path.join(this.folder, "git") : this.folder);
    orUndefined(() => fs.rmdirSync(path.dirname(this.folder)));
    const used = new Set<string | undefined>();
    for (const { changes, replaces } of checkpoints.filter(isFinished))
      for (const { before, after } of changes) used.add(before?.content).add(replaces && after?.content);
    for (const hash of this.listContents()) if (!used.has(hash)) fs.rmSync(this.locateContent(hash), { force: true });
  }

  #listNumbers(): number[] {
    const names = readFolderNames(this.folder);
    return names.flatMap((name) => (/^\d+\.json$/.test(name) ? [Number.parseInt(name, 10)] : [])).sort((a, b) => a - b);
  }

  #read(number: number): Checkpoint {
    const file = this.locate(number);
    const stored = parseJson(fs.readFileSync(file, "utf8"));
    if (isObject(stored) && Number(stored.version) > VERSION)
      throw new UserError(`${file} has version ${stored.version}, and this odd reads up to ${VERSION}.`, "Please upgrade odd.");
    const checkpoint = orUndefined(() => migrate({ ...(stored as Checkpoint), number }));
    if (checkpoint && orUndefined(() => isValid(checkpoint))) return checkpoint;
    throw createDamaged(file);
  }

  #locateLog(number: number): string {
    return path.join(this.folder, `${number}.log`);
  }
}

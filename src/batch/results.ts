import fs from "node:fs";
import path from "node:path";
import type { AgentDefinition } from "../config/agent-config.js";
import type { Redactor } from "../core/redact.js";
import type { RunResult } from "../core/result.js";
import type { JobResult, JobRunnerOptions } from "../jobs/job-runner.js";
import { errorReason, UserError } from "../util/errors.js";
import { realPath, relativePath, replaceFile, tryStat } from "../util/files.js";
import { hashJson } from "../util/hash.js";
import type { JsonObject } from "../util/json.js";
import { JsonlFile, type LineFormat, lockStore } from "../util/jsonl-store.js";
import type { Span } from "../util/read-lines.js";
import type { Row } from "./rows.js";

const RESTART = "Use --restart to drop what it holds and run every row, or give another --out.";
const FORMAT: LineFormat = {
  version: 1,
  start: '{"row":',
  isValid: ({ version, id, status, key, digest, fingerprint }) =>
    typeof version === "number" && [id, status, key, digest, fingerprint].every((field) => typeof field === "string"),
  refuse: (place, number) =>
    new UserError(`${place}: line ${number} is not a result of odd batch.`, `Remove that line. ${RESTART}`),
};

/** The rows that are left to do, here or on a queue, and where their results go. */
export interface Batch extends Pick<JobRunnerOptions, "runtime" | "warn"> {
  rows: Row[];
  /** What this run of the batch may spend, in USD. */
  maxCost?: number;
  results: ResultsFile;
  /** Stores and reports the final result of a row. */
  save(row: Row, result: JobResult): void;
}

/** Each line of the results file has this format. */
interface Line extends JobResult, Pick<Row, "key" | "digest"> {
  row: number;
  data: JsonObject;
  version: number;
  /** The agent's fingerprint. */
  fingerprint: string;
  /** The value of `--root`, relative to the folder of the results. */
  root?: string;
  /** A hash of the variables that chose the models. A line without it fits any. */
  modelChoices?: string;
}

interface ResultsOptions extends Pick<Line, "modelChoices"> {
  /** The path as the user wrote it, for messages. */
  out: string;
  /** The agent's fingerprints. New results get the first. */
  fingerprints: [string, ...string[]];
  /** `--root`, if it is given and the rows run here. */
  root?: string;
  restart: boolean;
  redactor: Redactor;
}

/**
 * Lists the results file, the file for rows that have left the batch, the draft of the next results file, the hashes of the
 * tables that the batch has written, and the lock.
 */
export function listResultFiles(out: string): [results: string, earlier: string, next: string, hashes: string, lock: string] {
  const folder = path.dirname(path.resolve(out));
  const file = realPath(out) ?? path.join(realPath(folder) ?? folder, path.basename(out));
  return [file, `${file}.earlier`, `${file}.tmp`, `${file}.tables`, `${file}.lock`];
}

/** Whether a batch has written this file. */
export function holdsResults(file: string): boolean {
  if (!fs.statSync(file, { throwIfNoEntry: false })?.isFile()) return false;
  const [head, descriptor] = [Buffer.alloc(FORMAT.start.length), fs.openSync(file, "r")];
  fs.readSync(descriptor, head);
  fs.closeSync(descriptor);
  return head.toString() === FORMAT.start;
}

/** A stored result can be `done` although nobody could approve one of its calls. That counts only if the file says `refuse`. */
export const isReallyDone = ({ status, refused }: RunResult, agent: AgentDefinition): boolean =>
  status === "done" && (!refused || agent.config.permissions.unattended === "refuse");

/** A row whose task or inputs have changed is another row, also if its id is the same. */
const identify = ({ key, digest }: Pick<Row, "key" | "digest">): string => `${key} ${digest}`;

/** The file behind `--out`. Results are appended as they come; of two for one row, the later counts. */
export class ResultsFile {
  /** This name is the same for every batch on this machine that writes this file. */
  readonly name: string;
  readonly #unlock?: () => void;
  readonly #file: JsonlFile<Line>;
  readonly #earlier: JsonlFile<Line>;
  readonly #root?: string;
  /** Only the place of each result is kept in memory. */
  readonly #saved = new Map<string, Span & { file: JsonlFile<Line> }>();
  #mustDrop: boolean;

  constructor(readonly options: ResultsOptions) {
    const [file, earlier] = listResultFiles(options.out);
    this.name = `batch-${hashJson(file)}`;
    this.#root = options.root && relativePath(path.dirname(file), realPath(options.root) ?? options.root);
    this.#mustDrop = options.restart;
    try {
      if (fs.statSync(file, { throwIfNoEntry: false })?.isFile() === false) throw new Error("it is not a plain file");
      fs.mkdirSync(path.dirname(file), { recursive: true });
      fs.accessSync(path.dirname(file), fs.constants.W_OK);
      this.#unlock = lockStore(file, "batch", options.out);
      this.#file = new JsonlFile(file);
      this.#earlier = new JsonlFile(earlier);
      if (!options.restart) for (const each of [this.#earlier, this.#file]) this.#load(each);
    } catch (error) {
      this.#unlock?.();
      throw this.#failure(error);
    }
  }

  /** Returns the row's latest result. It also works after `sort`, since the old file stays open. */
  find(row: Row): Line | undefined {
    const saved = this.#saved.get(identify(row));
    return saved?.file.read(saved);
  }

  add({ number, data, key, digest }: Row, result: JobResult): void {
    const { fingerprints, modelChoices, redactor } = this.options;
    const known = { version: FORMAT.version, key, digest, fingerprint: fingerprints[0], root: this.#root, modelChoices };
    const line: Line = { row: number, data: redactor.value(data), ...result, ...known };
    try {
      // The old results go only now, so that a batch which cannot start loses none.
      if (this.#mustDrop) {
        fs.rmSync(this.#earlier.path, { force: true });
        this.#file.truncate(0);
        this.#mustDrop = false;
      }
      this.#saved.set(identify(line), { ...this.#file.append(line), file: this.#file });
    } catch (error) {
      throw this.#failure(error);
    }
  }

  /** Leaves one result for each row that has any, in the rows' order. Returns how many other results were moved out. */
  sort(rows: Row[]): number {
    if (!this.#saved.size) return 0;
    try {
      const keys = new Set(rows.map(identify));
      const strays = [...this.#saved].filter(([key, { file }]) => file === this.#file && !keys.has(key));
      for (const [, span] of strays) this.#earlier.append(this.#file.read(span));
      this.#earlier.flush();
      replaceFile(this.#file.path, (draft) => this.#writeDraft(draft, rows), `${path.basename(this.#file.path)}.tmp`);
      return strays.length;
    } catch (error) {
      throw this.#failure(error);
    }
  }

  /** Yields the result of each row that has one, one at a time. */
  *read(rows: Row[]): Generator<Line> {
    for (const row of rows) {
      const line = this.find(row);
      if (line) yield { ...line, row: row.number, data: this.options.redactor.value(row.data) };
    }
  }

  close(): void {
    this.#file.close();
    this.#earlier.close();
    this.#unlock?.();
  }

  /** Writes the next results file. It replaces the old one by a rename, so that one whole file always holds all the results. */
  #writeDraft(draft: string, rows: Row[]): void {
    fs.rmSync(draft, { force: true });
    fs.writeFileSync(draft, "", { mode: tryStat(this.#file.path)?.mode, flag: "wx" });
    const next = new JsonlFile<Line>(draft);
    try {
      for (const line of this.read(rows)) next.append(line);
      next.flush();
    } finally {
      next.close();
    }
  }

  #load(file: JsonlFile<Line>): void {
    const name = file === this.#file ? this.options.out : file.path;
    for (const [line, span] of file.load(FORMAT, name)) {
      const change = this.#describeMismatch(line);
      if (!change) this.#saved.set(identify(line), { ...span, file });
      else if (file === this.#file) throw new UserError(`${change} has changed since ${name} was written.`, RESTART);
    }
  }

  /** Says why the line belongs to another batch, if it does. */
  #describeMismatch({ fingerprint, root, modelChoices }: Line): string | undefined {
    if (!this.options.fingerprints.includes(fingerprint)) return "The agent";
    if (modelChoices && modelChoices !== (this.options.modelChoices ?? modelChoices)) return "A variable that chooses the model";
    return root && this.#root && root !== this.#root ? "--root" : undefined;
  }

  #failure(error: unknown): UserError {
    if (error instanceof UserError) return error;
    const fix = "The results so far are kept. Make room, or give an --out that you can write.";
    return new UserError(`Cannot write the results to ${this.options.out}: ${errorReason(error)}.`, fix);
  }
}

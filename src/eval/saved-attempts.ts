// The folder behind `--out`: what has been paid for, so that the same command does only what is missing.
import fs from "node:fs";
import path from "node:path";
import type { JobResult } from "../jobs/job-runner.js";
import { errorReason, UserError } from "../util/errors.js";
import { isObject } from "../util/json.js";
import { JsonlFile, type LineFormat, lockStore } from "../util/jsonl-store.js";
import type { Span } from "../util/read-lines.js";

const FILE_NAME = "attempts.jsonl";
const FORMAT: LineFormat = {
  version: 1,
  start: '{"version":',
  isValid: (line) => (line.type === "attempt" ? isObject(line.result) : typeof line.value === "number"),
  refuse: (place) =>
    new UserError(`${place}: this line was not written by odd eval.`, "Remove that line, or give another --out."),
};

/** An attempt that the agent finished or failed by itself. */
export interface SavedAttempt {
  type: "attempt";
  /** The names of the arm and the case are for a person who reads the file. */
  arm: string;
  case: string;
  result: JobResult;
  ms: number;
  /** A hash of the files that the attempt could see. An older odd saved none. */
  files?: string;
  /** What the attempt changed in its copy. It is null if a patch cannot hold all of that. */
  patch: string | null;
}

/** The value that a script or a judge gave to an attempt. */
export interface SavedScore {
  type: "score";
  name: string;
  value: number;
  cost: number | null;
  /** A hash of the files that the score could see and its attempt could not. */
  files?: string;
}

/** Each line is one of these, with `version` and `key`. Of two with one key, the later counts. */
type Line = SavedAttempt | SavedScore;

export class SavedAttempts {
  /** The real path of the file. */
  readonly path: string;
  readonly #file: JsonlFile<Line & { version: number; key: string }>;
  readonly #unlock?: () => void;
  readonly #spans = new Map<string, Span>();

  /** Holds a lock until `close`. `out` is as the user wrote it. */
  constructor(private readonly out: string) {
    try {
      fs.mkdirSync(out, { recursive: true });
      this.path = path.join(fs.realpathSync.native(out), FILE_NAME);
      fs.appendFileSync(this.path, "");
      this.#unlock = lockStore(this.path, "eval", out);
      this.#file = new JsonlFile(this.path);
      for (const [{ type, key }, span] of this.#file.load(FORMAT, path.join(out, FILE_NAME)))
        this.#spans.set(`${type} ${key}`, span);
    } catch (error) {
      this.#unlock?.();
      throw this.#describeFailure(error);
    }
  }

  get<Type extends Line["type"]>(type: Type, key: string): Extract<Line, { type: Type }> | undefined {
    const span = this.#spans.get(`${type} ${key}`);
    return span && (this.#file.read(span) as Line as Extract<Line, { type: Type }>);
  }

  add(key: string, line: Line): void {
    try {
      this.#spans.set(`${line.type} ${key}`, this.#file.append(Object.assign({ version: FORMAT.version, key }, line, { key })));
    } catch (error) {
      throw this.#describeFailure(error);
    }
  }

  close(): void {
    this.#file.close();
    this.#unlock?.();
  }

  #describeFailure(error: unknown): UserError {
    const fix = "Give --out a folder that you can write.";
    return error instanceof UserError ? error : new UserError(`Cannot save attempts in ${this.out}: ${errorReason(error)}.`, fix);
  }
}

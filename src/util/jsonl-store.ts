// The store in which batches and evaluations keep finished work, so that the same command does only what is missing.
import fs from "node:fs";
import path from "node:path";
import { errorCode, orUndefined, UserError } from "./errors.js";
import { isObject, type JsonObject, parseJson } from "./json.js";
import { createAsFolder, createLock, LockedError } from "./process-lock.js";
import { readLines, type Span } from "./read-lines.js";

export interface LineFormat {
  /** The latest `version` that this odd can read. */
  version: number;
  /** The text with which every line starts, by which a line that a killed process left unfinished is known. */
  start: string;
  isValid(line: JsonObject): boolean;
  /** Builds the error for a line that odd did not write. `place` is the file and the line's number. */
  refuse(place: string, number: number): UserError;
}

/** Locks a store, and returns the function that releases it. The lock lies beside the store, so it holds for any ODD_HOME. */
export function lockStore(file: string, command: "batch" | "eval" | "cases", out: string): () => void {
  const lock = createLock(`${file}.lock`, command, createAsFolder);
  const release = (): void => {
    lock.release();
    orUndefined(() => fs.rmdirSync(path.dirname(lock.file)));
  };
  const [rival] = lock.listOtherHolders();
  if (!rival) return release;
  release();
  if (command === "cases") throw new LockedError(rival, `Process ${rival.pid} is adding cases to ${out}.`, "Wait for it.");
  const work = command === "batch" ? "a batch" : "an evaluation";
  throw new LockedError(rival, `Process ${rival.pid} is running ${work} into ${out}.`, "Wait for it, or give another --out.");
}

/** A file of JSON lines that may be larger than memory. It is created when the first line is added. */
export class JsonlFile<Line> {
  #fd?: number;
  #size = 0;

  constructor(readonly path: string) {
    try {
      this.#fd = fs.openSync(path, "r+");
      this.#size = fs.fstatSync(this.#fd).size;
    } catch (error) {
      if (errorCode(error) !== "ENOENT") throw error;
    }
  }

  /** Yields every line, and removes a last one that is unfinished. Errors call the file `name`. */
  *load(format: LineFormat, name: string): Generator<[Line, Span]> {
    if (this.#fd === undefined) return;
    let number = 0;
    for (const { text, isEnded, ...span } of readLines(this.#fd, 0, this.#size)) {
      const place = `${name}:${++number}`;
      const line = parseJson(text.trim());
      if (isObject(line) && Number(line.version) > format.version) {
        const cause = `${place} has version ${line.version}, and this odd reads up to ${format.version}.`;
        throw new UserError(cause, "Please upgrade odd.");
      }
      const isTorn = !isEnded && line === undefined && format.start.startsWith(text.slice(0, format.start.length));
      if (isObject(line) && format.isValid(line)) yield [line as Line, span];
      else if (!isTorn && text.trim()) throw format.refuse(place, number);
      if (isTorn) this.truncate(span.start);
      else if (!isEnded) this.#write("");
    }
  }

  read({ start, length }: Span): Line {
    const bytes = Buffer.alloc(length);
    fs.readSync(this.#fd as number, bytes, 0, length, start);
    return JSON.parse(bytes.toString().trim());
  }

  /** The operating system has the line when this returns, so it survives if the process is killed. */
  append(line: Line): Span {
    return this.#write(JSON.stringify(line));
  }

  truncate(size: number): void {
    if (this.#fd !== undefined) fs.ftruncateSync(this.#fd, size);
    this.#size = size;
  }

  /** Waits until the disk has every line. */
  flush(): void {
    if (this.#fd !== undefined) fs.fsyncSync(this.#fd);
  }

  close(): void {
    if (this.#fd !== undefined) fs.closeSync(this.#fd);
    this.#fd = undefined;
  }

  #write(text: string): Span {
    this.#fd ??= fs.openSync(this.path, "w+");
    const bytes = Buffer.from(`${text}\n`);
    const start = this.#size;
    try {
      for (let done = 0; done < bytes.length; ) done += fs.writeSync(this.#fd, bytes, done, bytes.length - done, start + done);
    } catch (error) {
      // A shorter line may still fit on the disk, and the rest of this partial one would then follow it.
      orUndefined(() => this.truncate(start));
      throw error;
    }
    this.#size += bytes.length;
    return { start, length: bytes.length - 1 };
  }
}

import fs from "node:fs";
import path from "node:path";
import type { Journal, JournalEvent } from "../core/events.js";
import { errorCode, orUndefined } from "../util/errors.js";
import type { ProcessLock } from "../util/process-lock.js";
import { SharedTexts } from "./shared-texts.js";
import { JournalError } from "./store.js";

/** Waits until the disk has these files and folders. A file system that cannot do that answers EINVAL. */
async function sync(...files: string[]): Promise<void> {
  for (const file of files) {
    const handle = await fs.promises.open(file);
    const syncing = handle.sync().finally(() => handle.close());
    await syncing.catch((error: unknown) => errorCode(error) === "EINVAL" || Promise.reject(error));
  }
}

/** Each event is written to the operating system before it takes effect, so it survives a crash of the process. */
export class FileJournal implements Journal {
  #fd?: number;
  #hasWritten = false;
  /** Why nothing more can be written. */
  #failure?: unknown;

  /** For a journal that exists, `intact` says how many of its bytes are whole lines, and `texts` what those hold. */
  constructor(
    private readonly file: string,
    private readonly lock: ProcessLock,
    private readonly intact?: number,
    private readonly texts = new SharedTexts(),
  ) {}

  /** A power cut must not erase that an action may have been sent, or a run that waits for days, so these reach the disk. */
  append(event: JournalEvent): Promise<void> | undefined {
    this.write(event);
    const mustLast = event.type === "action.started" || (event.type === "run.ended" && event.result.status === "waiting");
    return mustLast ? sync(this.file, path.dirname(this.file)).catch((error: unknown) => this.#fail(error)) : undefined;
  }

  write(event: JournalEvent): void {
    try {
      if (this.#failure) throw this.#failure;
      this.#fd ??= this.#open();
      fs.writeFileSync(this.#fd, `${this.texts.pack(event)}\n`);
      this.#hasWritten = true;
    } catch (error) {
      // A new file without one whole line is no run, and would hide the one before it from `last`.
      if (this.#fd !== undefined && this.intact === undefined && !this.#hasWritten) orUndefined(() => fs.unlinkSync(this.file));
      this.#fail(error);
    }
  }

  close(): void {
    if (this.#fd !== undefined) fs.closeSync(this.#fd);
    this.#fd = undefined;
    this.#failure ??= "the run has ended";
    this.lock.release();
  }

  #fail(error: unknown): never {
    this.#failure = error;
    throw new JournalError(this.file, error);
  }

  /** The file is opened at the first write, so that a run which cannot start leaves no file. */
  #open(): number {
    if (this.intact === undefined) return fs.openSync(this.file, "ax", 0o600);
    fs.truncateSync(this.file, this.intact);
    return fs.openSync(this.file, "a");
  }
}

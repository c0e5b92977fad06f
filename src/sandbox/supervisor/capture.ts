import { execFileSync } from "node:child_process";
import fs from "node:fs";
import net from "node:net";
import path from "node:path";
import { EndsCollector } from "../../core/ends.js";
import { orUndefined } from "../../util/errors.js";
import { type Output, SAVED_FROM_BYTES } from "./protocol.js";

const PIPES_AT_A_TIME = 8;
const MAX_SAVED_FILE = 16 * 1024 * 1024;
const MAX_SAVED_FILES = 8;
/** A process in the background may write faster than can be read, so draining must end by itself. */
const MAX_DRAINING_READS = 32;

/** A pool of named pipes. Node's own "pipes" are sockets, on which `> /dev/stderr` fails. */
export class Pipes {
  readonly free: string[] = [];
  readonly #saved: string[] = [];
  #made = 0;
  #savedEver = 0;

  constructor(private readonly folder: string) {}

  take(): string {
    if (!this.free.length) {
      const names = Array.from({ length: PIPES_AT_A_TIME }, () => path.join(this.folder, `.pipe-${Date.now()}-${this.#made++}`));
      // Without isolation, a command that empties /tmp takes this folder with it.
      fs.mkdirSync(this.folder, { recursive: true, mode: 0o700 });
      execFileSync("mkfifo", names, { stdio: "ignore", env: { PATH: `/usr/bin:/bin:${process.env.PATH}` } });
      this.free.push(...names);
    }
    const pipe = this.free.pop() ?? "";
    return fs.existsSync(pipe) ? pipe : this.take();
  }

  /** Returns a new file for a long output. The oldest files are removed, so that no command can fill the disk this way. */
  newSavedFile(): string {
    const file = path.join(this.folder, `${++this.#savedEver}.txt`);
    if (this.#saved.push(file) > MAX_SAVED_FILES) fs.rmSync(this.#saved.shift() ?? "", { force: true });
    return file;
  }

  /** Opens a descriptor from which the text can be read, also as /dev/stdin. */
  openInput(text: string): number {
    const file = path.join(this.folder, `.input-${Date.now()}-${this.#made++}`);
    fs.writeFileSync(file, text, { flag: "wx" });
    const fd = fs.openSync(file, "r");
    fs.unlinkSync(file);
    return fd;
  }
}

const drainBuffer = Buffer.allocUnsafe(64 * 1024);

/** One output stream of a command, in bounded memory. */
export class Capture {
  /** The command writes to this end. The caller closes it once the command has started. */
  readonly writeEnd: number;
  readonly ends = new EndsCollector();
  onChunk?: (chunk: Buffer) => void;
  readonly #readEnd: number;
  readonly #socket: net.Socket;
  #isFinished = false;
  #saved?: { name: string; fd: number };

  constructor(private readonly pipes: Pipes) {
    const pipe = pipes.take();
    this.#readEnd = fs.openSync(pipe, fs.constants.O_RDONLY | fs.constants.O_NONBLOCK);
    this.writeEnd = fs.openSync(pipe, fs.constants.O_WRONLY);
    this.#socket = new net.Socket({ fd: this.#readEnd, readable: true, writable: false });
    this.#socket.on("data", (chunk) => this.#add(chunk));
    this.#socket.on("error", () => {}).on("close", () => pipes.free.push(pipe));
  }

  /** Reads what is waiting. Says whether that was all: it is not while a process in the background holds the pipe. */
  drain(): boolean {
    for (let reads = 0; reads < MAX_DRAINING_READS && !this.#socket.destroyed; reads++) {
      const size = orUndefined(() => fs.readSync(this.#readEnd, drainBuffer));
      if (size === undefined) break;
      if (size === 0) this.#socket.destroy();
      else this.#add(Buffer.from(drainBuffer.subarray(0, size)));
    }
    return this.#socket.destroyed;
  }

  /** Later output is still read and then dropped, so that its writer does not block. */
  finish(): Output {
    this.#isFinished = true;
    if (this.#saved) fs.closeSync(this.#saved.fd);
    return { ...this.ends.finish(), file: this.#saved?.name };
  }

  #add(chunk: Buffer): void {
    if (this.#isFinished) return;
    if (this.ends.bytes + chunk.length > SAVED_FROM_BYTES && this.ends.bytes < MAX_SAVED_FILE)
      orUndefined(() => this.#save(chunk));
    this.ends.add(chunk);
    this.onChunk?.(chunk);
  }

  #save(chunk: Buffer): void {
    if (this.ends.bytes <= SAVED_FROM_BYTES) {
      const file = this.pipes.newSavedFile();
      this.#saved = { name: path.basename(file), fd: fs.openSync(file, "w") };
      fs.writeSync(this.#saved.fd, this.ends.kept);
    }
    if (this.#saved) fs.writeSync(this.#saved.fd, chunk);
  }
}

import type { ChildProcess } from "node:child_process";
import fs from "node:fs";
import { constants } from "node:os";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { EndsCollector } from "../../core/ends.js";
import { errorCode, errorReason, orUndefined } from "../../util/errors.js";
import { readFolderNames } from "../../util/files.js";
import type { Capture } from "./capture.js";
import { Launcher, sendScript } from "./launcher.js";
import { type Exit, type Output, type StartRequest, type SupervisorEvent, WATCHED_BYTES } from "./protocol.js";

type Start<Op = StartRequest["op"]> = Extract<StartRequest, { op: Op }> & { id: number };

/** The time between SIGTERM and SIGKILL. */
const GRACE_MS = 500;
/** The time for a server to exit by itself, and save its state, once its input has closed. */
const SERVER_EXIT_TIMEOUT_MS = 1000;
const POLL_INTERVAL_MS = 10;
/** The time to wait for the last output of a process that the shell did not wait for, as in `> >(tee log)`. */
const LATE_OUTPUT_MS = 25;
const WATCH_INTERVAL_MS = 100;
const NO_OUTPUT: Output = { head: "", tail: "", bytes: 0, lineEnds: 0, hasInvalidBytes: false };

const signalGroup = (pid: number, signal: NodeJS.Signals | 0): boolean => orUndefined(() => process.kill(-pid, signal)) ?? false;
const listProcesses = (): number[] => readFolderNames("/proc").map(Number).filter(Boolean);

function toExit(code: number | null, signal: NodeJS.Signals | null, rest: Partial<Exit>): Exit {
  const empty = { timedOut: false, stdout: NO_OUTPUT, stderr: NO_OUTPUT };
  return { ...empty, code: code ?? 128 + (signal ? constants.signals[signal] : 0), ...rest };
}

async function waitForGroup(pid: number, timeoutMs: number): Promise<void> {
  for (let waited = 0; waited < timeoutMs && signalGroup(pid, 0); waited += POLL_INTERVAL_MS) await sleep(POLL_INTERVAL_MS);
}

async function endGroup(pid: number, { stdin }: ChildProcess): Promise<void> {
  // Only a server has an input that odd writes to.
  stdin?.end();
  if (stdin) await waitForGroup(pid, SERVER_EXIT_TIMEOUT_MS);
  // The shell dies at once, but what it started may need time, as git does to remove its locks.
  if (!signalGroup(pid, "SIGTERM")) return;
  await waitForGroup(pid, GRACE_MS);
  signalGroup(pid, "SIGKILL");
}

function failedToStart({ argv: [program], cwd }: Start, error: unknown): Exit {
  const isMissing = errorCode(error) === "ENOENT" && fs.existsSync(cwd);
  const reason = errorCode(error) === "E2BIG" ? "the command is too long; write it to a file, and run that" : errorReason(error);
  const head = `${program}: ${isMissing ? "command not found" : reason}\n`;
  return toExit(isMissing ? 127 : 126, null, { stderr: { ...NO_OUTPUT, head, bytes: head.length } });
}

/** The processes of one sandbox, each in a process group of its own. */
export class Jobs {
  readonly #launcher: Launcher;
  readonly #running = new Map<number, ChildProcess>();
  readonly #ending = new Map<number, Promise<void>>();
  readonly #groups = new Set<number>();

  constructor(
    private readonly io: string,
    private readonly emit: (event: SupervisorEvent) => void,
  ) {
    this.#launcher = new Launcher(io);
  }

  start(request: Start): void {
    const fail = (error: unknown): void => this.#finish(request.id, failedToStart(request, error));
    try {
      if (request.script?.includes("\0")) throw new Error("a command cannot hold a NUL character");
      const child = this.#launch(request).on("error", fail);
      sendScript(child, request);
      if (child.pid) this.#groups.add(child.pid);
      // A background command is not listed as running, so its group counts as a process that was left behind.
      if (request.op !== "background") this.#running.set(request.id, child);
    } catch (error) {
      fail(error);
    }
  }

  write(id: number, text: string): void {
    this.#running.get(id)?.stdin?.write(text);
  }

  kill(id: number): void {
    const child = this.#running.get(id);
    if (child?.pid && !this.#ending.has(id)) this.#ending.set(id, endGroup(child.pid, child));
  }

  /** A daemon has left its group, but it still carries the variable that every command is given. */
  endAll(): void {
    for (const pid of this.#groups) signalGroup(pid, "SIGKILL");
    const mark = `ODD_OUTPUT=${this.io}\0`;
    for (const pid of listProcesses())
      orUndefined(() => fs.readFileSync(`/proc/${pid}/environ`).includes(mark) && process.kill(pid, "SIGKILL"));
  }

  #launch(request: Start): ChildProcess {
    if (request.op === "run") return this.#run(request);
    return request.op === "open" ? this.#open(request) : this.#runInBackground(request);
  }

  #run(request: Start<"run">): ChildProcess {
    const { child, stdout, stderr } = this.#launcher.run(request);
    if (request.isWatched) this.#watch(request.id, [stdout, stderr]);
    let timedOut = false;
    const timer = setTimeout(() => {
      timedOut = true;
      this.kill(request.id);
    }, request.timeoutMs);
    const drain = (): boolean => [stdout.drain(), stderr.drain()].every(Boolean);

    child.on("error", () => clearTimeout(timer));
    return child.on("exit", async (code, signal) => {
      clearTimeout(timer);
      if (this.#ending.has(request.id)) await this.#ending.get(request.id);
      else if (!drain()) await sleep(LATE_OUTPUT_MS);
      drain();
      this.#finish(request.id, toExit(code, signal, { timedOut, stdout: stdout.finish(), stderr: stderr.finish() }));
      orUndefined(() => this.#launcher.expectAnother(request));
    });
  }

  /** Reports the end of the output at intervals, so that a command which floods it costs odd no more than a quiet one. */
  #watch(id: number, outputs: Capture[]): void {
    let tail = Buffer.alloc(0);
    let isDue = false;
    const report = (): void => {
      isDue = false;
      this.emit({ id, text: tail.toString() });
    };
    for (const output of outputs)
      output.onChunk = (chunk) => {
        tail = Buffer.concat([tail, chunk]).subarray(-WATCHED_BYTES);
        if (!isDue) setTimeout(report, WATCH_INTERVAL_MS);
        isDue = true;
      };
  }

  /** The end of the log is read through the descriptor, since a command may have replaced the file. */
  #runInBackground(request: Start<"background">): ChildProcess {
    const fd = fs.openSync(path.join(this.io, request.log), "a+");
    const child = this.#launcher.start(request, ["ignore", fd, fd]);
    if (child.pid) this.emit({ id: request.id, text: String(child.pid) });
    return child.on("exit", (code, signal) => {
      const tail = Buffer.alloc(WATCHED_BYTES);
      const size = orUndefined(() => fs.readSync(fd, tail, { position: Math.max(0, fs.fstatSync(fd).size - WATCHED_BYTES) }));
      fs.closeSync(fd);
      this.#finish(request.id, toExit(code, signal, { stdout: { ...NO_OUTPUT, tail: tail.toString("utf8", 0, size ?? 0) } }));
    });
  }

  #open(request: Start): ChildProcess {
    const child = this.#launcher.start(request, ["pipe", "pipe", "pipe"]);
    const stderr = new EndsCollector();
    child.stdin?.on("error", () => {});
    child.stdout?.setEncoding("utf8").on("data", (text: string) => this.emit({ id: request.id, text }));
    child.stderr?.on("data", (chunk: Buffer) => stderr.add(chunk));
    return child.on("exit", async (code, signal) => {
      await sleep(LATE_OUTPUT_MS);
      if (child.pid) signalGroup(child.pid, "SIGKILL");
      this.#finish(request.id, toExit(code, signal, { stderr: stderr.finish() }));
    });
  }

  #finish(id: number, exit: Exit): void {
    this.#ending.delete(id);
    this.#running.delete(id);
    // The number of an empty group may be given to an unrelated process.
    for (const group of this.#groups) if (!signalGroup(group, 0)) this.#groups.delete(group);
    this.emit({ id, exit: { ...exit, hasBackground: this.#hasBackground() } });
  }

  /** A daemon has left its group. Under bubblewrap it is still found, since /proc shows only the sandbox's processes. */
  #hasBackground(): boolean {
    const running = [...this.#running.values()].map(({ pid }) => pid);
    if ([...this.#groups].some((group) => !running.includes(group))) return true;
    if (process.ppid !== 1 || running.length) return false;
    return listProcesses().some((pid) => ![1, process.pid, this.#launcher.sparePid].includes(pid));
  }
}

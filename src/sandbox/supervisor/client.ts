import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { onAbort } from "../../util/async.js";
import { MAX_TIMER_MS } from "../../util/duration.js";
import { parseJson } from "../../util/json.js";
import type { ControlRequest, Exit, Process, Run, StartRequest, SupervisorEvent } from "./protocol.js";
import { onLines, READY } from "./protocol.js";

/** How long a supervisor that was told to end may take. A command may have stopped it. */
const EXIT_TIMEOUT_MS = 3000;

export interface Listener {
  onText?(text: string): void;
  /** The exit is undefined if the supervisor itself has died. */
  onExit(exit: Exit | undefined): void;
}

/** A long-running process, reached over its standard input and output. */
export interface Channel {
  write(text: string): void;
  kill(): void;
}

/** The supervisor mostly waits, so V8's background threads, large space for new objects and optimizer would only take memory. */
const SMALL_FOOTPRINT = ["--v8-pool-size=1", "--max-semi-space-size=1", "--no-opt"];

/** Starts a supervisor, and exchanges requests and events with it. */
export class SupervisorClient {
  /** Settles as soon as the sandbox is set up, which is well before Node has started inside it. Returns the error, if any. */
  readonly started: Promise<string | undefined>;
  isAlive = true;
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #closed: Promise<void>;
  readonly #listeners = new Map<number, Listener>();
  #lastId = 0;
  #stderr = "";

  /** `prefix` confines the supervisor in `script`. `io` is its folder for pipes and long output. */
  constructor(prefix: string[], script: string, io: string, PATH: string | undefined) {
    const [program = "", ...args] = [...prefix, process.execPath, ...SMALL_FOOTPRINT, script, io];
    // The supervisor gets a session of its own, so that Ctrl-C reaches odd alone, and no command can open the terminal.
    this.#child = spawn(program, args, { env: { PATH }, cwd: "/", detached: true });
    this.#child.stdin.on("error", () => {});
    this.#child.stderr.on("data", (chunk: Buffer) => {
      this.#stderr = (this.#stderr + chunk).slice(-1000);
    });
    this.#child.on("error", (error) => {
      this.#stderr = error.message;
    });
    this.#closed = new Promise((resolve) => this.#child.on("close", () => resolve(this.#onDeath())));
    this.started = new Promise((resolve) => {
      onLines(this.#child.stdout, (line) => (line === READY ? resolve(undefined) : this.#receive(line)));
      void this.#closed.then(() => resolve(this.stderrTail));
    });
  }

  get stderrTail(): string {
    return this.#stderr.trim() || "it was killed";
  }

  get wasUsed(): boolean {
    return this.#lastId > 0;
  }

  /** An abort ends the command. The result is undefined if the supervisor died under it. */
  async run(command: Run, signal: AbortSignal, onText?: Listener["onText"]): Promise<Exit | undefined> {
    let stopListening = (): void => {};
    const timers = [this.#killAfter(command.timeoutMs + EXIT_TIMEOUT_MS)];
    const exit = await new Promise<Exit | undefined>((onExit) => {
      const channel = this.start({ op: "run", ...command, isWatched: onText && true }, { onText, onExit });
      stopListening = onAbort(signal, () => {
        channel.kill();
        timers.push(this.#killAfter(EXIT_TIMEOUT_MS));
      });
    });
    for (const timer of timers) clearTimeout(timer);
    stopListening();
    return exit;
  }

  /** Resolves to the process id once the command has started. `onExit` is not called if the supervisor dies under it. */
  runInBackground(command: Process & { log: string }, onExit: (exit: Exit) => void): Promise<number> {
    return new Promise((resolve, reject) => {
      const listener: Listener = {
        onText(pid) {
          listener.onExit = (exit) => exit && onExit(exit);
          resolve(Number(pid));
        },
        onExit: (exit) => reject(new Error(exit?.stderr.head ?? this.stderrTail)),
      };
      this.start({ op: "background", ...command }, listener);
    });
  }

  start(request: StartRequest, listener: Listener): Channel {
    const id = ++this.#lastId;
    const send = (message: StartRequest | ControlRequest): void =>
      void this.#child.stdin.write(`${JSON.stringify({ id, ...message })}\n`);
    send(request);
    if (this.isAlive) this.#listeners.set(id, listener);
    else listener.onExit(undefined);
    return { write: (text) => send({ op: "write", text }), kill: () => send({ op: "kill" }) };
  }

  /** Ends every process that the supervisor started. */
  async close(): Promise<void> {
    this.#child.stdin.end();
    const timer = this.#killAfter(this.wasUsed ? EXIT_TIMEOUT_MS : 0);
    await this.#closed;
    clearTimeout(timer);
  }

  #killAfter(ms: number): NodeJS.Timeout {
    return setTimeout(() => this.#child.kill("SIGKILL"), Math.min(ms, MAX_TIMER_MS));
  }

  #receive(line: string): void {
    const event = parseJson(line) as SupervisorEvent | undefined;
    const listener = event && this.#listeners.get(event.id);
    if (!event || !listener) return;
    if ("text" in event) return void listener.onText?.(event.text);
    this.#listeners.delete(event.id);
    listener.onExit(event.exit);
  }

  #onDeath(): void {
    this.isAlive = false;
    for (const listener of this.#listeners.values()) listener.onExit(undefined);
    this.#listeners.clear();
  }
}

import { type ChildProcess, spawn } from "node:child_process";
import fs from "node:fs";
import type { Writable } from "node:stream";
import { Capture, Pipes } from "./capture.js";
import { type Process, type Run, SCRIPT_FD } from "./protocol.js";

interface Launched {
  child: ChildProcess;
  stdout: Capture;
  stderr: Capture;
}

const processKey = ({ argv, cwd, env }: Process): string => JSON.stringify([argv, cwd, env]);
const isWaiting = ({ pid, exitCode, signalCode }: ChildProcess): boolean => pid !== undefined && exitCode === null && !signalCode;

/** Gives the script to a bash that waits for it. */
export function sendScript(child: ChildProcess, { script }: Process): void {
  (child.stdio[SCRIPT_FD] as Writable | null)?.end(`${script}\0`);
}

/** Starts processes, each in a group of its own. That is most of what a command costs, so a shell is started ahead. */
export class Launcher {
  readonly #pipes: Pipes;
  #spare?: Launched & { setting: string };

  constructor(private readonly io: string) {
    this.#pipes = new Pipes(io);
  }

  get sparePid(): number | undefined {
    return this.#spare?.child.pid;
  }

  run(command: Run): Launched {
    const launched = this.#takeSpare(command) ?? this.#launch(command);
    if (command.tailBytes) for (const output of [launched.stdout, launched.stderr]) output.ends.tailLimit = command.tailBytes;
    return launched;
  }

  start({ argv: [program = "", ...args], script, cwd, env }: Process, streams: (number | "ignore" | "pipe")[]): ChildProcess {
    const stdio = [...streams, script === undefined ? "ignore" : "pipe"] satisfies typeof streams;
    const child = spawn(program, args, { cwd, env: { ...env, ODD_OUTPUT: this.io }, stdio, detached: true });
    child.stdio[SCRIPT_FD]?.on("error", () => {});
    // A spare that fails to start has nobody to tell.
    return child.on("error", () => {});
  }

  /** Starts the shell for the next command like this one, while the model is asked for it. It ends with the supervisor. */
  expectAnother(command: Run): void {
    if (command.script === undefined || command.stdin !== undefined) return;
    const spare = this.#takeSpare(command) ?? this.#launch(command);
    this.#spare?.child.kill("SIGKILL");
    this.#spare = { ...spare, setting: processKey(command) };
  }

  #takeSpare(command: Run): Launched | undefined {
    const spare = this.#spare;
    if (command.stdin !== undefined || spare?.setting !== processKey(command)) return undefined;
    this.#spare = undefined;
    return isWaiting(spare.child) ? spare : undefined;
  }

  #launch(command: Run): Launched {
    const stdout = new Capture(this.#pipes);
    const stderr = new Capture(this.#pipes);
    const stdin = command.stdin === undefined ? "ignore" : this.#pipes.openInput(command.stdin);
    try {
      return { child: this.start(command, [stdin, stdout.writeEnd, stderr.writeEnd]), stdout, stderr };
    } finally {
      for (const fd of [stdin, stdout.writeEnd, stderr.writeEnd]) if (typeof fd === "number") fs.closeSync(fd);
    }
  }
}

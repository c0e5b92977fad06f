import type { Environment } from "../core/environment.js";
import { UserError } from "../core/errors.js";
import { once } from "../core/parallel.js";
import { packageFile } from "../core/paths.js";
import { listOf } from "../core/words.js";
import { Confinement } from "./confinement.js";
import { Repository } from "./git.js";
import { HiddenFiles } from "./hidden.js";
import { type Policy, writableOf } from "./policy.js";
import { cleanEnvironment, findProgram, UNATTENDED } from "./programs.js";
import type { Exit, Process } from "./protocol.js";
import { Scratch } from "./scratch.js";
import { type Channel, Supervised } from "./supervised.js";
import { IsolationUnavailable } from "./unavailable.js";
import { Workspace } from "./workspace.js";

/** What a sandbox needs to know of the machine. */
export interface Machine {
  env: Environment;
  home: string;
  /** Where processes leave word of what they are using. */
  claimsFolder: string;
}

export interface Command {
  /** A shell script, or a program and its arguments. */
  run: string | string[];
  env?: Record<string, string>;
  cwd?: string;
}

export interface Finished extends Exit {
  /** What the sandbox has to say of the command. */
  hints: string[];
}

const RESTARTED = "The sandbox was restarted before this command, so background processes have ended; /tmp and HOME were kept.";

/** All that an agent touches goes through here: files through `workspace`, and processes through `run` and `open`. */
export class Sandbox {
  readonly workspace: Workspace;
  readonly #repository: Repository;
  readonly #hidden: HiddenFiles;
  readonly #baseEnv = once(() => ({
    ...cleanEnvironment(this.machine.env),
    ...UNATTENDED,
    ...this.#confinement?.env,
    ...this.policy.env,
  }));
  readonly #bash = once(() => findProgram("bash", this.machine.env, writableOf(this.policy)));
  #scratch?: Scratch;
  #confinement?: Confinement;
  #supervised?: Supervised;
  /** Commands may come side by side, and only one of them may restart the supervisor. */
  #turn: Promise<unknown> = Promise.resolve();

  constructor(
    readonly policy: Policy,
    private readonly machine: Machine,
    caller?: Sandbox,
  ) {
    this.#repository = caller ? caller.#repository : new Repository(policy.root, machine.env, writableOf(policy));
    this.#hidden = new HiddenFiles(policy, this.#repository, caller ? caller.#hidden : undefined);
    this.workspace = new Workspace(policy, this.#hidden, this.#repository, machine.home);
  }

  /** Makes ready for commands, and gives warnings. Rejects where isolation is required and does not work. */
  readonly start = once(async (): Promise<string[]> => {
    if (process.platform === "win32")
      throw new UserError("odd cannot run commands on Windows itself.", "Run this agent under WSL2.");
    const { policy, machine } = this;
    if (policy.isolation === "none") return [];
    try {
      this.#scratch = new Scratch(machine.env);
      this.#confinement = new Confinement(
        { ...machine, policy, scratch: this.#scratch },
        this.#hidden,
        this.#repository,
        machine.claimsFolder,
      );
      this.#hidden.refresh();
      this.#supervised = await this.#confinement.start();
    } catch (error) {
      if (policy.isolation === "required" || !(error instanceof IsolationUnavailable)) throw error;
      this.#confinement?.close();
      this.#confinement = undefined;
      return [`Commands run without isolation, with all of your rights: ${error.reason}\n${error.fix}`];
    }
    const tracked = this.#hidden.tracked().map((file) => this.workspace.display(file));
    const some = listOf(tracked.length > 3 ? [...tracked.slice(0, 3), `${tracked.length - 3} more`] : tracked, "and");
    return tracked.length
      ? [`git tracks ${some}, so commands can read from its history what is hidden. Take secrets out of git.`]
      : [];
  });

  get isIsolated(): boolean {
    return this.#confinement !== undefined;
  }

  async run(command: Command & { stdin?: string; timeoutMs: number }, signal: AbortSignal): Promise<Finished> {
    const { supervised, restarted } = await this.#ready();
    signal.throwIfAborted();
    const exit = await supervised.run({ ...this.#process(command), stdin: command.stdin, timeoutMs: command.timeoutMs }, signal);
    signal.throwIfAborted();
    if (!exit)
      throw new Error(`The sandbox ended under this command (${supervised.lastWords}), and all background processes with it.`);
    const { stdout, stderr } = exit;
    const printed = [stderr.tail || stderr.head, exit.code ? stdout.tail || stdout.head : ""]
      .map((text) => text.slice(-4000))
      .join("\n");
    return { ...exit, hints: [...(restarted ? [RESTARTED] : []), ...(this.#confinement?.hints(printed.trim()) ?? [])] };
  }

  async open(command: Command, listener: Parameters<Supervised["open"]>[1]): Promise<Channel> {
    await this.start();
    const { supervised } = await this.#ready(this.isIsolated);
    return supervised.open(this.#process(command), listener);
  }

  /** Nothing that it started outlives this. */
  async close(): Promise<void> {
    await this.#turn;
    await this.#supervised?.close();
    this.#confinement?.close();
    this.#scratch?.remove();
  }

  #process({ run, env, cwd = this.policy.root }: Command): Process {
    const bash = this.#bash();
    const argv = typeof run !== "string" ? run : bash ? [bash, "--norc", "-c", run, "bash"] : ["/bin/sh", "-c", run];
    return { argv, cwd, env: { ...this.#baseEnv(), ...env } };
  }

  #ready(looksAtFiles = true): Promise<{ supervised: Supervised; restarted: boolean }> {
    const ready = this.#turn.then(async () => {
      await this.start();
      if (looksAtFiles) this.#hidden.refresh();
      const old = this.#supervised;
      if (old?.isAlive && !this.#confinement?.isStale()) return { supervised: old, restarted: false };
      await old?.close();
      this.#supervised = await (this.#confinement?.start() ?? this.#startUnconfined());
      return { supervised: this.#supervised, restarted: old?.wasUsed ?? false };
    });
    this.#turn = ready.catch(() => {});
    return ready;
  }

  #startUnconfined(): Supervised {
    this.#scratch ??= new Scratch(this.machine.env);
    return new Supervised(
      [process.execPath, packageFile("dist/supervisor.cjs"), JSON.stringify({ io: this.#scratch.io })],
      this.machine.env,
    );
  }
}

import path from "node:path";
import type { Network } from "../net/hosts.js";
import { PROXY_VARIABLES } from "../net/proxies.js";
import { once } from "../util/async.js";
import { pickVariables } from "../util/environment.js";
import { errorReason, isFullDisk, UserError } from "../util/errors.js";
import { unique } from "../util/json.js";
import { locateSupervisor } from "../util/own-files.js";
import { formatCommand } from "../util/plain-text.js";
import { pickToolchainVariables } from "./backends/toolchains.js";
import { IsolationUnavailable } from "./backends/unavailable.js";
import { CERTIFICATE_VARIABLES } from "./certificates.js";
import type { Command, Finished, ForegroundCommand, Program } from "./command.js";
import { Confinement } from "./confinement.js";
import { FileGuards, type RunFiles } from "./files/guards.js";
import { Workspace } from "./files/workspace.js";
import type { GitSetting, Repository } from "./git/repository.js";
import { cleanEnvironment, findProgram, trustedPath, UNATTENDED } from "./programs.js";
import { Scratch } from "./scratch.js";
import { type SandboxSpec, shownPaths, writablePaths } from "./spec.js";
import { type Channel, type Listener, SupervisorClient } from "./supervisor/client.js";
import { AWAIT_SCRIPT, type Exit, type Process } from "./supervisor/protocol.js";

/** What a sandbox needs to know of the machine. */
export interface Machine extends RunFiles {
  home: string;
  /** The folder in which processes record what they are using. */
  locksFolder: string;
  /** The certificates that the user's variables name, in PEM, for verifying the hosts that get credentials. */
  authorities?: string[];
  /** Tells the user of something that a command has done. */
  warn?(message: string): Promise<void>;
  /** Records in the journal which files are hidden, so that they stay hidden after a resume. */
  recordHidden?(files: { path: string; identity: string }[]): Promise<unknown>;
  /** Gets the end of a running command's output, unredacted, and `undefined` when the command has ended. */
  onOutput?(text: string | undefined): void;
  /** The hosts that the user has allowed during the run. The list is missing where there are none and none can be added. */
  allowedHosts?: string[];
}

export type { Finished, Program };

const RESTARTED = "The sandbox was restarted, so background processes have ended; /tmp and HOME were kept.";

/** All that an agent touches goes through here: files through `workspace`, and processes through `run` and `open`. */
export class Sandbox {
  readonly workspace: Workspace;
  readonly #guards: FileGuards;
  readonly #baseEnv = once(() => ({
    ...cleanEnvironment(this.machine.env),
    ...pickVariables(this.machine.env, this.spec.network === true ? PROXY_VARIABLES : []),
    ...pickVariables(this.machine.env, this.network ? CERTIFICATE_VARIABLES : []),
    ...UNATTENDED,
    ...this.#confinement?.env,
    ...this.spec.env,
    ...this.#confinement?.credentialEnv,
  }));
  readonly #toolchainEnv = once(() => pickToolchainVariables(this.machine.env));
  readonly #bash = once(() => findProgram("bash", this.machine.env, this.#guards.repository.untrusted));
  #scratch?: Scratch;
  #confinement?: Confinement;
  #supervisor?: SupervisorClient;
  readonly #notices: string[] = [];
  #runningCommands = 0;
  /** Whether a command has left a process behind, which could write while no command runs. */
  #hasBackground = false;
  #logs = 0;
  #isClosed = false;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(
    readonly spec: SandboxSpec,
    private readonly machine: Machine,
    private readonly caller?: Sandbox,
    /** This has the last word on each command's variables. */
    private readonly adjustEnv?: (env: Record<string, string>, repository: Repository) => Record<string, string>,
  ) {
    this.#guards = new FileGuards(spec, machine, caller ? caller.#guards : undefined);
    this.workspace = new Workspace(spec, this.#guards, machine.home);
  }

  /** Prepares for commands, and returns warnings. Rejects where isolation is required and does not work. */
  readonly start = once((): Promise<string[]> => this.#enqueue(() => this.#start()));

  async #start(): Promise<string[]> {
    if (process.platform === "win32")
      throw new UserError("odd cannot run commands on Windows itself.", "Run this agent under WSL2.");
    const { spec, machine } = this;
    if (spec.isolation === "none") return [];
    try {
      const untrusted = [spec.root, ...this.#guards.repository.untrusted];
      const options = { ...machine, spec, untrusted, getNetwork: () => this.network, scratch: this.#getScratch() };
      this.#confinement = new Confinement(options, this.#guards);
      this.#supervisor = await this.#confinement.start();
    } catch (error) {
      const fix = "Make room in TMPDIR, or set it to another folder.";
      if (isFullDisk(error) && !(error instanceof UserError))
        throw new UserError(`Cannot start the sandbox: ${errorReason(error)}.`, fix, error);
      if (spec.isolation === "required" || !(error instanceof IsolationUnavailable)) throw error;
      this.#confinement?.close();
      this.#confinement = undefined;
      return [`Commands run without isolation, with all of your rights: ${error.reason}\n${error.fix}`];
    }
    const { tmp, io } = this.#getScratch();
    const { paths } = this.#confinement.backend;
    this.workspace.scratch.folders = { tmp: [tmp, paths.tmp], output: [io, paths.io] };
    this.workspace.scratch.variables = { TMPDIR: this.#confinement.env.TMPDIR, ODD_OUTPUT: paths.io };
    return this.#confinement.listWarnings();
  }

  listSensitiveGitSettings(): GitSetting[] {
    return this.#guards.repository.listSensitiveSettings(shownPaths(this.spec));
  }

  get isIsolated(): boolean {
    return this.#confinement !== undefined;
  }

  /** The spec's network, with the hosts that the user has allowed. */
  get network(): Network {
    const { network, isForServer } = this.spec;
    const { allowedHosts } = this.machine;
    return allowedHosts && network !== true && !isForServer ? [...(network || []), ...allowedHosts] : network;
  }

  async run(command: ForegroundCommand, signal: AbortSignal): Promise<Finished> {
    const script = formatCommand(command.run);
    const supervisor = await this.#ready(script);
    signal.throwIfAborted();
    const { stdin, timeoutMs, tailBytes } = command;
    const request = { ...this.#process(command, this.#toolchainEnv()), stdin, timeoutMs, tailBytes };
    this.#runningCommands++;
    const endActivity = this.#guards.hidden.activity.begin();
    const exit = await supervisor.run(request, signal, this.machine.onOutput);
    this.machine.onOutput?.(undefined);
    endActivity();
    this.#runningCommands--;
    this.#hasBackground = exit?.hasBackground ?? false;
    const hints = this.#checkAfter(script);
    await this.#setAsideNewFiles();
    if (exit && signal.aborted && command.keepsOutputIfStopped) return { ...exit, hints, wasStopped: true };
    signal.throwIfAborted();
    if (!exit)
      throw new Error(`The sandbox ended under this command (${supervisor.stderrTail}), and all background processes with it.`);
    return { ...exit, hints: [...hints, ...(this.#confinement?.hints(script, exit) ?? [])] };
  }

  /** Starts a command that runs until it exits or the sandbox ends. `log` names the file in `$ODD_OUTPUT` with its output. */
  async runInBackground(command: Command, onExit: (exit: Exit, log: string) => void): Promise<{ pid: number; log: string }> {
    const supervisor = await this.#ready(formatCommand(command.run));
    const request = { ...this.#process(command, this.#toolchainEnv()), log: `background-${++this.#logs}.log` };
    this.#hasBackground = true;
    return { pid: await supervisor.runInBackground(request, (exit) => onExit(exit, request.log)), log: request.log };
  }

  /** Returns what the model has yet to be told. A command's result cannot hold it, since the model never sees that of a hook. */
  takeNotices(): string | undefined {
    return unique(this.#notices.splice(0)).join(" ") || undefined;
  }

  async open(command: Program, listener: Listener): Promise<Channel> {
    const supervisor = await this.#ready();
    // The toolchain variables may name a folder in the root, whose code must not run outside the sandbox.
    const process = this.#process(command, this.isIsolated ? this.#toolchainEnv() : {});
    const onText = (text: string): void => {
      // A server lives between calls too, when a new file is more likely the user's.
      const isSuspect = (file: string): boolean => this.#guards.hidden.activity.hasCreated(file);
      // A server starts before the journal is open, so what it could move is recorded only here.
      if (text.includes("\n")) void Promise.allSettled([this.#recordHidden(), this.#setAsideNewFiles(isSuspect, this.caller)]);
      listener.onText?.(text);
    };
    return supervisor.start({ op: "open", ...process }, { ...listener, onText });
  }

  async #recordHidden(): Promise<void> {
    const unrecorded = this.#guards.hidden.listUnrecorded();
    if (unrecorded.length) await this.machine.recordHidden?.(unrecorded);
  }

  /** Sets aside the new files that another program would run, and tells the user and the model of `agentSandbox`. */
  async #setAsideNewFiles(isSuspect?: (file: string) => boolean, agentSandbox: Sandbox = this): Promise<void> {
    if (!this.#confinement || !writablePaths(this.spec).length) return;
    this.#guards.hidden.refresh();
    const messages = this.#guards.autoRun.setAsideNew(isSuspect);
    agentSandbox.#notices.push(...messages);
    for (const message of messages) await this.machine.warn?.(message);
  }

  /** Ends the supervisor, and deals with what the processes that it still had have left. */
  async #endSupervisor(): Promise<void> {
    await this.#supervisor?.close();
    if (!this.#isBusy) return void this.#confinement?.restoreLinks();
    this.#notices.push(...this.#checkAfter(""));
    await this.#setAsideNewFiles();
    this.#hasBackground = false;
  }

  #checkAfter(script: string): string[] {
    return [...(this.#confinement?.restoreLinks() ?? []), ...(this.#confinement?.besideRoot?.check(script) ?? [])];
  }

  get #isBusy(): boolean {
    return this.#hasBackground || this.#runningCommands > 0;
  }

  /** Ends all that runs in isolation. The next command starts the sandbox again, with the same /tmp and HOME. */
  endProcesses(): Promise<void> {
    return this.#enqueue(async () => {
      if (!this.#confinement) return;
      await this.#endSupervisor();
      this.#confinement.releaseFiles();
    });
  }

  /** No process that the sandbox started outlives this call. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await this.#queue;
    try {
      await this.#endSupervisor();
      const kept = this.#confinement?.besideRoot?.keep(path.dirname(this.#getScratch().path));
      if (kept) await this.machine.warn?.(kept);
    } finally {
      this.#confinement?.close();
      this.#scratch?.remove();
    }
  }

  #process({ run, env, cwd = this.spec.root }: Command, toolchainEnv: Record<string, string>): Process {
    const merged = { ...toolchainEnv, ...this.#baseEnv(), ...env };
    const relay = this.#confinement?.describeRelay();
    const setting = { cwd, relay, env: this.adjustEnv?.(merged, this.#guards.repository) ?? merged };
    if (typeof run !== "string") return { ...setting, argv: run };
    const bash = this.#bash();
    if (!bash) return { ...setting, argv: ["/bin/sh", "-c", run] };
    return { ...setting, argv: [bash, "--norc", "-c", AWAIT_SCRIPT, "bash"], script: run };
  }

  /** Returns a supervisor whose sandbox is up to date. A server has no `command`. */
  async #ready(command?: string): Promise<SupervisorClient> {
    await this.start();
    return this.#enqueue(async () => {
      const isBusy = this.#isBusy;
      if (isBusy) await this.#setAsideNewFiles();
      if (command !== undefined || this.isIsolated) this.#guards.hidden.refresh();
      await this.#recordHidden();
      const isStale = this.#confinement?.isStale(isBusy);
      const mustCopyPackages = !this.#runningCommands && this.#guards.storeLinks.isNeededBy(command ?? "");
      if (!this.#supervisor?.isAlive || isStale || mustCopyPackages) {
        await this.#endSupervisor();
        if (this.#supervisor?.wasUsed) this.#notices.push(RESTARTED);
        this.#supervisor = await (this.#confinement?.start() ?? this.#startUnconfined());
      }
      this.#confinement?.updateGitIgnore();
      this.#confinement?.besideRoot?.expect(command ?? "", this.#isBusy);
      return this.#supervisor;
    });
  }

  /** Only one caller at a time may start a supervisor, and none once the sandbox is closed: nobody would end it. */
  #enqueue<T>(work: () => Promise<T>): Promise<T> {
    const done = this.#queue.then(() => (this.#isClosed ? Promise.reject(new Error("The sandbox is closed.")) : work()));
    this.#queue = done.catch(() => {});
    return done;
  }

  #getScratch(): Scratch {
    this.#scratch ??= new Scratch(this.machine.env, "odd-", this.machine.locksFolder);
    return this.#scratch;
  }

  #startUnconfined(): SupervisorClient {
    const { io } = this.#getScratch();
    this.workspace.scratch.folders = { output: [io, io] };
    this.workspace.scratch.variables = { ODD_OUTPUT: io };
    return new SupervisorClient([], locateSupervisor(), io, trustedPath(this.machine.env, this.#guards.repository.untrusted));
  }
}

import type { Network } from "../net/hosts.js";
import { PROXY_VARIABLES } from "../net/proxies.js";
import { once } from "../util/async.js";
import { type Environment, pickVariables } from "../util/environment.js";
import { errorReason, isFullDisk, UserError } from "../util/errors.js";
import { unique } from "../util/json.js";
import { locateSupervisor } from "../util/own-files.js";
import { formatCommand } from "../util/plain-text.js";
import { writableTrees } from "./backends/layout.js";
import { pickToolchainVariables } from "./backends/toolchains.js";
import { IsolationUnavailable } from "./backends/unavailable.js";
import { CERTIFICATE_VARIABLES } from "./certificates.js";
import { type Command, type Finished, type ForegroundCommand, type Program, selectErrorText } from "./command.js";
import { Confinement } from "./confinement.js";
import { Activity } from "./files/activity.js";
import { AutoRunFiles, type OddFiles } from "./files/auto-run.js";
import { HiddenFiles } from "./files/hidden.js";
import { ProtectedFiles } from "./files/protected.js";
import { StoreLinks } from "./files/store-links.js";
import { Workspace } from "./files/workspace.js";
import { type GitSetting, Repository } from "./git/repository.js";
import { cleanEnvironment, findProgram, trustedPath, UNATTENDED } from "./programs.js";
import { Scratch } from "./scratch.js";
import { readablePaths, type SandboxSpec, writablePaths } from "./spec.js";
import { buildSupervisorCommand, type Channel, SupervisorClient } from "./supervisor/client.js";
import { AWAIT_SCRIPT, type Exit, type Process, type Run } from "./supervisor/protocol.js";
import { TemporaryFolder } from "./temporary-folder.js";

/** What a sandbox needs to know of the machine. */
export interface Machine {
  env: Environment;
  home: string;
  /** The folder in which processes record what they are using. */
  locksFolder: string;
  /** The certificates that the user's variables name, in PEM, for verifying the hosts that get credentials. */
  authorities?: string;
  /** When the run's calls were running. All sandboxes of a run share it. */
  activity?: Activity;
  oddFiles?: OddFiles;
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
  readonly #repository: Repository;
  readonly #hidden: HiddenFiles;
  readonly #protected: ProtectedFiles;
  readonly #autoRun: AutoRunFiles;
  readonly #storeLinks: StoreLinks;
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
  readonly #bash = once(() => findProgram("bash", this.machine.env, this.#repository.untrusted));
  #scratch?: Scratch;
  #confinement?: Confinement;
  #supervisor?: SupervisorClient;
  readonly #notices: string[] = [];
  readonly #ownCommands = new Activity();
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
    this.#repository = caller ? caller.#repository : new Repository(spec.root, machine.env, writablePaths(spec));
    this.#hidden = new HiddenFiles(spec, this.#repository, caller ? caller.#hidden : undefined, machine.activity);
    this.#protected = new ProtectedFiles(spec);
    const writable = once(() => writableTrees(spec, this.#repository));
    this.#autoRun = new AutoRunFiles(spec, this.#repository, writable, machine.oddFiles);
    this.#storeLinks = new StoreLinks(spec.root, writablePaths(spec), (file) => this.#hidden.has(file));
    this.#hidden.visitors.push(this.#autoRun, this.#storeLinks);
    this.workspace = new Workspace(spec, this.#hidden, this.#protected, this.#autoRun, this.#repository, machine.home);
  }

  /** Prepares for commands, and returns warnings. Rejects where isolation is required and does not work. */
  readonly start = once((): Promise<string[]> => this.#enqueue(() => this.#start()));

  async #start(): Promise<string[]> {
    if (process.platform === "win32")
      throw new UserError("odd cannot run commands on Windows itself.", "Run this agent under WSL2.");
    const { spec, machine } = this;
    if (spec.isolation === "none") return [];
    try {
      this.#scratch = this.#makeScratch();
      this.#confinement = new Confinement(
        {
          ...machine,
          spec,
          getNetwork: () => this.network,
          scratch: this.#scratch,
          untrusted: [spec.root, ...this.#repository.untrusted],
        },
        this.#hidden,
        this.#protected,
        this.#autoRun,
        this.#storeLinks,
        this.#repository,
      );
      this.#supervisor = await this.#confinement.start();
    } catch (error) {
      if (isFullDisk(error) && !(error instanceof UserError))
        throw new UserError(
          `Cannot start the sandbox: ${errorReason(error)}.`,
          "Make room in TMPDIR, or set it to another folder.",
          error,
        );
      if (spec.isolation === "required" || !(error instanceof IsolationUnavailable)) throw error;
      this.#confinement?.close();
      this.#confinement = undefined;
      return [`Commands run without isolation, with all of your rights: ${error.reason}\n${error.fix}`];
    }
    const { tmp, io } = this.#confinement.paths;
    this.workspace.scratch.tmp = { visible: tmp, real: this.#scratch.tmp };
    this.workspace.scratch.output = { visible: io, real: this.#scratch.io };
    return this.#confinement.listWarnings();
  }

  listSensitiveGitSettings(): GitSetting[] {
    return this.#repository.listSensitiveSettings([...readablePaths(this.spec), ...this.spec.scripts]);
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
    const supervisor = await this.#ready(true, formatCommand(command.run));
    signal.throwIfAborted();
    const { stdin, timeoutMs, tailBytes } = command;
    const request = { ...this.#process(command, this.#toolchainEnv()), stdin, timeoutMs, tailBytes };
    this.#runningCommands++;
    const endings = [this.#hidden.activity.begin(), this.#ownCommands.begin()];
    const exit = await supervisor.run(request, signal, this.machine.onOutput);
    this.machine.onOutput?.(undefined);
    for (const end of endings) end();
    this.#runningCommands--;
    this.#hasBackground = exit?.hasBackground ?? false;
    const undone = this.#confinement?.restoreLinks() ?? [];
    await this.#setAsideNewFiles();
    if (exit && signal.aborted && command.keepsOutputIfStopped) return { ...exit, hints: undone, wasStopped: true };
    signal.throwIfAborted();
    if (!exit)
      throw new Error(`The sandbox ended under this command (${supervisor.stderrTail}), and all background processes with it.`);
    return { ...exit, hints: [...undone, ...(this.#confinement?.hints(selectErrorText(command, exit)) ?? [])] };
  }

  /** Starts a command that runs until it exits or the sandbox ends. `log` names the file in `$ODD_OUTPUT` with its output. */
  async runInBackground(command: Command, onExit: (exit: Exit, log: string) => void): Promise<{ pid: number; log: string }> {
    const supervisor = await this.#ready(true, formatCommand(command.run));
    const request = { ...this.#process(command, this.#toolchainEnv()), log: `background-${++this.#logs}.log` };
    this.#hasBackground = true;
    return { pid: await supervisor.runInBackground(request, (exit) => onExit(exit, request.log)), log: request.log };
  }

  /** Returns what the model has yet to be told. A command's result cannot hold it, since the model never sees that of a hook. */
  takeNotices(): string | undefined {
    return unique(this.#notices.splice(0)).join(" ") || undefined;
  }

  async open(command: Program, listener: Parameters<SupervisorClient["open"]>[1]): Promise<Channel> {
    await this.start();
    const supervisor = await this.#ready(this.isIsolated);
    // The toolchain variables may name a folder in the root, whose code must not run outside the sandbox.
    const process = this.#process(command, this.isIsolated ? this.#toolchainEnv() : {});
    const onText = (text: string): void => {
      // A server lives between calls too, when a new file is more likely the user's.
      const isSuspect = (file: string): boolean => this.#hidden.activity.hasCreated(file);
      if (text.includes("\n")) this.#setAsideNewFiles(isSuspect, this.caller).catch(() => {});
      listener.onText?.(text);
    };
    return supervisor.open(process, { ...listener, onText });
  }

  /** Sets aside the new files that another program would run, and tells the user and the model of `agentSandbox`. */
  async #setAsideNewFiles(isSuspect?: (file: string) => boolean, agentSandbox: Sandbox = this): Promise<void> {
    if (!this.#confinement || !writablePaths(this.spec).length) return;
    this.#hidden.refresh();
    const messages = this.#autoRun.setAsideNew(isSuspect);
    agentSandbox.#notices.push(...messages);
    for (const message of messages) await this.machine.warn?.(message);
  }

  /** Ends the supervisor, and deals with what the processes that it still had have left. */
  async #endSupervisor(): Promise<void> {
    await this.#supervisor?.close();
    const mayHaveWritten = this.#hasBackground || this.#runningCommands > 0;
    this.#hasBackground = false;
    this.#confinement?.restoreLinks();
    if (mayHaveWritten) await this.#setAsideNewFiles();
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
      if (!this.#confinement || !this.#supervisor?.wasUsed) return;
      // It would be too slow to check the deepest folders after each command.
      this.#hidden.scanUnwatched();
      await this.#setAsideNewFiles((file) => this.#ownCommands.hasCreated(file));
    } finally {
      this.#confinement?.close();
      this.#scratch?.remove();
    }
  }

  #process({ run, env, cwd = this.spec.root }: Command, toolchainEnv: Record<string, string>): Process & Pick<Run, "script"> {
    const merged = { ...toolchainEnv, ...this.#baseEnv(), ...env };
    const setting = { cwd, env: this.adjustEnv?.(merged, this.#repository) ?? merged };
    if (typeof run !== "string") return { ...setting, argv: run };
    const bash = this.#bash();
    if (!bash) return { ...setting, argv: ["/bin/sh", "-c", run] };
    return { ...setting, argv: [bash, "--norc", "-c", AWAIT_SCRIPT, "bash"], script: run };
  }

  async #ready(rescansFiles: boolean, command = ""): Promise<SupervisorClient> {
    await this.start();
    return this.#enqueue(async () => {
      const isBusy = this.#hasBackground || this.#runningCommands > 0;
      if (isBusy) await this.#setAsideNewFiles();
      if (rescansFiles) this.#hidden.refresh();
      const old = this.#supervisor;
      const isStale = this.#confinement?.isStale(isBusy);
      const mustCopyPackages = !this.#runningCommands && this.#storeLinks.isNeededBy(command);
      if (old?.isAlive && !isStale && !mustCopyPackages) {
        this.#confinement?.updateGitIgnore();
        this.#confinement?.updateRelay(old);
        return old;
      }
      await this.#endSupervisor();
      if (old?.wasUsed) this.#notices.push(RESTARTED);
      this.#supervisor = await (this.#confinement?.start() ?? this.#startUnconfined());
      return this.#supervisor;
    });
  }

  /** Only one caller at a time may start a supervisor, and none once the sandbox is closed: nobody would end it. */
  #enqueue<T>(work: () => Promise<T>): Promise<T> {
    const done = this.#queue.then(() => (this.#isClosed ? Promise.reject(new Error("The sandbox is closed.")) : work()));
    this.#queue = done.catch(() => {});
    return done;
  }

  #makeScratch(): Scratch {
    return new Scratch(new TemporaryFolder(this.machine.env, "odd-", this.machine.locksFolder));
  }

  #startUnconfined(): SupervisorClient {
    this.#scratch ??= this.#makeScratch();
    this.workspace.scratch.output = { visible: this.#scratch.io, real: this.#scratch.io };
    return new SupervisorClient(buildSupervisorCommand(locateSupervisor(), { io: this.#scratch.io }), {
      PATH: trustedPath(this.machine.env, this.#repository.untrusted),
    });
  }
}

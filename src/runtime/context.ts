import os from "node:os";
import type { AgentDefinition, Route } from "../config/agent-config.js";
import type { PolicyContext } from "../config/agent-policy.js";
import { diskFiles } from "../config/files.js";
import type { ApprovalRequest, Decision } from "../core/approval.js";
import type { RunEvent } from "../core/events.js";
import type { Model } from "../core/model.js";
import type { Tool } from "../core/tool.js";
import type { RunTrace } from "../core/trace.js";
import { RunStore } from "../journal/store.js";
import type { ModelProvider } from "../models/provider.js";
import { withPolicy } from "../policy/select.js";
import { isTracked } from "../sandbox/git/repository.js";
import type { Environment } from "../util/environment.js";
import type { UserError } from "../util/errors.js";
import type { StepRunner } from "../workflow/run-step.js";
import type { WriteCopies } from "./guards/write-copies.js";

/**
 * `always` also allows later calls of this run that only the same rules cover or, with `prefix`, those among them that have
 * the offered prefixes. `waiting` leaves the request open.
 */
export type Answer = (Decision & { always?: boolean | "prefix" }) | "waiting";

export interface AskContext {
  /** The `ask` rules that cover the call. */
  rules: string[];
  /** The prefixes of a command, such as `npm test*`, if they allow less than the rules would. */
  prefixes?: string[];
  /** What the call would change in a file. */
  diff?: string;
  signal: AbortSignal;
}

/** Asks a person or a program to answer a request. */
export type Approver = (request: ApprovalRequest, context: AskContext) => Promise<Answer>;

/** Where odd runs: its folders and variables, the store of runs, and the policies that hold there. */
export interface MachineContext extends PolicyContext {
  env: Environment;
  store: RunStore;
  /** Files and folders that are hidden whatever the agent file says, such as the cases of an evaluation. */
  hidden?: readonly string[];
  /** Takes what is written to `sandbox.write` paths outside the root, so that those paths stay as they are. */
  writeCopies?: WriteCopies;
}

/** Who started the run: how they follow it, and how they answer its requests. */
export interface CallerContext {
  /** Takes a warning that comes when no journal is open. Without it, that warning is an event too. */
  warn?: (message: string) => void;
  onEvent?: (event: RunEvent) => void;
  /** Returns how much of the run's time so far does not count against `limits.time`. */
  getExcusedMs?(): number;
  /** Gets the end of what a running command has printed, redacted, and `undefined` when the command has ended. */
  onCommandOutput?(text: string | undefined): void;
  /** A person reads each answer here, and replies to it. In a chat they can also allow more hosts. */
  conversation?: "chat" | "editor";
  /** Gives each session a trace. */
  tracing?: { startTrace(): Promise<RunTrace | undefined> };
  /** Without an approver, there is nobody to ask. */
  approve?: Approver;
  /** Allows every call that an `ask` rule covers, as `--yes` does. */
  yes?: boolean;
  /** Nobody will resume the run, as in a batch, so a request that would wait for a person is refused. */
  neverWaits?: boolean;
  /** Holds back actions and notifications. `held` is `--no-send`, after which a resume sends them. `never` is for a trial. */
  sending?: "held" | "never";
  /** The agent has done its work, and the session is opened only to send its actions. */
  onlySends?: boolean;
  /** `also in a copy` is for a front end in which a person can undo under `--patch`. `never` overrides the agent file. */
  checkpoints?: "also in a copy" | "never";
}

/** What a run is connected to, where that is not what its agent file says. */
export interface Connections {
  /** Answers for every model of the run. The model's name and price still come from the agent file. */
  provider?: ModelProvider;
  /** Gives the model for a route as it is written. The run then needs no key, and reads no variable for its models. */
  connectModel?(route: Route): Model;
  /** Gives the model for a route that cannot be connected, as when its key is missing. Without this, that is an error. */
  replaceModel?(route: Route, error: UserError): Model;
  /** Gives the tools of an agent, from those that its file declares. `isTop` is false for a sub-agent. */
  provideTools?(declared: Tool[], agent: AgentDefinition, isTop: boolean): Tool[];
  /** These texts stand in for the AGENTS.md of folders, by their path from the root, which is ".". An empty text means none. */
  agentsMdByFolder?: ReadonlyMap<string, string>;
  /** Runs each agent, script and approval step of a workflow. */
  stepRunner?: StepRunner;
}

/** All that a session needs. A function that needs only one of the parts asks for that part. */
export interface RuntimeContext extends MachineContext, CallerContext, Connections {}

export function createRuntimeContext(env: Environment, cwd: string, policies: readonly string[] = []): RuntimeContext {
  const home = env.HOME || os.homedir();
  return withPolicy({ env, cwd, home, files: diskFiles, isTracked, store: new RunStore(env, cwd, home) }, env, policies);
}

// What every kind of action implements: a request that a file declares, and each action that comes with odd.
import type { Prepared, Receipt, ShownRequest } from "../core/action-state.js";
import type { Reference } from "../expressions/template.js";
import type { Environment } from "../util/environment.js";
import type { JsonObject } from "../util/json.js";

/** The variables of the environment and of `.env`. */
interface ActionVariables {
  readonly env: Environment;
  get(name: string): string | undefined;
  /** Throws if a `.env` that the user did not name says where to send a secret that is not its own. */
  refuseRedirect(steering: readonly string[], secrets: readonly string[]): void;
}

/** Returns the value of an expression, or undefined for an optional argument that was not given. */
export type LookUp = (reference: Reference) => unknown;

/** What is known of an action before the model proposes it. */
export interface ActionSetup {
  name: string;
  agent: string;
  /** The action's `with`, filled in and checked against `optionsSchema`. */
  options: JsonObject;
  variables: ActionVariables;
  /** The arguments, once there is a proposal. Those that are Markdown have already been made safe. */
  args?: JsonObject;
  lookUp: LookUp;
}

/** One proposal of an action. */
export interface ActionContext extends ActionSetup {
  args: JsonObject;
  /** The key is the same for every try of this proposal, and differs between proposals. */
  key: string;
  /** The keys of the other proposals that agents have made for the same message. An update must not replace their posts. */
  siblingKeys: string[];
  runId: string;
  /** What `prepare` returned as `changes`, and a person may have approved. */
  changes?: string;
  /** When the run started, in milliseconds since 1970. */
  startedAt: number;
  signal: AbortSignal;
  /** Makes a text safe as the arguments were. An action needs this for a text that it joins or cuts. */
  makeSafe(markdown: string): string;
  /** Returns the run's own changes. It rejects if they are unknown, or may not be published. */
  collectChanges(): Promise<Publication>;
  /** Lends an empty repository, which has none of the user's settings or hooks. */
  withGit<T>(work: (git: Git) => Promise<T>): Promise<T>;
}

/** A patch that applies at the top of the repository, and the files that it touches. */
export type Publication = { patch: string; files: string[] };

/** Runs git, and returns its trimmed output. */
export type Git = (args: string[], options: { input?: string; env: Environment; signal: AbortSignal }) => Promise<string>;

export interface Action {
  description?: string;
  /** A JSON Schema for `with`. */
  optionsSchema?: JsonObject;
  /** Returns the JSON Schema of the arguments. `odd explain` passes options that still hold their expressions. */
  getParameters(options: JsonObject): JsonObject;
  /** The arguments that are Markdown. `comments.body` is the `body` of each item of `comments`. */
  markdown: string[];
  /** Lists the hosts that links may lead to, besides those of the file's `links`. */
  listLinks?(setup: ActionSetup): string[];
  /** Throws a `UserError` if a variable that sending needs is missing, or may not be trusted. */
  requireVariables(setup: ActionSetup): void;
  /** Lists the addresses that a policy must allow. */
  listEndpoints(setup: ActionSetup): string[];
  /** Collects what must be stored before an approval. It runs once for a proposal, and must need no token. */
  prepare?(context: ActionContext): Promise<Prepared>;
  /** Returns the request as a person approves it. It holds no secret, and must not throw for a missing variable. */
  show(context: ActionContext): ShownRequest;
  /** Looks for what an earlier try has written. A receipt settles the action without a person. */
  find?(context: ActionContext): Promise<Receipt | undefined>;
  /** This may throw only if it has written nothing. */
  send(context: ActionContext): Promise<Receipt>;
}

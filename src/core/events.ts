import type { ActionEntry } from "./action-state.js";
import type { Decision, RecordedRequest } from "./approval.js";
import type { Attachment } from "./attachments.js";
import type { AssistantMessage, ProviderError, ToolCall, Usage } from "./messages.js";
import type { Delta, Retry } from "./model.js";
import type { Outcome, RunResult } from "./result.js";
import type { StepEntry } from "./step-state.js";
import type { ToolOutcome, ToolSpec } from "./tool.js";

export const JOURNAL_VERSION = 3;
export const MAIN = "main";

export type Isolation = "required" | "auto" | "none";

/** A folder in which a run works in place of its root: a private copy, a test's scratch root, or a case's workspace. */
export interface RootCopy {
  folder: string;
  /** The folders that it stands for. A path that an agent declares in one of them leads into the copy. */
  replaces: string[];
  /** Patterns that are hidden besides those of the agent file. */
  hide?: string[];
  /** Files in the copy that are protected because their originals are. */
  protect?: string[];
  /** Makes the patch of the copy as it is now, given the files that tools have written. `omissions` says what it lacks. */
  collectPatch?(written: string[]): Promise<{ patch: string; omissions: string[] }>;
}

/** The settings of a run that do not come from its agent file. A resume starts from these. */
export interface RunSettings {
  task?: string;
  inputs?: Record<string, unknown>;
  root?: string;
  /** The journal does not keep this, since whoever continues the run finds or makes the copy. */
  copy?: RootCopy;
  provider?: string;
  model?: string;
  isolation?: Isolation;
  envFile?: string;
  unattended?: "refuse" | "wait";
  /** The run works on a copy of `root`, and writes its changes to this file. */
  patch?: string;
  /** The results file of the batch that this run is a row of. `odd runs` groups the rows by it. */
  batch?: string;
  /** The policies that the run was under. They still hold when it is resumed. */
  policies?: string[];
  /** Labels by which stored runs are found and summed. A resume keeps them, and may add more. */
  tags?: Record<string, string>;
}

/** Where a run comes from. Runs of earlier releases did not record it. */
export interface Origin {
  /** The repository's `origin` remote, such as `github.com/acme/shop`. Without one, it is the repository's folder, or `cwd`. */
  project?: string;
  /** The commit that the project had checked out. */
  commit?: string;
  user?: string;
  kind: "run" | "batch" | "eval";
}

export interface Charge {
  usage: Usage;
  cost: number | null;
}

export type RejectionReason = "reply" | "output" | "check" | "todo" | "call";

/** How the history shrinks: all before `keepFrom` is replaced by a preface, and what is kept is cut to `clipTo` bytes. */
export interface Cut {
  keepFrom: number;
  clipTo?: number;
  /** The attachments of removed messages that move to the preface, by their place among all those of the thread. */
  keptAttachments?: number[];
}

/** A file that an undo has put back, or has removed because it was new. The path starts at the root. */
export interface RestoredFile {
  path: string;
  action: "restored" | "removed";
}

/** What a run can make in its copy that no patch holds. */
export type UnsavedWork = "commits" | "ignored files";

/** What an agent below a workflow's step was given, beside its task. `odd cases --step` reads it. */
export interface StepArguments {
  inputs?: Record<string, unknown>;
  /** The task is the one in the agent's file, with its inputs filled in. */
  hasOwnTask?: true;
}

/** What the journal holds. `journal/events.schema.json` says how much of this a stored line of any version must have. */
export type JournalEntry =
  | ({
      type: "run.started";
      version: number;
      id: string;
      agent: string;
      file: string;
      /** The folder in which odd was started. Earlier releases did not record it. */
      cwd?: string;
      /** The run's settings. Only stored journals call them by this name. */
      launch: RunSettings;
      /** The inputs that hold a secret, and so are not whole in `launch`. */
      redactedInputs?: string[];
      resumed: boolean;
      isWorkflow?: true;
      hasOwnTask?: true;
    } & Partial<Origin>)
  | ({ type: "agent.started"; agent: string; model: string; systemPrompt: string; tools: ToolSpec[] } & StepArguments)
  | { type: "user.message"; text: string; attachments?: Attachment[] }
  | { type: "steering.queued"; text: string }
  | { type: "steering.delivered" }
  | { type: "steering.withdrawn" }
  | { type: "user.ran"; command: string; result: ToolOutcome["result"] }
  | { type: "host.allowed"; host: string }
  | { type: "work.started"; work: "reply" | "summary" | "check"; label: string }
  | { type: "model.replied"; model: string; message: AssistantMessage; cost: number | null; contextWindow: number }
  | ({ type: "model.retrying"; model: string } & Retry)
  | ({ type: "model.discarded" } & Charge)
  | { type: "model.failed"; model: string; error: ProviderError; keptTokens?: number }
  | { type: "model.switched"; from: string; to: string; error: ProviderError }
  | { type: "model.selected"; id: string; model: string }
  | ({ type: "approval.requested" } & RecordedRequest)
  | ({ type: "approval.decided"; requestId: string } & Decision)
  | { type: "tool.started"; call: Pick<ToolCall, "id" | "name" | "arguments"> }
  | ({ type: "tool.ended"; callId: string; name: string } & ToolOutcome)
  | ({ type: "context.compacted"; preface: string; summary?: string; tokensBefore: number; charge?: Charge } & Cut)
  | { type: "context.cleared"; only?: "request" }
  | { type: "review.failed"; objection: RejectionReason; feedback: string }
  | { type: "review.passed"; output?: unknown }
  | ({ type: "workflow.started"; agent: string } & StepArguments)
  | StepEntry
  | ActionEntry
  | { type: "workflow.ended"; text: string; output: unknown }
  | { type: "agent.ended"; outcome: Outcome }
  | { type: "files.restored"; files: RestoredFile[]; isRedo?: boolean }
  | { type: "files.hidden"; files: { path: string; identity: string }[] }
  | { type: "patch.saved"; patch: string; isRedacted: boolean; unsaved?: UnsavedWork[] }
  | { type: "copy.rebuilt"; mayLackChanges: boolean; lacks?: UnsavedWork[] }
  | { type: "warning"; message: string }
  | { type: "run.ended"; result: RunResult };

interface EventMetadata {
  /** `main`, or the position of the call that started a sub-agent, such as `main/3.1`. */
  thread: string;
  /** Milliseconds since 1970. */
  at: number;
}

export type JournalEvent = JournalEntry & EventMetadata;
/** The views also get the pieces of a streaming reply, which are not written to the journal. */
export type RunEvent = JournalEvent | ({ type: "model.delta"; delta: Delta } & EventMetadata);
export type EventOf<Type extends RunEvent["type"]> = Extract<RunEvent, { type: Type }>;

export interface Journal {
  /** Once one append has failed, every later one fails too. */
  append(event: JournalEvent): void | Promise<void>;
  close(): void | Promise<void>;
}

/** Returns the thread that a call or a step is in. A sub-agent's thread is named after one, so this also gives its caller. */
export const getThreadOf = (position: string): string => position.slice(0, position.lastIndexOf("/"));

export function getCharge(event: RunEvent): Charge | undefined {
  if (event.type === "model.replied") return { usage: event.message.usage, cost: event.cost };
  if (event.type === "model.discarded") return event;
  return event.type === "context.compacted" ? event.charge : undefined;
}

export function getRunKind({ batch }: RunSettings): Origin["kind"] {
  return batch === undefined ? "run" : /\.eval\.ya?ml$/i.test(batch) ? "eval" : "batch";
}

/** Reads the origin from a run's first event, also if an earlier release wrote it. */
export function getOrigin({ project, cwd, commit, user, kind, launch }: EventOf<"run.started">): Origin {
  return { project: project ?? cwd, commit, user, kind: kind ?? getRunKind(launch) };
}

import { type Attachment, buildUserMessage } from "./attachments.js";
import { type EventOf, MAIN, type RejectionReason } from "./events.js";
import { History } from "./history.js";
import { type AssistantMessage, getText, getToolCalls, type ToolCall } from "./messages.js";
import { RepeatTracker } from "./repeats.js";
import { DONE, failed, type Outcome } from "./result.js";
import { formatSkill } from "./skill.js";
import { estimateContext } from "./tokens.js";
import { isFailure, type TodoItem, type ToolOutcome } from "./tool.js";

export interface PendingCall {
  call: ToolCall;
  position: string;
  started?: boolean;
  outcome?: ToolOutcome;
}

export const UNKNOWN_OUTCOME =
  "The run was interrupted during this call, so its outcome is unknown. Check what it did before you repeat it.";
const NOT_RUN = "The run was interrupted before this call, so it was not run.";
const BACKGROUND_ENDED = "[The run was resumed. Earlier background processes have ended, and their logs are gone.]";
const createRejectionCounts = (): Record<RejectionReason, number> => ({ reply: 0, output: 0, check: 0, todo: 0, call: 0 });

/** The state of one agent in a run. Only `apply` in state.ts changes it. */
export class ThreadState {
  readonly history = new History();
  /** The prompt and tools that the history was made under. */
  setup?: string;
  readonly callIds = new Set<string>();
  repeats = new RepeatTracker();
  /** The calls of the latest reply, until all of them have ended. */
  pendingCalls: PendingCall[] = [];
  /** The kind of the latest reply, until `checkAnswer` has accepted or rejected it. */
  unreviewed?: "answer" | "cut" | "empty";
  outcome?: Outcome;
  text = "";
  /** The start of an answer that was cut off, which the next reply continues. */
  partialText = "";
  output?: unknown;
  replies = 0;
  /** The number of replies since the user's latest message, or since the latest resume. */
  turns = 0;
  /** The number of model calls that this agent and its sub-agents have made in the same period as `turns`. */
  modelCalls = 0;
  rejections = createRejectionCounts();
  feedback = "";
  /** What this thread and those below it have spent since the latest resume. */
  spent = { tokens: 0, cost: 0 };
  modelIndex = 0;
  /** How many messages the user has sent. */
  requests = 0;
  /** These notices are given to the model as soon as the open calls have their results. */
  notices: string[] = [];
  /** The texts that the user has sent during a turn, and that the model has not been given yet. */
  steering: string[] = [];
  /** All that the user has written, with the index of each message. The index is 0 once that message has been removed. */
  userTexts: { text: string; index: number; isRequest?: true }[] = [];
  firstRequest?: string;
  /** The entry of `userTexts` that holds the user's latest request. */
  request?: ThreadState["userTexts"][number];
  /** Every attachment so far, with the index of its message. The index is 0 once that message has been removed. */
  attached: { attachment: Attachment; index: number }[] = [];
  /** Whether the latest request has attachments, and no reply yet. */
  hasUnseenFiles = false;
  todo: TodoItem[] = [];
  readonly skills = new Map<string, string>();
  /** The hash of each file as the agent last read or wrote it. */
  readonly seenFiles = new Map<string, string>();
  /** The folders whose AGENTS.md the model has been given since the latest compaction. */
  readonly instructedFolders = new Set<string>();
  /** Whether a call has left a process running since the run was last started. */
  hasBackground?: boolean;
  summary?: string;
  /** The message that the latest compaction put in place of the older ones. */
  preface?: string;
  justCompacted = false;
  /** The provider's error for a request that was too long, until the history is compacted. */
  overflow?: string;
  /** The estimated size of the smallest request that was too long. */
  tooLong?: number;

  constructor(readonly id: string) {}

  /** A workflow has no prompt or tools of its own. */
  get isWorkflow(): boolean {
    return this.setup === undefined;
  }

  /** A resume resets limits and failures. A finished agent stays finished, and the todo reminder is not repeated. */
  applyResume(): void {
    if (this.outcome?.status !== "done") this.outcome = undefined;
    if (this.hasBackground) this.applyNotice(BACKGROUND_ENDED);
    this.hasBackground = false;
    this.rejections = { ...createRejectionCounts(), todo: this.rejections.todo };
    this.spent = { tokens: 0, cost: 0 };
    Object.assign(this, { turns: 0, modelCalls: 0, modelIndex: 0, overflow: undefined, tooLong: undefined });
  }

  applySetup({ systemPrompt, tools }: EventOf<"agent.started">): void {
    const setup = JSON.stringify([systemPrompt, tools]);
    if (this.setup !== setup) this.history.detach();
    this.history.fixed = estimateContext({ systemPrompt, tools, messages: [] });
    this.setup = setup;
  }

  applyCompaction(event: EventOf<"context.compacted">): void {
    const kept = event.keptAttachments?.flatMap((place) => this.attached[place]?.attachment ?? []);
    this.instructedFolders.clear();
    this.history.cut(event, buildUserMessage(event.preface, kept));
    for (const each of [...this.attached, ...this.userTexts]) each.index = Math.max(0, each.index - event.keepFrom + 1);
    Object.assign(this, { summary: event.summary, preface: event.preface, overflow: undefined, justCompacted: true });
  }

  /** Empties the context. The counts of turns, calls and spending stay, and so do the files of the run's inputs. */
  applyClear(): void {
    const { id, setup, history, callIds, replies, requests, spent, modelIndex, tooLong, attached } = this;
    Object.assign(this, new ThreadState(id), { setup, callIds, replies, requests, spent, modelIndex, tooLong, outcome: DONE });
    this.history.fixed = history.fixed;
    const inputs = attached.map(({ attachment }) => attachment).filter(({ input }) => input);
    this.attached = inputs.map((attachment) => ({ attachment, index: 0 }));
    if (inputs.length) this.history.push(buildUserMessage("", inputs));
  }

  /** Removes the latest request, and all that followed it. A compaction's preface that holds the request goes too. */
  applyWithdrawal(): void {
    const index = this.request?.index;
    if (index) {
      this.history.truncate(index);
      this.attached = this.attached.filter((each) => each.index < index);
      this.userTexts = this.userTexts.filter((each) => each.index < index);
      Object.assign(this, { request: undefined, hasUnseenFiles: false, outcome: DONE });
    } else this.applyClear();
  }

  applyRequest({ text, attachments = [] }: EventOf<"user.message">): void {
    this.#closePendingCalls();
    // Like steering, a request begins the turn anew.
    this.applySteering();
    this.repeats = new RepeatTracker();
    this.requests++;
    this.firstRequest ??= text;
    this.request = { text, index: this.history.messages.length, isRequest: true };
    this.userTexts.push(this.request);
    for (const attachment of attachments) {
      if (attachment.type === "text" && attachment.skill) this.skills.set(attachment.skill, attachment.text);
      else this.attached.push({ attachment, index: this.request.index });
    }
    this.history.push(buildUserMessage(text, attachments));
    this.rejections = createRejectionCounts();
    this.hasUnseenFiles = attachments.length > 0;
    Object.assign(this, { text: "", overflow: undefined, justCompacted: false, modelCalls: 0 });
  }

  /** Puts the queued steering into the history. The turn goes on, also if the model had given its answer. */
  applySteering(): void {
    this.#deliverNotices();
    for (const text of this.steering.splice(0)) {
      this.userTexts.push({ text, index: this.history.messages.length });
      this.history.push({ role: "user", content: text });
    }
    Object.assign(this, { outcome: undefined, unreviewed: undefined, output: undefined, partialText: "", turns: 0 });
    // The user may have said to stop, which the reminder of open todo items would contradict.
    this.rejections.todo = 1;
  }

  /** Gives a notice to the top agent, or to a sub-agent that is still at work. */
  applyNotice(text: string): void {
    if (!this.request || (this.id !== MAIN && this.outcome)) return;
    if (this.pendingCalls.length) this.notices.push(text);
    else this.history.push({ role: "user", content: text });
  }

  applyReply(reply: AssistantMessage): void {
    const text = getText(reply);
    const calls = getToolCalls(reply);
    this.replies++;
    this.turns++;
    this.justCompacted = false;
    this.hasUnseenFiles = false;
    this.history.calibrate(reply.usage);
    this.text = this.partialText + text;

    if (reply.stopReason === "refusal") {
      this.outcome = failed("refusal", `The model refused${text ? `: ${text}` : "."}`);
    } else if (reply.stopReason === "length") {
      // The reply's calls are never run, and its reasoning led up to them, so only its text is kept.
      if (text.trim()) this.history.push({ ...reply, content: [{ type: "text", text }] });
      this.partialText = calls.length ? "" : this.text;
      this.unreviewed = "cut";
    } else if (calls.length || text.trim()) {
      this.history.push(reply);
      this.partialText = "";
      this.rejections.reply = 0;
      this.pendingCalls = calls.map((call, index) => ({ call, position: `${this.id}/${this.replies}.${index + 1}` }));
      for (const call of calls) this.callIds.add(call.id);
      if (calls.length) this.rejections.call = 0;
      else this.unreviewed = "answer";
    } else {
      this.unreviewed = "empty";
    }
  }

  applyResult(pending: PendingCall, event: EventOf<"tool.ended">): void {
    pending.outcome = event;
    this.repeats.add(pending.call, event);
    for (const { path, hash } of event.seen ?? []) this.seenFiles.set(path, hash);
    for (const folder of event.instructedFolders ?? []) this.instructedFolders.add(folder);
    this.hasBackground ||= event.hasBackground;
    if (event.todo) this.todo = event.todo;
    if (event.skill) this.skills.set(event.skill, formatSkill(event.result.folder, event.result.instructions));
    if (event.output !== undefined) this.output = event.output;
    if (event.name === "submit" && isFailure(event.result)) {
      this.rejections.output++;
      this.feedback = String(event.result.error);
    }
    if (this.pendingCalls.every(({ outcome }) => outcome)) this.#closePendingCalls();
  }

  /** Results enter the history together, in the order of their calls. A call that a new message has overtaken gets an error. */
  #closePendingCalls(): void {
    for (const { call, started, outcome } of this.pendingCalls) {
      const { result, images }: ToolOutcome = outcome ?? { result: { error: started ? UNKNOWN_OUTCOME : NOT_RUN } };
      const content = JSON.stringify(result);
      this.history.push({ role: "toolResult", callId: call.id, content, images, isError: isFailure(result) });
    }
    this.pendingCalls = [];
    this.#deliverNotices();
    if (this.output !== undefined) this.unreviewed = "answer";
  }

  #deliverNotices(): void {
    for (const content of this.notices.splice(0)) this.history.push({ role: "user", content });
  }
}

import { ApprovalState } from "./approval.js";
import { type Attachment, buildUserMessage } from "./attachments.js";
import { type Charge, type EventOf, getCharge, type JournalEvent, listThreadPath, MAIN, type RejectionReason } from "./events.js";
import { describeFileEvent } from "./file-notices.js";
import { History } from "./history.js";
import { type AssistantMessage, addUsage, getText, getToolCalls, NO_USAGE, type ToolCall, totalTokens } from "./messages.js";
import { RepeatTracker } from "./repeats.js";
import { DONE, failed, type Outcome } from "./result.js";
import { formatSkill } from "./skill.js";
import { applyStep, reopenFailedSteps, type StepRecords } from "./step-state.js";
import { estimateContext } from "./tokens.js";
import { isFailure, type TodoItem, type ToolOutcome } from "./tool.js";

export interface PendingCall {
  call: ToolCall;
  position: string;
  started: boolean;
  outcome?: ToolOutcome;
}

/** The state of one agent in a run. Only `apply` changes it. */
export interface ThreadState {
  id: string;
  history: History;
  /** The prompt and tools that the history was made under. */
  setup?: string;
  callIds: Set<string>;
  repeats: RepeatTracker;
  /** The calls of the latest reply, until all of them have ended. */
  round: PendingCall[];
  /** The kind of the latest reply, until `checkAnswer` has accepted or rejected it. */
  unreviewed?: "answer" | "cut" | "empty";
  outcome?: Outcome;
  text: string;
  /** The start of an answer that was cut off, which the next reply continues. */
  partialText: string;
  output?: unknown;
  replies: number;
  /** Replies since the user's latest message, or the latest resume. */
  turns: number;
  rejections: Record<RejectionReason, number>;
  feedback: string;
  /** By this thread and those below it, since the latest resume. */
  spent: { tokens: number; cost: number };
  modelIndex: number;
  /** How many messages the user has sent. */
  requests: number;
  /** For the model, as soon as the open calls have their results. */
  notices: string[];
  firstRequest?: string;
  /** The latest request, and its index in the history: at 0 once it has moved into the preface. */
  request?: { text: string; index: number };
  /** Every attachment so far, with the index of its message: at 0 once that has been removed. */
  attached: { attachment: Attachment; index: number }[];
  todo: TodoItem[];
  skills: Map<string, string>;
  summary?: string;
  justCompacted: boolean;
  /** The provider's error for a request that was too long, until the history is compacted. */
  overflow?: string;
  /** The estimated size of the smallest request that was too long. */
  tooLong?: number;
}

export interface RunState {
  threads: Map<string, ThreadState>;
  approvals: ApprovalState;
  steps: StepRecords;
  /** Absent until a model has answered. */
  bill?: Charge;
  /** The number of model calls that `bill` covers. */
  modelCalls?: number;
}

export const UNKNOWN_OUTCOME =
  "The run was interrupted during this call, so its outcome is unknown. Check what it did before you repeat it.";
const NOT_RUN = "The run was interrupted before this call, so it was not run.";
const createRejectionCounts = (): Record<RejectionReason, number> => ({ reply: 0, output: 0, check: 0, todo: 0, call: 0 });

function createThread(id: string): ThreadState {
  return {
    id,
    history: new History(),
    callIds: new Set(),
    repeats: new RepeatTracker(),
    round: [],
    text: "",
    partialText: "",
    replies: 0,
    turns: 0,
    rejections: createRejectionCounts(),
    feedback: "",
    spent: { tokens: 0, cost: 0 },
    modelIndex: 0,
    attached: [],
    requests: 0,
    notices: [],
    todo: [],
    skills: new Map(),
    justCompacted: false,
  };
}

export function getThread(run: RunState, id: string): ThreadState {
  const known = run.threads.get(id);
  if (known) return known;
  const thread = createThread(id);
  run.threads.set(id, thread);
  return thread;
}

/** Rebuilds the state of a run from its events, which are its only source. */
export function fold(events: Iterable<JournalEvent>): RunState {
  const run: RunState = { threads: new Map(), approvals: new ApprovalState(), steps: new Map() };
  for (const event of events) apply(run, event);
  return run;
}

/** Folds in place: copying the state at each event would make a long journal quadratic. */
export function apply(run: RunState, event: JournalEvent): void {
  const thread = getThread(run, event.thread);
  const charge = getCharge(event);
  if (charge) applyCharge(run, event.thread, charge);
  switch (event.type) {
    case "run.started":
      for (const each of run.threads.values()) resetForResume(each);
      reopenFailedSteps(run.steps);
      break;
    case "agent.started":
      applySetup(thread, event);
      break;
    case "user.message":
      for (const { position } of thread.round) run.approvals.close(position);
      applyRequest(thread, event);
      break;
    case "model.replied":
      applyReply(thread, event.message);
      break;
    case "model.failed":
      if (event.error.kind !== "overflow") thread.outcome = failed(event.error.kind, event.error.message);
      else Object.assign(thread, { overflow: event.error.message, tooLong: thread.history.estimate });
      break;
    case "model.switched":
      Object.assign(thread, { modelIndex: thread.modelIndex + 1, tooLong: undefined });
      break;
    case "model.selected":
      Object.assign(thread, { modelIndex: 0, overflow: undefined, tooLong: undefined });
      break;
    case "approval.requested":
      run.approvals.request(event);
      break;
    case "run.ended":
      if (event.result.status === "waiting") run.approvals.markWaiting();
      break;
    case "approval.decided":
      run.approvals.decide(event.requestId, event);
      break;
    case "tool.started":
      for (const pending of thread.round) pending.started ||= pending.call.id === event.call.id;
      break;
    case "tool.ended":
      applyResult(run, thread, event);
      break;
    case "context.compacted":
      applyCompaction(thread, event);
      break;
    case "context.cleared":
      for (const { position } of thread.round) run.approvals.close(position);
      applyClear(thread);
      break;
    case "files.restored":
    case "copy.rebuilt":
      for (const each of run.threads.values()) applyNotice(each, describeFileEvent(event));
      break;
    case "review.failed":
      thread.rejections[event.objection]++;
      thread.history.push({ role: "user", content: event.feedback });
      Object.assign(thread, { feedback: event.feedback, unreviewed: undefined, output: undefined });
      break;
    case "step.started":
    case "step.repeated":
    case "step.ended":
      applyStep(run.steps, run.approvals, event);
      break;
    case "workflow.ended":
      Object.assign(thread, { outcome: DONE, text: event.text, output: event.output });
      break;
    case "review.passed":
      Object.assign(thread, { unreviewed: undefined, outcome: DONE, output: event.output });
      break;
  }
}

function applyCharge(run: RunState, thread: string, { usage, cost }: Charge): void {
  const bill = run.bill ?? { usage: NO_USAGE, cost: 0 };
  run.bill = { usage: addUsage(bill.usage, usage), cost: bill.cost === null || cost === null ? null : bill.cost + cost };
  run.modelCalls = (run.modelCalls ?? 0) + 1;
  for (const id of listThreadPath(thread)) {
    const { spent } = getThread(run, id);
    spent.tokens += totalTokens(usage);
    spent.cost += cost ?? 0;
  }
}

/** A resume resets limits and failures. A finished agent stays finished, and the todo reminder is not repeated. */
function resetForResume(thread: ThreadState): void {
  if (thread.outcome?.status !== "done") thread.outcome = undefined;
  thread.rejections = { ...createRejectionCounts(), todo: thread.rejections.todo };
  thread.spent = { tokens: 0, cost: 0 };
  Object.assign(thread, { turns: 0, modelIndex: 0, overflow: undefined, tooLong: undefined });
}

function applySetup(thread: ThreadState, { systemPrompt, tools }: EventOf<"agent.started">): void {
  const setup = JSON.stringify([systemPrompt, tools]);
  if (thread.setup !== setup) thread.history.detach();
  thread.history.fixed = estimateContext({ systemPrompt, tools, messages: [] });
  thread.setup = setup;
}

function applyCompaction(thread: ThreadState, event: EventOf<"context.compacted">): void {
  const { attached, request } = thread;
  const kept = event.keptAttachments?.flatMap((place) => attached[place]?.attachment ?? []);
  thread.history.cut(event, event.preface, kept);
  for (const each of request ? [request, ...attached] : attached) each.index = Math.max(0, each.index - event.keepFrom + 1);
  Object.assign(thread, { summary: event.summary, overflow: undefined, justCompacted: true });
}

/** What counts the run's turns, calls and spending stays, and so do the files of its inputs. */
function applyClear(thread: ThreadState): void {
  const { id, setup, history, callIds, replies, requests, spent, modelIndex, tooLong, attached } = thread;
  for (const key of Object.keys(thread)) Reflect.deleteProperty(thread, key);
  Object.assign(thread, createThread(id), { setup, callIds, replies, requests, spent, modelIndex, tooLong, outcome: DONE });
  thread.history.fixed = history.fixed;
  const inputs = attached.map(({ attachment }) => attachment).filter(({ input }) => input);
  thread.attached = inputs.map((attachment) => ({ attachment, index: 0 }));
  if (inputs.length) thread.history.push(buildUserMessage("", inputs));
}

function applyRequest(thread: ThreadState, { text, attachments = [] }: EventOf<"user.message">): void {
  for (const pending of thread.round) pending.outcome ??= { result: { error: pending.started ? UNKNOWN_OUTCOME : NOT_RUN } };
  closeRound(thread);
  thread.repeats = new RepeatTracker();
  thread.requests++;
  thread.firstRequest ??= text;
  thread.request = { text, index: thread.history.messages.length };
  for (const attachment of attachments) {
    if (attachment.type === "text" && attachment.skill) thread.skills.set(attachment.skill, attachment.text);
    else thread.attached.push({ attachment, index: thread.request.index });
  }
  thread.history.push(buildUserMessage(text, attachments));
  Object.assign(thread, { outcome: undefined, unreviewed: undefined, output: undefined, overflow: undefined });
  Object.assign(thread, { text: "", partialText: "", turns: 0, rejections: createRejectionCounts(), justCompacted: false });
}

/** It reaches the top agent, and the sub-agents that are still at work. */
function applyNotice(thread: ThreadState, text: string): void {
  if (!thread.request || (thread.id !== MAIN && thread.outcome)) return;
  if (thread.round.length) thread.notices.push(text);
  else thread.history.push({ role: "user", content: text });
}

function applyReply(thread: ThreadState, reply: AssistantMessage): void {
  const text = getText(reply);
  const calls = getToolCalls(reply);
  thread.replies++;
  thread.turns++;
  thread.justCompacted = false;
  thread.history.calibrate(reply.usage);
  thread.text = thread.partialText + text;

  if (reply.stopReason === "refusal") {
    thread.outcome = failed("refusal", `The model refused${text ? `: ${text}` : "."}`);
  } else if (reply.stopReason === "length") {
    // Its calls are never run, and its reasoning led up to them: only the words stay.
    if (text.trim()) thread.history.push({ ...reply, content: [{ type: "text", text }] });
    thread.partialText = calls.length ? "" : thread.text;
    thread.unreviewed = "cut";
  } else if (calls.length || text.trim()) {
    thread.history.push(reply);
    thread.partialText = "";
    thread.rejections.reply = 0;
    thread.round = calls.map((call, index) => ({
      call,
      position: `${thread.id}/${thread.replies}.${index + 1}`,
      started: false,
    }));
    for (const call of calls) thread.callIds.add(call.id);
    if (calls.length) thread.rejections.call = 0;
    else thread.unreviewed = "answer";
  } else {
    thread.unreviewed = "empty";
  }
}

function applyResult(run: RunState, thread: ThreadState, event: EventOf<"tool.ended">): void {
  const pending = thread.round.find(({ call }) => call.id === event.callId);
  if (!pending) return;
  pending.outcome = event;
  thread.repeats.add(pending.call, event);
  run.approvals.close(pending.position);
  if (event.todo) thread.todo = event.todo;
  if (event.skill) thread.skills.set(event.skill, formatSkill(event.result.folder, event.result.instructions));
  if (event.output !== undefined) thread.output = event.output;
  if (event.name === "submit" && isFailure(event.result)) {
    thread.rejections.output++;
    thread.feedback = String(event.result.error);
  }
  if (thread.round.every(({ outcome }) => outcome)) closeRound(thread);
}

/** Results enter the history together, in the order of their calls, however they finished. */
function closeRound(thread: ThreadState): void {
  for (const { call, outcome } of thread.round) {
    const { result = {}, images } = outcome ?? {};
    thread.history.push({
      role: "toolResult",
      callId: call.id,
      content: JSON.stringify(result),
      images,
      isError: isFailure(result),
    });
  }
  thread.round = [];
  for (const content of thread.notices.splice(0)) thread.history.push({ role: "user", content });
  if (thread.output !== undefined) thread.unreviewed = "answer";
}

export const mainThread = (run: RunState): ThreadState => getThread(run, MAIN);

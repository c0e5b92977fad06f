import { TOOL_TRAITS } from "../generated/tool-traits.js";
import { type ActionEntry, ActionState, isSettled, locateRequest } from "./action-state.js";
import { ApprovalState } from "./approval.js";
import { addCharges, addCost } from "./cost.js";
import { type Charge, type EventOf, getCharge, type JournalEvent, MAIN } from "./events.js";
import { NO_USAGE, totalTokens } from "./messages.js";
import { isBelow, listThreadPath } from "./position.js";
import { DONE, failed, type Outcome, type RunResult, type Status } from "./result.js";
import { applyStep, listEnclosingSteps, reopenFailedSteps, type StepRecord } from "./step-state.js";
import { ThreadState } from "./thread-state.js";
import { isFailure, type ToolTraits } from "./tool.js";

/** What the events of a run add up to. */
export class RunState {
  readonly threads = new Map<string, ThreadState>();
  readonly approvals = new ApprovalState();
  /** The record of each step, by its position. */
  readonly steps = new Map<string, StepRecord>();
  /** The time of the run's first event. */
  startedAt?: number;
  readonly actions = new ActionState();
  /** The paths that file tools have written, as the model gave them. */
  readonly writtenFiles = new Set<string>();
  /** The status that the run has stopped with. It is absent while the run works, and after a crash. */
  lastStatus?: Status;
  /** The bill is absent until a model has answered. */
  bill?: Charge;
}

const MAX_LISTED = 50;
const FOR_SUB_AGENT = "[The user has just written this to the agent that called you. Follow it where it concerns your task.]";

/** Words the notice that tells a model that odd has changed its files. */
function describeFileEvent(event: EventOf<"files.restored" | "copy.rebuilt">): string {
  if (event.type === "copy.rebuilt") {
    const lost = event.mayLackChanges ? " Your latest changes may be missing too: check them." : "";
    return (
      "[Your working folder was rebuilt from the original files and your changes. Ignored files that you made, such as " +
      `installed packages and build output, may be missing, and so are your git commits.${lost}]`
    );
  }
  const { files } = event;
  const lines = files.slice(0, MAX_LISTED).map(({ path, action }) => `${action}: ${path}`);
  if (files.length > MAX_LISTED) lines.push(`and ${files.length - MAX_LISTED} more`);
  const summary = event.isRedo
    ? "The user ran redo: an undo was taken back. These files are as they were before that undo."
    : "The user ran undo: the file changes of an earlier message were undone. These files are as they were before it.";
  return `[${summary}\n${lines.join("\n")}]`;
}

export function getThread(run: RunState, id: string): ThreadState {
  if (!run.threads.has(id)) run.threads.set(id, new ThreadState(id));
  return run.threads.get(id) as ThreadState;
}

export const mainThread = (run: RunState): ThreadState => getThread(run, MAIN);

/** Whether the top agent has done its work, so that the run needs no model to end. */
export const hasOnlyActionsLeft = (run: RunState): boolean =>
  mainThread(run).outcome?.status === "done" && !mainThread(run).steering.length && run.actions.due.length > 0;

/** Rebuilds the state of a run from its events, which are its only source. */
export function fold(events: Iterable<JournalEvent>): RunState {
  const run = new RunState();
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
      run.startedAt ??= event.at;
      for (const each of run.threads.values()) each.applyResume();
      reopenFailedSteps(run);
      run.lastStatus = undefined;
      break;
    case "agent.started":
      thread.applySetup(event);
      run.actions.failedThreads.delete(thread.id);
      break;
    case "workflow.started":
      run.actions.failedThreads.delete(thread.id);
      break;
    case "agent.ended":
      if (event.outcome.status !== "done") run.actions.failedThreads.add(thread.id);
      break;
    case "action.proposed":
    case "action.prepared":
    case "action.started":
    case "action.ended":
      applyAction(run, event);
      break;
    case "user.message":
      withdrawOpenWork(run, thread);
      thread.applyRequest(event);
      break;
    case "steering.queued":
      thread.steering.push(event.text);
      for (const subAgent of listWorkingBelow(run, thread)) subAgent.steering.push(`${FOR_SUB_AGENT}\n${event.text}`);
      break;
    case "steering.delivered":
      thread.applySteering();
      break;
    case "steering.withdrawn":
      for (const each of run.threads.values()) each.steering = [];
      break;
    case "user.ran":
      thread.notices.push(`[The user ran a command: ${JSON.stringify({ command: event.command, ...event.result })}]`);
      break;
    case "host.allowed":
      thread.notices.push(`[The user has allowed the host ${event.host}, so commands can reach it.]`);
      break;
    case "work.started":
      if (event.work !== "check") for (const each of listAgentChain(run, event.thread)) each.modelCalls++;
      break;
    case "model.replied":
      thread.applyReply(event.message);
      break;
    case "model.failed":
      if (event.error.kind !== "overflow") thread.outcome = failed(event.error.kind, event.error.message);
      else Object.assign(thread, { overflow: event.error.message, tooLong: event.keptTokens ?? thread.history.estimate });
      break;
    case "model.switched":
      Object.assign(thread, { modelIndex: thread.modelIndex + 1, tooLong: undefined });
      break;
    case "model.selected":
      Object.assign(thread, { modelIndex: 0, overflow: undefined, tooLong: undefined });
      break;
    case "approval.requested":
      run.approvals.applyRequest(event);
      break;
    case "run.ended":
      run.lastStatus = event.result.status;
      if (event.result.status === "waiting") for (const approval of run.approvals.unanswered) approval.hasWaited = true;
      break;
    case "approval.decided":
      run.approvals.applyDecision(event.requestId, event);
      break;
    case "tool.started":
      for (const pending of thread.pendingCalls) pending.started ||= pending.call.id === event.call.id;
      break;
    case "tool.ended":
      applyResult(run, thread, event);
      break;
    case "context.compacted":
      thread.applyCompaction(event);
      break;
    case "context.cleared":
      withdrawOpenWork(run, thread);
      if (event.only) thread.applyWithdrawal();
      else thread.applyClear();
      break;
    case "files.restored":
    case "copy.rebuilt":
      for (const each of run.threads.values()) each.applyNotice(describeFileEvent(event));
      if (event.type === "copy.rebuilt") run.approvals.applyRebuild(event);
      break;
    case "review.failed":
      thread.rejections[event.objection]++;
      thread.history.push({ role: "user", content: event.feedback });
      Object.assign(thread, { feedback: event.feedback, unreviewed: undefined, output: undefined });
      break;
    case "step.started":
    case "step.repeated":
    case "step.ended":
      applyStep(run, event);
      if (event.type === "step.started" && event.kind === "agent" && event.rounds.length && !event.item)
        run.actions.replaceEarlierRounds(event.step, event.position);
      break;
    case "workflow.ended":
      Object.assign(thread, { outcome: DONE, text: event.text, output: event.output });
      break;
    case "review.passed":
      Object.assign(thread, { unreviewed: undefined, outcome: DONE, output: event.output });
      break;
  }
}

function applyAction(run: RunState, event: ActionEntry): void {
  const { position } = event;
  run.actions.apply(event);
  // An approval to send an action again covers one try. The approval of an `ask` rule holds until the action is settled.
  if (event.type === "action.started") run.approvals.close(locateRequest(position, "again"));
  if (event.type !== "action.ended" || !isSettled(run.actions.get(position) ?? {})) return;
  run.approvals.close(locateRequest(position));
  // `--no-send` ended this step without a response, so the workflow's result is filled in again.
  const ending = run.steps.get(position)?.ending;
  if (!ending || event.output === undefined) return;
  ending.result = { ...ending.result, output: event.output };
  if (mainThread(run).isWorkflow) mainThread(run).outcome = undefined;
}

/** A new message withdraws the open requests and proposals. The model believes that its proposals are sent, so it is told. */
function withdrawOpenWork(run: RunState, thread: ThreadState): void {
  for (const { position } of thread.pendingCalls) run.approvals.close(position);
  if (thread.id !== MAIN) return;
  const lines = run.actions.withdraw().map(({ proposal, ending }) => {
    run.approvals.close(locateRequest(proposal.position));
    return `${proposal.name}: ${ending?.status ?? "not sent"}${ending?.error ? `. ${ending.error}` : ""}`;
  });
  const summary = "odd will not send these earlier actions. Propose one again only if the user still wants it.";
  if (lines.length) thread.applyNotice(`[${summary}\n${lines.join("\n")}]`);
}

/** The agent and the agents that have delegated to it, up to the nearest workflow. */
export function listAgentChain(run: RunState, id: string): ThreadState[] {
  const threads = listThreadPath(id).map((each) => getThread(run, each));
  return threads.slice(threads.findLastIndex(({ isWorkflow }) => isWorkflow) + 1);
}

/** Lists the sub-agents that are at work for the thread's open calls, at any depth. */
function listWorkingBelow({ threads }: RunState, { pendingCalls }: ThreadState): ThreadState[] {
  const isCalled = (id: string): boolean => pendingCalls.some(({ position, outcome }) => !outcome && isBelow(id, position));
  return [...threads.values()].filter(({ id, request, outcome }) => request && !outcome && isCalled(id));
}

function applyResult(run: RunState, thread: ThreadState, event: EventOf<"tool.ended">): void {
  const pending = thread.pendingCalls.find(({ call }) => call.id === event.callId);
  if (!pending) return;
  const traits = (TOOL_TRAITS as Record<string, ToolTraits | undefined>)[event.name];
  if (traits?.access === "write" && !isFailure(event.result))
    for (const key of traits.targets) run.writtenFiles.add(String(pending.call.arguments[key]));
  run.approvals.close(pending.position);
  thread.applyResult(pending, event);
}

function applyCharge(run: RunState, thread: string, { usage, cost }: Charge): void {
  run.bill = addCharges(run.bill ?? { usage: NO_USAGE, cost: 0 }, { usage, cost });
  for (const id of listThreadPath(thread)) {
    const { spent } = getThread(run, id);
    spent.tokens += totalTokens(usage);
    spent.cost += cost ?? 0;
    for (const step of listEnclosingSteps(run.steps, id)) step.cost = addCost(step.cost, cost);
  }
}

/** Without a state, this builds the result of a run that did not start. */
export function buildResult(id: string, { status, error }: Outcome, state = new RunState()): RunResult {
  const { text, output, replies } = mainThread(state);
  const { usage = NO_USAGE, cost = null } = state.bill ?? {};
  return {
    id,
    status,
    text,
    output: (status === "done" ? output : null) ?? null,
    turns: replies,
    cost,
    error,
    usage: { ...usage },
    refused: state.approvals.refused,
    actions: state.actions.results,
    ...(status === "waiting" && { waitingFor: state.approvals.waitingFor }),
  };
}

/** A run that got no reply costs nothing, even where no price is known. A workflow has no turns, so its usage tells. */
export const getCost = ({ cost, turns, usage }: RunResult): number | null =>
  cost ?? (turns || Object.values(usage).some(Boolean) ? null : 0);

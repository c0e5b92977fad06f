import type { ContentBlock, SessionUpdate, ToolCallContent, ToolCallStatus, ToolCallUpdate } from "@agentclientprotocol/sdk";
import { locateRequest } from "../../core/action-state.js";
import type { ApprovalRequest } from "../../core/approval.js";
import type { Attachment } from "../../core/attachments.js";
import { type EventOf, MAIN, type RunEvent } from "../../core/events.js";
import { getText, totalTokens } from "../../core/messages.js";
import type { Delta } from "../../core/model.js";
import { apply, fold, getThread } from "../../core/state.js";
import type { PendingCall } from "../../core/thread-state.js";
import { hasFailed } from "../../core/tool.js";
import { describeRequest, getShownDiff, listRequestLines, revealText } from "../../permissions/request-text.js";
import { describeActionEnding } from "../../views/actions.js";
import { describeAttachment } from "../../views/attachments.js";
import type { Heading } from "./tool-calls.js";
import { describeCall, describeStep, fenceText, toDiffContent, toResultContent, toTextContent } from "./tool-calls.js";

const CHUNKS = { text: "agent_message_chunk", thinking: "agent_thought_chunk" } as const;
const PLAN = { pending: "pending", in_progress: "in_progress", done: "completed" } as const;

function toBlock(attachment: Attachment): ContentBlock {
  if (attachment.type === "image") return { type: "image", data: attachment.data, mimeType: attachment.mimeType };
  return { type: "text", text: `\n\nAttached: ${describeAttachment(attachment)}` };
}

/** A refused message, and all that followed it, is no longer a part of the conversation. */
function removeRefused(events: readonly RunEvent[]): RunEvent[] {
  const kept: RunEvent[] = [];
  for (const event of events) {
    if (event.type === "context.cleared" && event.only)
      kept.splice(kept.findLastIndex(({ type, thread }) => type === "user.message" && thread === MAIN));
    else kept.push(event);
  }
  return kept;
}

/** Turns a run's events, stored or live, into session updates. The id of a call or a step is its position. */
export class EditorView {
  readonly #state = fold([]);
  readonly #subAgentNames = new Map<string, string>();
  readonly #headings = new Map<string, Heading>();
  readonly #unfinished = new Set<string>();
  /** Which parts of the current reply have been sent as deltas. */
  readonly #streamed = new Set<Delta["type"]>();
  #endsInText = false;

  constructor(
    private readonly root: string,
    private readonly sendUpdate: (update: SessionUpdate) => void,
  ) {}

  /** Unlike a live event, a stored one also shows what the user wrote. */
  replay(events: readonly RunEvent[]): void {
    for (const event of removeRefused(events)) {
      if (event.type === "user.message" && event.thread === MAIN) {
        this.endTurn();
        const blocks: ContentBlock[] = [{ type: "text", text: event.text }, ...(event.attachments ?? []).map(toBlock)];
        for (const content of blocks) this.#send({ sessionUpdate: "user_message_chunk", content });
      }
      if (event.type === "steering.queued")
        this.#send({ sessionUpdate: "user_message_chunk", content: { type: "text", text: event.text } });
      this.show(event);
    }
    this.endTurn();
  }

  show(event: RunEvent): void {
    const isMain = event.thread === MAIN;
    if (event.type === "model.delta") {
      if (!isMain) return;
      this.#streamed.add(event.delta.type);
      this.#sendChunk(event.delta);
      return;
    }
    // The fold forgets a call once its round has ended.
    if (event.type === "tool.ended") this.#endCall(event);
    apply(this.#state, event);
    switch (event.type) {
      case "agent.started":
        if (!isMain) this.#subAgentNames.set(event.thread, event.agent);
        break;
      case "model.replied":
        this.#showReply(event);
        break;
      case "model.retrying":
      case "model.switched":
        // What has been sent cannot be taken back.
        if (isMain && this.#streamed.has("text")) this.say("(This reply broke off, and starts again.)\n\n");
        if (isMain) this.#streamed.clear();
        break;
      case "tool.started":
        this.#update(this.#findCall(event.thread, event.call.id)?.position ?? "", "in_progress");
        break;
      case "step.started":
        if (event.kind !== "steps") this.#announce(event.position, describeStep(event, event.label), "in_progress");
        break;
      case "step.ended": {
        const result = { ...event.result, error: event.failure?.error.message };
        this.#update(event.position, event.failure ? "failed" : "completed", toResultContent({ result }));
        break;
      }
      case "approval.requested":
        // An action's request comes after its call has ended, so it needs an entry of its own.
        if ("action" in event.request)
          this.#announce(event.position, { title: describeRequest(event.request), kind: "fetch" }, "pending");
        break;
      case "action.started":
      case "action.ended":
        for (const kind of ["ask", "again"] as const) {
          const position = locateRequest(event.position, kind);
          if (this.#unfinished.has(position)) this.#update(position, event.type === "action.started" ? "completed" : "failed");
        }
        if (event.type === "action.ended") this.say(fenceText(`${event.name}: ${describeActionEnding(event)}`));
        break;
      case "review.failed":
        // A reply that was cut off continues in the middle of its sentence.
        if (isMain && event.objection !== "reply") this.say(`The answer was not accepted:\n${fenceText(event.feedback)}\n\n`);
        break;
      case "files.restored":
        this.say(
          `${event.isRedo ? "Redone" : "Undone"}:\n${fenceText(event.files.map(({ action, path }) => `${action} ${path}`).join("\n"))}`,
        );
        break;
      case "review.passed":
      case "workflow.ended":
        if (isMain && "text" in event && event.text) this.say(event.text);
        else if (isMain && event.output !== undefined && event.output !== null)
          this.say(fenceText(JSON.stringify(event.output, null, 2), "json"));
        break;
    }
  }

  /** Adds a paragraph to the agent's message. */
  say(text: string): void {
    this.#sendChunk({ type: "text", text: this.#endsInText ? `\n\n${text}` : text });
  }

  /** Ends the open calls of a stopped turn, which an editor would otherwise show as running for ever. */
  endTurn(): void {
    for (const position of this.#unfinished) this.#update(position, "failed");
    this.#streamed.clear();
    this.#endsInText = false;
  }

  /** The call or step that a request is about, with all that a person is to approve. */
  describeRequest(request: ApprovalRequest, diff: string | undefined): ToolCallUpdate {
    const approvals = [...this.#state.approvals.open.values()];
    const toolCallId = approvals.find((approval) => approval.request.id === request.id)?.position ?? request.id;
    const call = request.tool === undefined ? undefined : { name: request.tool, arguments: request.args };
    const diffs = call ? toDiffContent(call, diff && revealText(diff), this.root) : [];
    const changes = getShownDiff({ request })?.split("\n") ?? [];
    const content = [...toTextContent([...listRequestLines(request, diffs.length > 0), ...changes].join("\n")), ...diffs];
    const heading = this.#headings.get(toolCallId);
    this.#update(toolCallId, "pending");
    return { ...heading, title: heading && revealText(heading.title), toolCallId, status: "pending", content };
  }

  #showReply({ thread, message, contextWindow }: EventOf<"model.replied">): void {
    if (thread === MAIN) {
      for (const block of message.content)
        if (block.type !== "toolCall" && block.text && !this.#streamed.has(block.type)) this.#sendChunk(block);
      this.#streamed.clear();
      const amount = this.#state.bill?.cost ?? null;
      const cost = amount === null ? null : { amount, currency: "USD" };
      this.sendUpdate({ sessionUpdate: "usage_update", used: totalTokens(message.usage), size: contextWindow, cost });
    } else if (getText(message)) {
      // Sub-agents run in parallel, so each one's words go into the call or step that started it.
      this.#update(thread, "in_progress", toTextContent(getText(message)));
    }
    for (const { call, position } of getThread(this.#state, thread).pendingCalls)
      this.#announce(position, describeCall(call, this.root, this.#subAgentNames.get(thread)), "pending");
  }

  #endCall(event: EventOf<"tool.ended">): void {
    const pending = this.#findCall(event.thread, event.callId);
    if (!pending) return;
    const content = toResultContent(event, toDiffContent(pending.call, event.diff, this.root));
    this.#update(pending.position, hasFailed(event.result) ? "failed" : "completed", content);
    const entries = event.todo?.map(({ text, status }) => ({ content: text, priority: "medium" as const, status: PLAN[status] }));
    if (entries && event.thread === MAIN) this.#send({ sessionUpdate: "plan", entries });
  }

  #findCall(thread: string, id: string): PendingCall | undefined {
    return getThread(this.#state, thread).pendingCalls.find(({ call }) => call.id === id);
  }

  #announce(toolCallId: string, heading: Heading, status: "pending" | "in_progress"): void {
    if (this.#headings.has(toolCallId)) this.#update(toolCallId, status);
    else this.#send({ sessionUpdate: "tool_call", toolCallId, ...heading, status });
    this.#headings.set(toolCallId, heading);
    this.#unfinished.add(toolCallId);
  }

  /** Does nothing for what the editor was not shown, such as a group or a skipped step. */
  #update(toolCallId: string, status: ToolCallStatus, content?: ToolCallContent[]): void {
    if (!this.#headings.has(toolCallId)) return;
    if (status === "completed" || status === "failed") this.#unfinished.delete(toolCallId);
    else this.#unfinished.add(toolCallId);
    this.#send({ sessionUpdate: "tool_call_update", toolCallId, status, content });
  }

  #sendChunk({ type, text }: Delta): void {
    this.#send({ sessionUpdate: CHUNKS[type], content: { type: "text", text } });
  }

  #send(update: SessionUpdate): void {
    this.#endsInText = update.sessionUpdate === CHUNKS.text;
    this.sendUpdate(update);
  }
}

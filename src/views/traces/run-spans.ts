import type { Context, Tracer } from "@opentelemetry/api";
import { getCharge, getThreadOf, MAIN, type RunEvent } from "../../core/events.js";
import { getThread, type RunState } from "../../core/state.js";
import type { StepPlace } from "../../core/step-state.js";
import type { RunTrace } from "../../core/trace.js";
import { describeAction, describeAgent, describeChat, describeEnding, describeStep, describeTool } from "./conventions.js";
import { INTERRUPTED, NestedSpan, type SpanEnding, type SpanStart } from "./span.js";

/** Agents and model calls are found by thread, steps and actions by position, and tool calls by thread and id. */
type Key = `agent ${string}` | `chat ${string}` | `step ${string}` | `action ${string}` | `call ${string} ${string}`;

const ENDS_CHAT: RunEvent["type"][] = ["model.replied", "model.failed", "model.switched", "context.compacted", "work.started"];

/** Turns the events of one session into spans. */
export class RunSpans implements RunTrace {
  readonly #spans = new Map<Key, NestedSpan>();
  #runId = "";

  constructor(
    private readonly tracer: Tracer,
    private readonly parent: Context,
    private readonly afterRun: () => Promise<void>,
  ) {}

  onEvent(event: RunEvent, state: RunState): void {
    const { type, thread, at } = event;
    if (type === "model.delta") return;
    const agent = this.#find(`agent ${thread}`);
    const chat = this.#find(`chat ${thread}`);
    const charge = getCharge(event);
    if (charge) (chat ?? agent)?.addCharge(charge);
    const start = (key: Key, parent: NestedSpan | undefined, span: SpanStart): unknown => this.#start(key, parent, span, at);
    const end = (key: Key): void => this.#end(key, describeEnding(event), at);

    if (type === "run.started") this.#runId = event.id;
    // The top agent starts again when its model is changed.
    if ((type === "agent.started" || type === "workflow.started") && !agent)
      start(`agent ${thread}`, this.#findCaller(thread, state, at), describeAgent(event));
    if (type === "agent.ended" || type === "run.ended") end(`agent ${thread}`);

    if (ENDS_CHAT.includes(type)) end(`chat ${thread}`);
    if (type === "work.started" && event.work !== "check") start(`chat ${thread}`, agent, describeChat(event));
    if (type === "model.retrying")
      chat?.span.addEvent("retry", { "error.type": event.error.kind, "odd.attempt": event.attempt }, new Date(at));

    if (type === "tool.started") start(`call ${thread} ${event.call.id}`, agent, describeTool(event.call.name, event.call.id));
    if (type === "tool.ended") {
      const key: Key = `call ${thread} ${event.callId}`;
      // After an interruption, a call may be answered without being run.
      if (!this.#find(key)) start(key, agent, describeTool(event.name, event.callId));
      end(key);
    }

    if (type === "step.started" || type === "step.repeated" || type === "step.ended") this.#openStep(event, state, at);
    if (type === "step.ended") end(`step ${event.position}`);
    if (type === "action.started")
      start(`action ${event.position}`, this.#find(`step ${event.position}`) ?? agent, describeAction(event));
    if (type === "action.ended") end(`action ${event.position}`);
  }

  /** Only the run's own span stays open, for the next message. */
  onIdle(isWaiting: boolean): void {
    this.#find(`agent ${MAIN}`)?.endChildren(isWaiting ? { status: "waiting" } : INTERRUPTED, Date.now());
  }

  /** There is no `run.ended` if the journal cannot be written. */
  async close(): Promise<void> {
    this.#end(`agent ${MAIN}`, { status: "failed", errorType: "config" }, Date.now());
    await this.afterRun();
  }

  #find(key: Key): NestedSpan | undefined {
    const span = this.#spans.get(key);
    return span?.isOpen ? span : undefined;
  }

  #start(key: Key, parent: NestedSpan | undefined, start: SpanStart, at: number): NestedSpan {
    const attributes = { ...start.attributes, "gen_ai.conversation.id": this.#runId };
    const span = new NestedSpan(this.tracer, parent ?? this.parent, { ...start, attributes }, at);
    this.#spans.set(key, span);
    return span;
  }

  #end(key: Key, ending: SpanEnding, at: number): void {
    this.#spans.get(key)?.end(ending, at);
    this.#spans.delete(key);
  }

  /** A thread is named after the position of the step or the tool call that started it. */
  #findCaller(thread: string, state: RunState, at: number): NestedSpan | undefined {
    if (thread === MAIN) return undefined;
    const step = state.steps.get(thread);
    if (step) return this.#openStep(step.place, state, at);
    const caller = getThreadOf(thread);
    const pending = getThread(state, caller).pendingCalls.find(({ position }) => position === thread);
    return this.#find(`call ${caller} ${pending?.call.id}`);
  }

  /** A step that is skipped has no `step.started`. Nor has one that a resume continues, or the groups around that one. */
  #openStep(place: StepPlace, state: RunState, at: number): NestedSpan {
    const key: Key = `step ${place.position}`;
    const open = this.#find(key);
    if (open) return open;
    const group = state.steps.get(place.parent ?? "");
    const parent = group ? this.#openStep(group.place, state, at) : this.#find(`agent ${getThreadOf(place.position)}`);
    return this.#start(key, parent, describeStep(place), at);
  }
}

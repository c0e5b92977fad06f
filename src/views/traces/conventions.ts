// The names and attributes of spans, in OpenTelemetry's GenAI conventions. None may hold a prompt, an argument or a result.
import { type Attributes, SpanKind } from "@opentelemetry/api";
import { type EventOf, getCharge, type RunEvent } from "../../core/events.js";
import type { StepPlace } from "../../core/step-state.js";
import { hasFailed, TOOL_NAME } from "../../core/tool.js";
import { hasActionFailed } from "../actions.js";
import type { SpanEnding, SpanStart } from "./span.js";

/** The providers that have another name in the conventions. */
const PROVIDER_NAMES: Record<string, string> = {
  azure: "azure.ai.openai",
  bedrock: "aws.bedrock",
  gemini: "gcp.gemini",
  mistral: "mistral_ai",
  vertex: "gcp.vertex_ai",
  xai: "x_ai",
};

/** `label` is `PROVIDER/MODEL`, and a model's id may have slashes too. */
function describeModel(label: string): Attributes {
  const [provider = "", ...model] = label.split("/");
  return { "gen_ai.provider.name": PROVIDER_NAMES[provider] ?? provider, "gen_ai.request.model": model.join("/") };
}

/** The conventions name a span after its operation and its target. */
function describeOperation(operation: string, target: unknown, attributes: Attributes, kind?: SpanKind): SpanStart {
  return { name: `${operation} ${target}`, kind, attributes: { "gen_ai.operation.name": operation, ...attributes } };
}

export function describeAgent(event: EventOf<"agent.started" | "workflow.started">): SpanStart {
  const { type, agent } = event;
  if (type === "workflow.started") return describeOperation("invoke_workflow", agent, { "gen_ai.workflow.name": agent });
  return describeOperation("invoke_agent", agent, { "gen_ai.agent.name": agent, ...describeModel(event.model) });
}

export function describeChat({ label, work }: EventOf<"work.started">): SpanStart {
  const model = describeModel(label);
  return describeOperation("chat", model["gen_ai.request.model"], { ...model, "odd.purpose": work }, SpanKind.CLIENT);
}

export function describeTool(calledName: string, callId: string): SpanStart {
  // Some models write the arguments into the name.
  const name = TOOL_NAME.test(calledName) ? calledName : "unknown";
  return describeOperation("execute_tool", name, { "gen_ai.tool.name": name, "gen_ai.tool.call.id": callId });
}

export const describeStep = ({ step, kind, rounds, item }: StepPlace): SpanStart => ({
  name: `step ${step}`,
  attributes: { "odd.step.id": step, "odd.step.kind": kind, "odd.step.round": rounds.at(-1), "odd.step.item": item },
});

/** The span covers one try. It has no address, since that may hold an argument or be a secret. */
export const describeAction = ({ name }: EventOf<"action.started">): SpanStart => ({
  name: `send_action ${name}`,
  kind: SpanKind.CLIENT,
  attributes: { "odd.action.name": name },
});

/** Describes the end of the span that an event closes. */
export function describeEnding(event: RunEvent): SpanEnding {
  switch (event.type) {
    case "agent.ended":
      return { status: event.outcome.status, errorType: event.outcome.error?.kind };
    case "run.ended":
      return { status: event.result.status, errorType: event.result.error?.kind };
    case "step.ended":
      return { status: event.status, errorType: event.failure?.error.kind };
    case "action.ended":
      return { status: event.status, errorType: hasActionFailed(event) ? "action" : undefined };
    case "tool.ended":
      if (!hasFailed(event.result)) return {};
      if (event.result.timed_out === true) return { errorType: "timeout" };
      return { errorType: event.result.exit_code ? "exit_code" : "tool_error" };
    case "model.replied":
      return { attributes: { "gen_ai.response.finish_reasons": [event.message.stopReason] } };
    case "model.failed":
    case "model.switched":
      return { errorType: event.error.kind };
    default:
      // The provider has refused a summary that has no charge, and a request that an adapted one follows.
      return getCharge(event) ? {} : { errorType: "provider" };
  }
}

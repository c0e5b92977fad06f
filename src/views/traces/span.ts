import { type Attributes, type Context, type Span, type SpanKind, SpanStatusCode, type Tracer, trace } from "@opentelemetry/api";
import { addCharges } from "../../core/cost.js";
import type { Charge } from "../../core/events.js";
import { promptTokens } from "../../core/messages.js";

export interface SpanStart {
  name: string;
  kind?: SpanKind;
  attributes: Attributes;
}

export interface SpanEnding {
  /** This is a kind of error. A message is never sent, since it may quote a prompt, an argument or a result. */
  errorType?: string;
  status?: string;
  attributes?: Attributes;
}

export const INTERRUPTED: SpanEnding = { status: "interrupted", errorType: "interrupted" };

/** In the conventions, input tokens include the cached ones. */
const describeCharge = ({ usage, cost }: Charge, usageKey: string, costKey: string): Attributes => ({
  [`${usageKey}.input_tokens`]: promptTokens(usage),
  [`${usageKey}.output_tokens`]: usage.output,
  [`${usageKey}.cache_read.input_tokens`]: usage.cacheRead,
  [`${usageKey}.cache_write.input_tokens`]: usage.cacheWrite,
  [costKey]: cost ?? undefined,
});

/** A span that knows its open children, so that none outlives it, and that sums their usage and cost. */
export class NestedSpan {
  isOpen = true;
  readonly span: Span;
  readonly #context: Context;
  readonly #parent?: NestedSpan;
  readonly #children = new Set<NestedSpan>();
  #total?: Charge;
  #hasHadChildren = false;

  constructor(tracer: Tracer, parent: NestedSpan | Context, { name, kind, attributes }: SpanStart, at: number) {
    const context = parent instanceof NestedSpan ? parent.#context : parent;
    this.span = tracer.startSpan(name, { kind, attributes, startTime: new Date(at) }, context);
    this.#context = trace.setSpan(context, this.span);
    if (!(parent instanceof NestedSpan)) return;
    this.#parent = parent;
    parent.#children.add(this);
    parent.#hasHadChildren = true;
  }

  addCharge({ usage, cost }: Charge): void {
    this.#total = this.#total ? addCharges(this.#total, { usage, cost }) : { usage, cost };
    this.#parent?.addCharge({ usage, cost });
  }

  endChildren(ending: SpanEnding, at: number): void {
    for (const child of this.#children) {
      child.endChildren(ending, at);
      child.end(ending, at);
    }
  }

  end({ errorType, status, attributes }: SpanEnding, at: number): void {
    if (!this.isOpen) return;
    this.isOpen = false;
    this.endChildren(INTERRUPTED, at);
    if (this.#parent) this.#parent.#children.delete(this);
    this.span.setAttributes({ ...attributes, "odd.status": status, "error.type": errorType });
    // Receivers add up `gen_ai.usage` over a trace, so a sum under that name would be counted twice.
    const [usageKey, costKey] = this.#hasHadChildren ? ["odd.total", "odd.total.cost"] : ["gen_ai.usage", "odd.cost"];
    if (this.#total) this.span.setAttributes(describeCharge(this.#total, usageKey, costKey));
    if (errorType) this.span.setStatus({ code: SpanStatusCode.ERROR, message: errorType });
    this.span.end(new Date(at));
  }
}

import type { ApprovalRequest, Decision } from "../core/approval.js";
import type { CallSite } from "../loop/agent.js";
import { unlessAborted } from "../util/async.js";
import type { Answer, RuntimeContext } from "./context.js";

type Question = Omit<ApprovalRequest, "id">;

const NO_APPROVER: Decision = { approved: false, by: "odd", unattended: true };

/** Gets the decisions of one run, and journals each request and its answer. */
export class Approvals {
  /** The `ask` rules that were answered with "always", and by whom. */
  readonly #alwaysAllowed = new Map<string, string>();
  /** One question at a time, however many agents are running. */
  #queue: Promise<unknown> = Promise.resolve();
  #lastNumber = 0;

  constructor(private readonly runtime: Pick<RuntimeContext, "approve" | "yes">) {}

  readonly isAlwaysAllowed = (rule: string): boolean => this.#allowedBy(rule) !== undefined;

  /** A request that the journal holds is not made again, and one that has an answer is not asked again. */
  async decide(question: Question, rules: string[], site: CallSite): Promise<Decision | "wait"> {
    const { thread, position, signal } = site;
    const known = thread.log.state.approvals.open.get(position);
    if (known?.decision) return known.decision;
    const request = known?.request ?? (await this.#recordRequest(question, site));

    const asking = this.#queue.then(() => (signal.aborted ? "wait" : this.#ask(request, rules, signal)));
    this.#queue = asking.catch(() => {});
    const decision = await asking;
    if (decision === "wait" || signal.aborted) return "wait";
    await thread.record({ type: "approval.decided", requestId: request.id, ...decision });
    return decision;
  }

  /** Returns the request as it was recorded, and so without secrets. */
  async #recordRequest(question: Question, { thread, position }: CallSite): Promise<ApprovalRequest> {
    const { state, redactor } = thread.log;
    // The state counts a request only once it is written, and another may be made meanwhile.
    this.#lastNumber = Math.max(this.#lastNumber, state.approvals.count) + 1;
    const request = { id: `request-${this.#lastNumber}`, ...question };
    await thread.record({ type: "approval.requested", request, position });
    return redactor.event(request);
  }

  async #ask(request: ApprovalRequest, rules: string[], signal: AbortSignal): Promise<Decision | "wait"> {
    const open = rules.filter((rule) => !this.isAlwaysAllowed(rule));
    const by = rules[0] && this.#allowedBy(rules[0]);
    if (by && !open.length) return { approved: true, by };
    const { approve } = this.runtime;
    if (!approve) return NO_APPROVER;

    const asked = approve(structuredClone(request), { rules: open, signal });
    const answer = await unlessAborted(asked, signal).catch((error): Answer | Promise<never> =>
      signal.aborted ? "wait" : Promise.reject(error),
    );
    if (answer === "wait") return answer;
    const { always, ...decision } = answer;
    if (always) for (const rule of open) this.#alwaysAllowed.set(rule, decision.by);
    return decision;
  }

  #allowedBy(rule: string): string | undefined {
    return this.runtime.yes ? "--yes" : this.#alwaysAllowed.get(rule);
  }
}

import type { ToolCall } from "../core/messages.js";
import type { Workspace } from "../sandbox/files/workspace.js";
import { parseRule, type Rule } from "./rule.js";
import { buildTarget, pathTarget, type Target } from "./target.js";

type Kind = "deny" | "ask" | "allow";

/** One agent's rules. Its `allow` makes exceptions to its own `ask`, not to its caller's. */
export type RuleSet = Record<Kind, Rule[]>;

export interface Question {
  agent: string;
  call: ToolCall;
  /** The rules that ask. */
  rules: string[];
}

export type Answer = { allow: "once" | "always" } | { allow: false; reason?: string };
export type Approver = (question: Question, signal: AbortSignal) => Promise<Answer>;

export function parseRuleSet({ deny, ask, allow }: Record<Kind, string[]>): RuleSet {
  const parse = (texts: string[]): Rule[] => texts.flatMap((text) => parseRule(text) ?? []);
  return { deny: parse(deny), ask: parse(ask), allow: parse(allow) };
}

/** Decides on the calls of a whole run, and remembers what the person has allowed for good. */
export class Permissions {
  readonly #waived = new Set<string>();
  /** One question at a time, however many agents are at work. */
  #turn: Promise<unknown> = Promise.resolve();

  /** `true` allows all that would be asked. With no approver, it is refused. */
  constructor(private readonly approver: Approver | true | undefined) {}

  /** Why the call may not run, worded for the model; undefined if it may. */
  async refusal(
    agent: string,
    call: ToolCall,
    sets: readonly RuleSet[],
    workspace: Workspace,
    signal: AbortSignal,
  ): Promise<string | undefined> {
    const rules = sets.flatMap(({ deny, ask, allow }) => [...deny, ...ask, ...allow]);
    if (!rules.length) return undefined;
    const target = await buildTarget(call, rules, workspace);
    const denial = findDenial(target, sets);
    if (denial) return `Denied by the rule "${denial.text}" in permissions.deny. Do not try another way to the same thing.`;
    if (!this.#asking(target, sets).length) return undefined;

    const answer = this.#turn.then(() => this.#ask({ agent, call, rules: this.#asking(target, sets) }, signal));
    this.#turn = answer.catch(() => {});
    return answer;
  }

  /** A search passes by the files that it could not have been pointed at. A rule about its start was asked about already. */
  maySearch(file: { path: string; start: string }, sets: readonly RuleSet[], workspace: Workspace): boolean {
    if (sets.every(({ deny, ask }) => !deny.length && !ask.length)) return true;
    const target = pathTarget("search", file.path, workspace);
    const approved = this.#asking(pathTarget("search", file.start, workspace), sets);
    return !findDenial(target, sets) && this.#asking(target, sets).every((rule) => approved.includes(rule));
  }

  #asking(target: Target, sets: readonly RuleSet[]): string[] {
    if (this.approver === true) return [];
    const asks = sets.flatMap(({ ask, allow }) => (target.isCoveredBy(allow) ? [] : ask.filter((rule) => target.touches(rule))));
    return [...new Set(asks.map((rule) => rule.text))].filter((text) => !this.#waived.has(text));
  }

  async #ask(question: Question, signal: AbortSignal): Promise<string | undefined> {
    const [rule] = question.rules;
    if (!rule) return undefined;
    if (typeof this.approver !== "function") {
      const fix = "An allow rule or --yes would let it run.";
      return `The rule "${rule}" in permissions.ask needs a person's approval, and nobody is there. ${fix}`;
    }
    signal.throwIfAborted();
    const answer = await this.approver(question, signal);
    signal.throwIfAborted();
    if (answer.allow === "always") for (const text of question.rules) this.#waived.add(text);
    return answer.allow ? undefined : `The user refused this call${answer.reason ? `: ${answer.reason}` : "."}`;
  }
}

function findDenial(target: Target, sets: readonly RuleSet[]): Rule | undefined {
  return sets.flatMap((set) => set.deny).find((rule) => target.touches(rule));
}

import type { ToolCall } from "../core/messages.js";
import type { Workspace } from "../sandbox/files/workspace.js";
import { unique } from "../util/json.js";
import { parseRule, type Rule } from "./rule.js";
import { buildTarget, pathTarget, type Target } from "./target.js";

type Kind = "deny" | "ask" | "allow";

/** One agent's rules. Its `allow` makes exceptions to its own `ask`, not to its caller's. */
export type RuleSet = Record<Kind, Rule[]>;

/** What the rules say of a call. `rules` are those that ask, as they are written. */
export type Permission = { kind: "allow" } | { kind: "deny"; rule: string } | { kind: "ask"; rules: string[] };

export function parseRuleSet({ deny, ask, allow }: Record<Kind, string[]>): RuleSet {
  const parse = (texts: string[]): Rule[] => texts.flatMap((text) => parseRule(text) ?? []);
  return { deny: parse(deny), ask: parse(ask), allow: parse(allow) };
}

function evaluateRules(target: Target, sets: readonly RuleSet[]): Permission {
  const denial = sets.flatMap((set) => set.deny).find((rule) => target.touches(rule));
  if (denial) return { kind: "deny", rule: denial.text };
  const asks = sets.flatMap(({ ask, allow }) => (target.isCoveredBy(allow) ? [] : ask.filter((rule) => target.touches(rule))));
  return asks.length ? { kind: "ask", rules: unique(asks.map((rule) => rule.text)) } : { kind: "allow" };
}

/** `sets` are the rules of an agent and of those that called it. */
export async function checkPermission(call: ToolCall, sets: readonly RuleSet[], workspace: Workspace): Promise<Permission> {
  const rules = sets.flatMap(({ deny, ask, allow }) => [...deny, ...ask, ...allow]);
  return rules.length ? evaluateRules(await buildTarget(call, rules, workspace), sets) : { kind: "allow" };
}

/** Whether a search may read this file. An `ask` rule that also covers the search's start path was approved already. */
export function maySearch(
  file: { path: string; start: string },
  sets: readonly RuleSet[],
  workspace: Workspace,
  isAlwaysAllowed: (rule: string) => boolean,
): boolean {
  if (sets.every(({ deny, ask }) => !deny.length && !ask.length)) return true;
  const permission = evaluateRules(pathTarget("search", file.path, workspace), sets);
  if (permission.kind !== "ask") return permission.kind === "allow";
  const start = evaluateRules(pathTarget("search", file.start, workspace), sets);
  return permission.rules.every((rule) => isAlwaysAllowed(rule) || (start.kind === "ask" && start.rules.includes(rule)));
}

import type { ToolCall } from "../core/messages.js";
import type { Workspace } from "../sandbox/files/workspace.js";
import { unique } from "../util/json.js";
import { parseRules, type Rule } from "./rule.js";
import { buildTarget, pathTarget, type Target, toolTarget, urlTarget } from "./target.js";

/** A `deny` rule. It does not apply to a call that its `exceptions` cover as `allow` rules would. */
export interface Denial extends Rule {
  exceptions: Rule[];
}

/** One agent's rules. Its `allow` makes exceptions to its own `ask`, not to its caller's. */
export interface RuleSet {
  deny: Denial[];
  ask: Rule[];
  allow: Rule[];
}

/** The rules of an agent, of those that called it, and of the policies. */
type RuleSets = readonly RuleSet[];

/** What the rules say of a call. `rules` are those that ask, as they are written. */
export type Permission =
  { kind: "allow" } | { kind: "deny"; rule: string; exceptions: string[] } | { kind: "ask"; rules: string[] };

/** Parses lists that have no exceptions. */
export function parseRuleSet({ deny, ask, allow }: Record<keyof RuleSet, string[]>): RuleSet {
  return { deny: parseRules(deny).map((rule) => ({ ...rule, exceptions: [] })), ask: parseRules(ask), allow: parseRules(allow) };
}

const FROM_A_POLICY = " (from a policy)";

/** A policy's rules are a set of their own, so no `allow` or exception reaches them. An `ask` rule says where it comes from. */
export function parsePolicyRules(deny: string[], ask: string[]): RuleSet {
  const rules = parseRuleSet({ deny, ask, allow: [] });
  return { ...rules, ask: rules.ask.map((rule) => ({ ...rule, text: rule.text + FROM_A_POLICY })) };
}

/** Neither `--yes` nor "always" answers for such a rule. */
export const isPolicyRule = (text: string): boolean => text.endsWith(FROM_A_POLICY);

function evaluateRules(target: Target, sets: RuleSets): Permission {
  const denial = sets.flatMap((set) => set.deny).find((rule) => target.touches(rule) && !target.isCoveredBy(rule.exceptions));
  if (denial) return { kind: "deny", rule: denial.text, exceptions: denial.exceptions.map(({ text }) => text) };
  const asks = sets.flatMap(({ ask, allow }) => (target.isCoveredBy(allow) ? [] : ask.filter((rule) => target.touches(rule))));
  return asks.length ? { kind: "ask", rules: unique(asks.map((rule) => rule.text)) } : { kind: "allow" };
}

export async function checkPermission(call: ToolCall, sets: RuleSets, workspace: Workspace): Promise<Permission> {
  const rules = sets.flatMap(({ deny, ask, allow }) => [...deny, ...deny.flatMap((rule) => rule.exceptions), ...ask, ...allow]);
  return rules.length ? evaluateRules(await buildTarget(call, rules, workspace), sets) : { kind: "allow" };
}

/** Applies the rules to a tool that takes no pattern, such as an action. */
export const checkToolPermission = (name: string, sets: RuleSets): Permission => evaluateRules(toolTarget(name), sets);

type IsAlwaysAllowed = (rule: string) => boolean;

/** Whether a call that was allowed for `start` may go on to `next`. An `ask` rule that covers both was approved already. */
function mayContinue(start: () => Target, next: () => Target, sets: RuleSets, isAlwaysAllowed: IsAlwaysAllowed): boolean {
  if (sets.every(({ deny, ask }) => !deny.length && !ask.length)) return true;
  const permission = evaluateRules(next(), sets);
  if (permission.kind !== "ask") return permission.kind === "allow";
  const first = evaluateRules(start(), sets);
  return permission.rules.every((rule) => isAlwaysAllowed(rule) || (first.kind === "ask" && first.rules.includes(rule)));
}

type Found = { path: string; start: string };

/** Whether a search that was allowed for the folder `start` may look into `path`. */
export function maySearch({ path, start }: Found, sets: RuleSets, workspace: Workspace, isAlways: IsAlwaysAllowed): boolean {
  const locate = (file: string) => (): Target => pathTarget("search", file, workspace);
  return mayContinue(locate(start), locate(path), sets, isAlways);
}

export function mayRedirect(from: string, to: string, sets: RuleSets, isAlways: IsAlwaysAllowed): boolean {
  const locate = (url: string) => (): Target => urlTarget("fetch", url);
  return mayContinue(locate(from), locate(to), sets, isAlways);
}

// The lists of `permissions.deny` add up across bases, but an exception applies only to the rules of its own list.
import { type Denial, parseRuleSet, type RuleSet } from "../permissions/permissions.js";
import { includesRule, mayOverlap, namesTool, parseRule, type Rule } from "../permissions/rule.js";
import type { AgentDefinition } from "./agent-config.js";
import type { Node } from "./yaml/node.js";

export const isException = (entry: Node): boolean => entry.text.startsWith("!");
export const parseEntry = (entry: Node): Rule | undefined => parseRule(entry.text.replace(/^!\s*/, ""));

/** An exception never lifts a narrower rule, which would then do nothing. Of two that only overlap, the later counts. */
export function lifts(exceptionEntry: Node, ruleEntry: Node): boolean {
  const [exception, rule] = [parseEntry(exceptionEntry), parseEntry(ruleEntry)];
  if (!exception || !rule || isException(ruleEntry) || exceptionEntry.place.source.file !== ruleEntry.place.source.file)
    return false;
  if (includesRule(rule, exception)) return true;
  const sharesTool = mayOverlap(rule.tool, exception.tool) || namesTool(rule, exception.tool) || namesTool(exception, rule.tool);
  return sharesTool && !includesRule(exception, rule) && ruleEntry.place.start < exceptionEntry.place.start;
}

/** Lists the agent's `deny` rules with their exceptions. A rule that two lists have must be lifted by both. */
export function listDenials({ config, tree }: AgentDefinition): Denial[] {
  const entries = tree.itemsAt("permissions", "deny");
  const exceptions = entries.filter(isException);
  return config.permissions.deny.flatMap((text) => {
    const rule = parseRule(text);
    const written = entries.filter(({ value }) => value === text);
    const findExceptions = (entry: Node): Rule[] => exceptions.flatMap((each) => (lifts(each, entry) && parseEntry(each)) || []);
    return rule ? (written.length ? written.map(findExceptions) : [[]]).map((own) => ({ ...rule, exceptions: own })) : [];
  });
}

export const readRuleSet = (agent: AgentDefinition): RuleSet => ({
  ...parseRuleSet(agent.config.permissions),
  deny: listDenials(agent),
});

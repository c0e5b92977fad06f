import { BUILTIN_TOOLS, FILESYSTEM, getTargetKind } from "../../catalog/tools.js";
import { expandCommandPattern, mayApply, mayOverlap, namesTool, parseRule, type Rule } from "../../permissions/rule.js";
import { joinWords, quote } from "../../util/words.js";
import { listTreeTools } from "../agent-config.js";
import { isException, lifts, parseEntry } from "../denials.js";
import { listHookNodes } from "../named-scripts.js";
import type { CheckContext } from "../reader.js";
import { guessName } from "../schema/errors.js";
import type { Node } from "../yaml/node.js";
import { checkAllowPattern, checkRuleForm } from "./patterns.js";

function covers(ask: Rule, allow: Rule, tools: string[]): boolean {
  const shared = tools.filter((tool) => namesTool(ask, tool) && namesTool(allow, tool));
  if (!shared.length) return mayOverlap(ask.tool, allow.tool);
  const { pattern } = allow;
  if (!ask.pattern || !pattern || shared.some((tool) => getTargetKind(tool) === "path")) return true;
  return expandCommandPattern(ask.pattern).some((each) => mayOverlap(each, pattern));
}

export function checkRules({ agent, tree, problems, trusts }: CheckContext): void {
  if (!tree.get("permissions") && !tree.get("hooks")) return;
  const tools = listTreeTools(agent);
  const denials = tree.itemsAt("permissions", "deny");

  function check(node: Node): Rule | undefined {
    const parsed = denials.includes(node) ? parseEntry(node) : parseRule(node.text);
    const rule = checkRuleForm(node, parsed, problems, parsed && (tools.includes(parsed.tool) || parsed.tool.includes("__")));
    if (!rule) return undefined;
    // A base's guards add up, so they may be about built-in tools that this agent does not have.
    const isInherited = node.place.source.file !== agent.file && BUILTIN_TOOLS.some((tool) => namesTool(rule, tool));
    if (mayApply(rule, tools) || isInherited || !trusts("tools", "mcp", "agents", "skills", "output")) return rule;
    const choices = [...tools, ...(tools.includes("read") ? [FILESYSTEM] : [])];
    const meant = guessName(rule.tool, choices);
    const hint = meant
      ? `did you mean "${meant}"?`
      : `add the tool, or drop the rule${choices.length ? `; it has ${joinWords(choices, "and")}` : ""}`;
    return problems.error(node, "idle-rule", `the agent has no tool "${rule.tool}"`, hint);
  }

  for (const node of denials) {
    const rule = check(node);
    if (!rule || !isException(node)) continue;
    checkAllowPattern(node, rule, problems);
    if (denials.some((other) => lifts(node, other))) continue;
    const hint = `an exception applies only to the rules of its own list; to allow nothing but this, put ${rule.tool} before it`;
    problems.error(node, "idle-rule", `${quote(node.value)} is an exception to no rule, so it does nothing`, hint);
  }
  for (const hook of listHookNodes(tree)) hook.itemsAt("match").forEach(check);
  const asks = tree.itemsAt("permissions", "ask").map(check);
  for (const node of tree.itemsAt("permissions", "allow")) {
    const allow = check(node);
    if (allow) checkAllowPattern(node, allow, problems);
    if (!allow || !trusts("permissions") || asks.some((ask) => !ask || covers(ask, allow, tools))) continue;
    const fix = `to allow nothing but this, add ask: [${allow.tool}]`;
    const hint = `allow only makes exceptions to ask, and all else runs already; ${fix}`;
    problems.error(node, "idle-rule", `no ask rule covers ${quote(node.value)}, so it does nothing`, hint);
  }
}

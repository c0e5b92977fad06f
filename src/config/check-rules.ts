import { BUILTIN_TOOLS, FILESYSTEM } from "../catalog/tools.js";
import { unique } from "../core/json.js";
import { namesTool, parseRule, type Rule, SUBJECTS } from "../core/rule.js";
import { listOf, quote } from "../core/words.js";
import { familyOf, toolNamesOf } from "./agent-config.js";
import type { Subject } from "./check.js";
import type { Node } from "./node.js";
import { meantName } from "./schema-errors.js";

/** Whether some text could match both. It looks only at the ends, so in doubt it says yes. */
function mayOverlap(a: string, b: string): boolean {
  const [partsA, partsB] = [a.split("*"), b.split("*")];
  if (partsA.length === 1 && partsB.length === 1) return a === b;
  const [startA = "", startB = "", endA = "", endB = ""] = [partsA[0], partsB[0], partsA.at(-1), partsB.at(-1)];
  return (startA.startsWith(startB) || startB.startsWith(startA)) && (endA.endsWith(endB) || endB.endsWith(endA));
}

function covers(ask: Rule, allow: Rule, tools: string[]): boolean {
  const shared = tools.filter((tool) => namesTool(ask, tool) && namesTool(allow, tool));
  if (!shared.length) return mayOverlap(ask.tool, allow.tool);
  return shared.some(
    (tool) => !ask.pattern || !allow.pattern || SUBJECTS.get(tool) === "path" || mayOverlap(ask.pattern, allow.pattern),
  );
}

export function checkRules({ agent, tree, reader: { problems }, trusts }: Subject): void {
  // A caller's rules hold for its sub-agents, so their tools count.
  const family = familyOf(agent).map(({ config }) => config);
  const tools = unique(family.flatMap(toolNamesOf));
  const servers = family.flatMap((config) => Object.keys(config.mcp));

  function check(node: Node): Rule | undefined {
    const rule = parseRule(String(node.value));
    const fail = (code: string, message: string, hint: string): undefined => void problems.error(node.place, code, message, hint);
    if (!rule)
      return fail(
        "invalid-rule",
        `${quote(node.value)} is not a rule`,
        'write tool or tool(pattern), in quotes, such as "shell(git push*)"',
      );
    if (rule.pattern && ![...SUBJECTS.keys()].some((tool) => namesTool(rule, tool))) {
      if (tools.includes(rule.tool) || rule.tool.includes("__")) {
        return fail(
          "invalid-rule",
          `"${rule.tool}" takes no pattern`,
          "only shell, fetch and the file tools do; name the tool alone",
        );
      }
    }
    const isUsed = tools.some((tool) => namesTool(rule, tool)) || servers.some((server) => mayOverlap(rule.tool, `${server}__*`));
    // A base's guards add up, so they may be about built-in tools that this agent does not have.
    const isSpare = node.place.source.file !== agent.file && BUILTIN_TOOLS.some((tool) => namesTool(rule, tool));
    if (isUsed || isSpare || !trusts("tools", "mcp", "agents", "skills", "output")) return rule;
    const choices = [...tools, ...(tools.includes("read") ? [FILESYSTEM] : []), ...servers.map((server) => `${server}__*`)];
    const meant = meantName(rule.tool, choices);
    const hint = meant
      ? `did you mean "${meant}"?`
      : `add the tool, or drop the rule${choices.length ? `; it has ${listOf(choices, "and")}` : ""}`;
    return fail("idle-rule", `the agent has no tool "${rule.tool}"`, hint);
  }

  const rulesAt = (...path: string[]): Node[] => tree.get(...path)?.items ?? [];
  rulesAt("permissions", "deny").forEach(check);
  for (const hook of [...rulesAt("hooks", "before_tool"), ...rulesAt("hooks", "after_tool")])
    hook.get("match")?.items.forEach(check);
  const asks = rulesAt("permissions", "ask").map(check);
  for (const node of rulesAt("permissions", "allow")) {
    const allow = check(node);
    if (!allow || !trusts("permissions") || asks.some((ask) => !ask || covers(ask, allow, tools))) continue;
    const hint = `allow only makes exceptions to ask, and all else runs already; to allow nothing but this, add ask: [${allow.tool}]`;
    problems.error(node.place, "idle-rule", `no ask rule covers ${quote(node.value)}, so it does nothing`, hint);
  }
}

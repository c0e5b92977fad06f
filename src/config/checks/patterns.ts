// Finds valid patterns that cannot match what their author meant. Such a rule would silently protect nothing.
import { getTargetKind } from "../../catalog/tools.js";
import { mayOverlap, namesTool, PATTERN_TOOLS, type Rule } from "../../permissions/rule.js";
import { quote } from "../../util/words.js";
import type { Problems } from "../diagnostic.js";
import type { Node } from "../yaml/node.js";

const RULE_FORM = 'write tool or tool(pattern), in quotes, such as "shell(git push*)"';
const TOOLS_WITH_PATTERNS = "only shell, fetch and the file tools do; name the tool alone";
const FROM_THE_ROOT = "as in .gitignore, write it from the root or the declared path that holds it, not from this file";

function pathHint(pattern: string): string | undefined {
  if (/(^|\/)\.\.(\/|$)/.test(pattern)) return FROM_THE_ROOT;
  if (/(?<!\\)\{[^}]*,[^}]*\}/.test(pattern)) return "as in .gitignore, braces are plain text: write one pattern for each choice";
  if (pattern.startsWith("!")) return 'a pattern cannot be negated; in deny, write an exception as "!tool(pattern)"';
  return pattern.startsWith("#") ? "as in .gitignore, this is a comment: write \\# for a name that starts with #" : undefined;
}

function urlHint(pattern: string): string | undefined {
  const mayMatch = ["http://*", "https://*"].some((url) => mayOverlap(pattern.toLowerCase(), url));
  return mayMatch ? undefined : "it is matched against the whole URL, as in https://example.com/*";
}

function report({ place, value }: Node, hint: string | undefined, problems: Problems): void {
  if (hint) problems.error(place, "idle-pattern", `${quote(value)} matches nothing`, hint);
}

export function checkHidePattern(node: Node, problems: Problems): void {
  const pattern = node.text.replace(/^!/, "");
  report(node, pattern.startsWith("~/") ? FROM_THE_ROOT : pathHint(pattern), problems);
}

/** Returns the rule, unless its form is wrong. Unless its tool `isKnown`, the caller reports a misspelt name instead. */
export function checkRuleForm(node: Node, rule: Rule | undefined, problems: Problems, isKnown = true): Rule | undefined {
  if (!rule) return problems.error(node, "invalid-rule", `${quote(node.value)} is not a rule`, RULE_FORM);
  const { pattern } = rule;
  const [subject, ...others] = new Set(PATTERN_TOOLS.filter((tool) => namesTool(rule, tool)).map(getTargetKind));
  if (!pattern || others.length) return rule;
  if (!subject && isKnown)
    return problems.error(node, "invalid-rule", `${quote(rule.tool)} takes no pattern`, TOOLS_WITH_PATTERNS);
  if (subject === "path") report(node, pathHint(pattern), problems);
  if (subject === "url") report(node, urlHint(pattern), problems);
  return rule;
}

/** In `allow`, the colon of `git push:*` is only a colon, since task runners have colons in their names. */
export function checkAllowPattern(node: Node, rule: Rule, problems: Problems): void {
  const { pattern = "" } = rule;
  if (rule.tool !== "shell" || !pattern.endsWith(":*") || /\brun \S+$/.test(pattern)) return;
  const hint = `for any arguments, write "${pattern.slice(0, -2)} *"; if the colon is meant, end with :**`;
  problems.warning(node, "idle-pattern", `${quote(node.value)} matches only a command that has this colon`, hint);
}

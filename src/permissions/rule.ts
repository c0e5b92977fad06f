import { BUILTIN_TOOLS, FILESYSTEM, getAccess, getTargetKind } from "../catalog/tools.js";
import { matchesWildcard } from "../util/wildcard.js";

/** `tool` or `tool(pattern)`, as written in `permissions` and in a hook's `match`. */
export interface Rule {
  text: string;
  tool: string;
  pattern?: string;
}

/** The tools that take a pattern. */
export const PATTERN_TOOLS: readonly string[] = BUILTIN_TOOLS.filter((tool) => getTargetKind(tool));

/** A built-in tool may be named in any letter case. */
export function normalizeToolName(written: string): string {
  const lower = written.toLowerCase();
  return getAccess(lower) || lower === FILESYSTEM ? lower : written;
}

export function parseRule(text: string): Rule | undefined {
  const [, tool, pattern] = /^([\w*-]+)\s*(?:\(([\s\S]+)\))?$/.exec(text.trim()) ?? [];
  if (!tool || pattern?.trim() === "") return undefined;
  return { text, tool: normalizeToolName(tool), pattern: pattern?.trim() };
}

export const parseRules = (texts: string[]): Rule[] => texts.flatMap((text) => parseRule(text) ?? []);

/** Whether `tool`, which may be `filesystem` or contain a `*`, matches the tool `name`. */
export function matchesToolName(tool: string, name: string): boolean {
  return tool === FILESYSTEM ? getTargetKind(name) === "path" : matchesWildcard(tool, name);
}

/** A rule for `read` or `write` covers every tool with that access, or another tool could do the same thing. */
export function namesTool({ tool }: Rule, name: string): boolean {
  return matchesToolName(tool, name) || ((tool === "read" || tool === "write") && getAccess(name) === tool);
}

/** Other runners write `git push:*` for a command with any arguments. A rule that restricts covers both readings. */
export function expandCommandPattern(pattern: string): string[] {
  const command = pattern.endsWith(":*") ? pattern.slice(0, -2).trimEnd() : "";
  return command ? [pattern, command, `${command} *`] : [pattern];
}

/** Whether some text could match both patterns. It looks only at the ends, so in doubt it says yes. */
export function mayOverlap(a: string, b: string): boolean {
  const [partsA, partsB] = [a.split("*"), b.split("*")];
  if (partsA.length === 1 && partsB.length === 1) return a === b;
  const [startA = "", startB = "", endA = "", endB = ""] = [partsA[0], partsB[0], partsA.at(-1), partsB.at(-1)];
  return (startA.startsWith(startB) || startB.startsWith(startA)) && (endA.endsWith(endB) || endB.endsWith(endA));
}

/** Whether the rule may be about one of these tools, where `SERVER__*` means those of a server. */
export function mayApply(rule: Rule, tools: readonly string[]): boolean {
  return tools.some((tool) => (tool.endsWith("*") ? mayOverlap(rule.tool, tool) : namesTool(rule, tool)));
}

/** Whether `outer` is about every call that `inner` is about. In doubt it says no. */
export function includesRule(outer: Rule, inner: Rule): boolean {
  const builtins = PATTERN_TOOLS.filter((name) => namesTool(inner, name));
  const hasTool = outer.tool === inner.tool || namesTool(outer, inner.tool);
  if (!hasTool || !builtins.every((name) => namesTool(outer, name))) return false;
  if (outer.pattern === undefined || outer.pattern === inner.pattern) return true;
  // Only a star of the outer pattern can match a star of the inner one. Patterns of paths have rules of their own.
  const isText = builtins.every((name) => getTargetKind(name) !== "path");
  return isText && inner.pattern !== undefined && matchesWildcard(outer.pattern, inner.pattern);
}

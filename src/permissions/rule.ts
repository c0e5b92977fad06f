import { matchesWildcard } from "../util/wildcard.js";

/** `tool` or `tool(pattern)`, as written in `permissions` and in a hook's `match`. */
export interface Rule {
  text: string;
  tool: string;
  pattern?: string;
}

/** The argument that a tool's patterns are matched against. Other tools take no pattern. */
export const SUBJECTS: ReadonlyMap<string, "command" | "url" | "path"> = new Map([
  ["shell", "command"],
  ["fetch", "url"],
  ...["read", "write", "edit", "list", "find", "search"].map((tool) => [tool, "path"] as const),
]);

/** A rule would be idle if the same thing could be done by a tool of another name. */
const ALSO_COVERS = new Map([
  ["write", "edit"],
  ["read", "search"],
]);

/** A built-in tool may be named in any letter case. */
export function normalizeToolName(written: string): string {
  const lower = written.toLowerCase();
  return SUBJECTS.has(lower) || lower === "filesystem" || lower === "todo" ? lower : written;
}

export function parseRule(text: string): Rule | undefined {
  const [, tool, pattern] = /^([\w*-]+)\s*(?:\(([\s\S]+)\))?$/.exec(text.trim()) ?? [];
  if (!tool || pattern?.trim() === "") return undefined;
  return { text, tool: normalizeToolName(tool), pattern: pattern?.trim() };
}

/** Whether `tool`, which may be `filesystem` or hold a `*`, stands for the tool `name`. */
export function standsFor(tool: string, name: string): boolean {
  return tool === "filesystem" ? SUBJECTS.get(name) === "path" : matchesWildcard(tool, name);
}

export function namesTool({ tool }: Rule, name: string): boolean {
  return standsFor(tool, name) || ALSO_COVERS.get(tool) === name;
}

/** Whether some text could match both patterns. It looks only at the ends, so in doubt it says yes. */
export function mayOverlap(a: string, b: string): boolean {
  const [partsA, partsB] = [a.split("*"), b.split("*")];
  if (partsA.length === 1 && partsB.length === 1) return a === b;
  const [startA = "", startB = "", endA = "", endB = ""] = [partsA[0], partsB[0], partsA.at(-1), partsB.at(-1)];
  return (startA.startsWith(startB) || startB.startsWith(startA)) && (endA.endsWith(endB) || endB.endsWith(endA));
}

/** Whether the rule may be about one of these tools, where `SERVER__*` stands for those of a server. */
export function mayApply(rule: Rule, tools: readonly string[]): boolean {
  return tools.some((tool) => (tool.endsWith("*") ? mayOverlap(rule.tool, tool) : namesTool(rule, tool)));
}

/** Whether `outer` is about every call that `inner` is about. In doubt it says no. */
export function includesRule(outer: Rule, inner: Rule): boolean {
  const builtins = [...SUBJECTS.keys()].filter((name) => namesTool(inner, name));
  const hasTool = outer.tool === inner.tool || namesTool(outer, inner.tool);
  if (!hasTool || !builtins.every((name) => namesTool(outer, name))) return false;
  if (outer.pattern === undefined || outer.pattern === inner.pattern) return true;
  // Only a star of the outer pattern can match a star of the inner one. Patterns of paths have rules of their own.
  const isText = builtins.every((name) => SUBJECTS.get(name) !== "path");
  return isText && inner.pattern !== undefined && matchesWildcard(outer.pattern, inner.pattern);
}

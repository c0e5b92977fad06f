import { matchesWildcard } from "./wildcard.js";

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

export function parseRule(text: string): Rule | undefined {
  const [, tool, pattern] = /^([\w*-]+)\s*(?:\(([\s\S]+)\))?$/.exec(text.trim()) ?? [];
  if (!tool || pattern?.trim() === "") return undefined;
  const lower = tool.toLowerCase();
  return {
    text,
    tool: SUBJECTS.has(lower) || lower === "filesystem" || lower === "todo" ? lower : tool,
    pattern: pattern?.trim(),
  };
}

export function namesTool({ tool }: Rule, name: string): boolean {
  if (tool === "filesystem") return SUBJECTS.get(name) === "path";
  return matchesWildcard(tool, name) || ALSO_COVERS.get(tool) === name;
}

import type { Access, ToolTraits } from "../core/tool.js";
import { TOOL_TRAITS } from "../generated/tool-traits.js";

export type BuiltinName = keyof typeof TOOL_TRAITS;
export const BUILTIN_TOOLS = Object.keys(TOOL_TRAITS) as BuiltinName[];

/** In a rule it means every tool that takes a path. In `tools` it means `FILESYSTEM_TOOLS`. */
export const FILESYSTEM = "filesystem";

/** Fixed, so that an upgrade gives no agent a tool that its file did not ask for. */
export const FILESYSTEM_TOOLS: readonly BuiltinName[] = ["read", "write", "edit", "list", "find", "search"];

/** The tools that come with `skills`, `agents` and `output`. They reach nothing by themselves. */
export const IMPLIED_TOOLS: readonly string[] = ["skill", "delegate", "submit"];

type TargetKind = "path" | "command" | "url";

const TARGET_KINDS: Partial<Record<Access, TargetKind>> = {
  list: "path",
  read: "path",
  write: "path",
  command: "command",
  network: "url",
};

/** Returns undefined for a tool that is not built in. */
export function findTraits(tool: string): ToolTraits | undefined {
  return Object.hasOwn(TOOL_TRAITS, tool) ? TOOL_TRAITS[tool as BuiltinName] : undefined;
}

export const getAccess = (tool: string): Access | undefined => findTraits(tool)?.access;

/** Says what a rule's pattern is matched against for this tool. Returns undefined if the tool takes no pattern. */
export const getTargetKind = (tool: string): TargetKind | undefined => TARGET_KINDS[getAccess(tool) ?? "none"];

/** Returns true for tools that are not built in too, because their effects are unknown. */
export function mayChangeFiles(tool: string): boolean {
  const access = getAccess(tool);
  return access ? access === "write" || access === "command" : !IMPLIED_TOOLS.includes(tool);
}

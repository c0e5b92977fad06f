import { getTargetKind } from "../../catalog/tools.js";
import type { ToolCall } from "../../core/messages.js";
import type { Workspace } from "../../sandbox/files/workspace.js";

const NEWER_SEARCH_ARGUMENTS = ["context", "ignore_case", "literal"];

/**
 * Whether the tools refused such a call when recordings had version 1. If it failed in one, it must fail again:
 * the replies that follow work around that failure.
 */
export function wasUnsupportedInVersion1({ name, arguments: args }: ToolCall, workspace: Workspace): boolean {
  if (name === "search" && NEWER_SEARCH_ARGUMENTS.some((key) => key in args)) return true;
  if (getTargetKind(name) !== "path" || typeof args.path !== "string") return false;
  return (name === "read" && /\.(pdf|png|jpe?g|gif|webp)$/i.test(args.path)) || workspace.isScratch(args.path);
}

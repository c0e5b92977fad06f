import path from "node:path";
import ignore, { type Ignore } from "ignore";
import { findTraits, getTargetKind } from "../catalog/tools.js";
import type { ToolCall } from "../core/messages.js";
import type { Workspace } from "../sandbox/files/workspace.js";
import { orUndefined } from "../util/errors.js";
import { isInside, relativePath, tryStat } from "../util/files.js";
import { matchesWildcard } from "../util/wildcard.js";
import { expandCommandPattern, namesTool, type Rule } from "./rule.js";
import { splitScript } from "./shell-parts.js";

/** A call as rules see it. */
export interface Target {
  /** Whether the rule is about any part of the call. */
  touches(rule: Rule): boolean;
  /** Whether the rules, between them, are about every part of it. */
  isCoveredBy(rules: readonly Rule[]): boolean;
}

type Matcher = (pattern: string) => boolean;

/** A rule touches the call if its pattern `touches` it. Rules cover the call if, for each of its `parts`, a pattern does. */
function target(tool: string, touches: Matcher, parts: Matcher[]): Target {
  return {
    touches: (rule) => namesTool(rule, tool) && (rule.pattern === undefined || touches(rule.pattern)),
    isCoveredBy(rules) {
      const patterns = rules.filter((rule) => namesTool(rule, tool)).map((rule) => rule.pattern);
      return patterns.includes(undefined) || (parts.length > 0 && parts.every((covers) => (patterns as string[]).some(covers)));
    },
  };
}

/** Only rules without a pattern match this target. */
export const toolTarget = (tool: string): Target => target(tool, () => false, []);

/** Only a pattern that matches every name matches this one. */
const ANY_NAME = "\u0001";
const compiled = new Map<string, Ignore>();

function matchesPath(pattern: string, file: string, workspace: Workspace): boolean {
  const expanded = pattern.startsWith("~/") ? workspace.locate("~").plain + pattern.slice(1) : pattern.replace(/^\.\//, "/");
  const matcher = compiled.get(expanded) ?? ignore({ allowRelativePaths: true }).add(expanded);
  compiled.set(expanded, matcher);
  const inRoot = isInside(file, workspace.root);
  const names = [
    // The root has no name for a pattern such as `.*` to match.
    inRoot && (file === workspace.root ? ANY_NAME : relativePath(workspace.root, file)),
    (!inRoot || expanded.startsWith(workspace.root)) && relativePath(path.parse(file).root, workspace.toVisible(file)),
  ];
  // A folder counts as matched where all that it holds is, as with `secrets/**`.
  const endings = tryStat(file)?.isDirectory() ? ["/", `/${ANY_NAME}`] : [""];
  return names.some((name) => name && endings.some((ending) => matcher.ignores(name + ending)));
}

export function pathTarget(tool: string, written: string, workspace: Workspace): Target {
  const { plain, real } = orUndefined(() => workspace.locate(written)) ?? {};
  const matches = (pattern: string, file?: string): boolean => file !== undefined && matchesPath(pattern, file, workspace);
  return target(tool, (pattern) => matches(pattern, real) || matches(pattern, plain), [(pattern) => matches(pattern, real)]);
}

/** Parts are compared without their quotes, so patterns are too. */
const matchesCommand = (pattern: string, text: string): boolean =>
  matchesWildcard(pattern, text) || matchesWildcard(pattern.replace(/["']/g, ""), text);

async function commandTarget(tool: string, command: string): Promise<Target> {
  const { parts, isUnderstood } = await splitScript(command);
  const spellings = [command.trim(), ...parts.flatMap((part) => [part.whole, ...part.spellings])];
  const touches: Matcher = (pattern) =>
    expandCommandPattern(pattern).some((each) => spellings.some((spelling) => matchesCommand(each, spelling)));
  return target(tool, touches, isUnderstood ? parts.map((part) => (pattern) => matchesCommand(pattern, part.whole)) : []);
}

export function urlTarget(tool: string, written: string): Target {
  const covers: Matcher = (pattern) => matchesWildcard(pattern, URL.parse(written)?.href ?? written);
  return target(tool, (pattern) => matchesWildcard(pattern, written) || covers(pattern), [covers]);
}

/** The shell parser is loaded only if one of `rules` has a pattern for this tool. */
export async function buildTarget(call: ToolCall, rules: readonly Rule[], workspace: Workspace): Promise<Target> {
  const { name, arguments: args } = call;
  const kind = rules.some((rule) => rule.pattern && namesTool(rule, name)) ? getTargetKind(name) : undefined;
  if (!kind) return toolTarget(name);
  const build = (value: unknown): Target | Promise<Target> => {
    if (kind === "path") return pathTarget(name, String(value ?? "."), workspace);
    return kind === "command" ? commandTarget(name, String(value)) : urlTarget(name, String(value));
  };
  const parts = await Promise.all((findTraits(name)?.targets ?? []).map((argument) => build(args[argument])));
  return {
    touches: (rule) => parts.some((part) => part.touches(rule)),
    isCoveredBy: (others) => parts.every((part) => part.isCoveredBy(others)),
  };
}

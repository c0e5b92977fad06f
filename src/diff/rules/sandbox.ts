// Compares the keys of `sandbox`. A path counts by where its links lead, as it does in a run.
import path from "node:path";
import ignore from "ignore";
import { getTargetKind } from "../../catalog/tools.js";
import type { SandboxConfig } from "../../config/agent-config.js";
import { findExtraCredentials } from "../../config/checks/credentials.js";
import { ISOLATION_STRENGTH } from "../../config/checks/sandbox.js";
import { findExtraHosts } from "../../net/hosts.js";
import { mayApply, PATTERN_TOOLS, parseRules } from "../../permissions/rule.js";
import { mayBeMeantForAutoRun } from "../../sandbox/files/auto-run.js";
import { isInside, isInsideAny, relativePath } from "../../util/files.js";
import { packageFile } from "../../util/own-files.js";
import { changed, difference, narrows, type Verdict, widens } from "../change.js";
import { type Comparer, type Comparers, compareLimit, toggle } from "../comparers.js";
import { type Comparison, shownPath, splitVariables, type Version } from "../version.js";

const FILE_TOOLS = PATTERN_TOOLS.filter((tool) => getTargetKind(tool) === "path");

/** Returns the sandboxes of both sides, with their links followed. */
function resolveSandboxes({ before, after }: Comparison): [old: SandboxConfig, now: SandboxConfig] {
  const resolve = ({ agent: { config }, files }: Version): SandboxConfig => {
    const { root, read, write } = config.sandbox;
    const real = (file: string): string => files.identify(file);
    return { ...config.sandbox, root: real(root), read: read.map(real), write: write.map(real) };
  };
  return [resolve(before), resolve(after)];
}

/** Whether a pattern would guard other files if it were read from `inner`, and not from `outer`. */
function shiftsPatterns(patterns: string[], outer: string, inner: string): boolean {
  if (inner === outer) return false;
  const isAnchored = patterns.some((pattern) => /\/./.test(pattern.replace(/^!?\*\*\//, "")));
  const matcher = ignore({ allowRelativePaths: true }).add(patterns);
  return isAnchored || matcher.ignores(`${relativePath(outer, inner)}/`);
}

function compareRoot(comparison: Comparison): Verdict[] {
  const [old, now] = resolveSandboxes(comparison);
  const { deny, ask, allow } = comparison.after.agent.config.permissions;
  const inRules = parseRules([...deny, ...ask, ...allow]).flatMap((rule) => (mayApply(rule, FILE_TOOLS) && rule.pattern) || []);
  const shifts = [[...now.hide, ...inRules], now.protect].some((list) => shiftsPatterns(list, old.root, now.root));
  const effect = isInside(now.root, old.root) && !shifts ? "narrows" : "widens";
  return changed(effect, shownPath(old.root, comparison), shownPath(now.root, comparison));
}

/** Lists the paths that `own` may read or write, as `key` says, and `other` may not. */
function findExtraPaths(key: "read" | "write", own: SandboxConfig, other: SandboxConfig): string[] {
  const writable = other.read_only ? other.write : [other.root, ...other.write];
  // Within the root, patterns are read from the root.
  const covers = (tree: string, file: string): boolean =>
    isInside(file, tree) &&
    (isInside(file, own.root) || ![own.hide, own.protect].some((list) => shiftsPatterns(list, tree, file)));
  return difference(own[key], key === "write" ? writable : [other.root, ...other.read, ...other.write], covers);
}

function comparePaths(key: "read" | "write", comparison: Comparison): Verdict[] {
  const [old, now] = resolveSandboxes(comparison);
  return [
    ...findExtraPaths(key, now, old).map((file) => widens(`may ${key} ${shownPath(file, comparison)}`)),
    ...findExtraPaths(key, old, now).map((file) => narrows(`may no longer ${key} ${shownPath(file, comparison)}`)),
  ];
}

/** A new `write` path in the root stops odd from restoring its installation there, and unlocks files that other programs run. */
function findLiftedGuards(comparison: Comparison): Verdict[] {
  const { agent, files } = comparison.after;
  const [old, now] = resolveSandboxes(comparison);
  const [installation, agentFolder] = [path.resolve(packageFile(".")), files.identify(path.dirname(agent.file))];
  return difference(now.write, old.write).flatMap((file) => {
    const name = shownPath(file, comparison);
    const wasRestored = !old.read_only && isInside(file, old.root) && !isInsideAny(file, old.write);
    const overlapsOdd = isInside(installation, file) || isInside(file, installation);
    const mayHoldOdd = overlapsOdd || file === old.root || /\bnode_modules\b/.test(relativePath(old.root, file));
    const mayBeRun =
      isInside(file, now.root) && (files.stat(file)?.isFolder === false || mayBeMeantForAutoRun(file, now.root, [agentFolder]));
    return [
      ...(wasRestored && mayHoldOdd ? [widens(`may change an installation of odd in ${name} for good`)] : []),
      ...(mayBeRun ? [widens(`may change what other programs run without asking, in ${name}`)] : []),
    ];
  });
}

/** Compares lists of patterns as in .gitignore. The verbs say what a pattern does, and what one with `!` does. */
function patternList(guards: string, exempts: string): Comparer<string[]> {
  const isException = (pattern: string): boolean => pattern.startsWith("!");
  // Of a pattern that is written twice, the last counts.
  const order = (patterns: string[], others: string[]): string[] =>
    patterns.filter((pattern, index) => others.includes(pattern) && patterns.lastIndexOf(pattern) === index);
  const judgeGone = (gone: string) =>
    isException(gone) ? narrows(`no longer has ${gone}`) : widens(`no longer ${guards} ${gone}`);
  const judgeNew = (added: string) =>
    isException(added) ? widens(`${exempts} ${added.slice(1)}`) : narrows(`${guards} ${added}`);
  const reordered = "has its patterns in another order, and the last that matches wins";
  return (before, after) => [
    ...difference(before, after).map(judgeGone),
    ...difference(after, before).map(judgeNew),
    ...(after.some(isException) ? changed("widens", order(before, after), order(after, before), reordered) : []),
  ];
}

function compareVariables(before: string[], after: string[]): Verdict[] {
  const [old, now] = [splitVariables(before), splitVariables(after)];
  const added = difference([...now], [...old]).map(([name, value]) =>
    widens(value === undefined ? `commands get ${name}` : `sets ${name} for commands`),
  );
  const gone = difference([...old.keys()], [...now.keys()]).map((name) =>
    old.get(name) === undefined
      ? narrows(`commands no longer get ${name}`)
      : widens(`no longer sets ${name}, which may have been a restriction`),
  );
  return [...added, ...gone];
}

export const SANDBOX_COMPARERS: Comparers<SandboxConfig> = {
  root: (_before, _after, comparison) => compareRoot(comparison),
  read: (_before, _after, comparison) => comparePaths("read", comparison),
  write: (_before, _after, comparison) => [...comparePaths("write", comparison), ...findLiftedGuards(comparison)],
  isolation: (before, after) =>
    changed(ISOLATION_STRENGTH[after] < ISOLATION_STRENGTH[before] ? "widens" : "narrows", before, after),
  read_only: toggle(narrows("may no longer write the root"), widens("may write the root")),
  hide: patternList("hides", "shows"),
  protect: patternList("protects", "may change"),
  network: (before, after) => [
    ...findExtraHosts(after, before).map((host) => widens(`may reach ${host}`)),
    ...findExtraHosts(before, after).map((host) =>
      narrows(before === true && after ? "may reach only the listed hosts" : `may no longer reach ${host}`),
    ),
  ],
  env: compareVariables,
  credentials: (before, after) => [
    ...findExtraCredentials(after, before).map((use) => widens(`may use ${use}`)),
    ...findExtraCredentials(before, after).map((use) => narrows(`may no longer use ${use}`)),
  ],
  timeout: compareLimit,
};

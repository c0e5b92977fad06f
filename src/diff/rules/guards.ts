// Compares what holds an agent back within its sandbox: permissions, hooks, checks and limits.
import { BUILTIN_TOOLS, getAccess } from "../../catalog/tools.js";
import { type AgentConfig, type HookConfig, hasAccess, isWorkflow, listTreeTools } from "../../config/agent-config.js";
import { listDenials } from "../../config/denials.js";
import { expandCommandPattern, includesRule, mayApply, parseRules, type Rule } from "../../permissions/rule.js";
import { unique } from "../../util/json.js";
import { matchesWildcard } from "../../util/wildcard.js";
import { changed, difference, narrows, shown, type Verdict, widens } from "../change.js";
import { type Comparers, compareLimit, orSandbox } from "../comparers.js";
import { namesFileBesideAgent } from "../programs.js";
import { type Comparison, listCallChain, type Version } from "../version.js";

const SHELL_TOOLS = BUILTIN_TOOLS.filter((tool) => getAccess(tool) === "command");

/** A `deny` or `ask` rule that ends in `:*` counts as one rule for each of its readings. */
function parseRestrictions(texts: string[]): Rule[] {
  return parseRules(texts).flatMap((rule) =>
    rule.pattern && mayApply(rule, SHELL_TOOLS)
      ? expandCommandPattern(rule.pattern).map((pattern) => ({ ...rule, pattern }))
      : rule,
  );
}

/** Lists the rules that `others` do not cover. */
function findExtraRules(texts: string[], others: string[], parse = parseRestrictions): Rule[] {
  return parseRules(texts).filter(({ text }) => difference(parse([text]), parse(others), includesRule).length > 0);
}

/** A rule that is removed together with its tool allows nothing new. */
function findDroppedRules(before: string[], after: string[], { agent }: Version): string[] {
  return findExtraRules(before, after).flatMap((rule) => (mayApply(rule, listTreeTools(agent)) ? rule.text : []));
}

/** Lists the `deny` rules that have no exception. Each makes an `ask` rule for the same calls needless. */
const listWholeDenials = ({ agent }: Version): string[] =>
  listDenials(agent).flatMap(({ text, exceptions }) => (exceptions.length ? [] : text));

/** Lists the exceptions that let through what `before` denied, where no other rule of `after` still denies all of that. */
function findNewExceptions(before: Version, after: Version): string[] {
  const now = listDenials(after.agent);
  const lifted = listDenials(before.agent).flatMap((old) => {
    const covering = now.filter(({ text }) => !findExtraRules([old.text], [text]).length);
    const added = covering.map(({ exceptions }) => difference(exceptions, old.exceptions, includesRule));
    return added.every((rules) => rules.length) ? added.flat() : [];
  });
  return unique(lifted.map(({ text }) => text));
}

/** Lists the `allow` rules of `own` that `other` lacks. Such a rule matters only if `other` asks about its tool. */
function findExtraAllowances({ agent: own }: Version, { agent: other }: Version): string[] {
  const { ask, allow } = other.config.permissions;
  const isAskedAbout = (rule: Rule): boolean => {
    const tools = listTreeTools(other).filter((tool) => mayApply(rule, [tool]));
    return parseRules(ask).some((each) => mayApply(each, tools));
  };
  return findExtraRules(own.config.permissions.allow, allow, parseRules).flatMap((rule) => (isAskedAbout(rule) ? rule.text : []));
}

export const PERMISSION_COMPARERS: Comparers<AgentConfig["permissions"]> = {
  // With `refuse`, a call that nobody is there to approve never runs.
  unattended: (before = "wait", after = "wait") => changed(after === "wait" ? "widens" : "narrows", before, after),
  expires: compareLimit,
  deny: (old, now, { before, after }) => [
    ...[...findDroppedRules(old, now, after), ...findNewExceptions(before, after)].map((text) =>
      widens(`no longer denies ${text}`),
    ),
    ...findExtraRules(now, old).map(({ text }) => narrows(`denies ${text}`)),
    ...findNewExceptions(after, before).map((text) => narrows(`denies ${text}`)),
  ],
  ask: (old, now, { after }) => [
    ...findDroppedRules(old, [...now, ...listWholeDenials(after)], after).map((text) => widens(`no longer asks about ${text}`)),
    ...findExtraRules(now, old).map(({ text }) => narrows(`asks about ${text}`)),
  ],
  allow: (_old, _now, { before, after }) => [
    ...findExtraAllowances(after, before).map((text) => widens(`allows ${text} without asking`)),
    ...findExtraAllowances(before, after).map((text) => narrows(`no longer allows ${text} without asking`)),
  ],
};

const keepShellRules = (texts: string[]): Rule[] => parseRestrictions(texts).filter((rule) => mayApply(rule, SHELL_TOOLS));

const listShellPermissions = (version: Version): Rule[] =>
  keepShellRules(listCallChain(version).flatMap(({ permissions }) => [...permissions.deny, ...permissions.ask]));

/** Lists the rules and hooks that can stop a tool that runs the model's commands. */
export const listShellRules = (version: Version): Rule[] => [
  ...listShellPermissions(version),
  ...keepShellRules(isWorkflow(version.agent) ? [] : version.agent.config.hooks.before_tool.map(({ match = "*" }) => match)),
];

/** Whether the model could have run the script itself, without asking. Rules and hooks do not apply to a hook or a check. */
function couldHaveRun(script: string, { before, after }: Comparison): boolean {
  const rules = listShellRules(before);
  // A rule ignores quotes and options, so here its words may have anything between them.
  const unquote = (text: string): string => text.replace(/["'\\]/g, "");
  const stops = ({ pattern = "" }: Rule): boolean =>
    matchesWildcard(`*${unquote(pattern).replace(/\s+/g, "*")}*`, unquote(script));
  // What such a file runs comes with the change, and no rule would see it.
  const hasRules = rules.length > 0 || listShellPermissions(after).length > 0;
  return hasAccess(before.agent.config, "command") && !rules.some(stops) && !(hasRules && namesFileBesideAgent(script, after));
}

/** A hook or a check is a guard, but also a command: new to an agent that could not run it, it widens. */
export function compareScripts(before: HookConfig[], after: HookConfig[], comparison: Comparison): Verdict[] {
  const isSame = (a: HookConfig, b: HookConfig): boolean =>
    a.run.trim() === b.run.trim() && (a.match ?? "*") === (b.match ?? "*");
  const describe = ({ run, match }: HookConfig): string => `${shown(run.trim())}${match ? ` for ${match}` : ""}`;
  const current = after.flatMap((script) => {
    const old = before.find((each) => isSame(each, script));
    if (!old) return (couldHaveRun(script.run, comparison) ? narrows : widens)(`runs ${describe(script)}`);
    const verdicts = orSandbox("timeout", compareLimit)(old.timeout, script.timeout, comparison);
    return verdicts.map((verdict) => ({ ...verdict, message: `the timeout of ${describe(script)} ${verdict.message}` }));
  });
  return [...difference(before, after, isSame).map((script) => widens(`no longer runs ${describe(script)}`)), ...current];
}

export const HOOK_COMPARERS = { before_tool: compareScripts, after_tool: compareScripts };

export const LIMIT_COMPARERS: Comparers<AgentConfig["limits"]> = {
  turns: compareLimit,
  tokens: compareLimit,
  cost: compareLimit,
  time: compareLimit,
  attempts: compareLimit,
};

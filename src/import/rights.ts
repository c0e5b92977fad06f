// Turns what another tool allows into odd's `tools` and `permissions`. Where the two differ, the agent gets less.
import { getTargetKind } from "../catalog/tools.js";
import { mayOverlap } from "../permissions/rule.js";
import { type JsonObject, mapValues, unique } from "../util/json.js";
import type { Fields } from "./draft.js";

export type Verdict = "allow" | "ask" | "deny";

export const READING_TOOLS = ["read", "list", "find", "search"];
export const WRITING_TOOLS = ["write", "edit"];
export const ALL_TOOLS = ["shell", ...READING_TOOLS, ...WRITING_TOOLS, "fetch", "todo"];
const FILE_TOOLS = [...READING_TOOLS, ...WRITING_TOOLS];

interface PatternRule {
  pattern: string;
  verdict: Verdict;
}

/** Other tools write `git diff:*` or `git diff *` for a command with or without arguments. */
function toCommandPatterns(pattern: string): string[] {
  const command = /^(.+?)(:\*| \*)$/.exec(pattern)?.[1];
  return command ? [command, `${command} *`] : [pattern];
}

/** Elsewhere a pattern starts at the project, and its `*` may cross folders. In odd it is as in `.gitignore`. */
function toPathPatterns(pattern: string, verdict: Verdict): string[] {
  const [, start = "", choices, end] = /^(.*?)\{([^{}]*,[^{}]*)\}(.*)$/s.exec(pattern) ?? [];
  if (choices) return choices.split(",").flatMap((choice) => toPathPatterns(start + choice + end, verdict));
  if (verdict === "allow") return [/^[*/~]|\/./.test(pattern) ? pattern : `/${pattern}`];
  return [pattern.replace(/(^(?=.*\/)|(?<!\*\*)\/)\*(?=[^*])/g, "$1**/*")];
}

/** The tools of one agent. Nothing is allowed until it is set, and of two rules that match, the later counts. */
export class Rights {
  readonly hosts: string[] = [];
  readonly mcp: Record<string, JsonObject> = {};
  readonly scripts: JsonObject[] = [];
  /** These are the rules for tools that are not built in: those of servers, scripts and actions. */
  readonly others: Record<Verdict, string[]> = { deny: [], ask: [], allow: [] };
  readonly #tools = new Map<string, { verdict: Verdict; rules: PatternRule[] }>();

  constructor(private readonly source: Fields) {}

  /** Without a pattern, or with one that matches everything, this replaces all earlier rules for the tools. */
  set(tools: readonly string[], verdict: Verdict, written = "*"): void {
    // Elsewhere `?` matches any one character. In odd's rules for commands it does not, so a restriction gets a star instead.
    const pattern = verdict === "allow" ? written : written.replace(/\*?\?[?*]*/g, "*");
    for (const tool of tools) {
      const known = this.#tools.get(tool) ?? { verdict: "deny", rules: [] };
      const kind = getTargetKind(tool);
      if (/^(:?\*|\*\*(\/\*)?)$/.test(pattern)) this.#tools.set(tool, { verdict, rules: [] });
      else if (kind) {
        const patterns = kind === "path" ? toPathPatterns(pattern, verdict) : toCommandPatterns(pattern);
        this.#tools.set(tool, { ...known, rules: [...known.rules, ...patterns.map((each) => ({ pattern: each, verdict }))] });
      }
    }
  }

  listOthers(): string[] {
    return [...this.scripts.map(({ name }) => String(name)), ...Object.keys(this.mcp).map((server) => `${server}__*`)];
  }

  /** Makes these tools ask in each case in which they would have run. */
  askFirst(tools: readonly string[]): void {
    this.others.ask.push(...this.listOthers().filter((tool) => tools.includes(tool)));
    const settings = tools.flatMap((tool) => this.#tools.get(tool) ?? []);
    for (const each of settings.flatMap((setting) => [setting, ...setting.rules]))
      if (each.verdict === "allow") each.verdict = "ask";
  }

  /** A hook that runs before a call may be a guard. Until it is rewritten, a person takes its place. */
  askInsteadOf(hook: string, tools = [...ALL_TOOLS.filter((tool) => tool !== "todo"), ...this.listOthers()]): void {
    this.askFirst(tools);
    this.source.lose(hook, "the calls that this hook guarded ask a person, until you rewrite it under `hooks`");
  }

  has(tool: string): boolean {
    const { verdict = "deny", rules = [] } = this.#tools.get(tool) ?? {};
    return verdict !== "deny" || rules.some((rule) => rule.verdict !== "deny");
  }

  /** Returns `tools`, `mcp`, `permissions`, and a `sandbox` with these further settings. */
  toKeys(sandbox: JsonObject = {}): JsonObject {
    const tools = unique([...ALL_TOOLS, ...this.#tools.keys()]).filter((tool) => this.has(tool));
    const lists: Record<Verdict, string[]> = { deny: [], ask: [], allow: [] };
    for (const tool of tools) this.#addRules(tool, lists);
    const permissions = mapValues(lists, (rules, verdict) => {
      // A rule for `write` covers `edit` too, and one for `read` covers `search`.
      const isCovered = (rule: string): boolean =>
        /^!?(edit|search)/.test(rule) && rules.includes(rule.replace(/\w+/, (tool) => (tool === "edit" ? "write" : "read")));
      return unique([...rules.filter((rule) => !isCovered(rule)), ...this.others[verdict as Verdict]]);
    });
    if (!this.hosts.length && this.has("fetch"))
      this.source.lose("network", "`fetch` reaches no host until you list the hosts that it needs in `sandbox.network`");
    const hasAllFileTools = FILE_TOOLS.every((tool) => this.has(tool));
    const names = unique(tools.map((tool) => (hasAllFileTools && FILE_TOOLS.includes(tool) ? "filesystem" : tool)));
    return {
      tools: [...names, ...this.scripts],
      mcp: this.mcp,
      sandbox: { network: unique(this.hosts), ...sandbox },
      permissions,
    };
  }

  #addRules(tool: string, lists: Record<Verdict, string[]>): void {
    const { verdict: otherwise = "deny", rules = [] } = this.#tools.get(tool) ?? {};
    if (otherwise !== "allow") lists[otherwise].push(tool);
    for (const [index, { pattern, verdict }] of rules.entries()) {
      const rule = `${tool}(${pattern})`;
      const overlaps = (others: PatternRule[], wanted: Verdict): boolean =>
        others.some((other) => other.verdict === wanted && mayOverlap(other.pattern, pattern));
      const follows = (wanted: Verdict): boolean => otherwise === wanted || overlaps(rules.slice(0, index), wanted);
      if (verdict !== "deny" && follows("deny")) lists.deny.push(`!${rule}`);
      if (verdict !== "allow") lists[verdict].push(rule);
      else if (!follows("ask")) continue;
      else if (!overlaps(rules.slice(index + 1), "ask")) lists.allow.push(rule);
      else
        this.source.lose(rule, "this would also lift a later `ask` rule, so odd asks; add narrower rules to `permissions.allow`");
    }
  }
}

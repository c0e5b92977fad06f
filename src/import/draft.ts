// What an importer makes of a source file. An importer is a pure function: it reads, runs and fetches nothing.
import { isObject, type JsonObject } from "../util/json.js";
import { matchesWildcard } from "../util/wildcard.js";

/** Something in the source that has no equivalent. The message says what to do about it. */
export interface Loss {
  key: string;
  message: string;
}

/** A file that is yet to get its path. */
export interface Draft {
  name: string;
  /** The keys of an agent file. Without a `provider`, the file extends the shared base. */
  keys: JsonObject;
  /** The system prompt as a template, which gets a file of its own. */
  prompt?: string;
  /** Other drafts of the same source. */
  subAgents?: Draft[];
  losses: Loss[];
}

export interface Source {
  /** The file's name without its extensions. */
  name: string;
  fields: JsonObject;
  /** The text below a Markdown file's front matter. */
  body: string;
  /** The path from the new files to the current folder, in which other tools start their servers. */
  projectPath: string;
}

/** The top agent is the first draft. An importer throws if the file cannot be converted at all. */
export type Importer = (source: Source) => Draft[];

export const asObject = (value: unknown): JsonObject => (isObject(value) ? value : {});
export const asList = (value: unknown): unknown[] => (value === undefined || value === null ? [] : [value].flat());

export function asString(value: unknown): string | undefined {
  return ["string", "number", "boolean"].includes(typeof value) ? String(value) : undefined;
}

export const asStrings = (value: unknown): string[] => asList(value).flatMap((item) => asString(item) ?? []);

/** Reads a list of tools, which may be one text with commas, in brackets or not. A comma in parentheses does not separate. */
export function asToolList(value: unknown): string[] {
  const names = asStrings(value).flatMap((text) => text.match(/(?:[^,()[\]\n]|\([^)]*\))+/g) ?? []);
  return names.map((name) => name.trim().replace(/^(- +)?["']?|["']$/g, "")).filter(Boolean);
}

/** Turns any text into a name for a file, a server or a tool. */
export function toName(text: string): string {
  const withoutAccents = text.normalize("NFKD").replace(/\p{M}/gu, "");
  return (withoutAccents.match(/[A-Za-z0-9]+(?:_[A-Za-z0-9]+)*/g) ?? []).join("-").slice(0, 56);
}

/** Finds the entry for a name. A key of the table may hold several names, with spaces between them. */
export function lookUp<Value>(table: Record<string, Value>, name: string): Value | undefined {
  return Object.entries(table).find(([names]) => names.split(" ").includes(name))?.[1];
}

/** Joins the entries of such a table whose names match a pattern with `*`. */
export function listMatches(table: Record<string, string[]>, pattern: string): string[] {
  const matches = (names: string): boolean => names.split(" ").some((name) => matchesWildcard(pattern, name));
  return Object.entries(table).flatMap(([names, values]) => (matches(names) ? values : []));
}

const NO_EQUIVALENT = "odd has no such setting; if the agent depends on it, say so in its prompt";

/** A mapping of the source. It notes which keys were read, so that no other key is dropped silently. */
export class Fields {
  readonly #unread: Set<string>;
  readonly #values: JsonObject;

  /** `path` is where the mapping is in the source, such as `agents.root.`. */
  constructor(
    value: unknown,
    readonly losses: Loss[] = [],
    private readonly path = "",
  ) {
    this.#values = asObject(value);
    this.#unread = new Set(Object.keys(this.#values));
  }

  /** Returns the value of the first of these keys that is written. A key without a value gives null. */
  take(...keys: string[]): unknown {
    const key = keys.find((each) => Object.hasOwn(this.#values, each));
    if (key === undefined) return undefined;
    this.#unread.delete(key);
    return this.#values[key];
  }

  text(...keys: string[]): string | undefined {
    return asString(this.take(...keys));
  }

  /** Returns the mapping under a key, or `value` as if it were there. */
  open(key: string, value = this.take(key)): Fields {
    return new Fields(value, this.losses, `${this.path}${key}.`);
  }

  /** Makes a loss of a tool that odd lacks. `key` is the list that names it. */
  loseTool(key: string, tool: string, advice: Record<string, string> = {}): void {
    this.open(key, { [tool]: true }).loseRest(advice, ADVICE.tool);
  }

  get unread(): string[] {
    return [...this.#unread];
  }

  lose(key: string, message: string): void {
    this.#unread.delete(key);
    const loss = { key: this.path + key, message };
    if (!this.losses.some((each) => each.key === loss.key && each.message === message)) this.losses.push(loss);
  }

  /** Makes a loss of each unread key that may be a limit. If there is one, the caller has a person take its place. */
  loseBounds(pattern: RegExp): boolean {
    const bounds = this.unread.filter((key) => pattern.test(key) && asList(this.#values[key]).some(Boolean));
    for (const key of bounds) this.lose(key, "odd has no such limit, so it asks a person instead; see `permissions.ask`");
    return bounds.length > 0;
  }

  /** Makes a loss of each key that was not read, and returns all losses. `advice` is a table for `lookUp`. */
  loseRest(advice: Record<string, string> = {}, otherwise = NO_EQUIVALENT): Loss[] {
    for (const key of this.unread)
      this.lose(key, lookUp(advice, key) ?? lookUp(COMMON_ADVICE, key.toLowerCase().replace(/[(/].*/s, "")) ?? otherwise);
    return this.losses;
  }
}

/** This advice is the same for several formats. */
export const ADVICE = {
  display: "this only describes or displays the agent in the other tool, so nothing needs to be done",
  tool: "odd has no such tool; if the agent needs it, add a server under `mcp`, or a command tool",
  extra: "odd has no key for this; if the provider takes it in a request, put it under `model.extra`",
  delegation: "import the agents that it calls, and list their files under `agents`",
};

/** These names mean the same in every format, as a key or as a tool. */
const COMMON_ADVICE = {
  hooks: "the hooks of the other tool get other input; rewrite them under `hooks` or `checks`",
  "skills skill": "list the folders of the skills under `skills`",
  "memory cache-memory repo-memory": "to keep notes between runs, name a folder in `sandbox.write`, and mention it in the prompt",
  "agents handoffs sub_recipes dependencies task subagent agent custom-agent runsubagent": ADVICE.delegation,
};

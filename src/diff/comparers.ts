// A comparer judges the change of one value. The tables in `rules/` are built from the general ones here.
import type { SandboxConfig } from "../config/agent-config.js";
import { findExpressions } from "../expressions/template.js";
import { type Duration, measureDuration } from "../util/duration.js";
import { unique } from "../util/json.js";
import { changed, difference, narrows, under, type Verdict, widens } from "./change.js";
import type { Comparison } from "./version.js";

export type Comparer<Value, Context = Comparison> = (before: Value, after: Value, context: Context) => Verdict[];

/** A comparer for each key of a type, so that a new key does not compile until it has one. */
export type Comparers<Type, Context = Comparison> = { [Key in keyof Required<Type>]: Comparer<Type[Key], Context> };

export function byKey<Type, Context = Comparison>(comparers: Comparers<Type, Context>): Comparer<Type, Context> {
  const keys = Object.keys(comparers) as (keyof Type & string)[];
  return (before, after, context) => keys.flatMap((key) => under(key, comparers[key](before[key], after[key], context)));
}

interface EntryJudge<Entry> {
  added(name: string, entry: Entry): Verdict;
  removed(name: string, entry: Entry): Verdict;
  kept(before: Entry, after: Entry, name: string): Verdict[];
}

/** Compares things that have names. */
export function byName<Entry>(before: Record<string, Entry>, after: Record<string, Entry>, judge: EntryJudge<Entry>): Verdict[] {
  return unique([...Object.keys(after), ...Object.keys(before)]).flatMap((name) => {
    const [from, to] = [before[name], after[name]] as [Entry, Entry];
    if (!Object.hasOwn(before, name)) return judge.added(name, to);
    return Object.hasOwn(after, name) ? under(name, judge.kept(from, to, name)) : judge.removed(name, from);
  });
}

export const isNeutral = (before: unknown, after: unknown): Verdict[] => changed("neutral", before, after);
export const isWider = (before: unknown, after: unknown): Verdict[] => changed("widens", before, after);
export const reworded = (before: unknown, after: unknown): Verdict[] => changed("neutral", before, after, "the text changed");

/** Compares lists in which each entry allows something. The messages are `gains` or `loses`, followed by the entry. */
export function grants(gains: string, loses: string, covers?: (other: string, entry: string) => boolean) {
  return (before: string[] = [], after: string[] = []): Verdict[] => [
    ...difference(after, before, covers).map((entry) => widens(`${gains} ${entry}`)),
    ...difference(before, after, covers).map((entry) => narrows(`${loses} ${entry}`)),
  ];
}

/** Compares a switch, given the verdicts for turning it on and off. */
export function toggle(on: Verdict, off: Verdict): Comparer<boolean | undefined> {
  return (before, after) => (before === after ? [] : [after ? on : off]);
}

/** Compares counts or durations. A larger limit allows more, and a missing one allows everything. */
export function compareLimit(before: Duration | undefined, after: Duration | undefined): Verdict[] {
  const measure = (limit: Duration = Infinity): number => (typeof limit === "number" ? limit : measureDuration(limit) / 1000);
  const [from, to] = [measure(before), measure(after)];
  // A value that an expression gives measures as NaN, and so widens.
  return from === to ? [] : changed(to < from ? "narrows" : "widens", before, after);
}

/** Compares a value that defaults to the sandbox's. If neither side writes it, the sandbox's comparer reports the change. */
export function orSandbox<Key extends keyof SandboxConfig>(key: Key, compare: Comparer<SandboxConfig[Key]>) {
  return (before: SandboxConfig[Key] | undefined, after: SandboxConfig[Key] | undefined, comparison: Comparison): Verdict[] => {
    const [old, now] = [comparison.before.agent.config.sandbox, comparison.after.agent.config.sandbox];
    return before === after ? [] : compare(before ?? old[key], after ?? now[key], comparison);
  };
}

/** A value that the file sets may be a restriction, as `READ_ONLY=1` is. One from the environment gives the agent something. */
const isFromEnvironment = (value: string): boolean =>
  findExpressions(value).some(({ scope, fallback }) => scope === "env" && !fallback);

/** Compares headers or variables. Their values are not shown: one may be a secret that is being taken out. */
export function compareSentValues(before: Record<string, string> = {}, after: Record<string, string> = {}): Verdict[] {
  return byName(before, after, {
    added: (name) => widens(`sends ${name}`),
    removed: (name, value) =>
      isFromEnvironment(value)
        ? narrows(`no longer sends ${name}`)
        : widens(`no longer sets ${name}, which may have been a restriction`),
    kept: (from, to) => changed("widens", from, to, "has another value"),
  });
}

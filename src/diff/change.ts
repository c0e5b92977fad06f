import { isDeepStrictEqual } from "node:util";
import { hideKeys } from "../config/secrets/without-secrets.js";

export type Effect = "widens" | "narrows" | "neutral";

export interface Verdict {
  effect: Effect;
  message: string;
  /** The keys that lead to the changed value, joined by dots. Each comparer that passes the verdict on adds its own. */
  key?: string;
}

export interface Change extends Required<Verdict> {
  file: string;
}

export const widens = (message: string): Verdict => ({ effect: "widens", message });
export const narrows = (message: string): Verdict => ({ effect: "narrows", message });

/** Puts `key` before the keys of the verdicts. */
export const under = (key: string, verdicts: Verdict[]): Verdict[] =>
  verdicts.map((verdict) => ({ ...verdict, key: verdict.key ? `${key}.${verdict.key}` : key }));

/** A value is shown in full, since what matters in a command may be at its end. */
export const shown = (value: unknown): string => hideKeys(JSON.stringify(value) ?? "not set");

/** Gives one verdict if the values differ. Unless there is a `message`, it shows both values. */
export function changed(effect: Effect, before: unknown, after: unknown, message?: string): Verdict[] {
  return isDeepStrictEqual(before, after) ? [] : [{ effect, message: message ?? `was ${shown(before)}, is now ${shown(after)}` }];
}

/** Lists the items that `others` do not cover. */
export function difference<Item>(
  items: readonly Item[],
  others: readonly Item[],
  covers: (other: Item, item: Item) => boolean = isDeepStrictEqual,
): Item[] {
  return items.filter((item) => !others.some((other) => covers(other, item)));
}

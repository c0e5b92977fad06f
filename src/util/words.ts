import { distance } from "fastest-levenshtein";
import { oneLine } from "./plain-text.js";

const bare = (word: string): string => word.toLowerCase().replace(/[-_ ]/g, "");
const letters = (word: string): string => [...word].sort().join("");

/** Returns the choice that `word` is most likely a typo of. */
export function nearest(word: string, choices: readonly string[]): string | undefined {
  const typed = bare(word).slice(0, 100);
  const score = (choice: string): number => (letters(choice) === letters(typed) ? 0.5 : 1) * distance(typed, choice);
  const [best] = choices.map((choice) => ({ choice, away: score(bare(choice)) })).sort((a, b) => a.away - b.away);
  if (best && best.away <= Math.max(1, Math.floor(typed.length / 3))) return best.choice;
  return typed.length >= 4 ? choices.find((choice) => bare(choice).startsWith(typed)) : undefined;
}

export function joinWords(words: readonly string[], last = "or"): string {
  return words.length < 2 ? words.join("") : `${words.slice(0, -1).join(", ")} ${last} ${words.at(-1)}`;
}

/** Keeps the first items of a list, and ends it with "and N more" if there are others. */
export const limitList = (items: string[], max: number): string[] =>
  items.length > max ? [...items.slice(0, max), `and ${items.length - max} more`] : items;

/** A hint for a word that is none of the choices. */
export function suggest(word: string, choices: readonly string[]): string {
  const guess = nearest(word, choices);
  if (guess) return `did you mean "${guess}"?`;
  return choices.length ? `use ${joinWords(choices)}` : "there are none";
}

/** Puts each name on an indented line of its own, for the end of a message. */
export const listNames = (names: string[]): string => ["", ...limitList(names, 20).map(oneLine)].join("\n  ");

export function count(number: number, noun: string, plural = `${noun}s`): string {
  return `${number} ${number === 1 ? noun : plural}`;
}

/** A value as it is shown inside a message: quoted, on one line, and short. */
export function quote(value: unknown): string {
  const text = JSON.stringify(value) ?? String(value);
  return text.length > 80 ? `${text.slice(0, 77).toWellFormed()}…${typeof value === "string" ? '"' : ""}` : text;
}

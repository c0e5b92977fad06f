import { orUndefined } from "./errors.js";

export type JsonObject = { [key: string]: unknown };

export function isObject(value: unknown): value is JsonObject {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Returns undefined if the text is not JSON. */
export const parseJson = (text: string): unknown => orUndefined(() => JSON.parse(text));

/** Whether objects and arrays are nested in more than this many levels. */
export function isDeeperThan(value: unknown, levels: number): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((item) => isDeeperThan(item, levels - 1));
}

export function mapValues<From, To>(record: Record<string, From>, change: (value: From, key: string) => To): Record<string, To> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, change(value, key)]));
}

/** Copies a JSON value, and applies `change` to every string in it. */
export function mapStrings<T>(value: T, change: (text: string) => string): T {
  const visit = (item: unknown): unknown => {
    if (typeof item === "string") return change(item);
    if (Array.isArray(item)) return item.map(visit);
    return isObject(item) ? mapValues(item, visit) : item;
  };
  return visit(value) as T;
}

/** Copies a JSON value, and changes the fields at a path in it. The path leads through each list on its way. */
export function changeAt(value: unknown, [key, ...rest]: string[], change: (field: unknown) => unknown): unknown {
  if (key === undefined) return change(value);
  if (Array.isArray(value)) return value.map((item) => changeAt(item, [key, ...rest], change));
  return isObject(value) && Object.hasOwn(value, key) ? { ...value, [key]: changeAt(value[key], rest, change) } : value;
}

/** Lists every string in a JSON value. */
export function listStrings(value: unknown): string[] {
  if (typeof value === "string") return [value];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(listStrings) : [];
}

export const unique = <T>(items: Iterable<T>): T[] => [...new Set(items)];

/** A text stays as it is, and any other value becomes its JSON. */
export const asText = (value: unknown): string => (typeof value === "string" ? value : JSON.stringify(value));

/** Changes each number in a valid JSON text, as it is written. Node 20 shows a reviver only the rounded value. */
export const replaceNumbers = (json: string, change: (literal: string) => string): string =>
  json.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|(-?\d[\d.eE+-]*)/g, (text, literal?: string) => (literal ? change(literal) : text));

/** Puts quotes around each integer of a valid JSON text that would lose digits as a number. `6e23` claims no such digits. */
export function quoteLargeIntegers(json: string): string {
  const isLarge = (literal: string): boolean => !/e/i.test(literal) && Math.abs(Number(literal)) > Number.MAX_SAFE_INTEGER;
  return /\d{16}/.test(json) ? replaceNumbers(json, (literal) => (isLarge(literal) ? `"${literal}"` : literal)) : json;
}

export const hasLargeInteger = (json: string): boolean => quoteLargeIntegers(json) !== json;

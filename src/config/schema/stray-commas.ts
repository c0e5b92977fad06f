// Inside [ ] and { } a comma ends a plain value, so `[shell(a, b)]` and `{ description: Reads, then writes }` fall apart.
import { isScalar, type ParsedNode, type YAMLMap } from "yaml";
import type { Shape } from "./shape.js";

const MAX_PIECES = 20;

const plainSource = (node: unknown): string => (isScalar(node) && node.type === "PLAIN" && node.source) || "";

/** The items that belong to the one at `index`, if that opens a bracket which a later one closes. */
export function restOfItem(items: ParsedNode[], index: number): ParsedNode[] {
  if (!/^[\w*-]+\([^)]*$/.test(plainSource(items[index]))) return [];
  const later = items.slice(index + 1, index + MAX_PIECES);
  return later.slice(0, later.findIndex((item) => /^[^(]*\)$/.test(plainSource(item))) + 1);
}

/** The keys that belong to the value at `index`: they have no colon, and the schema does not know them. */
export function restOfValue(pairs: YAMLMap.Parsed["items"], index: number, shape: Shape): ParsedNode[] {
  if (shape.isFree || pairs[index + 1]?.value !== null || !plainSource(pairs[index]?.value)) return [];
  const later = pairs.slice(index + 1, index + MAX_PIECES);
  const end = later.findIndex(({ key, value }) => value !== null || !plainSource(key) || shape.keys.includes(plainSource(key)));
  return later.slice(0, end < 0 ? undefined : end).map(({ key }) => key);
}

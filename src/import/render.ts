// Writes a draft as YAML that a person can go on maintaining.
import { Document, isScalar, parseDocument, visit } from "yaml";
import { isObject, type JsonObject } from "../util/json.js";
import { oneLine } from "../util/plain-text.js";
import type { Loss } from "./draft.js";

const WIDTH = 120;
/** In a JSON Schema, an empty mapping or list has a meaning. */
const SCHEMAS = ["output", "parameters"];

/** Leaves out all that is missing or empty, so that a file says only what differs from the defaults. */
function prune(value: unknown): unknown {
  if (Array.isArray(value)) return value.length ? value.map((item) => prune(item) ?? item) : undefined;
  if (!isObject(value)) return value ?? undefined;
  const entries = Object.entries(value).map(([key, item]) => [key, SCHEMAS.includes(key) ? (item ?? undefined) : prune(item)]);
  const kept = entries.filter(([, item]) => item !== undefined);
  return kept.length ? Object.fromEntries(kept) : undefined;
}

function toComment(text: string): string[] {
  const lines = oneLine(text).match(new RegExp(`\\S.{0,${WIDTH - 6}}(?= |$)|\\S+`, "g")) ?? [];
  return lines.map((line, index) => `# ${index ? "  " : ""}${line}`);
}

/** Puts the losses that have the same advice on one line. */
export function groupLosses(losses: readonly Loss[]): string[] {
  const keys = new Map<string, string[]>();
  for (const { key, message } of losses) keys.set(message, [...(keys.get(message) ?? []), key]);
  return [...keys].map(([message, each]) => `${each.join(", ")}: ${message}.`);
}

export function renderYaml(keys: JsonObject, heading: string, losses: readonly Loss[] = []): string {
  const document = new Document(prune(keys), { aliasDuplicateObjects: false });
  visit(document, {
    Seq(_, list) {
      list.flow = list.items.every(isScalar) && JSON.stringify(list).length < WIDTH - 20;
    },
  });
  const listed = groupLosses(losses).flatMap((loss) => toComment(`- ${loss}`));
  if (listed.length) listed.unshift("#", "# Not carried over:");
  const yaml = document.toString({ lineWidth: WIDTH, flowCollectionPadding: false, blockQuote: "literal" });
  return [...toComment(heading), ...listed, "", yaml].join("\n");
}

/** Returns the keys and indexes that lead to a position in a YAML text. */
export function findPath(yaml: string, line: number, column: number): (string | number)[] {
  const offset = yaml.split("\n", line - 1).reduce((sum, each) => sum + each.length + 1, column - 1);
  const path: (string | number)[] = [];
  const holds = (node: unknown): boolean =>
    isObject(node) && Array.isArray(node.range) && node.range[0] <= offset && offset < node.range[2];
  for (let node: unknown = parseDocument(yaml).contents; isObject(node) && Array.isArray(node.items); ) {
    const index = node.items.findIndex((item) => holds(item) || holds(item.key) || holds(item.value));
    if (index < 0) break;
    const item = node.items[index];
    path.push(item.key ? String(item.key.value) : index);
    node = item.key ? item.value : item;
  }
  return path;
}

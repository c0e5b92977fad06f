// Adapts the expression library: parses with it, and converts between its values and plain JSON.
import { data, type Expr, Lexer, Parser } from "@actions/expressions";
import type { FunctionInfo } from "@actions/expressions/funcs/info";
import { asText, type JsonObject } from "../util/json.js";

/** A name that ends in `()`, such as `failure()`, is a function without arguments that gives the value under that name. */
export const listFunctions = (names: string[]): FunctionInfo[] =>
  names.filter((name) => name.endsWith("()")).map((name) => ({ name: name.slice(0, -2), minArgs: 0, maxArgs: 0 }));

/** Throws if the syntax is wrong, or if the expression starts from a name that is not among `names`. */
export function parseExpression(source: string, names: string[]): Expr {
  if (!source.trim()) throw new Error("The expression is empty");
  return new Parser(new Lexer(source).lex().tokens, names, listFunctions(names)).parse();
}

/** The library does not export the classes of its tree. The node for `*` is the only one without fields. */
export const isStar = (node: Expr): boolean => Object.keys(node).length === 0;

/** A name matches in any case, as at GitHub. An exact match comes first. */
export const findKey = (object: object, name: string): string | undefined =>
  Object.hasOwn(object, name) ? name : Object.keys(object).find((key) => key.toLowerCase() === name.toLowerCase());

/** Converts only what is read. The library's own dictionary also drops keys that differ only in case. */
class ObjectView extends data.Dictionary {
  constructor(readonly source: JsonObject) {
    super();
  }

  override get(name: string): data.ExpressionData | undefined {
    const key = findKey(this.source, name);
    return key === undefined ? undefined : toData(this.source[key]);
  }

  override values(): data.ExpressionData[] {
    return Object.values(this.source).map(toData);
  }

  override coerceString(): string {
    return JSON.stringify(this.source);
  }
}

export function toData(value: unknown): data.ExpressionData {
  if (typeof value !== "object" || value === null) return data.reviver("", value ?? null);
  if (!Array.isArray(value)) return new ObjectView(value as JsonObject);
  const list = Object.assign(new data.Array(), { coerceString: () => JSON.stringify(value) });
  for (const item of value) list.add(toData(item));
  return list;
}

export function fromData(value: data.ExpressionData): unknown {
  if (value instanceof ObjectView) return value.source;
  return value instanceof data.Array ? value.values().map(fromData) : data.replacer("", value);
}

/** Inside a text, null is empty, and a list or an object is JSON. */
export const formatValue = (value: unknown): string => asText(value ?? "");

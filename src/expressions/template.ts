// Finds the expressions in a text. Every run loads this file, so it must not import the library that evaluates them.
import { listStrings } from "../util/json.js";

/** An expression inside a text. `source` is what stands between `${{` and `}}`, and starts at `index`. */
export interface Expression {
  source: string;
  index: number;
  isClosed: boolean;
}

/**
 * An expression that only names a value, such as `env.NAME || 'default'`. An agent's own keys allow nothing more, so that
 * policies, redaction and `odd diff` can tell what a file reads without running it. Any other expression has no `scope`.
 */
export interface Reference extends Expression {
  /** The expression as it is written, with its braces. It begins at `start`. */
  text: string;
  start: number;
  scope?: string;
  name: string;
  fallback?: string;
}

/** This matches `$${{` or an expression. A `}}` inside quotes does not end the expression. */
const PART = /\$\$\{\{|\$\{\{((?:'[^']*'|[^'}]|\}(?!\})|'(?![^']*'))*)(\}\})?/g;
const REFERENCE = /^\s*(\w+)\.([\w-]+)\s*(?:\|\|\s*'((?:[^']|'')*)'\s*)?$/;

function readExpression(source: string, start: number, isClosed: boolean): Reference {
  const [, scope, name = "", fallback] = (isClosed && REFERENCE.exec(source)) || [];
  const text = `\${{${isClosed ? `${source}}}` : ""}`;
  return { source, index: start + "${{".length, isClosed, text, start, scope, name, fallback: fallback?.replaceAll("''", "'") };
}

/** Splits a text into literal pieces and expressions. `$${{` is a literal `${{`. */
function splitTemplate(template: string): (string | Reference)[] {
  const parts: (string | Reference)[] = [];
  let from = 0;
  for (const { 0: whole, 1: source, 2: close, index } of template.matchAll(PART)) {
    parts.push(template.slice(from, index), source === undefined ? "${{" : readExpression(source, index, Boolean(close)));
    from = index + whole.length;
  }
  return [...parts, template.slice(from)].filter((part) => part !== "");
}

/** Lists the expressions in a text, or in all the texts of a list or an object. */
export const findExpressions = (value: unknown): Reference[] =>
  listStrings(value).flatMap((text) => splitTemplate(text).filter((part) => typeof part !== "string"));

/** Lists the variables that the expressions in a value name. */
export const listVariables = (value: unknown): string[] =>
  findExpressions(value).flatMap(({ scope, name }) => (scope === "env" ? [name] : []));

/** Fills in a text in one pass. What is filled in is never read again, so a value cannot become an expression. */
export function fill(template: string, lookUp: (expression: Reference) => string): string {
  const texts = splitTemplate(template).map((part) => (typeof part === "string" ? part : lookUp(part)));
  return texts.join("");
}

/** Returns a template that fills in to exactly this text. */
export const asLiteral = (text: string): string => text.replaceAll("${{", () => "$${{");

/** Returns the expression if the text is nothing else. The line end of a YAML block does not count. */
export function findWholeExpression(template: string): Reference | undefined {
  const [first, ...rest] = splitTemplate(template.replace(/\n$/, ""));
  return typeof first === "object" && !rest.length ? first : undefined;
}

/** Returns the expression of a key such as `if`, where `${{ }}` is optional. */
export const unwrapExpression = (text: string): Expression =>
  findWholeExpression(text) ?? { source: text, index: 0, isClosed: true };

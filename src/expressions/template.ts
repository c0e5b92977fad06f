import { type Expr, Lexer, Parser } from "@actions/expressions";

/** An expression inside a text: `source` is what stands between `${{` and `}}`, and starts at `index`. */
export interface Embedded {
  source: string;
  index: number;
  isClosed: boolean;
}

/** `$${{`, or an expression. A `}}` inside quotes does not end it. */
const PART = /\$\$\{\{|\$\{\{((?:'[^']*'|[^'}]|\}(?!\})|'(?![^']*'))*)(\}\})?/g;

/** A text as literal pieces and expressions. `$${{` is a literal `${{`. */
export function splitTemplate(template: string): (string | Embedded)[] {
  const parts: (string | Embedded)[] = [];
  let from = 0;
  for (const { 0: whole, 1: source, 2: close, index } of template.matchAll(PART)) {
    parts.push(
      template.slice(from, index),
      source === undefined ? "${{" : { source, index: index + 3, isClosed: Boolean(close) },
    );
    from = index + whole.length;
  }
  return [...parts, template.slice(from)].filter((part) => part !== "");
}

/** The expression, if the text is nothing else. The line end of a YAML block does not count. */
export function findWholeExpression(template: string): Embedded | undefined {
  const [first, ...rest] = splitTemplate(template.replace(/\n$/, ""));
  return typeof first === "object" && !rest.length ? first : undefined;
}

/** The expression of a key such as `if`, where `${{ }}` is optional. */
export const unwrapExpression = (text: string): Embedded =>
  findWholeExpression(text) ?? { source: text, index: 0, isClosed: true };

/** Throws if the syntax is wrong, or if the expression starts from a name that is not among `names`. */
export function parseExpression(source: string, names: string[]): Expr {
  if (!source.trim()) throw new Error("The expression is empty");
  return new Parser(new Lexer(source).lex().tokens, names, []).parse();
}

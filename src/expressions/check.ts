// Checks an expression, without running it, against the types of the names in scope.
import { ExpressionError } from "@actions/expressions";
import type * as ast from "@actions/expressions/ast";
import { errorMessage } from "../util/errors.js";
import { joinWords, nearest, quote } from "../util/words.js";
import type { Expression } from "./template.js";
import { ANY, type Mistake, SCALAR, type ValueType } from "./value-type.js";
import { findKey, fromData, isStar, listFunctions, parseExpression } from "./values.js";

type Token = ast.Literal["token"];

interface Word {
  text: string;
  offset: number;
}

/** On one line, a token's column is its offset. */
const toWord = ({ lexeme, range }: Token): Word => ({ text: lexeme, offset: range.start.column });

interface Typed {
  type: ValueType;
  /** Messages call the value by this name, as it was written. */
  name: string;
  literal?: ast.Literal;
  /** After a `*`, the value is a list, and `type` is that of its items. */
  isFiltered?: boolean;
}

const UNKNOWN: Typed = { type: ANY, name: "the value" };
const COMPUTED: Typed = { ...UNKNOWN, type: SCALAR };
const SYNTAX_HINTS: Record<string, string> = { '"': "a text takes single quotes", "=": "compare with ==" };
const FUNCTIONS = ["contains", "startsWith", "endsWith", "format", "join", "toJSON", "fromJSON", "case"];

function explainMissing({ type, name }: Typed, field: string): Mistake {
  const fields = Object.keys(type.fields ?? {});
  const meant = nearest(field, fields);
  let hint = fields.length ? `it has ${joinWords(fields, "and")}` : "it has no fields; if it is JSON text, use fromJSON";
  if (type.item) hint = `it is a list: write ${name}[0].${field} or ${name}.*.${field}`;
  const message = `${name} has no field ${quote(field)}`;
  return type.explainMissing?.(field) ?? { code: "unknown-field", message, hint: meant ? `did you mean "${meant}"?` : hint };
}

class TypeChecker implements ast.ExprVisitor<Typed> {
  constructor(
    private readonly scope: ValueType,
    private readonly report: (token: Token, mistake: Mistake) => void,
  ) {}

  visitLiteral(literal: ast.Literal): Typed {
    return { ...COMPUTED, literal };
  }

  visitUnary({ expr }: ast.Unary): Typed {
    expr.accept(this);
    return COMPUTED;
  }

  visitBinary(binary: ast.Binary): Typed {
    const [left, right] = [binary.left.accept(this), binary.right.accept(this)];
    if (/^[=!]=$/.test(binary.operator.lexeme)) {
      this.#checkChoice(left, right);
      this.#checkChoice(right, left);
    }
    return COMPUTED;
  }

  visitLogical({ args }: ast.Logical): Typed {
    for (const arg of args) arg.accept(this);
    return UNKNOWN;
  }

  visitGrouping({ group }: ast.Grouping): Typed {
    return group.accept(this);
  }

  visitContextAccess({ name }: ast.ContextAccess): Typed {
    const { fields = {} } = this.scope;
    return { type: fields[findKey(fields, name.lexeme) ?? ""] ?? ANY, name: name.lexeme };
  }

  visitIndexAccess({ expr, index }: ast.IndexAccess): Typed {
    const owner = expr.accept(this);
    const { fields, item } = owner.type;
    if (isStar(index)) return { type: item ?? ANY, name: `${owner.name}.*`, isFiltered: true };
    const { literal } = index.accept(this);
    const field = literal?.literal.coerceString() ?? "";
    if (!literal || /^\d+$/.test(field)) return { ...owner, type: item ?? ANY, name: `${owner.name}[${field || "…"}]` };
    const key = fields && findKey(fields, field);
    if (key === undefined && (fields || item)) this.report(literal.token, explainMissing(owner, field));
    return { ...owner, type: (key !== undefined && fields?.[key]) || ANY, name: `${owner.name}.${field}` };
  }

  visitFunctionCall({ functionName, args }: ast.FunctionCall): Typed {
    const [first = UNKNOWN, second = UNKNOWN] = args.map((arg) => arg.accept(this));
    const name = functionName.lexeme.toLowerCase();
    const item = first.isFiltered ? first.type : first.type.item;
    if (name === "contains" && item) this.#checkChoice({ type: item, name: `an item of ${first.name}` }, second);
    return name === "fromjson" || name === "case" ? UNKNOWN : COMPUTED;
  }

  #checkChoice({ type: { choices }, name, isFiltered }: Typed, { literal }: Typed): void {
    const value = literal ? fromData(literal.literal) : null;
    const words = choices?.filter((choice) => choice !== null).map(String);
    if (!literal || value === null || !words || isFiltered) return;
    if (words.some((word) => word.toLowerCase() === String(value).toLowerCase())) return;
    const hint = `it is ${joinWords(words.map((word) => `'${word}'`))}, or null where there is no value`;
    this.report(literal.token, { code: "unknown-value", message: `${name} is never ${literal.token.lexeme}`, hint });
  }
}

/** The parser's error has a token. The lexer's names the word and its position only in its message. */
function readSyntaxError(error: unknown): { message: string; word?: Word } {
  const message = errorMessage(error).replace(/^./, (first) => first.toLowerCase());
  if (error instanceof ExpressionError) return { message, word: toWord((error as unknown as { tok: Token }).tok) };
  const [, cause, text = "", position] = /^(unexpected symbol: '(.*)')\. Located at position (\d+)/.exec(message) ?? [];
  return cause ? { message: cause, word: { text, offset: Number(position) - 1 } } : { message };
}

function explainSyntaxError(message: string, word: string, scope: ValueType): Mistake {
  const isFunction = message.startsWith("unrecognized function");
  if (!isFunction && !message.startsWith("unrecognized named-value")) {
    const hint = SYNTAX_HINTS[word.charAt(0)] ?? "the syntax is that of GitHub Actions' expressions";
    return { code: "invalid-expression", message: `invalid expression: ${message}`, hint };
  }
  const names = Object.keys(scope.fields ?? {});
  const known = isFunction ? [...FUNCTIONS, ...listFunctions(names).map(({ name }) => name)] : names;
  const meant = nearest(word, known);
  const others = `use ${joinWords(known)}${isFunction ? "" : "; a text takes single quotes"}`;
  const unknown = { code: "unknown-expression", message: `unknown ${isFunction ? "function" : "name"} ${quote(word)}` };
  return scope.explainMissing?.(word) ?? { ...unknown, hint: meant ? `did you mean "${meant}"?` : others };
}

/** Each mistake has its range in the text that holds the expression. */
export type Checked = { type: ValueType; mistakes: (Mistake & { start: number; end: number })[] };

/** Returns an expression's mistakes and the type of its value. The fields of `scope` are the names that it may start from. */
export function checkExpression({ source, index, isClosed }: Expression, scope: ValueType): Checked {
  if (!isClosed) {
    const hint = "end it with }}; for the text itself, write $${{";
    const mistake = { code: "invalid-expression", message: "this ${{ is never closed", hint, start: index - 3, end: index };
    return { type: ANY, mistakes: [mistake] };
  }
  const mistakes: Checked["mistakes"] = [];
  const report = ({ text, offset }: Word, mistake: Mistake): void => {
    mistakes.push({ ...mistake, start: index + offset, end: index + offset + text.length });
  };
  try {
    const tree = parseExpression(source.replaceAll("\n", " "), Object.keys(scope.fields ?? {}));
    const { type, isFiltered } = tree.accept(new TypeChecker(scope, (token, mistake) => report(toWord(token), mistake)));
    return { type: isFiltered ? { item: type } : type, mistakes };
  } catch (error) {
    const { message, word = { text: source, offset: 0 } } = readSyntaxError(error);
    report(word, explainSyntaxError(message, word.text, scope));
    return { type: ANY, mistakes };
  }
}

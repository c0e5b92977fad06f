// Evaluates GitHub Actions' expressions over any names. `compare.ts` has the rules that differ from GitHub's.
import { data, Evaluator, type Expr, wellKnownFunctions } from "@actions/expressions";
import type { Binary, FunctionCall, IndexAccess, Logical, Unary } from "@actions/expressions/ast";
import type { FunctionDefinition } from "@actions/expressions/funcs/info";
import { errorMessage } from "../util/errors.js";
import { isObject, type JsonObject, mapValues, parseJson, quoteLargeIntegers } from "../util/json.js";
import { quote } from "../util/words.js";
import { equals, OPERATORS } from "./compare.js";
import { fill, findWholeExpression, unwrapExpression } from "./template.js";
import { formatValue, fromData, isStar, listFunctions, parseExpression, toData } from "./values.js";

/** The names that an expression may start from, with their values. */
export type Scope = JsonObject;

type Value = data.ExpressionData;

/** A step's output starts with this if it was cut. The mark is in the text, so it stays through items, inputs and results. */
const CUT_START = "[… the start of this output was cut, since ";
export const markCut = (reason: string): string => `${CUT_START}${reason} …]\n`;

const isNull = (value: Value): boolean => value.kind === data.Kind.Null;
const builtin = (name: string): FunctionDefinition => wellKnownFunctions[name] as FunctionDefinition;

function isCut(value: unknown): boolean {
  if (typeof value === "string") return value.startsWith(CUT_START);
  return typeof value === "object" && value !== null && Object.values(value).some(isCut);
}

/** What was cut off might have changed the outcome, so nothing is decided from the rest. */
function requireWhole(value: Value): Value {
  if (!isCut(fromData(value))) return value;
  const fix = "Let the script search or shorten its output, or write it to a file";
  throw new Error(`it reads an output that was cut for its size. ${fix}`);
}

/** `contains`, `startsWith` and `endsWith` find nothing in null. They never find null, nor an empty text in a text. */
function search(name: string, within: Value, item: Value): Value {
  if (isNull(within) || isNull(item)) return new data.BooleanData(false);
  if (name === "contains" && within instanceof data.Array)
    return new data.BooleanData(within.values().some((each) => equals(fromData(each), fromData(item))));
  return fromData(item) === "" ? new data.BooleanData(false) : builtin(name).call(within, item);
}

/** A long id becomes a text, which keeps its digits. */
function fromjson(text: Value): Value {
  if (isNull(text)) return text;
  const json = text.coerceString();
  if (parseJson(json) === undefined) throw new Error(`fromJSON was given ${quote(json)}, which is not JSON`);
  return toData(JSON.parse(quoteLargeIntegers(json)));
}

const tojson = (value: Value): Value => new data.StringData(JSON.stringify(fromData(value), null, 2));
const searches = ["contains", "startswith", "endswith"].map((name) => [name, search.bind(undefined, name)] as const);
const FUNCTIONS = new Map(
  [...searches, ...Object.entries({ fromjson, tojson })].map(([name, call]) => [name, { ...builtin(name), call }]),
);

/** The library evaluates operands itself, so a checked one reaches it as a node that gives its value. */
const asOperand = (getValue: () => Value): Expr => ({ accept: <Result>() => getValue() as Result });

class StrictEvaluator extends Evaluator {
  constructor(
    tree: Expr,
    scope: Scope,
    private readonly isCondition: boolean,
  ) {
    const own = listFunctions(Object.keys(scope)).map(
      (info) => [info.name, { ...info, call: () => toData(scope[`${info.name}()`]) }] as const,
    );
    super(tree, toData(scope) as data.Dictionary, new Map([...FUNCTIONS, ...own]));
  }

  override evaluate(): Value {
    return this.isCondition ? requireWhole(super.evaluate()) : super.evaluate();
  }

  override visitBinary({ left, operator, right }: Binary): Value {
    const [a, b] = [left, right].map((operand) => fromData(requireWhole(this.eval(operand))));
    return new data.BooleanData(OPERATORS[operator.lexeme]?.(a, b) === true);
  }

  override visitUnary(unary: Unary): Value {
    return super.visitUnary({ ...unary, expr: this.#whole(unary.expr) } as Unary);
  }

  /** In a text, `a || b` only chooses which value is put in. */
  override visitLogical(logical: Logical): Value {
    return super.visitLogical(this.isCondition ? ({ ...logical, args: logical.args.map(this.#whole) } as Logical) : logical);
  }

  /** The library would read a missing or empty index as 0. */
  override visitIndexAccess(access: IndexAccess): Value {
    if (isStar(access.index)) return super.visitIndexAccess(access);
    const index = this.eval(access.index);
    if (!index.coerceString().trim()) return new data.Null();
    return super.visitIndexAccess({ ...access, index: asOperand(() => index) } as IndexAccess);
  }

  override visitFunctionCall(call: FunctionCall): Value {
    return super.visitFunctionCall({ ...call, args: call.args.map(this.#whole) } as FunctionCall);
  }

  readonly #whole = (operand: Expr): Expr => asOperand(() => requireWhole(this.eval(operand)));
}

/** Returns the value of an expression, with or without `${{ }}`. Throws an error that names the expression. */
export function evaluate(expression: string, scope: Scope, isCondition = false): unknown {
  const { source } = unwrapExpression(expression);
  try {
    return fromData(new StrictEvaluator(parseExpression(source, Object.keys(scope)), scope, isCondition).evaluate());
  } catch (error) {
    throw new Error(`Cannot evaluate ${source.trim()}: ${errorMessage(error)}.`);
  }
}

/** Every condition holds unless its value is `false`, `0`, `''` or null. */
export const holds = (condition: string, scope: Scope): boolean => Boolean(evaluate(condition, scope, true));

export const fillText = (template: string, scope: Scope): string =>
  fill(template, ({ source }) => formatValue(evaluate(source, scope)));

/** Fills in every text of a value. A text that is one whole expression keeps that expression's type. */
export function fillValue(template: unknown, scope: Scope): unknown {
  if (typeof template === "string") return findWholeExpression(template) ? evaluate(template, scope) : fillText(template, scope);
  if (Array.isArray(template)) return template.map((item) => fillValue(item, scope));
  return isObject(template) ? mapValues(template, (item) => fillValue(item, scope)) : template;
}

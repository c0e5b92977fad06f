import { type Checked, checkExpression } from "../../expressions/check.js";
import { type Expression, findExpressions, findWholeExpression, unwrapExpression } from "../../expressions/template.js";
import { ANY, SCALAR, type ValueType } from "../../expressions/value-type.js";
import { mapValues } from "../../util/json.js";
import type { InputConfig } from "../agent-config.js";
import type { Problems } from "../diagnostic.js";
import type { Node } from "../yaml/node.js";
import { explainExpressionInScript, explainUndeclared, LITERAL } from "./expressions.js";
import { findInlineCode, findRemoteCode, QUOTE_FOR_SSH } from "./inline-code.js";

/** Returns the type of `inputs`. Without `declared`, they are not all known, as in a partial file. */
export function describeInputs(declared: Record<string, InputConfig> | undefined): ValueType {
  if (!declared) return ANY;
  const fields = mapValues(declared, (input) => ({ ...SCALAR, choices: input.enum }));
  return { fields, explainMissing: (name) => explainUndeclared("input", name, Object.keys(declared)) };
}

/** Checks the expressions in a file's values against the names in scope, and reports each mistake at its position. */
export class TemplateChecker {
  constructor(
    private readonly scope: ValueType,
    private readonly problems: Problems,
  ) {}

  /** Checks a key such as `if`, which needs no `${{ }}`, and returns the type of its value. */
  checkBare(node: Node | undefined): ValueType {
    if (typeof node?.value !== "string") return ANY;
    const hasBraces = node.text.replace(/'[^']*'/g, "").includes("${{");
    if (!hasBraces || findWholeExpression(node.text)) return this.#check(node, unwrapExpression(node.text)).type;
    const hint = "write one expression, with no ${{ }} inside it, as in: a == 1 && b == 2";
    this.problems.error(node, "invalid-expression", "this must be one expression, not a text with expressions", hint);
    return ANY;
  }

  /** Checks a text, or every text in a list or mapping. Returns whether all are right. */
  checkTexts(owner: Node | undefined): boolean {
    let isRight = true;
    owner?.walk((node, text) => {
      for (const expression of findExpressions(text))
        if (this.problems.isFull(node.place) || this.#check(node, expression).mistakes.length) isRight = false;
    });
    return isRight;
  }

  /** An expression may fill in an argument, but not code: a script, or the argument after `bash -c` and the like. */
  checkRun(run: Node | undefined): void {
    const code = Array.isArray(run?.value) ? findInlineCode(run.value) : [run];
    const remote = findRemoteCode(run?.items ?? []);
    for (const item of run?.items ?? []) {
      if (remote.includes(item)) this.#refuseExpressions(item, QUOTE_FOR_SSH);
      else if (code.includes(item)) this.#refuseExpressions(item, LITERAL);
      else this.checkTexts(item);
    }
  }

  #refuseExpressions(code: Node, advice: string): void {
    for (const { text, start } of findExpressions(code.text)) {
      const hint = `pass it through env, as in env: { VALUE: "${text}" }, and read "$VALUE"; ${advice}`;
      this.problems.report(code.locate(start, start + text.length), explainExpressionInScript(text, hint));
    }
  }

  #check(node: Node, expression: Expression): Checked {
    const checked = checkExpression(expression, this.scope);
    for (const mistake of checked.mistakes) this.problems.report(node.locate(mistake.start, mistake.end), mistake);
    return checked;
  }
}

// Turns a source's texts into templates, in which its variables are odd's expressions and all else stays as it is written.
import { asLiteral } from "../expressions/template.js";
import type { JsonObject } from "../util/json.js";

type Replace = (match: RegExpExecArray) => string | undefined;

/** Replaces each match for which `replace` returns an expression. `convertRest` makes a template of each text between those. */
export function toTemplate(text: string, variable: RegExp, replace: Replace, convertRest = asLiteral): string {
  let from = 0;
  let template = "";
  for (const match of text.matchAll(variable)) {
    const expression = replace(match);
    if (expression === undefined) continue;
    const before = convertRest(text.slice(from, match.index));
    // A dollar sign right before an expression would turn that into plain text.
    template += before + (before.endsWith("$") ? " " : "") + expression;
    from = match.index + match[0].length;
  }
  return template + convertRest(text.slice(from));
}

export type Inputs = Record<string, JsonObject>;

/** Declares an input, unless `inputs` has it, and returns the expression for it. */
export function useInput(inputs: Inputs, written: string, input: JsonObject = {}): string {
  const name = written.replace(/[^\w-]+/g, "_").replace(/^(?![A-Za-z_])/, "_");
  if (!Object.hasOwn(inputs, name)) inputs[name] = { type: "string", ...input };
  return `\${{ inputs.${name} }}`;
}

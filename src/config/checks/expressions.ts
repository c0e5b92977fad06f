import { fill, findExpressions, type Reference } from "../../expressions/template.js";
import type { Mistake } from "../../expressions/value-type.js";
import { toVariableName } from "../../util/environment.js";
import { quote, suggest } from "../../util/words.js";
import type { Problems } from "../diagnostic.js";
import { ENV_SECTIONS } from "../schema/conform.js";
import { type Node, type Path, pathText } from "../yaml/node.js";

/** This lists the names that each scope has at one place in the file. `undefined` allows any name. */
type Scopes = Partial<Record<"inputs" | "args" | "env" | "action" | "run", string[] | undefined>>;

export const LITERAL = "for the text itself, write $${{";
const DEFAULT_FORM = "a default is a text in single quotes, as in env.NAME || '5'";
const KNOWN_SCOPES = "odd knows inputs.NAME, env.NAME and args.NAME";
const VALUES_ONLY = "write the key out; only a value is filled in";
const WHERE = {
  inputs: "system_prompt, task, argument lists and actions",
  args: "a command tool's `run` list, and in the `url` and `json` of an action's request",
  env: "provider, model, fallback, mcp, actions and notify",
  action: "an action's request",
  run: "an action's request and a workflow's steps",
};

function isScript([section, ...rest]: Path): boolean {
  return section === "checks" || (rest.at(-1) === "run" && (section === "hooks" || (section === "tools" && rest.length === 2)));
}

/** An argument in a header could replace the token that another header holds, or select another site. */
function getActionScopes([, name = "", key, part]: Path, tree: Node, inputs: string[] | undefined): Scopes {
  if (key === "with") return { inputs, env: undefined };
  if (key !== "request") return {};
  // A base's request may use arguments that only the files which extend it declare.
  const args = inputs && tree.keysAt("actions", name, "parameters", "properties");
  return { inputs, env: undefined, action: ["key"], run: ["id", "url"], ...(part !== "headers" && { args }) };
}

function getScopesAt(path: Path, tree: Node, inputs: string[] | undefined): Scopes {
  const [section = "", item = "", key] = path;
  if (section === "task" || (section === "system_prompt" && path.at(-1) !== "file")) return { inputs };
  if (section === "actions") return getActionScopes(path, tree, inputs);
  if (section === "mcp" && key === "args") return { inputs, env: undefined };
  if (ENV_SECTIONS.includes(String(section))) return { env: undefined };
  if (section !== "tools" || key !== "run" || path.length !== 4) return {};
  return { inputs, args: tree.keysAt("tools", item, "parameters", "properties") };
}

function scriptHint({ scope, name }: Reference): string {
  if (scope === "env") return `list ${name} in sandbox.env, and read "$${name}"`;
  return `read the variable "$${toVariableName(scope === "inputs" ? "INPUT" : "ARG", name || "NAME")}" instead`;
}

export function explainExpressionInScript(text: string, hint: string): Mistake {
  return { code: "expression-in-script", message: `${text} would turn text into code in this script`, hint };
}

export function explainUndeclared(noun: "input" | "argument", name: string, names: string[]): Mistake {
  const home = noun === "input" ? "inputs" : "parameters.properties";
  const hint = `declare it under ${home}${names.length ? `; or ${suggest(name, names)}` : ""}`;
  return { code: `undeclared-${noun}`, message: `there is no ${noun} named ${quote(name)}`, hint };
}

function findMistake(expression: Reference, scopes: Scopes, path: Path): Mistake | undefined {
  const { text, name, fallback } = expression;
  const scope = expression.scope as keyof Scopes;
  const code = "unknown-expression";
  const unknown = (hint: string, message = `unknown expression ${text}`): Mistake => ({ code, message, hint });
  if (isScript(path)) return explainExpressionInScript(text, scriptHint(expression));
  if (!Object.hasOwn(WHERE, scope)) return unknown(`${text.includes("||") ? DEFAULT_FORM : KNOWN_SCOPES}; ${LITERAL}`);
  if (!(scope in scopes)) {
    const hint = `${scope}.NAME works in ${WHERE[scope]}; ${LITERAL}`;
    return { code: "misplaced-expression", message: `${text} is not allowed in ${pathText(path)}`, hint };
  }
  if (fallback !== undefined && scope !== "env")
    return unknown("only env.NAME takes one; give an input its own `default`", `${text} cannot have a default here`);
  const names = scopes[scope];
  if (!names || names.includes(name)) return undefined;
  if (scope === "action" || scope === "run") return unknown(suggest(name, names));
  return explainUndeclared(scope === "inputs" ? "input" : "argument", name, names);
}

export function checkTemplate(node: Node, scopes: Scopes, path: Path, problems: Problems): void {
  for (const expression of findExpressions(node.text)) {
    const { start, text } = expression;
    const mistake = !problems.isFull(node.place) && findMistake(expression, scopes, path);
    if (mistake) problems.report(node.locate(start, start + text.length), mistake);
  }
}

/** Checks every key and text of the file. In the texts that take no expressions, `$${{` becomes `${{` now. */
export function checkExpressions(tree: Node, inputs: string[] | undefined, problems: Problems): void {
  tree.walk((node, text, path) => {
    const [inKey] = String(path.at(-1)).includes("${{") ? findExpressions(path.at(-1)) : [];
    if (inKey) problems.error(node.keyPlace, "misplaced-expression", `${inKey.text} is not allowed in a key`, VALUES_ONLY);
    // Steps, a result and notifications allow more than references, so `TemplateChecker` checks them.
    if (!text.includes("${{") || ["steps", "result", "notify"].includes(String(path[0]))) return;
    if (path[0] === "system_prompt" && path.at(-1) === "if") return;
    const scopes = getScopesAt(path, tree, inputs);
    checkTemplate(node, scopes, path, problems);
    if (Object.keys(scopes).length) return;
    if (findExpressions(text).length) problems.suppress(node.place);
    node.value = fill(text, (expression) => expression.text);
  });
}

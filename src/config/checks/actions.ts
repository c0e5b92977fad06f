// Checks the `actions` of a file beyond its schema.
import { BUILTIN_TOOLS, FILESYSTEM, IMPLIED_TOOLS } from "../../catalog/tools.js";
import { fill, findExpressions, type Reference } from "../../expressions/template.js";
import { checkAddress } from "../../net/send-json.js";
import { isObject } from "../../util/json.js";
import { quote, suggest } from "../../util/words.js";
import { describeActionTool, loadBuiltinActions, readOptions } from "../action-options.js";
import type { ActionConfig } from "../agent-config.js";
import type { Problems } from "../diagnostic.js";
import type { CheckContext } from "../reader.js";
import { listStepNodes } from "../steps.js";
import type { Node } from "../yaml/node.js";
import { explainUndeclared } from "./expressions.js";

/** The text before an argument must end in a path, or in the value of a query parameter. */
const BEFORE_ARGUMENT = /^[^/?#]+(\/[^?#]*|(\/[^?#]*)?\?([^#]*&)?[^#&=]+=[^#&]*)$/;

/** The model must not choose where a request, and so its token, goes. */
function checkUrl(url: Node, problems: Problems): void {
  const asName = (template: string): string => fill(template, () => "name");
  const isMisplaced = ({ scope, start }: Reference): boolean =>
    scope === "args" && !BEFORE_ARGUMENT.test(asName(url.text.slice(0, start)).replace(/^[^/?#]*:\/\//, ""));
  const misplaced = findExpressions(url.text).find(isMisplaced);
  if (misplaced) {
    const hint = "an argument can fill a segment of the path or the value of a query parameter; write the rest out";
    problems.error(url, "misplaced-expression", `${misplaced.text} is not allowed in this part of the address`, hint);
  }
  // An origin that holds an expression is checked once that is filled in.
  const [origin = ""] = /^\w+:\/\/[^/?#]*/.exec(url.text) ?? [];
  const wrong = origin && !origin.includes("${{") && checkAddress(origin);
  if (wrong) problems.error(url, "invalid-value", `this address ${wrong}`, "write it as in https://example.com/path");
}

/** Whether a schema declares the field at this path. Lists are passed through. */
function hasField(schema: unknown, path: string[]): boolean {
  if (!isObject(schema)) return false;
  const [name, ...rest] = path;
  if (name === undefined || schema.$ref) return true;
  return hasField(schema.items, path) || (isObject(schema.properties) && hasField(schema.properties[name], rest));
}

function checkRequestAction(node: Node, { parameters }: ActionConfig, problems: Problems): void {
  for (const url of node.itemsAt("request", "url")) checkUrl(url, problems);
  const markdown = node.itemsAt("markdown");
  for (const field of markdown.filter(({ text }) => !hasField(parameters, text.split("."))))
    problems.report(field, explainUndeclared("argument", field.text, node.keysAt("parameters", "properties")));
  for (const key of markdown.length ? [] : ["mentions", "links"]) {
    const hint = "list the arguments to check under `markdown`";
    if (node.get(key)) problems.error(node.at(key), "misplaced-key", `"${key}" bounds nothing without "markdown"`, hint);
  }
}

async function checkBuiltinAction(node: Node, config: ActionConfig, { problems, trusts }: CheckContext): Promise<void> {
  const { use = "", with: written = {} } = config;
  const builtins = await loadBuiltinActions();
  const action = builtins.get(use);
  if (!action)
    return problems.error(node.at("use"), "invalid-value", `odd has no action ${quote(use)}`, suggest(use, [...builtins.keys()]));
  const pending = Object.keys(written).filter((key) => findExpressions(written[key]).length);
  if (pending.includes("token_env"))
    problems.error(node.at("with", "token_env"), "invalid-value", "token_env takes no expression", "write the variable's name");
  const { problem } = trusts() ? await readOptions(action, written, pending) : {};
  const hint = `it takes ${Object.keys(action.optionsSchema?.properties ?? {}).join(", ")}`;
  if (problem) problems.error(node.at("with"), "invalid-value", `this does not fit ${use}: ${problem}`, hint);
}

/** The values of a step's arguments are checked when it runs, since most come from expressions. */
async function checkActionStep(step: Node, actions: Record<string, ActionConfig>, problems: Problems): Promise<void> {
  const name = String(step.get("action")?.value);
  const action = Object.hasOwn(actions, name) ? actions[name] : undefined;
  if (!action) {
    const hint = `declare it under actions${Object.keys(actions).length ? `; or ${suggest(name, Object.keys(actions))}` : ""}`;
    return problems.error(step.at("action"), "invalid-step", `there is no action named ${quote(name)}`, hint);
  }
  const { parameters } = describeActionTool(name, action, (await loadBuiltinActions()).get(action.use ?? ""));
  const known = Object.keys(parameters.properties ?? {});
  const unknown = step.entriesAt("args").filter(([key]) => parameters.type && !known.includes(key));
  for (const [key, { keyPlace }] of unknown)
    problems.error(keyPlace, "undeclared-argument", `"${name}" takes no argument ${quote(key)}`, suggest(key, known));
  for (const key of unknown.length ? [] : [parameters.required ?? []].flat()) {
    if (step.get("args", String(key))) continue;
    problems.error(step.at("action"), "missing-key", `"${name}" needs the argument ${quote(key)}`, "give it under args");
  }
}

export async function checkActions(context: CheckContext): Promise<void> {
  const { agent, tree, problems, trusts } = context;
  const { actions } = agent.config;
  const commands = tree.itemsAt("tools").map((tool) => tool.get("name")?.value);
  const builtins: string[] = [...BUILTIN_TOOLS, ...IMPLIED_TOOLS, FILESYSTEM];
  for (const [name, node] of tree.entriesAt("actions")) {
    const action = actions[name] as ActionConfig;
    if (commands.includes(name) || builtins.includes(name.toLowerCase()))
      problems.error(node, "name-clash", `a tool is named ${quote(name)} too`, "give this action another name");
    for (const key of action.use ? ["request", "parameters", "markdown"] : action.request ? ["with"] : []) {
      const message = `an action with "${action.use ? "use" : "request"}" cannot have "${key}"`;
      if (node.get(key)) problems.error(node.at(key), "misplaced-key", message, "take it out");
    }
    if (action.use) await checkBuiltinAction(node, action, context);
    else if (action.request) checkRequestAction(node, action, problems);
    else if (trusts("actions"))
      problems.error(node, "missing-key", "this action sends nothing", 'give it a "request", or name an action in "use"');
  }
  for (const step of trusts("actions", "steps") ? listStepNodes(tree) : [])
    if (step.get("action")) await checkActionStep(step, actions, problems);
}

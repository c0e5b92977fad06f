// Checks the inputs that a file declares, and those that an agent is given.
import { findExpressions } from "../../expressions/template.js";
import { toVariableName } from "../../util/environment.js";
import { unique } from "../../util/json.js";
import { quote, suggest } from "../../util/words.js";
import { type AgentDefinition, type InputConfig, isWorkflow } from "../agent-config.js";
import type { Problems } from "../diagnostic.js";
import { readInput } from "../inputs.js";
import type { Reader } from "../reader.js";
import type { Node } from "../yaml/node.js";

/** Reads a value as its input's type, from how it was typed: a text's default of `1.10` stays that. */
function readValue(name: string, input: InputConfig, node: Node, problems: Problems): Node["value"] {
  const read = readInput(input, node.written);
  if ("value" in read) return read.value;
  problems.error(node, "invalid-value", `the input "${name}" cannot be ${quote(node.written)}`, `write ${read.wanted}`);
  return node.value;
}

/** Also converts each input's choices and default to its type. */
export function checkDeclaredInputs(tree: Node, problems: Problems): void {
  const variables = new Map<string, string>();
  for (const [name, node] of tree.entriesAt("inputs")) {
    const type = (node.get("type")?.value ?? "string") as InputConfig["type"];
    const [choices, fallback] = [node.get("enum"), node.get("default")];
    if (choices && type === "file")
      problems.error(choices.place, "invalid-value", `the input "${name}" is a file, so it has no choices`, 'take out "enum"');
    for (const choice of node.itemsAt("enum")) choice.value = readValue(name, { type }, choice, problems);
    if (fallback) fallback.value = readValue(name, { type, enum: choices?.toJS() as InputConfig["enum"] }, fallback, problems);

    const variable = toVariableName("INPUT", name);
    const other = variables.get(variable);
    if (other) problems.error(node, "name-clash", `the inputs "${other}" and "${name}" would both be ${variable}`, "rename one");
    variables.set(variable, name);
  }
}

type Caller = "step" | "score" | "test";

/** Checks the `task` and the `inputs` that a node gives to its agent. A step's agent also gets the `inherited` inputs. */
export function checkCall(kind: Caller, node: Node, agent: AgentDefinition, problems: Problems, inherited: string[] = []): void {
  const { inputs, task } = agent.config;
  const subject = `the ${kind === "score" ? "judge" : "agent"} "${agent.config.name}"`;
  const [unknownCode, missingCode] = kind === "test" ? ["undeclared-input", "missing-key"] : ["unknown-input", "missing-input"];
  const names = Object.keys(inputs);
  for (const [name, value] of node.entriesAt("inputs")) {
    const input = names.includes(name) && inputs[name];
    const hint = names.length ? suggest(name, names) : "declare it in the agent, or take it out";
    if (!input) problems.error(value.keyPlace, unknownCode, `${subject} has no input named ${quote(name)}`, hint);
    else if (kind === "test" || !findExpressions(value.text).length) readValue(name, input, value, problems);
  }
  if (node.cutKeys) return;

  const place = node.at(kind === "test" ? "name" : "agent");
  if (!node.get("task") && !task && !isWorkflow(agent))
    problems.error(place, "missing-key", `${subject} has no task of its own`, `give this ${kind} a "task"`);
  // A misspelled or invalid input is one mistake, although it is missing too.
  if (node.get("inputs")?.cutKeys || node.keysAt("inputs").some((name) => !names.includes(name))) return;
  for (const name of names) {
    if (inputs[name]?.default !== undefined || node.get("inputs", name) || inherited.includes(name)) continue;
    const hint = `give it under this ${kind}'s inputs${kind === "step" ? ", or declare it in the workflow's inputs too" : ""}`;
    problems.error(place, missingCode, `${subject} needs the input "${name}"`, hint);
  }
}

/**
 * A model can give its sub-agent no file, so each required input of that type must come from the top agent, or from a step above.
 * That depends on which file is run, so the check starts at a top agent. A step's own inputs are checked with the step.
 */
export function checkSubAgentInputs(top: AgentDefinition, reader: Reader): void {
  const seen = new Set<string>();
  function visit(caller: AgentDefinition, above: string[], giver: AgentDefinition): void {
    const key = JSON.stringify([caller.file, unique(above).sort()]);
    if (seen.has(key)) return;
    seen.add(key);
    for (const subAgent of caller.subAgents) {
      const { name, inputs } = subAgent.config;
      const entry = caller.tree.itemsAt("agents").find((item) => reader.resolveNodePath(item) === subAgent.file);
      for (const [input, { type, default: fallback }] of Object.entries(inputs)) {
        if (!entry || type !== "file" || fallback !== undefined || above.includes(input)) continue;
        const message = `the sub-agent "${name}" needs the file input "${input}", which its caller cannot give`;
        const hint = `add ${input} to the inputs of "${giver.config.name}", or give it a default in "${name}"`;
        reader.problems.error(entry, "missing-input", message, hint);
      }
      if (isWorkflow(caller)) visit(subAgent, [...above, ...Object.keys({ ...caller.config.inputs, ...inputs })], subAgent);
      else visit(subAgent, above, giver);
    }
  }
  visit(top, Object.keys(top.config.inputs), top);
}

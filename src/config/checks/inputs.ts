import { variableFor } from "../../util/expression.js";
import { quote } from "../../util/words.js";
import type { InputConfig } from "../agent-config.js";
import type { Problems } from "../diagnostic.js";
import { readInput } from "../inputs.js";
import type { Node } from "../yaml/node.js";

/** Reads each input's choices and default as its type, from how they were typed: a text's default of `1.10` stays that. */
export function checkInputs(tree: Node, problems: Problems): void {
  const variables = new Map<string, string>();
  for (const [name, node] of tree.get("inputs")?.entries ?? []) {
    const type = (node.get("type")?.value ?? "string") as InputConfig["type"];
    const settle = (value: Node, input: InputConfig): void => {
      const read = readInput(input, value.written);
      if ("value" in read) value.value = read.value;
      else
        problems.error(
          value.place,
          "invalid-value",
          `the input "${name}" cannot be ${quote(value.written)}`,
          `write ${read.wanted}`,
        );
    };
    for (const choice of node.get("enum")?.items ?? []) settle(choice, { type });
    const fallback = node.get("default");
    if (fallback) settle(fallback, { type, enum: node.get("enum")?.toJS() as InputConfig["enum"] });

    const variable = variableFor("INPUT", name);
    const twin = variables.get(variable);
    if (twin)
      problems.error(node.spot, "name-clash", `the inputs "${twin}" and "${name}" would both be ${variable}`, "rename one");
    variables.set(variable, name);
  }
}

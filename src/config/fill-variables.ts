import { fill } from "../expressions/template.js";
import { UserError } from "../util/errors.js";
import { asText, mapStrings } from "../util/json.js";
import type { AgentConfig, InputValue } from "./agent-config.js";
import { collectErrors, shapeAt } from "./schema/conform.js";
import { describeSchemaError } from "./schema/errors.js";
import { AGENT_FORMAT } from "./schema/formats.js";
import type { Variables } from "./variables.js";
import { pathText, splitPointer } from "./yaml/node.js";

export const fillInputs = (template: string, inputs: Record<string, InputValue>): string =>
  fill(template, ({ name, text }) => (Object.hasOwn(inputs, name) ? asText(inputs[name]) : text));

/** Fills in variables in some sections of an agent, and validates the result against the schema. */
export function fillVariables<Sections extends Partial<AgentConfig>>(
  sections: Sections,
  variables: Variables,
  inputs: Record<string, InputValue> = {},
): Sections {
  if (!JSON.stringify(sections).includes("${{")) return sections;
  const filled = mapStrings(sections, (template) =>
    fill(template, ({ scope, name, fallback, text }) => {
      const value = scope === "inputs" ? asText(inputs[name]) : (variables.get(name) ?? fallback);
      if (value !== undefined) return value;
      throw new UserError(`${name} is not set, and the agent needs it for ${text}.`, `Export it, or put ${name}=… in .env.`);
    }),
  );
  const read = AGENT_FORMAT.shape.readAll(filled) as Sections;
  const [error] = collectErrors(AGENT_FORMAT.validate, { ...read, partial: true });
  if (!error) return read;

  // The value may be a secret, so the message shows the expression in its place.
  const path = splitPointer(error.instancePath);
  const [shape, template] = shapeAt(AGENT_FORMAT.shape, sections, path);
  const { hint } = describeSchemaError(error, path, template, shape);
  throw new UserError(`${pathText(path)} cannot take the value of ${template}.`, `Fix the variable: ${hint}.`);
}

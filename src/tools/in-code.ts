import type { Tool } from "../core/tool.js";
import { errorMessage, UserError } from "../util/errors.js";
import { isObject } from "../util/json.js";
import { compileSchema } from "../util/json-schema.js";
import { quote } from "../util/words.js";

/** An object of a class, such as Zod's, would pass for a schema that takes anything. */
function isPlainObject(value: unknown): boolean {
  return isObject(value) && Object.getPrototypeOf(Object.getPrototypeOf(value) ?? value) === null;
}

/** Rejects a tool written in code that could not be called, or whose arguments could not be checked. */
export async function checkToolInCode({ name, parameters, effect, execute }: Tool): Promise<void> {
  const refuse = (problem: string, fix: string): never => {
    throw new UserError(`The tool ${quote(name)} ${problem}.`, fix);
  };
  const fix = 'Give it one such as { type: "object", properties: { a: { type: "string" } } }.';
  if (typeof execute !== "function") refuse("has no `execute`", "Give it a function of the arguments.");
  if (![undefined, "read", "write"].includes(effect)) refuse(`has the effect ${quote(effect)}`, 'It must be "read" or "write".');
  if (!isPlainObject(parameters)) refuse("has a `parameters` that is not a JSON Schema", fix);
  if ((parameters.type ?? "object") !== "object") refuse("has a `parameters` that must be of type object", fix);
  await compileSchema(parameters).catch((error: unknown) => refuse(`has an invalid \`parameters\`: ${errorMessage(error)}`, fix));
}

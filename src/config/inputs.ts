import path from "node:path";
import { UserError } from "../util/errors.js";
import { asText } from "../util/json.js";
import { joinWords, quote, suggest } from "../util/words.js";
import type { InputConfig, InputValue } from "./agent-config.js";
import { describeTypes, readBoolean, readNumber } from "./schema/shape.js";

function convert(type: InputConfig["type"], text: string): InputValue | undefined {
  if (type === "string") return text;
  if (type === "file") return text.trim() ? text : undefined;
  if (type === "boolean") return readBoolean(text.trim()) ?? (/^[01]$/.test(text.trim()) ? text.trim() === "1" : undefined);
  const number = readNumber(text);
  return type === "number" || Number.isSafeInteger(number) ? number : undefined;
}

/** Converts a value to its input's type, or says what it should have been. */
export function readInput(input: InputConfig, given: unknown): { value: InputValue } | { wanted: string } {
  const value = convert(input.type, asText(given));
  if (value === undefined) return { wanted: input.type === "file" ? "the path of a file" : describeTypes([input.type]) };
  return input.enum && !input.enum.includes(value) ? { wanted: joinWords(input.enum.map(quote)) } : { value };
}

export const listFileInputs = (declared: Record<string, InputConfig>): string[] =>
  Object.keys(declared).filter((name) => declared[name]?.type === "file");

/** Returns the value as expressions and commands get it. For a file, that is its name. */
export const showInput = ({ type }: InputConfig, value: InputValue): InputValue =>
  type === "file" ? path.basename(String(value)) : value;

/** Converts and checks all the inputs of a run, and fills in the defaults. */
export function parseInputs(declared: Record<string, InputConfig>, given: Record<string, unknown>): Record<string, InputValue> {
  const names = Object.keys(declared);
  const problems = Object.keys(given).flatMap((name) =>
    names.includes(name) ? [] : [`The agent has no input named ${quote(name)}: ${suggest(name, names)}`],
  );
  const values: [string, InputValue][] = [];
  for (const [name, input] of Object.entries(declared)) {
    const value = (Object.hasOwn(given, name) ? given[name] : undefined) ?? input.default;
    const read = value === undefined ? undefined : readInput(input, value);
    const about = input.description ? ` (${input.description})` : "";
    if (!read) problems.push(`The input "${name}" is required${about}: give it with --input ${name}=VALUE.`);
    else if ("wanted" in read) problems.push(`The input "${name}" must be ${read.wanted}, not ${quote(value)}.`);
    else values.push([name, showInput(input, read.value)]);
  }
  if (problems.length) throw new UserError(problems.join("\n"));
  return Object.fromEntries(values);
}

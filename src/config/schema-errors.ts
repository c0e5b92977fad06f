import type { ErrorObject } from "ajv";
import { PROVIDER_NAMES } from "../catalog/vendors.js";
import { listOf, nearest, quote, suggest } from "../core/words.js";
import { type Path, pathText } from "./node.js";
import type { Shape } from "./shape.js";

export interface Wording {
  code: string;
  message: string;
  hint: string;
}

/** What other runners, and the providers' own APIs, call odd's keys and tools. */
const OTHER_NAMES: Record<string, string[]> = {
  system_prompt: ["system", "instructions", "instruction", "prompt", "systemmessage", "persona"],
  agents: ["subagents", "handoffs"],
  mcp: ["mcpservers", "servers"],
  base_url: ["url", "endpoint", "apibase", "host"],
  api_key_env: ["apikey", "key", "token"],
  id: ["name", "model"],
  root: ["cwd", "workdir", "workspace", "dir"],
  turns: ["maxturns", "maxsteps", "maxiterations"],
  cost: ["maxcost", "budget"],
  time: ["timeout"],
  run: ["command", "cmd", "script"],
  output: ["outputschema", "responseformat"],
  shell: ["bash", "sh", "exec", "terminal"],
  search: ["grep"],
  find: ["glob"],
  list: ["ls"],
  filesystem: ["fs", "files"],
  fetch: ["web", "webfetch", "http"],
  anthropic: ["claude"],
  gemini: ["google"],
};

const TYPE_NAMES: Record<string, string> = {
  string: "text",
  number: "a number",
  integer: "a whole number",
  boolean: "true or false",
  array: "a list",
  object: "a mapping",
};

const BOUNDS: Record<string, string> = { minimum: "at least", maximum: "at most", exclusiveMinimum: "more than" };

export function meantName(word: string, choices: string[]): string | undefined {
  const bare = word.toLowerCase().replace(/[-_ ]/g, "");
  return choices.find((choice) => OTHER_NAMES[choice]?.includes(bare)) ?? nearest(word, choices);
}

export const keysOf = (shape: Shape): string[] => Object.keys(shape.schema.properties ?? {});

function unknownKey(key: string, path: Path, shape: Shape): Wording {
  const keys = keysOf(shape);
  const section = path.length
    ? undefined
    : keys.find((name) => keysOf(shape.key(name)).includes(key.replace(/^max_(?=turns)/, "")));
  const meant = meantName(key, keys);
  const fallback = key.includes(" ")
    ? 'if this is text, quote it: YAML reads ": " as a key'
    : `the keys here are ${listOf(keys, "and")}`;
  return {
    code: "unknown-key",
    message: `unknown key ${quote(key)}${path.length ? ` in ${pathText(path)}` : ""}`,
    hint: section ? `it belongs under "${section}"` : meant ? `did you mean "${meant}"?` : fallback,
  };
}

function missingKey(key: string, path: Path, parent: unknown): Wording {
  const message = `${path.length ? pathText(path) : "the file"} has no "${key}"`;
  const [, vendor = "", id] = /^([\w-]+)[/:](.+)$/.exec(String((parent as { model?: unknown }).model)) ?? [];
  let hint = `add "${key}"`;
  if (key === "model") hint = 'add "model:" with the id that the provider gives it';
  if (key === "provider") hint = `add "provider:" with ${listOf(PROVIDER_NAMES)}`;
  if (key === "provider" && PROVIDER_NAMES.includes(vendor.toLowerCase()))
    hint = `split it: "provider: ${vendor}" and "model: ${id}"`;
  return { code: "missing-key", message, hint };
}

function wrongType(name: string, value: unknown, shape: Shape): Wording {
  const wanted = listOf(shape.types.flatMap((type) => TYPE_NAMES[type] ?? []));
  const isScalar = typeof value !== "object";
  const got = value === null ? "empty" : isScalar ? quote(value) : Array.isArray(value) ? "a list" : "a mapping";
  const keys = keysOf(shape);
  let hint = `write ${shape.schema.patternErrorMessage ?? wanted}`;
  if (shape.types.includes("array") && isScalar) hint = `for a list, write [${quote(value)}]`;
  else if (shape.types.includes("string") && !isScalar && value)
    hint = 'if this is text, quote it: YAML reads ": ", [ and { as structure';
  else if (keys.length) hint = `its keys are ${listOf(keys, "and")}`;
  return { code: "wrong-type", message: `${name} must be ${wanted}, not ${got}`, hint };
}

function wrongChoice(path: Path, value: unknown, choices: string[]): Wording {
  const what = path.includes("provider") && path.at(-1) !== "api" ? "provider" : path[0] === "tools" ? "tool" : undefined;
  const meant = meantName(String(value), choices);
  const others = what === "provider" ? "; for any other server, use openai with a base_url" : "";
  return {
    code: `unknown-${what ?? "value"}`,
    message: what ? `unknown ${what} ${quote(value)}` : `${pathText(path)} cannot be ${quote(value)}`,
    hint: meant ? `did you mean "${meant}"?` : suggest(String(value), choices) + others,
  };
}

/** Puts one of AJV's errors into words. `value` is what stands at `path`, and `shape` what should. */
export function wordError(
  { keyword, params, propertyName, message }: ErrorObject,
  path: Path,
  value: unknown,
  shape: Shape,
): Wording {
  const name = pathText(path);
  const invalid = (problem: string, hint: string): Wording => ({ code: "invalid-value", message: `${name} ${problem}`, hint });
  if (propertyName !== undefined) {
    return invalid(`cannot have an entry named ${quote(propertyName)}`, `use ${shape.schema.propertyNames?.patternErrorMessage}`);
  }
  if (keyword === "additionalProperties") return unknownKey(params.additionalProperty, path, shape);
  if (keyword === "required") return missingKey(params.missingProperty, path, value);
  if (keyword === "type") return wrongType(name, value, shape);
  if (keyword === "enum") return wrongChoice(path, value, shape.choices);
  if (keyword === "pattern") return invalid(`cannot be ${quote(value)}`, `write ${shape.schema.patternErrorMessage}`);
  if (keyword in BOUNDS) {
    const bound = `${BOUNDS[keyword]} ${params.limit}`;
    return invalid(`must be ${bound}, not ${quote(value)}`, `use a number that is ${bound}`);
  }
  if (keyword.startsWith("min")) {
    const keys = keysOf(shape);
    return invalid("is empty", keys.length ? `give it ${listOf(keys)}` : "fill it in, or take it out");
  }
  return invalid(message ?? "is invalid", "the schema says what it takes");
}

import type { ErrorObject } from "ajv";
import { PROVIDER_NAMES } from "../../catalog/vendors.js";
import type { Mistake } from "../../expressions/value-type.js";
import { isObject, type JsonObject } from "../../util/json.js";
import { joinWords, nearest, quote } from "../../util/words.js";
import { type Path, pathText } from "../yaml/node.js";
import { describeTypes, type Shape } from "./shape.js";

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
  file: ["path"],
  integer: ["int"],
  number: ["float"],
  string: ["str", "text"],
  boolean: ["bool"],
  off: ["none"],
  none: ["off", "no", "false"],
  search: ["grep"],
  find: ["glob"],
  list: ["ls"],
  filesystem: ["fs", "files"],
  fetch: ["web", "webfetch", "http"],
  anthropic: ["claude"],
  gemini: ["google"],
};

/** Tools that a file does not list, by the key that brings them. */
const IMPLIED_BY = new Map(Object.entries({ skill: "skills", delegate: "agents", submit: "output" }));

/** Each unknown key is compared with all the others, which takes quadratic time. */
const MAX_STRAY_KEYS = 10;

const BOUNDS: Record<string, string> = { minimum: "at least", maximum: "at most", exclusiveMinimum: "more than" };

export function guessName(word: string, choices: string[]): string | undefined {
  const bare = word.toLowerCase().replace(/[-_ ]/g, "");
  return choices.find((choice) => OTHER_NAMES[choice]?.includes(bare)) ?? nearest(word, choices);
}

/** Whether a mapping has none of the right keys, where text would do too. That is one mistake, not one for each key. */
export function isStrayMapping(value: unknown, shape: Shape): boolean {
  const keys =
    isObject(value) && shape.types.includes("string") && (shape.schema.else ?? shape.schema).required ? Object.keys(value) : [];
  return keys.length > 0 && keys.length <= MAX_STRAY_KEYS && !keys.some((key) => guessName(key, shape.keys));
}

function keyHint(key: string, path: Path, shape: Shape): string {
  if (/[^\S ]/.test(key)) return "it holds a no-break space, which YAML does not take for a space: type plain ones";
  if (key === "required" && path[0] === "inputs") return "take it out: an input is required unless it has a default";
  const { keys } = shape;
  const inner = key.replace(/^max_(?=turns)/, "").replace(/^api_key$/, "api_key_env");
  const section = path.length ? undefined : keys.find((name) => shape.key(name).keys.includes(inner));
  if (section) return `it belongs under "${section}"${inner === key ? "" : `, as "${inner}"`}`;
  const meant = guessName(key, keys);
  if (meant) return `did you mean "${meant}"?`;
  return key.includes(" ")
    ? 'if this is text, quote it: YAML reads ": " as a key'
    : `the keys here are ${joinWords(keys, "and")}`;
}

/** Other runners take `openai/x` as one word, so the hint shows how to split it. */
function splitHint(value: unknown): string | undefined {
  const [, vendor = "", id] = /^([\w-]+)[/:](.+)$/.exec(String(value)) ?? [];
  return PROVIDER_NAMES.includes(vendor.toLowerCase()) ? `split it: "provider: ${vendor}" and "model: ${id}"` : undefined;
}

function missingHint(key: string, parent: JsonObject, shape: Shape): string {
  const model = isObject(parent.model) ? parent.model.id : parent.model;
  if (key === "model") return 'add "model:" with the id that the provider gives it';
  if (key === "provider") return splitHint(model) ?? `add "provider:" with ${joinWords(PROVIDER_NAMES)}`;
  const missing = shape.schema.required?.filter((name) => !(name in parent)) ?? [];
  const add = `add ${joinWords((missing.length ? missing : [key]).map(quote), "and")}`;
  return isStrayMapping(parent, shape) ? `if this is text, quote it, since YAML reads ": " as a key; otherwise ${add}` : add;
}

function missingKey(key: string, path: Path, parent: JsonObject, shape: Shape): Mistake {
  const words = [parent.name, ...(isStrayMapping(parent, shape) ? Object.keys(parent) : [])];
  const builtin =
    path[0] === "tools" && shape.choices.find((name) => words.some((word) => quote(word).toLowerCase() === quote(name)));
  if (builtin) {
    const hint = `write "- ${builtin}"; what it may do is set under sandbox and permissions`;
    return { code: "wrong-type", message: `the built-in tool "${builtin}" takes no settings`, hint };
  }
  const message = `${path.length ? pathText(path) : "the file"} has no "${key}"`;
  return { code: "missing-key", message, hint: missingHint(key, parent, shape) };
}

function listHint(value: unknown, { item }: Shape): string {
  if (typeof value === "object") return `start each item with "- "${item.schema.title ? `, and write ${item.schema.title}` : ""}`;
  const words = String(value).split(/[\s,]+/);
  return `for a list, write [${words.every((word) => item.choices.includes(word)) ? words.join(", ") : quote(value)}]`;
}

function wrongType(name: string, value: unknown, shape: Shape): Mistake {
  const wanted = describeTypes(shape.types);
  const isScalar = typeof value !== "object";
  const got = value === null ? "empty" : isScalar ? quote(value) : Array.isArray(value) ? "a list" : "a mapping";
  const { keys } = shape;
  let hint = `write ${shape.schema.title ?? wanted}`;
  if (shape.types.includes("array") && (isScalar || !shape.types.includes("string"))) hint = listHint(value, shape);
  else if (shape.types.includes("string") && !isScalar && value)
    hint = 'if this is text, quote it: YAML reads ": ", [ and { as structure';
  else if (keys.length) hint = `its keys are ${joinWords(keys, "and")}`;
  else if (shape.schema.additionalProperties) hint = 'write each entry as "NAME: …", with no "- " before it';
  return { code: "wrong-type", message: `${name} must be ${wanted}, not ${got}`, hint };
}

function wrongChoice(path: Path, value: unknown, choices: string[]): Mistake {
  const what = path.includes("provider") && path.at(-1) !== "api" ? "provider" : path[0] === "tools" ? "tool" : undefined;
  const source = what === "tool" && IMPLIED_BY.get(String(value));
  const meant = guessName(String(value), choices);
  const others = what === "provider" ? "; for any other server, use openai with a base_url" : "";
  return {
    code: `unknown-${what ?? "value"}`,
    message: what ? `unknown ${what} ${quote(value)}` : `${pathText(path)} cannot be ${quote(value)}`,
    hint:
      (source && `take it out: it comes with "${source}"`) ||
      (what === "provider" && splitHint(value)) ||
      (meant ? `did you mean "${meant}"?` : `use ${joinWords(choices)}${others}`),
  };
}

/** Turns an AJV error into a message and a hint. `value` is the value at `path`, and `shape` is what was expected. */
export function describeSchemaError(error: ErrorObject, path: Path, value: unknown, shape: Shape): Mistake {
  const { keyword, params, propertyName } = error;
  const name = pathText(path);
  const invalid = (problem: string, hint: string): Mistake => ({ code: "invalid-value", message: `${name} ${problem}`, hint });
  if (propertyName !== undefined)
    return invalid(`cannot have an entry named ${quote(propertyName)}`, `use ${shape.schema.propertyNames?.title}`);
  if (keyword === "additionalProperties") {
    const key = params.additionalProperty;
    return { code: "unknown-key", message: `unknown key ${quote(key)}${name && ` in ${name}`}`, hint: keyHint(key, path, shape) };
  }
  if (keyword === "required") return missingKey(params.missingProperty, path, value as JsonObject, shape);
  if (keyword === "type") return wrongType(name, value, shape);
  if (keyword === "enum") return wrongChoice(path, value, shape.choices);
  if (keyword === "pattern") return invalid(`cannot be ${quote(value)}`, `write ${shape.schema.title}`);
  if (keyword in BOUNDS) {
    const bound = `${BOUNDS[keyword]} ${params.limit}`;
    return invalid(`must be ${bound}, not ${quote(value)}`, `use a number that is ${bound}`);
  }
  // The other keywords in odd's schemas are minLength, minItems and minProperties, each with a limit of 1. The build checks that.
  return invalid("is empty", shape.keys.length ? `give it ${joinWords(shape.keys)}` : "fill it in, or take it out");
}

import vm from "node:vm";
import type { ErrorObject, Format, ValidateFunction } from "ajv";
import { errorCode, orUndefined } from "./errors.js";
import type { JsonObject } from "./json.js";

const compiled = new Map<string, Promise<ValidateFunction>>();
const VALIDATION_TIMEOUT_MS = 2000;
/** The validators that may take far longer than linear time: a pattern can backtrack, and `uniqueItems` compares all pairs. */
const timed = new WeakSet<ValidateFunction>();

/** In Unicode mode, which AJV asks for, common patterns such as `\d\-\d` and `[\w-.]` are errors. AJV also wants a `code`. */
const regExp = (pattern: string, flags: string): RegExp => orUndefined(() => new RegExp(pattern, flags)) ?? new RegExp(pattern);
regExp.code = "new RegExp";

export const isDraft7 = (schema: JsonObject): boolean =>
  schema.$schema ? /draft-0\d/.test(String(schema.$schema)) : /"items":\[/.test(JSON.stringify(schema));

/** The package's entry would bring a second copy of AJV, so only its table of formats is loaded. */
export const loadFormats = async (): Promise<Record<string, Format>> => (await import("ajv-formats/dist/formats.js")).fullFormats;

async function compile(schema: JsonObject, checksFormats: boolean): Promise<ValidateFunction> {
  // With `$async`, AJV would give a promise, which is truthy and would count as valid.
  const { $schema: _draft, $async: _async, ...rest } = schema;
  const text = JSON.stringify(rest);
  const Ajv = isDraft7(schema) ? (await import("ajv")).Ajv : (await import("ajv/dist/2020.js")).Ajv2020;
  const formats = checksFormats && text.includes('"format":') ? await loadFormats() : undefined;
  const options = { allErrors: true, strict: false, logger: false, code: { regExp } } as const;
  const validator = new Ajv({ ...options, formats, validateFormats: Boolean(formats) }).compile(rest);
  if (formats || /"(pattern|patternProperties|uniqueItems)":/.test(text)) timed.add(validator);
  return validator;
}

/**
 * Compiles a schema that is not odd's own, and rejects an invalid one. AJV is slow to load, so nothing does this until it must.
 * `checksFormats` is for the schemas of an agent file. An MCP server or a program has its own idea of what a format allows.
 */
export function compileSchema(schema: JsonObject, { checksFormats = false } = {}): Promise<ValidateFunction> {
  const key = JSON.stringify([schema, checksFormats]);
  const validator = compiled.get(key) ?? compile(schema, checksFormats);
  compiled.set(key, validator);
  return validator;
}

function describe({ instancePath, keyword, params, message }: ErrorObject, whole: string): string {
  const where = instancePath.slice(1).replaceAll("/", ".") || whole;
  if (keyword === "required") return `${where} must have "${params.missingProperty}"`;
  if (keyword === "additionalProperties") return `${where} must not have "${params.additionalProperty}"`;
  if (keyword === "enum") return `${where} must be one of ${JSON.stringify(params.allowedValues)}`;
  return `${where} ${message}`;
}

/** Says what is wrong with a value, in words that a model can act on. Returns undefined if the value is valid. */
export function describeViolations(validator: ValidateFunction, value: unknown, whole: string): string | undefined {
  const validate = (): boolean => validator(value);
  try {
    if (timed.has(validator) ? vm.runInNewContext("validate()", { validate }, { timeout: VALIDATION_TIMEOUT_MS }) : validate())
      return undefined;
  } catch (error) {
    if (errorCode(error) !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
    const cause = "the schema's pattern, format or uniqueItems is too slow for it";
    return `${whole} could not be checked within ${VALIDATION_TIMEOUT_MS / 1000}s: ${cause}`;
  }
  return [...new Set(validator.errors?.map((error) => describe(error, whole)))].slice(0, 10).join("; ");
}

import { isObject, mapValues } from "../../util/json.js";
import { joinWords } from "../../util/words.js";
import type { Scalar } from "../yaml/node.js";

/** The part of JSON Schema in which odd's own schemas are written. */
export interface Schema {
  $ref?: string;
  type?: string | string[];
  enum?: unknown[];
  required?: string[];
  properties?: Record<string, Schema>;
  additionalProperties?: boolean | Schema;
  propertyNames?: Schema;
  items?: Schema;
  then?: Schema;
  else?: Schema;
  /** In a schema with a pattern, the title says that pattern in words. */
  title?: string;
  definitions?: Record<string, Schema>;
}

const TYPE_NAMES: Record<string, string | string[]> = {
  string: "text",
  number: "a number",
  integer: "a whole number",
  boolean: ["true", "false"],
  array: "a list",
  object: "a mapping",
};

export const describeTypes = (types: string[]): string => joinWords(types.flatMap((type) => TYPE_NAMES[type] ?? []));

const NUMBER = /^[-+]?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i;

export function readBoolean(text: string): boolean | undefined {
  return /^(true|yes|on)$/i.test(text) ? true : /^(false|no|off)$/i.test(text) ? false : undefined;
}

export function readNumber(text: string): number | undefined {
  const digits = text.trim().replace(/(?<=\d)_(?=\d)/g, "");
  return NUMBER.test(digits) && Number.isFinite(Number(digits)) ? Number(digits) : undefined;
}

/** What a schema expects at one place of a file. It lets values be read as people type them. */
export class Shape {
  readonly schema: Schema;
  readonly types: string[];
  /** The words that this place takes, if they are fixed. */
  readonly choices: string[];
  readonly #inners = new Map<Schema | undefined, Shape>();

  constructor(
    schema: Schema,
    private readonly root: Schema = schema,
  ) {
    this.schema = schema.$ref ? (root.definitions?.[schema.$ref.replace("#/definitions/", "")] ?? {}) : schema;
    this.types = [this.schema.type ?? []].flat();
    const branch = this.schema.then ?? this.schema.else;
    this.choices =
      this.schema.enum?.filter((choice) => typeof choice === "string") ?? (branch ? new Shape(branch, root).choices : []);
  }

  /** Whether this place takes any value, as inside a user's own JSON Schema. */
  get isFree(): boolean {
    return !this.types.length;
  }

  get keys(): string[] {
    return Object.keys(this.schema.properties ?? {});
  }

  get item(): Shape {
    return this.#inner(this.schema.items);
  }

  key(name: string): Shape {
    const { properties = {}, additionalProperties } = this.schema;
    const schema = Object.hasOwn(properties, name) ? properties[name] : additionalProperties;
    return this.#inner(typeof schema === "object" ? schema : undefined);
  }

  #inner(schema: Schema | undefined): Shape {
    const shape = this.#inners.get(schema) ?? new Shape(schema ?? {}, this.root);
    this.#inners.set(schema, shape);
    return shape;
  }

  /** `written` is how the value was typed: a model id `4.10` is not the number 4.1. */
  read(value: Scalar, written: string): Scalar {
    const takes = (type: string): boolean => this.types.includes(type);
    const takesNumber = takes("number") || takes("integer");
    if (value === null || this.isFree) return value;
    if (this.choices.includes("off") && readBoolean(written) === false) return "off";
    if (typeof value !== "string")
      return takes("string") && !(typeof value === "number" ? takesNumber : takes("boolean")) ? written : value;
    if (takes("string")) return this.choices.find((choice) => choice.toLowerCase() === value.toLowerCase()) ?? value;
    return (takes("boolean") ? readBoolean(value) : takesNumber ? readNumber(value) : undefined) ?? value;
  }

  /** Reads every scalar of a plain value. */
  readAll(value: unknown): unknown {
    if (Array.isArray(value)) return value.map((item) => this.item.readAll(item));
    if (isObject(value)) return mapValues(value, (item, key) => this.key(key).readAll(item));
    return typeof value === "string" ? this.read(value, value) : value;
  }
}

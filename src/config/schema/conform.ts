import type { ErrorObject, ValidateFunction } from "ajv";
import { findExpressions } from "../../expressions/template.js";
import type { Problems } from "../diagnostic.js";
import { type Node, type Path, splitPointer } from "../yaml/node.js";
import { describeSchemaError, guessName, isStrayMapping } from "./errors.js";
import type { Shape } from "./shape.js";

/** A kind of file: what it should look like, and the precompiled validator that says whether it does. */
export interface Format {
  shape: Shape;
  validate: ValidateFunction;
}

export const ENV_SECTIONS = ["provider", "model", "fallback", "mcp"];

export function shapeAt(shape: Shape, tree: unknown, [step, ...rest]: Path): [Shape, unknown] {
  if (step === undefined) return [shape, tree];
  return shapeAt(Array.isArray(tree) ? shape.item : shape.key(String(step)), (tree as Record<string, unknown>)[step], rest);
}

/** AJV's errors, without those that only repeat another one. */
export function collectErrors(validate: ValidateFunction, value: unknown): ErrorObject[] {
  return validate(value) ? [] : (validate.errors ?? []).filter(({ keyword }) => keyword !== "if" && keyword !== "propertyNames");
}

/** A value that a variable will give is checked when it has been filled in. */
function awaitsVariable(path: Path, value: unknown, shape: Shape): boolean {
  const takesScalar = shape.types.some((type) => !["object", "array", "null"].includes(type));
  // A server's `network` bounds it, so a variable cannot give it.
  if (path[0] === "mcp" && path[2] === "network") return false;
  return takesScalar && ENV_SECTIONS.includes(String(path[0])) && typeof value === "string" && findExpressions(value).length > 0;
}

/** Avoids two errors for one mistake: a misspelled key is reported as unknown, and a stray mapping by its missing keys. */
function isReportedElsewhere({ keyword, params }: ErrorObject, value: unknown, shape: Shape): boolean {
  if (keyword === "additionalProperties") return isStrayMapping(value, shape);
  const { keys } = shape;
  const isMisspelt = (key: string): boolean => !keys.includes(key) && guessName(key, keys) === params.missingProperty;
  return keyword === "required" && Object.keys(value as object).some(isMisspelt);
}

/** Whether this odd knows the file's version. A newer file cannot be checked any further. */
export function checkVersion(tree: Node, problems: Problems): boolean {
  const version = tree.get("version");
  if (typeof version?.value !== "number" || version.value <= 1) return true;
  problems.error(version, "newer-version", `the file has version ${version.value}, and this odd knows only 1`, "upgrade odd");
  return false;
}

/**
 * Reports each place where the tree breaks the schema, once, and cuts that place out, so that the checks
 * which follow can trust what is left. Returns the top-level keys from which something was cut.
 */
export function checkAgainstSchema(tree: Node, format: Format, problems: Problems): Set<string> {
  const damaged = new Set<string>();
  // Removing a key can leave its mapping without a required one. That mapping is then removed too, without another error.
  for (let isFirst = true; ; isFirst = false) {
    const data = tree.toJS();
    const cuts = new Map<Node, Node | undefined>();
    for (const error of collectErrors(format.validate, data)) {
      const path = splitPointer(error.instancePath);
      const [shape, value] = shapeAt(format.shape, data, path);
      const key: string | undefined = error.propertyName ?? error.params.additionalProperty;
      const invalidPath = key === undefined ? path : [...path, key];
      const invalidNode = tree.get(...invalidPath);
      if (!invalidNode || awaitsVariable(path, value, shape) || cuts.has(invalidNode)) continue;

      const isReported = isFirst && !problems.isFull(invalidNode.place);
      if (isReported && !isReportedElsewhere(error, value, shape)) {
        const place = key === undefined ? invalidNode.spot : invalidNode.keyPlace;
        const mistake = describeSchemaError(error, path, value, shape);
        problems.report(invalidNode === tree ? { ...place, end: place.start } : place, mistake);
      }
      const [top = error.params.missingProperty] = invalidPath;
      damaged.add((isReported && guessName(top, format.shape.keys)) || top);
      if (invalidNode !== tree) cuts.set(invalidNode, tree.get(...invalidPath.slice(0, -1)));
    }
    if (!cuts.size) return damaged;
    const invalidNodes = new Set(cuts.keys());
    for (const parent of new Set(cuts.values())) parent?.remove(invalidNodes);
  }
}

import type { ErrorObject, ValidateFunction } from "ajv";
import { expressionsIn } from "../../util/expression.js";
import type { Problems } from "../diagnostic.js";
import { type Node, type Path, splitPointer } from "../yaml/node.js";
import { isStrayMapping, meantName, wordError } from "./errors.js";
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

/** AJV's errors, less those that only say that another one occurred. */
export function collectErrors(validate: ValidateFunction, value: unknown): ErrorObject[] {
  return validate(value) ? [] : (validate.errors ?? []).filter(({ keyword }) => keyword !== "if" && keyword !== "propertyNames");
}

/** A value that a variable will give is checked when it has been filled in. */
function awaitsVariable(path: Path, value: unknown, shape: Shape): boolean {
  const takesScalar = shape.types.some((type) => !["object", "array", "null"].includes(type));
  return takesScalar && ENV_SECTIONS.includes(String(path[0])) && typeof value === "string" && expressionsIn(value).length > 0;
}

/** One mistake can make a key both unknown and missing. A misspelt key is told as unknown, and a stray mapping by what it lacks. */
function isToldOtherwise({ keyword, params }: ErrorObject, value: unknown, shape: Shape): boolean {
  if (keyword === "additionalProperties") return isStrayMapping(value, shape);
  const { keys } = shape;
  const isMisspelt = (key: string): boolean => !keys.includes(key) && meantName(key, keys) === params.missingProperty;
  return keyword === "required" && Object.keys(value as object).some(isMisspelt);
}

/** Says whether the file is of a version that this odd knows. Of a newer one nothing else can be judged. */
export function checkVersion(tree: Node, problems: Problems): boolean {
  const version = tree.get("version")?.value;
  if (typeof version !== "number" || version <= 1) return true;
  problems.error(
    tree.at("version"),
    "newer-version",
    `the file has version ${version}, and this odd knows only 1`,
    "upgrade odd",
  );
  return false;
}

/**
 * Reports each place where the tree breaks the schema, once, and cuts that place out, so that the checks
 * which follow can trust what is left. Gives the top-level keys from which something was cut.
 */
export function conform(tree: Node, format: Format, problems: Problems): Set<string> {
  const damaged = new Set<string>();
  // Cutting a key can leave its mapping without one that is required. That goes too, in silence.
  for (let isFirst = true; ; isFirst = false) {
    const data = tree.toJS();
    const cuts = new Map<Node, Node | undefined>();
    for (const error of collectErrors(format.validate, data)) {
      const path = splitPointer(error.instancePath);
      const [shape, value] = shapeAt(format.shape, data, path);
      const key: string | undefined = error.propertyName ?? error.params.additionalProperty;
      const culpritPath = key === undefined ? path : [...path, key];
      const culprit = tree.get(...culpritPath);
      if (!culprit || awaitsVariable(path, value, shape) || cuts.has(culprit)) continue;

      const isTold = isFirst && !problems.isFull(culprit.place);
      if (isTold && !isToldOtherwise(error, value, shape)) {
        const { code, message, hint } = wordError(error, path, value, shape);
        const place = key === undefined ? culprit.spot : (culprit.keyPlace ?? culprit.place);
        problems.error(culprit === tree ? { ...place, end: place.start } : place, code, message, hint);
      }
      const [top = error.params.missingProperty] = culpritPath;
      damaged.add((isTold && meantName(top, format.shape.keys)) || top);
      if (culprit !== tree) cuts.set(culprit, tree.get(...culpritPath.slice(0, -1)));
    }
    if (!cuts.size) return damaged;
    const culprits = new Set(cuts.keys());
    for (const parent of new Set(cuts.values())) parent?.remove(culprits);
  }
}

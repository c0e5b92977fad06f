// Tells the model, which knows a file as `name`, why a guard covers the file, and which line would lift that guard.
import path from "node:path";
import { isInside, relativePath } from "../../util/files.js";
import { joinWords } from "../../util/words.js";
import { isAlwaysHidden, type SandboxSpec, shownPaths } from "../spec.js";
import { compilePatterns, escapePattern, findPatternName } from "./patterns.js";

export const listSome = (names: string[]): string =>
  joinWords(names.length > 3 ? [...names.slice(0, 3), `${names.length - 3} more`] : names, "and");

function describeException(file: string, spec: SandboxSpec, key: "hide" | "protect"): string {
  const tree = shownPaths(spec).find((each) => isInside(file, each));
  const pattern = tree && tree !== file ? `/${relativePath(tree, file)}` : path.basename(file);
  return `add ${JSON.stringify(`!${escapePattern(pattern)}`)} to sandbox.${key} in the agent file.`;
}

export function whyHidden(name: string, file: string, spec: SandboxSpec): string {
  const inTree = findPatternName(file, shownPaths(spec)) ?? path.basename(file);
  const byPolicy = compilePatterns(spec.hiddenByPolicy ?? []);
  if (byPolicy.ignores(inTree) || byPolicy.ignores(`${inTree}/`))
    return `${name} is hidden by a policy. Only its owner can change that.`;
  return isAlwaysHidden(file, spec)
    ? `${name} is hidden, whatever sandbox.hide says: it holds odd's own data, such as variables, journals or an evaluation's cases.`
    : `${name} is hidden. To show it, ${describeException(file, spec, "hide")}`;
}

export const whyRedacted = (name: string, file: string, spec: SandboxSpec): string =>
  `${name} is shown without its credentials, so it cannot be changed. To show all of it, ${describeException(file, spec, "hide")}`;

export const whyProtected = (name: string): string =>
  `${name} is protected by sandbox.protect in the agent file, or by a policy: it can be read, but not created, changed, moved or removed.`;

export const whyAutoRun = (name: string, file: string, spec: SandboxSpec): string =>
  `${name} is protected, since another program would run it or obey it without asking. ` +
  `To allow changes, ${describeException(file, spec, "protect")}`;

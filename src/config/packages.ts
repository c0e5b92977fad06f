// Resolves paths of the form npm:PACKAGE/PATH.
import path from "node:path";
import type { Mistake } from "../expressions/value-type.js";
import type { Files } from "./files.js";

const PACKAGE_PATH = /^npm:((?:@\w[\w.-]*\/)?\w[\w.-]*)(?:\/(.*))?$/;

/** `nearer` are the folders where another package of that name would be found first. */
type PackagePath = { file: string; nearer: string[] } | { problem: Mistake };

/** The node_modules folders in which Node would look, nearest first. */
export function listModuleFolders(folder: string): string[] {
  const own = path.basename(folder) === "node_modules" ? [] : [path.join(folder, "node_modules")];
  return folder === path.dirname(folder) ? own : [...own, ...listModuleFolders(path.dirname(folder))];
}

/** The search starts where the file `from` really is, as in Node, so a package that pnpm has linked finds its dependencies. */
export function resolvePackagePath(written: string, from: string, files: Files): PackagePath {
  const [, name, inner = ""] = PACKAGE_PATH.exec(written) ?? [];
  if (!name || inner.split("/").includes("..")) {
    const hint = 'write npm:PACKAGE/PATH, as in npm:@acme/agents/base.yaml, with no version and no ".."';
    return { problem: { code: "invalid-package-path", message: `"${written}" is not a path in a package`, hint } };
  }
  const candidates = listModuleFolders(path.dirname(files.identify(from))).map((folder) => path.join(folder, name));
  // An uninstalled package may leave an empty folder.
  const found = candidates.find((folder) => files.list(folder).length > 0);
  if (found) return { file: path.resolve(found, `./${inner}`), nearer: candidates.slice(0, candidates.indexOf(found)) };
  const hint = `run \`npm install ${name}\`, or \`npm ci\` if your lock file has it`;
  return { problem: { code: "missing-package", message: `the package ${name} is not installed`, hint } };
}

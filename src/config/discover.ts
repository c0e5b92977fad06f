import path from "node:path";
import { UserError } from "../core/errors.js";
import { unique } from "../core/json.js";
import type { Files, Whereabouts } from "./files.js";

const SKIPPED_FOLDER = /^(\..*|node_modules|fixtures|__recordings__)$/;

/** The YAML files in a folder and below it, but for those that cannot be agents or their tests. */
export function yamlFilesIn(folder: string, files: Files, visited = new Set<string>()): string[] {
  const names = files.list(folder);
  const identity = files.identify(folder);
  if (visited.has(identity) || names.some((name) => name.toLowerCase() === "skill.md")) return [];
  visited.add(identity);
  return names.flatMap((name) => {
    const entry = path.join(folder, name);
    if (files.stat(entry)?.isFolder) return SKIPPED_FOLDER.test(name) ? [] : yamlFilesIn(entry, files, visited);
    // macOS leaves ._NAME beside each file on a foreign disk.
    return /\.ya?ml$/i.test(name) && !name.startsWith("._") ? [entry] : [];
  });
}

/** The files that a command's paths stand for. `wanted` picks among those found in folders. Finding none is an error. */
export function discover(paths: readonly string[], where: Whereabouts, noun: string, wanted = (_file: string) => true): string[] {
  const written = paths.length ? paths : ["agents"];
  const found = written.flatMap((name) => {
    const target = path.resolve(where.cwd, name);
    const stats = where.files.stat(target);
    if (!stats && paths.length) throw new UserError(`There is no file or folder ${name}.`, "Check the path.");
    return stats?.isFolder === false ? [target] : yamlFilesIn(target, where.files).filter(wanted);
  });
  if (found.length) return unique(found);
  throw new UserError(
    `Found no ${noun} in ${written.join(", ")}.`,
    "Name a file or a folder, or write a first agent with `odd init`.",
  );
}

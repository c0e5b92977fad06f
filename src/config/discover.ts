import path from "node:path";
import { UserError } from "../util/errors.js";
import { unique } from "../util/json.js";
import type { Files, LoadContext } from "./files.js";
import { Reader } from "./reader.js";
import { EVAL_FORMAT, TEST_FORMAT } from "./schema/formats.js";
import { readTree } from "./yaml/tree.js";

const SKIPPED_FOLDER = /^(\..*|node_modules|fixtures|__recordings__)$/;

export const isTestFile = (file: string): boolean => /\.test\.ya?ml$/i.test(file);
export const isEvalFile = (file: string): boolean => /\.eval\.ya?ml$/i.test(file);

/** The YAML files in a folder and below it, except those that cannot be agents or their tests. */
export function findYamlFiles(folder: string, files: Files, entersSkills = false, visited = new Set<string>()): string[] {
  const names = files.list(folder);
  const identity = files.identify(folder);
  if (visited.has(identity) || (!entersSkills && names.some((name) => name.toLowerCase() === "skill.md"))) return [];
  visited.add(identity);
  return names.flatMap((name) => {
    const entry = path.join(folder, name);
    if (files.stat(entry)?.isFolder) return SKIPPED_FOLDER.test(name) ? [] : findYamlFiles(entry, files, entersSkills, visited);
    // macOS leaves ._NAME beside each file on a foreign disk.
    return /\.ya?ml$/i.test(name) && !name.startsWith("._") ? [entry] : [];
  });
}

/** The files that a command's paths refer to. `wanted` picks among those found in folders. Finding none is an error. */
export function discover(paths: readonly string[], where: LoadContext, noun: string, wanted = (_file: string) => true): string[] {
  const written = paths.length ? paths : ["agents"];
  const found = written.flatMap((name) => {
    const target = path.resolve(where.cwd, name);
    const stats = where.files.stat(target);
    if (!stats && paths.length) throw new UserError(`There is no file or folder ${name}.`, "Check the path.");
    return stats?.isFolder === false ? [target] : findYamlFiles(target, where.files).filter(wanted);
  });
  if (found.length) return unique(found);
  const fix = "Name a file or a folder, or write a first agent with `odd init`.";
  throw new UserError(`Found no ${noun} in ${written.join(", ")}.`, fix);
}

/** Returns an error if a path from the command line cannot be an agent file. */
export function checkAgentPath(written: string, { cwd, files }: LoadContext): UserError | undefined {
  const stat = (name: string) => files.stat(path.resolve(cwd, name));
  const isFile = (name: string): boolean => stat(name)?.isFolder === false;
  const evalFix = "Name its agent, or run it with `odd eval`. If it is an agent, take `.eval` out of its name.";
  if (isEvalFile(written)) return new UserError(`${written} is an evaluation.`, evalFix);
  if (isFile(written) && !isTestFile(written)) return undefined;
  if (isFile(written)) return new UserError(`${written} is a test file.`, "Name its agent, or run it with `odd test`.");
  const [cause, advice] = stat(written)
    ? [`${written} is a folder.`, "Name one agent file."]
    : [`There is no agent file ${written}.`, "Check the path (it cannot be a pipe), or write a new agent with `odd init`."];
  const guess = [`${written}.yaml`, `agents/${written}`, `agents/${written}.yaml`].find(isFile);
  return new UserError(cause, guess ? `Did you mean ${guess}?` : advice);
}

/**
 * Lists the agent files that a test file or an evaluation runs, whether or not it is valid. `odd diff` covers each, wherever it is.
 * The judges of an evaluation come last. Sub-agents are not among them: they are part of their caller.
 */
export function listNamedAgents(file: string, where: LoadContext): string[] {
  const reader = new Reader(where);
  const source = isTestFile(file) || isEvalFile(file) ? reader.open(file) : undefined;
  const tree = source && readTree(source, (isTestFile(file) ? TEST_FORMAT : EVAL_FORMAT).shape, "`agent:`", reader.problems);
  const owners = tree ? [tree, ...tree.valuesAt("scores")] : [];
  const named = owners.flatMap((owner) => owner.get("agent") ?? []).filter(({ value }) => typeof value === "string");
  return named.map((node) => reader.resolveNodePath(node));
}

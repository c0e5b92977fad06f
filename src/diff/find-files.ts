import path from "node:path";
import { findYamlFiles, isTestFile, listNamedAgents } from "../config/discover.js";
import type { LoadContext } from "../config/files.js";
import { isInside } from "../util/files.js";
import { unique } from "../util/json.js";

/** The files that `odd diff` covers on one side of a change. */
export interface Found {
  /** The files that `odd validate` finds. */
  files: string[];
  /** YAML files beside a SKILL.md or below it. Most are a skill's data, but an agent can be there too. */
  inSkills: string[];
  /** The agents that any of these files name. */
  named: string[];
}

function listYamlFiles(target: string, { files }: LoadContext, entersSkills: boolean): string[] {
  if (files.stat(target)?.isFolder === false) return [target];
  const top = files.identify(target);
  // A folder is listed once, perhaps through a link, but `..` in a file means something else under each of its names.
  return findYamlFiles(target, files, entersSkills).flatMap((file) => {
    const real = path.join(files.identify(path.dirname(file)), path.basename(file));
    return isInside(real, top) ? unique([file, path.join(target, path.relative(top, real))]) : [file];
  });
}

export function findFiles(targets: string[], where: LoadContext): Found {
  const files = targets.flatMap((target) => listYamlFiles(target, where, false));
  const all = unique([...files, ...targets.flatMap((target) => listYamlFiles(target, where, true))]);
  // This set grows while it is iterated, since an agent may name others.
  const named = new Set(all.flatMap((file) => listNamedAgents(file, where)));
  for (const file of named) for (const agent of listNamedAgents(file, where)) named.add(agent);
  return { files, inSkills: all.filter((file) => !files.includes(file)), named: [...named] };
}

export const listAgents = ({ files, inSkills, named }: Found): string[] =>
  [...files, ...inSkills].filter((file) => !isTestFile(file)).concat(named);

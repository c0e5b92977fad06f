// Hashes of files, by which a saved attempt or score is known to be out of date.

import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { type AgentDefinition, hasAccess, hasWritingTools, listAgentTree, listModelAgents } from "../config/agent-config.js";
import type { JobRunner } from "../jobs/job-runner.js";
import { findAgentsMd } from "../runtime/agent/system-prompt.js";
import { Sandboxes } from "../runtime/guards/sandboxes.js";
import { readablePaths } from "../sandbox/spec.js";
import { memoize } from "../util/async.js";
import { orUndefined } from "../util/errors.js";
import { isInside, readFolder, realPaths, tryLstat } from "../util/files.js";
import { hashJson, sha256 } from "../util/hash.js";
import { unique } from "../util/json.js";

/** A larger file is known by its size and time, since reading a data set would take longer than the attempts. */
const MAX_READ_BYTES = 32 * 2 ** 20;
/** The hash for an attempt that can see no file. */
export const NO_FILES = "none";

/** Hashes the names and contents in a folder. Saved keys hold this hash, so its form must not change. */
export function hashFolder(top: string, leftOut: readonly string[] = []): string {
  const hash = createHash("sha256");
  const add = (folder: string, prefix: string): void => {
    for (const entry of readFolder(folder).sort((a, b) => (a.name < b.name ? -1 : 1))) {
      const file = path.join(folder, entry.name);
      if (entry.name === ".git" || entry.name === "node_modules" || leftOut.includes(file)) continue;
      hash.update(`\0${prefix}${entry.name}\0`);
      if (entry.isDirectory()) add(file, `${prefix}${entry.name}/`);
      else if (entry.isSymbolicLink()) hash.update(fs.readlinkSync(file));
      else if (entry.isFile()) hash.update(orUndefined(() => fs.readFileSync(file)) ?? "");
    }
  };
  add(fs.realpathSync.native(top), "");
  return hash.digest("hex");
}

/** Yields the files and links at or below a path, in a fixed order. It leaves out `.git`, which any git command rewrites. */
export function* walkFiles(file: string, isLeftOut: (file: string) => boolean): Generator<[file: string, stats: fs.Stats]> {
  const stats = tryLstat(file);
  if (!stats || isLeftOut(file)) return;
  if (stats.isFile() || stats.isSymbolicLink()) yield [file, stats];
  for (const name of (stats.isDirectory() && orUndefined(() => fs.readdirSync(file).sort())) || [])
    if (name !== ".git") yield* walkFiles(path.join(file, name), isLeftOut);
}

export const seesFiles = (top: AgentDefinition): boolean =>
  listAgentTree(top).some(({ config }) => hasAccess(config, "read") || hasWritingTools(config));

/** Leaves out each path that lies inside another. */
export const listOutermost = (paths: string[]): string[] =>
  unique(paths).filter((each) => !paths.some((other) => other !== each && isInside(each, other)));

function describeFile(file: string): string {
  const stats = fs.lstatSync(file);
  if (stats.isSymbolicLink()) return `link ${fs.readlinkSync(file)}`;
  if (stats.size > MAX_READ_BYTES) return `${stats.size} ${stats.mtimeMs}`;
  return `${stats.mode & 0o100} ${sha256(orUndefined(() => fs.readFileSync(file)) ?? "")}`;
}

/** Hashes what attempts and scores can see. It reads each file once, for all arms and cases. */
export class VisibleFiles {
  readonly #hashesOf = memoize((_agent: JobRunner["prepared"]) => new Map<string, string>());
  readonly #describeFile = memoize(describeFile);

  /** Without `readsFiles`, only the root's AGENTS.md counts. `agentsMd` has the texts that stand in for such files. */
  hash(runner: JobRunner, readsFiles: boolean, agentsMd = new Map<string, string>()): string {
    const known = this.#hashesOf(runner.prepared);
    const key = `${readsFiles} ${runner.root}`;
    if (!known.has(key)) {
      const parts = [...this.#hashTrees(runner, readsFiles, agentsMd.has(".")), ...agentsMd];
      known.set(key, parts.length ? hashJson(parts) : NO_FILES);
    }
    return known.get(key) as string;
  }

  #hashTrees({ prepared, options }: JobRunner, readsFiles: boolean, hasOwnAgentsMd: boolean): string[] {
    const { top } = prepared;
    const sandboxes = new Sandboxes(top, options.settings, prepared, options.runtime);
    const caller = sandboxes.for(top);
    const specs = listAgentTree(top).map((agent) => (agent === top ? caller : sandboxes.for(agent, caller)).spec);
    const readsAgentsMd = !hasOwnAgentsMd && listModelAgents(top).some(({ config }) => config.agents_md);
    const trees = [
      ...(readsFiles ? listOutermost(specs.flatMap((spec) => [...readablePaths(spec), ...spec.scripts])) : []),
      ...(readsAgentsMd ? realPaths([findAgentsMd(sandboxes.root) ?? []].flat()) : []),
    ];
    return trees.map((tree) => {
      const files = [...walkFiles(tree, (file) => caller.workspace.isHidden(file))];
      return hashJson(files.map(([file]) => [file.slice(tree.length), this.#describeFile(file)]));
    });
  }
}

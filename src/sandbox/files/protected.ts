import path from "node:path";
import { once } from "../../util/async.js";
import { orUndefined } from "../../util/errors.js";
import { isInside, isInsideAny, readFolder, resolveLinks, tryStat } from "../../util/files.js";
import { overlapsAny, type SandboxSpec, writablePaths } from "../spec.js";
import { listFoldersAbove } from "./file-system.js";
import { PatternList } from "./patterns.js";
import { PLACEHOLDER_SUFFIX, type Placeholder } from "./placeholders.js";
import { linksOnTheWay } from "./protected-links.js";

/** What `sandbox.protect` covers on the disk right now. */
export interface Protected {
  /** Real paths. A folder stands for all that it holds. */
  paths: string[];
  /** The links through which those are named. */
  links: string[];
  /** The paths that are named without a wildcard, and are therefore protected also while they are missing. */
  literals: Placeholder[];
}

const hasWildcard = (pattern: string): boolean => /[*?[]/.test(pattern.replace(/\\./g, ""));

/** How many folders deep a pattern can match. */
function measureDepth(pattern: string): number {
  return /\/./.test(pattern) && !pattern.includes("**") ? pattern.split("/").filter(Boolean).length : Infinity;
}

function findLinksToFiles(folder: string): string[] {
  return readFolder(folder).flatMap((entry) => {
    const child = path.join(folder, entry.name);
    if (entry.isDirectory()) return findLinksToFiles(child);
    return entry.isSymbolicLink() && tryStat(child)?.isFile() ? [child] : [];
  });
}

/** A file that stands where a path needs a folder could be replaced by one, so it is protected in the path's place. */
function findObstacle(file: string): string | undefined {
  const parent = path.dirname(file);
  const stats = tryStat(parent);
  if (stats || parent === file) return stats?.isDirectory() ? undefined : parent;
  return findObstacle(parent);
}

const matches = (list: PatternList, file: string, isFolder: boolean): boolean =>
  isFolder ? list.matchesFolder(file) : list.matchFile(file) === true;

function listLiterals(list: PatternList): Placeholder[] {
  const names = list.positive.flatMap((pattern) => (hasWildcard(pattern) ? [] : pattern.trimEnd().replace(/\\(.)/g, "$1")));
  const folders = list.trees.filter((tree) => tryStat(tree)?.isDirectory());
  return folders.flatMap((tree) =>
    names.flatMap((name) => {
      const file = path.resolve(tree, `./${name}`);
      // An empty file named .git would make git fail in every folder below it.
      const isFolder = name.endsWith("/") || path.basename(file) === ".git" || tryStat(file)?.isDirectory() === true;
      return matches(list, file, isFolder) ? [{ path: file, blank: isFolder ? undefined : "" }] : [];
    }),
  );
}

/** The outermost matches, in the trees that have a writable part. */
function findMatches(list: PatternList, writable: string[]): string[] {
  const search = (folder: string, depth: number): string[] =>
    readFolder(folder).flatMap((entry) => {
      const child = path.join(folder, entry.name);
      if (child.endsWith(PLACEHOLDER_SUFFIX) && entry.isDirectory()) return [];
      if (list.mayMatch(child) && matches(list, child, tryStat(child)?.isDirectory() === true)) return [child];
      // `.git` is left out, since `*.lock` would keep git from writing its own locks.
      return entry.isDirectory() && depth > 1 && entry.name !== ".git" ? search(child, depth - 1) : [];
    });
  const maxDepth = Math.max(0, ...list.positive.map(measureDepth));
  return list.trees
    .filter((tree) => maxDepth > 0 && overlapsAny(tree, writable))
    .flatMap((tree) => (tryStat(tree)?.isFile() && list.matchFile(tree) ? [tree] : search(tree, maxDepth)));
}

/** The files that `sandbox.protect` names, for the file tools and for both kinds of isolation. */
export class ProtectedFiles {
  readonly #lists: PatternList[];
  readonly #firstScan = once(() => this.scan());

  constructor(private readonly spec: SandboxSpec) {
    this.#lists = spec.protect.map(({ patterns, trees }) => new PatternList(patterns, trees));
  }

  /** Judges a file, which need not exist, by the path that was written and by where that leads. */
  has(plain: string, real: string): boolean {
    const isNamed = this.#lists.some((list) => list.matchFile(plain) || list.matchFile(real));
    return isNamed || isInsideAny(real, this.#firstScan().paths);
  }

  scan(): Protected {
    const found = this.#lists.flatMap((list) => findMatches(list, writablePaths(this.spec)));
    const literals = this.#lists
      .flatMap(listLiterals)
      .filter((literal, _, all) => !all.some(({ path: other }) => other !== literal.path && isInside(literal.path, other)))
      .filter((literal) => !isInsideAny(path.dirname(literal.path), found));
    const named = [...found, ...found.flatMap(findLinksToFiles), ...literals.map(({ path: file }) => findObstacle(file) ?? file)];
    const paths = new Set(named.flatMap((file) => orUndefined(() => resolveLinks(file)) ?? []));
    const isCovered = (file: string): boolean =>
      listFoldersAbove([file], [path.parse(file).root]).some((folder) => paths.has(folder));
    const links = linksOnTheWay(named).filter((link) => !isCovered(link));
    return { paths: [...paths].filter((file) => !isCovered(file)), links, literals };
  }
}

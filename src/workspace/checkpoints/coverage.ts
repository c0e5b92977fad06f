// A checkpoint covers all files in the root, except hidden and ignored ones and those in `.git`.

import type fs from "node:fs";
import path from "node:path";
import ignore, { type Ignore } from "ignore";
import type { Activity } from "../../sandbox/files/activity.js";
import { HideRules } from "../../sandbox/files/hide-rules.js";
import { PLACEHOLDER_SUFFIX } from "../../sandbox/files/placeholders.js";
import { bareSpec, type SandboxSpec } from "../../sandbox/spec.js";
import { findRepositoryRoot, relativePath, tryLstat } from "../../util/files.js";
import { MAX_SETTINGS_FILE_BYTES } from "../../util/size-limits.js";
import { readContent } from "./file-content.js";
import { listParents } from "./file-state.js";
import type { TrackedFiles } from "./tracked-files.js";

/** The part of the sandbox's spec that a checkpoint needs. */
export type Scope = Pick<SandboxSpec, "hide" | "alwaysHidden" | "write">;

/** The `.gitignore` of a folder, which is named from the root. The rules of the folders above a repository do not apply in it. */
export interface IgnoreFile {
  folder: string;
  text: string;
  isRepository: boolean;
}

/** The ignore rules in force in a folder, innermost first, and the repository that the folder lies in. */
interface IgnoreStack {
  lists: { folder: string; patterns: Ignore }[];
  repository?: string;
}

function isIgnored({ lists }: IgnoreStack, file: string, isFolder: boolean): boolean {
  for (const { folder, patterns } of lists) {
    const { ignored, unignored } = patterns.test(relativePath(folder, file) + (isFolder ? "/" : ""));
    if (ignored || unignored) return ignored;
  }
  return false;
}

/** Each folder keeps the rules that it had at first: otherwise an edit to `.gitignore` would make old files look new. */
export class Coverage {
  readonly ignoreFiles = new Map<string, IgnoreFile>();
  readonly #stacks = new Map<string, IgnoreStack>();
  readonly #hideRules: HideRules;
  /** A hidden file stays out although a command replaces it, which makes it look like a file of the run's own. */
  readonly #hidden: Set<string>;

  constructor(
    private readonly root: string,
    scope: Scope,
    readonly tracked: TrackedFiles,
    activity?: Activity,
  ) {
    this.#hidden = new Set(scope.alwaysHidden);
    this.#hideRules = new HideRules({ ...bareSpec(root, "none"), ...scope }, (file) => tracked.has(file), activity);
  }

  /** Picks the covered entries of a folder. A `.gitignore` that the agent may have made is not read: `mayReadRules` is false. */
  filter(folder: string, entries: fs.Dirent[], mayReadRules: boolean): fs.Dirent[] {
    const isNew = !this.#stacks.has(folder);
    const stack = this.#getStack(folder, mayReadRules);
    const prefix = path.join(folder, path.sep);
    return entries.filter((entry) => {
      const { name } = entry;
      if (name === ".git" || name.endsWith(PLACEHOLDER_SUFFIX)) return false;
      const file = prefix + name;
      const isFolder = entry.isDirectory();
      // git does not ignore what it tracks.
      if (isIgnored(stack, file, isFolder) && !(stack.repository && this.tracked.has(file, stack.repository))) return false;
      if (isFolder) return !this.#hideRules.hidesFolder(file);
      const rules = this.#hideRules;
      const mayHide = rules.mayHide(folder, name, isNew && entry.isFile());
      if (mayHide && (rules.hidesFile(file) || rules.showWithoutCredentials(file) !== undefined)) this.#hidden.add(file);
      return !this.#hidden.has(file);
    });
  }

  #getStack(folder: string, mayReadRules: boolean): IgnoreStack {
    const above = this.#stacks.get(path.dirname(folder));
    const stack = this.#stacks.get(folder) ?? this.#enter(above ?? this.#getOuterStack(mayReadRules), folder, mayReadRules);
    this.#stacks.set(folder, stack);
    return stack;
  }

  #enter(above: IgnoreStack, folder: string, mayReadRules: boolean): IgnoreStack {
    const name = relativePath(this.root, folder);
    const found = mayReadRules ? readIgnoreFile(folder, name) : this.ignoreFiles.get(name);
    if (!found?.text && !found?.isRepository) return above;
    this.ignoreFiles.set(name, found);
    const own = found.text ? [{ folder, patterns: ignore({ ignorecase: false, allowRelativePaths: true }).add(found.text) }] : [];
    return found.isRepository ? { lists: own, repository: folder } : { ...above, lists: [...own, ...above.lists] };
  }

  /** Returns the rules from the top of the repository down to the root's parent. */
  #getOuterStack(mayReadRules: boolean): IgnoreStack {
    const top = findRepositoryRoot(this.root) ?? this.root;
    const folders = top === this.root ? [] : ["", ...listParents(relativePath(top, this.root))];
    let outer: IgnoreStack = { lists: [] };
    for (const folder of folders) outer = this.#enter(outer, path.join(top, folder), mayReadRules);
    // A root that its repository ignores as a whole, such as a scratch folder, stands by itself.
    return isIgnored(outer, this.root, true) ? { lists: [] } : outer;
  }
}

function readIgnoreFile(folder: string, name: string): IgnoreFile {
  const file = path.join(folder, ".gitignore");
  const bytes = tryLstat(file)?.isFile() ? readContent(file, MAX_SETTINGS_FILE_BYTES) : undefined;
  return { folder: name, text: bytes?.toString() ?? "", isRepository: tryLstat(path.join(folder, ".git")) !== undefined };
}

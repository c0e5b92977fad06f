import path from "node:path";
import type { Ignore } from "ignore";
import { isInside, isInsideAny, tryStat } from "../../util/files.js";
import { isAlwaysHidden, listExceptions, type SandboxSpec, shownPaths } from "../spec.js";
import type { Activity } from "./activity.js";
import { compilePatterns, findPatternName, PatternList } from "./patterns.js";
import {
  isDependency,
  isRegistrySettings,
  isSecretFile,
  isWellKnownSecret,
  mayBeSecret,
  readWithoutCredentials,
} from "./secret-files.js";

const ENV_FILE = /^\.env(\..*)?$/i;
/** To open this many files is quicker than to start git. Beyond them, a scan opens only the files that git does not track. */
const FEW_FILES = 150;

/** Decides which files are hidden: by the patterns of `sandbox.hide`, or as well-known secret files. */
export class HideRules {
  /** The folders in which hidden files are looked for. */
  readonly trees: string[];
  /** The real paths of git's config files. With includes and links they can have any name, so the scan adds them. */
  readonly gitConfigs = new Set<string>();
  readonly #lists: PatternList[];
  /** The `!` patterns of each list. Unlike in the list itself, one that names a folder covers the secret files in it. */
  readonly #shown: Ignore[];
  /** The files that a later scan has found harmless, with the time of their last change. */
  readonly #harmless = new Map<string, number>();
  #opened = 0;

  constructor(
    private readonly spec: SandboxSpec,
    private readonly isTracked: (file: string) => boolean,
    private readonly activity?: Activity,
  ) {
    this.trees = shownPaths(spec);
    this.#lists = spec.hide.map((patterns) => new PatternList(patterns, this.trees));
    this.#shown = spec.hide.map((patterns) => compilePatterns(listExceptions(patterns)));
  }

  /** A quick test for a scan, which spares most files the slower `hidesFile`. `isNewFile` marks a regular file in a new folder. */
  mayHide(folder: string, name: string, isNewFile = false): boolean {
    const file = folder + path.sep + name;
    if (ENV_FILE.test(name) || this.#lists.some((list) => list.mayMatch(file))) return true;
    if (!mayBeSecret(folder, name) || isDependency(file, this.spec.root)) return false;
    if (this.#opened++ >= FEW_FILES && this.isTracked(file)) return false;
    if (isRegistrySettings(name)) return true;
    // Most folders never change, so their files are not worth a `stat` and an entry in the map.
    if (isNewFile) return isSecretFile(file, name);
    const stats = tryStat(file);
    if (!stats?.isFile() || this.#harmless.get(file) === stats.ctimeMs) return false;
    if (isSecretFile(file, name)) return true;
    this.#harmless.set(file, stats.ctimeMs);
    return false;
  }

  hidesFile(file: string): boolean {
    if (isAlwaysHidden(file, this.spec)) return true;
    if (!isInsideAny(file, this.trees)) return false;
    const matches = this.#lists.map((list) => list.matchFile(file));
    if (matches.includes(true)) return true;
    if (!matches.includes(undefined)) return false;
    const name = path.basename(file).toLowerCase();
    if (ENV_FILE.test(name)) return name === ".env" || (name !== ".env.example" && !this.isTracked(file));
    return !isDependency(file, this.spec.root) && isWellKnownSecret(file) && this.#isUsersSecret(file);
  }

  hidesFolder(folder: string): boolean {
    return isAlwaysHidden(folder, this.spec) || this.#lists.some((list) => list.mayMatch(folder) && list.matchesFolder(folder));
  }

  /** What an agent sees of an `.npmrc` or a similar file whose credentials are hidden. It is undefined for all other files. */
  showWithoutCredentials(file: string): string | undefined {
    const text = readWithoutCredentials(file, this.gitConfigs.has(file));
    if (text === undefined) return undefined;
    if (isRegistrySettings(file)) return !isDependency(file, this.spec.root) && this.#isUsersSecret(file) ? text : undefined;
    // Commands also see the repository of a linked worktree, which lies outside the declared paths.
    const isSecret = isInsideAny(file, this.trees) ? this.#isUsersSecret(file) : !this.isShown(`${this.spec.root}/.git/config`);
    return isSecret ? text : undefined;
  }

  /** Whether every list has a `!` pattern for the file. */
  isShown(file: string): boolean {
    const name = findPatternName(file, this.trees) ?? path.basename(file);
    return this.#shown.every((shown) => shown.ignores(name));
  }

  /** A file that `read` or `write` names, and that lies in no other declared path, is meant to be seen. */
  #isUsersSecret(file: string): boolean {
    const isInFolder = this.trees.some((tree) => tree !== file && isInside(file, tree));
    return isInFolder && !this.isShown(file) && !this.activity?.hasCreated(file) && !this.isTracked(file);
  }
}

// Guards the files that other programs run without being asked: git's hooks, the settings of editors, and odd's other agents.
// Those that exist are mounted read-only. A mount cannot cover a missing one, so one that a command makes is set aside.

import path from "node:path";
import type { Ignore } from "ignore";
import { orUndefined } from "../../util/errors.js";
import {
  isInside,
  isInsideAny,
  readFolder,
  realPath,
  realPaths,
  relativePath,
  resolveLinks,
  tryLstat,
  tryStat,
} from "../../util/files.js";
import { unique } from "../../util/json.js";
import { HOOK_NAMES, type Repository } from "../git/repository.js";
import type { SandboxSpec } from "../spec.js";
import { fileIdentity } from "./file-system.js";
import { compilePatterns, findPatternName } from "./patterns.js";
import { isBlankPlaceholder } from "./placeholders.js";
import { linksOnTheWay, setAside } from "./protected-links.js";
import { whyAutoRun } from "./refusals.js";
import { isDependency } from "./secret-files.js";

/** The folders of editors and agent tools, and the entries in each that can start a program. */
const TOOL_FOLDERS = new Map([
  [".vscode", /^(tasks|settings|mcp)\.json$/],
  [".claude", /^(settings.*\.json|hooks)$/],
  [".cursor", /^((mcp|hooks|environment|cli)\.json|hooks)$/],
  [".codex", /^(config\.toml|hooks\.json)$/],
  [".gemini", /^settings\.json$/],
  [".qwen", /^settings\.json$/],
  [".zed", /^(settings|tasks)\.json$/],
  [".helix", /^languages\.toml$/],
  [".idea", /^(watchertasks|startup)\.xml$/],
  [".devcontainer", /^devcontainer\.json$/],
  [".github", /^hooks$/],
  [".opencode", /^(plugins?|tools?|opencode\.jsonc?)$/],
  [".windsurf", /^hooks\.json$/],
  [".kiro", /^(settings|hooks)$/],
  [".roo", /^mcp\.json$/],
  [".amazonq", /^mcp\.json$/],
  [".continue", /^mcpservers$/],
]);
const TOOL_FILE =
  /^(\.mcp\.json|opencode\.jsonc?|\.devcontainer\.json|\.aider\.conf\.yml|\.nvim\.lua|\.exrc|\.dir-locals\.el)$|\.code-workspace$/i;
const GIT_HOOKS = /(^|\/)\.git\/(modules\/.*\/)?hooks(\/|$)/i;

/** Whether a path from the root is, or lies in, the settings of an editor or an agent tool. */
function isToolSetting(name: string): boolean {
  const parts = name.toLowerCase().split("/");
  return parts.some((part, index) => TOOL_FILE.test(part) || TOOL_FOLDERS.get(part)?.test(parts[index + 1] ?? ""));
}

/** Whether a path of `sandbox.write` lifts the guard in it. One that is just a folder of code, or holds the root, does not. */
export function mayBeMeantForAutoRun(written: string, root: string, agentFolders: string[]): boolean {
  if (isInside(root, written)) return false;
  const name = relativePath(root, written);
  const isOdds = agentFolders.some((folder) => !isInside(root, folder) && isInside(written, folder));
  const isTools = isToolSetting(name) || TOOL_FOLDERS.has(path.basename(name));
  return isOdds || isTools || /(^|\/)\.(git|husky)(\/|$)|hooks|\.ya?ml$/i.test(name);
}

/** The other files of odd in the folders of a run's agents. The runtime supplies them, since it knows their formats. */
export interface OddFiles {
  folders: string[];
  /** Lists these files as they are now, with the paths that they named at first. The latter may be missing. */
  list(): string[];
  /** Whether a file with this text would be one of them. */
  wouldInclude(file: string, text: string): boolean;
}

/** Identifies an entry by its folder, so that it stays known when the user saves it anew or a command moves a folder above it. */
function identifyEntry(file: string): string {
  return `${fileIdentity(tryStat(path.dirname(file)))}/${path.basename(file)}/${tryLstat(file)?.isSymbolicLink() ? realPath(file) : ""}`;
}

export class AutoRunFiles {
  readonly #exceptions: { patterns: Ignore; paths: string[] }[];
  /** The tool folders and tool files that the scan has met. */
  readonly #toolPaths = new Set<string>();
  /** The top folders of the repositories around and inside the root. */
  readonly #tops = new Set<string>();
  /** The top folders that were there at the start. A repository that a command makes is its own to configure. */
  #firstTops?: Set<string>;
  #known = new Set<string>();

  constructor(
    private readonly spec: SandboxSpec,
    private readonly repository: Repository,
    private readonly writable: () => string[],
    private readonly oddFiles?: OddFiles,
  ) {
    this.#exceptions = spec.exceptions.map(({ patterns, paths }) => ({ patterns: compilePatterns(patterns), paths }));
    for (let folder = spec.root; folder !== path.dirname(folder); folder = path.dirname(folder))
      if (tryLstat(path.join(folder, ".git"))) this.#tops.add(folder);
  }

  /** Takes note of an entry that the scan for hidden files has met, which spares a second scan. */
  visit(folder: string, name: string): void {
    if (name !== ".git" && !(name[0] === "." && TOOL_FOLDERS.has(name.toLowerCase())) && !TOOL_FILE.test(name)) return;
    const file = path.join(folder, name);
    if (!isInside(file, this.spec.root) || isDependency(file, this.spec.root)) return;
    if (name === ".git") this.#tops.add(folder);
    else this.#toolPaths.add(file);
  }

  /** Whether a file tool must not write a file, which need not exist. `plain` is its path before links are resolved. */
  has(plain: string, real: string, text?: string): boolean {
    const { root } = this.spec;
    if (this.#isExcepted(real) || (this.#isExcepted(plain) && resolveLinks(plain) === real)) return false;
    const isNamed = (file: string): boolean =>
      GIT_HOOKS.test(relativePath(root, file)) ||
      (isInside(file, root) && !isDependency(file, root) && isToolSetting(relativePath(root, file)));
    if (isNamed(plain) || isNamed(real) || (text !== undefined && this.oddFiles?.wouldInclude(real, text))) return true;
    const guarded = [...this.#listHooks(), ...this.#listOthers()].filter((file) => !this.#isExcepted(file));
    return guarded.some((file) => isInside(real, orUndefined(() => resolveLinks(file)) ?? file));
  }

  /** Treats every guarded file that exists now as the user's. Returns their real paths, and the links that lead to them. */
  accept(): { paths: string[]; links: string[] } {
    // What has gone is forgotten: a command could move it out of the scan's sight, change it after a restart, and bring it back.
    const hookFolders = realPaths(this.#listHooks()).map(identifyEntry);
    this.#known = new Set(hookFolders.filter((entry) => !this.#firstTops || this.#known.has(entry)));
    const files = this.#listExisting();
    const [paths, links] = [realPaths(files), linksOnTheWay(files)];
    for (const file of [...paths, ...links]) this.#known.add(identifyEntry(file));
    return { paths: paths.filter((file) => isInsideAny(file, this.writable())), links };
  }

  /** Renames what has appeared since `accept`, if `isSuspect` agrees. Returns what to tell the model and the user. */
  setAsideNew(isSuspect: (file: string) => boolean = () => true): string[] {
    const { root } = this.spec;
    const isNew = (file: string): boolean => isInsideAny(file, this.writable()) && !this.#known.has(identifyEntry(file));
    return this.#listExisting().flatMap((file) => {
      // A new link may lead to a file of the user's, so the link goes and not that file.
      const entry = [...linksOnTheWay([file]), ...realPaths([file])].find(isNew);
      if (!entry || !isSuspect(entry)) return [];
      const kept = setAside(entry);
      const outcome = kept ? `was set aside as ${relativePath(root, kept)}` : "could not be set aside, so review it";
      return `The new ${relativePath(root, entry)} ${outcome}. ${whyAutoRun("It", file, this.spec)}`;
    });
  }

  #listExisting(): string[] {
    if (!this.#exceptions.length || !this.writable().length) return [];
    const hooks = this.#listHooks().flatMap((folder) => this.#splitHookFolder(folder));
    const files = unique([...hooks, ...this.#listOthers()]);
    return files.filter((file) => tryLstat(file) && !this.#isExcepted(file) && !isBlankPlaceholder(file));
  }

  #listHooks(): string[] {
    const hooks = [...this.#tops].flatMap((top) => this.repository.at(top).listHooks());
    return hooks.filter((folder) => !isInside(this.spec.root, folder));
  }

  /** A folder is guarded as a whole, unless it has an exception in it or is new, as after `git init`, which adds only samples. */
  #splitHookFolder(folder: string): string[] {
    const real = realPath(folder);
    if (!real || !tryStat(real)?.isDirectory()) return [folder];
    const isKnown = this.#known.has(identifyEntry(real));
    if (isKnown && this.spec.exceptions.some(({ patterns, paths }) => !patterns.length && !paths.length)) return [folder];
    const hooks = HOOK_NAMES.flatMap((name) => [`${folder}/${name}`, `${folder}/_/${name}`]);
    if (!isKnown) return hooks;
    const entries = [...readFolder(real).map(({ name }) => path.join(folder, name)), ...hooks];
    return entries.some((file) => this.#isExcepted(file)) ? entries : [folder];
  }

  #listOthers(): string[] {
    this.#firstTops ??= new Set(this.#tops);
    const settings = [...this.#toolPaths].flatMap((file) => {
      const entries = TOOL_FOLDERS.get(path.basename(file).toLowerCase());
      if (!entries) return [file];
      return readFolder(file).flatMap(({ name }) => (entries.test(name.toLowerCase()) ? [path.join(file, name)] : []));
    });
    // The config of a repository says where its hooks are. That of the root's own repository is always protected.
    const configs = [...this.#firstTops].flatMap((top) => (top === this.spec.root ? [] : this.repository.at(top).controls()));
    return [...settings, ...configs.map((control) => control.path), ...(this.oddFiles?.list() ?? [])];
  }

  /** A sub-agent has an exception only if its callers have it too. */
  #isExcepted(file: string): boolean {
    const { root } = this.spec;
    const name = (findPatternName(file, [root]) ?? path.basename(file)) + (tryStat(file)?.isDirectory() ? "/" : "");
    const isMeant = (written: string): boolean =>
      written === file || mayBeMeantForAutoRun(written, root, this.oddFiles?.folders ?? []);
    return this.#exceptions.every(
      ({ patterns, paths }) => patterns.ignores(name) || paths.some((folder) => isInside(file, folder) && isMeant(folder)),
    );
  }
}

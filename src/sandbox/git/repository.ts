import fs from "node:fs";
import path from "node:path";
import { once } from "../../util/async.js";
import type { Environment } from "../../util/environment.js";
import { findRepositoryRoot, isInside, readFolder, realPath, tryStat } from "../../util/files.js";
import { unique } from "../../util/json.js";
import { readSettingsFile } from "../files/file-system.js";
import type { Placeholder } from "../files/placeholders.js";
import { linksOnTheWay } from "../files/protected-links.js";
import { findProgram, trustedPath } from "../programs.js";
import { runGit } from "./run-git.js";

export interface GitSetting {
  key: string;
  value: string;
  /** The config file that has the setting. */
  file?: string;
}

/** The hooks that git runs in a work tree. */
export const HOOK_NAMES = [
  ...["applypatch", "commit", "merge-commit", "rebase", "push", "receive", "auto-gc"].map((on) => `pre-${on}`),
  ...["applypatch", "commit", "checkout", "merge", "receive", "update", "rewrite", "index-change"].map((on) => `post-${on}`),
  ...["applypatch-msg", "prepare-commit-msg", "commit-msg", "update", "reference-transaction", "push-to-checkout"],
  ...["proc-receive", "sendemail-validate", "fsmonitor-watchman"],
];
/** Without one of these words in a config file, git need not be started to learn where hooks and further config are. */
const MAY_NAME_FILES = /hookspath|\[include|worktreeconfig/i;
/** Most config files have none of these, and git need not be started to read them. */
const MAY_HOLD_CREDENTIALS = /https?:\/\/\S{1,4096}@|extraheader|password|\[include/i;

export const readLine = (file: string): string | undefined => readSettingsFile(file)?.trim();
const followed = (file: string): string => realPath(file) ?? file;
const subfolders = (folder: string): string[] =>
  readFolder(folder).flatMap((entry) => (entry.isDirectory() ? [path.join(folder, entry.name)] : []));

/** A file that names another folder, as `.git` and `commondir` do. */
export function readPointer(file: string): string | undefined {
  const target = readLine(file)?.replace(/^gitdir: /, "");
  return target ? realPath(path.resolve(path.dirname(file), target)) : undefined;
}

function listSubmodules(folder: string): string[] {
  return subfolders(folder).flatMap((inner) =>
    fs.existsSync(path.join(inner, "HEAD")) ? [inner, ...listSubmodules(path.join(inner, "modules"))] : listSubmodules(inner),
  );
}

/** What odd needs to know of the repository in a root. */
export class Repository {
  readonly #tracked = new Map<string, Set<string>>();
  /** What has been derived from the config. */
  #config: { settings?: GitSetting[]; controls?: Placeholder[]; hookFolders?: string[] } = {};
  readonly #others = new Map<string, { version?: number; repository: Repository }>();
  #nearest: { folder?: string; tracked?: Set<string> } = {};
  #index?: { version: string; files: Set<string> };

  constructor(
    private readonly root: string,
    readonly env: Environment,
    readonly untrusted: readonly string[],
  ) {}

  /** The folders that hold the repository. Those of a worktree or a submodule lie outside the root. */
  readonly folders = once((): { own: string; common: string } | undefined => {
    const dotGit = path.join(this.root, ".git");
    const stats = fs.lstatSync(dotGit, { throwIfNoEntry: false });
    if (stats?.isDirectory()) return { own: dotGit, common: dotGit };
    const own = stats?.isFile() ? readPointer(dotGit) : undefined;
    if (!own) return undefined;
    // Anyone can write a .git file. It counts only if the folder that it names points back.
    if (readPointer(path.join(own, "gitdir")) === dotGit) {
      const common = readPointer(path.join(own, "commondir"));
      return common && path.dirname(path.dirname(own)) === common ? { own, common } : undefined;
    }
    const worktree = /^\s*worktree = (.+)$/m.exec(readLine(path.join(own, "config")) ?? "")?.[1];
    return worktree && realPath(path.resolve(own, worktree)) === this.root ? { own, common: own } : undefined;
  });

  /** The config that the user's git has in the root. Of two settings with one key, the later one wins. */
  settings(): GitSetting[] {
    if (!this.folders() && !this.#listGlobalConfigs().length) return [];
    this.#config.settings ??= this.#listConfig(this.root, []);
    return this.#config.settings;
  }

  /** The user's global config files, with those that they include here. The repository's own config has no say in this. */
  readonly listUserConfigs = once((): (string | undefined)[] =>
    this.#listGlobalConfigs().flatMap((file) =>
      this.#listConfig(this.root, ["--file", file, "--includes"]).map((each) => each.file),
    ),
  );

  /** The settings that may hold credentials, of the repositories that `paths` lie in and of their submodules. */
  listSensitiveSettings(paths: readonly string[]): GitSetting[] {
    const tops = unique(paths.flatMap((file) => findRepositoryRoot(file) ?? []));
    return tops
      .flatMap((top) => this.at(top).listConfigFiles())
      .filter((file) => MAY_HOLD_CREDENTIALS.test(readLine(file) ?? ""))
      .flatMap((file) => this.#listConfig(this.root, ["--file", file, "--includes"]));
  }

  /** The keys in one config file. git starts outside any repository, so that another, broken config cannot stop it. */
  listConfigKeys(file: string): string[] {
    return this.#listConfig("/", ["--file", file]).map(({ key }) => key);
  }

  /** The config files of the repository, and of its submodules and worktrees. They need not exist. */
  listConfigFiles(): string[] {
    const folders = Object.values(this.#members()).flat();
    return folders.flatMap((folder) => [path.join(folder, "config"), path.join(folder, "config.worktree")]);
  }

  /** The files that the config includes, whatever the condition. They need not exist. */
  listIncludes(): string[] {
    const includes = this.#settingsThatNameFiles().filter(({ key, value }) => value && /^include(if\..*)?\.path$/.test(key));
    return includes.map(({ file = "", value }) => this.#expand(value, path.dirname(file)));
  }

  /** The attributes that the user's git gives these files. A value is `set`, `unset` or a text. */
  readAttributes(names: string[]): Map<string, Record<string, string>> {
    const found = new Map<string, Record<string, string>>();
    const listed = this.#git(this.root, ["check-attr", "--all", "-z", "--stdin"], names.map((name) => `${name}\0`).join(""));
    for (const [, name = "", key = "", value = ""] of listed.matchAll(/([^\0]*)\0([^\0]*)\0([^\0]*)\0/g))
      found.set(name, { ...found.get(name), [key]: value });
    return found;
  }

  /** Another repository around or inside the root, as its config is now. */
  at(top: string): Repository {
    if (top === this.root && this.folders()) return this;
    const version = tryStat(path.join(top, ".git/config"))?.ctimeMs;
    let other = this.#others.get(top);
    if (!other || other.version !== version) other = { version, repository: new Repository(top, this.env, this.untrusted) };
    this.#others.set(top, other);
    return other.repository;
  }

  /** The hook folders, which need not exist, and the links in them to scripts elsewhere. */
  listHooks(): string[] {
    const { repositories } = this.#members();
    if (!repositories.length) return [];
    this.#config.hookFolders ??= [...repositories.map((folder) => path.join(folder, "hooks")), ...this.#hooksPaths()];
    return this.#config.hookFolders.flatMap((folder) => {
      const links = readFolder(folder).filter((entry) => entry.isSymbolicLink() && HOOK_NAMES.includes(entry.name));
      return [folder, ...links.map(({ name }) => path.join(folder, name))];
    });
  }

  /** The config and pointer files through which a command could make the user's git run code later. */
  controls(): Placeholder[] {
    this.#config.controls ??= this.#findControls();
    return this.#config.controls;
  }

  /** The user may have changed the config, which says where hooks and further config are. */
  rereadConfig(): void {
    this.#config = {};
  }

  /** The links on the way to git's config. */
  links(): string[] {
    const controls = this.controls().map((control) => control.path);
    return linksOnTheWay([path.join(this.root, ".git"), ...this.listIncludes(), ...controls]);
  }

  /** The files that git tracks below a folder, as they were when first asked for. */
  trackedIn(folder: string): Set<string> {
    const tracked = this.#tracked.get(folder) ?? (folder === this.root ? this.trackedNow() : this.#listFiles(folder));
    this.#tracked.set(folder, tracked);
    return tracked;
  }

  /** Whether the nearest repository tracked the file when it was first asked. That may be one inside or around the root. */
  tracks(file: string): boolean {
    // A scan asks for the files of one folder in a row.
    const folder = path.dirname(file);
    if (this.#nearest.folder !== folder) {
      const top = findRepositoryRoot(folder);
      const isInRoot = top && isInside(this.root, top) && isInside(file, this.root);
      this.#nearest = { folder, tracked: top ? this.trackedIn(isInRoot ? this.root : top) : undefined };
    }
    return this.#nearest.tracked?.has(file) ?? false;
  }

  /** The files that git tracks in the root. It is the same set for as long as the index stays as it is. */
  trackedNow(): Set<string> {
    const own = this.folders()?.own;
    const index = own ? tryStat(path.join(own, "index")) : undefined;
    const version = `${index?.ino}:${index?.mtimeMs}:${index?.size}`;
    if (this.#index?.version !== version) this.#index = { version, files: this.#listFiles(this.root) };
    // The first listing decides which .env.* files are shown, so that a command cannot show one by adding it.
    if (!this.#tracked.has(this.root)) this.#tracked.set(this.root, this.#index.files);
    return this.#index.files;
  }

  #listFiles(folder: string): Set<string> {
    const names = this.#git(folder, ["ls-files", "-z", "--recurse-submodules"]).split("\0");
    // `path.join` would take longer than git does.
    const prefix = path.join(folder, path.sep);
    return new Set(names.slice(0, -1).map((name) => prefix + (path.sep === "/" ? name : path.normalize(name))));
  }

  /** The submodules and worktrees as they were at first. Those that commands add are their own. */
  readonly #members = once((): { repositories: string[]; worktrees: string[] } => {
    const common = this.folders()?.common;
    if (!common) return { repositories: [], worktrees: [] };
    const submodules = listSubmodules(path.join(common, "modules"));
    return { repositories: [common, ...submodules], worktrees: subfolders(path.join(common, "worktrees")) };
  });

  #findControls(): Placeholder[] {
    const file = (folder: string, name: string, blank = ""): Placeholder => ({ path: path.join(folder, name), blank });
    const pointer = tryStat(path.join(this.root, ".git"))?.isFile() ? [file(this.root, ".git")] : [];
    if (!this.folders()) return pointer;
    const { repositories, worktrees } = this.#members();
    const perWorktree = this.#settingsThatNameFiles().some(({ key }) => key === "extensions.worktreeconfig");
    return [
      ...pointer,
      ...repositories.flatMap((folder) => [file(folder, "config"), file(folder, "commondir", ".")]),
      ...worktrees.flatMap((folder) => [file(folder, "commondir", "../.."), file(folder, "gitdir")]),
      ...(perWorktree ? [...repositories, ...worktrees].map((folder) => file(folder, "config.worktree")) : []),
      ...this.listIncludes().map((included) => ({ path: followed(included), blank: "" })),
    ];
  }

  #listGlobalConfigs(): string[] {
    const { HOME = "", GIT_CONFIG_GLOBAL, XDG_CONFIG_HOME } = this.env;
    const files = [GIT_CONFIG_GLOBAL ?? "", `${HOME}/.gitconfig`, `${XDG_CONFIG_HOME || `${HOME}/.config`}/git/config`];
    return files.filter((file) => fs.existsSync(file));
  }

  #settingsThatNameFiles(): GitSetting[] {
    const common = this.folders()?.common;
    const files = common ? [path.join(common, "config"), "/etc/gitconfig", ...this.#listGlobalConfigs()] : [];
    return files.some((file) => MAY_NAME_FILES.test(readLine(file) ?? "")) ? this.settings() : [];
  }

  #listConfig(folder: string, args: string[]): GitSetting[] {
    const listed = this.#git(folder, ["config", ...args, "--list", "--show-origin", "-z"]);
    const settings = [...listed.matchAll(/file:([^\0]*)\0([^\n\0]*)(?:\n([^\0]*))?\0/g)];
    return settings.map(([, file = "", key = "", value = "true"]) => ({ file: path.resolve(folder, file), key, value }));
  }

  #expand(value: string, folder: string): string {
    return path.resolve(folder, value.replace(/^~(?=\/)/, this.env.HOME ?? "~"));
  }

  #hooksPaths(): string[] {
    const setting = this.#settingsThatNameFiles().findLast(({ key }) => key === "core.hookspath");
    const folder = setting?.value && this.#expand(setting.value, this.root);
    if (!folder || followed(folder) === this.root) return [];
    // Husky's hooks in .husky/_ only call the scripts in the folder above.
    return [path.basename(folder) === "_" ? path.dirname(folder) : folder];
  }

  /** The repository may be one that a command made, so nothing that its config names may run. */
  #git(folder: string, args: string[], input?: string): string {
    const git = findProgram("git", this.env, this.untrusted);
    if (!git) return "";
    const PATH = trustedPath(this.env, this.untrusted);
    const { HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL } = this.env;
    const env = { PATH, HOME, XDG_CONFIG_HOME, GIT_CONFIG_GLOBAL, GIT_NO_LAZY_FETCH: "1", GIT_ALLOW_PROTOCOL: "" };
    // In a container the checkout is often another user's, and git would tell nothing of it.
    return String(runGit(git, ["-c", "safe.directory=*", ...args], { cwd: folder, env, input, timeout: 30_000 }).output);
  }
}

/** No agent is known yet, and so no folder of PATH can be trusted. Without one, git is looked for in the system's folders. */
export function isTracked(file: string): boolean {
  const folder = path.dirname(file);
  return new Repository(folder, {}, [folder]).trackedIn(folder).has(file);
}

import fs from "node:fs";
import path from "node:path";
import type { UnsavedWork } from "../core/events.js";
import type { Redactor } from "../core/redact.js";
import type { HiddenFiles } from "../sandbox/files/hidden.js";
import { isBlankPlaceholder, locatePlaceholder, PLACEHOLDER_SUFFIX } from "../sandbox/files/placeholders.js";
import { readOuterIgnoreRules } from "../sandbox/git/ignore-rules.js";
import type { Repository } from "../sandbox/git/repository.js";
import { findRepositoryRoot, tryLstat } from "../util/files.js";
import { unique } from "../util/json.js";
import { hasStandIn, isUnreadableStandIn } from "./copy-tree.js";
import { Pacer } from "./pacer.js";
import { adaptPatch, buildPatch, type Patch } from "./patch.js";
import { dropCounts, findRepository, getPatchPrefix, initRepository, SnapshotGit } from "./snapshot-git.js";

/** Among more new ignored files than this, as after `npm install`, only the likely ones are compared with deleted files. */
const MAX_MOVE_CANDIDATES = 1000;
/** A commit changes one of these. */
const REFS = [".git/HEAD", ".git/refs", ".git/packed-refs", ".git/reftable"];

interface Baseline {
  tree: string;
  files: string[];
  ignored: string[];
  repositories: string[];
}

/** The root of which a copy is made. */
export interface Original {
  root: string;
  repository: Repository;
  hidden: HiddenFiles;
  git: string;
}

/** What a journal knows of a run's work. These files go into its patch even if they are ignored. */
export interface KnownWork {
  /** The files that file tools have written. */
  written?: string[];
  /** A patch that the run has made earlier. */
  patch?: string;
}

/** `patch` compares the files byte by byte, and odd rebuilds a copy from it. */
export interface Changes extends Patch {
  /** People get this patch, which is for `git apply` in the original. */
  adapted: Patch;
  /** Whether new files are left out because they are ignored or hidden. */
  hasIgnored: boolean;
  /** Returns what a copy would lack if it were rebuilt from the patch. */
  findUnsavedWork(): UnsavedWork[];
}

/** Lists files and links, except placeholders. It also lists the folders that hold a repository, from the root inwards. */
async function listContents(root: string): Promise<{ files: string[]; repositories: string[] }> {
  const files: string[] = [];
  const repositories = new Set([""]);
  const folders = [""];
  const pacer = new Pacer();
  for (const folder of folders) {
    if (pacer.isDue) await pacer.yield();
    for (const entry of fs.readdirSync(path.join(root, folder), { withFileTypes: true })) {
      if (entry.name === ".git") repositories.add(folder);
      else if (entry.isDirectory()) folders.push(`${folder}${entry.name}/`);
      else if (entry.isFile() || entry.isSymbolicLink()) files.push(folder + entry.name);
    }
  }
  const claimed = folders.filter((folder) => folder.endsWith(`${PLACEHOLDER_SUFFIX}/`)).map(locatePlaceholder);
  const placeholders = new Set(claimed.filter((name) => isBlankPlaceholder(path.join(root, name))));
  return { files: files.filter((name) => !placeholders.has(name)), repositories: [...repositories] };
}

/** Whether a file, or any file below a folder, has changed since `time`. It follows no link. */
function hasChangedSince(file: string, time: number): boolean {
  const stats = tryLstat(file);
  if (!stats?.isDirectory()) return stats !== undefined && stats.ctimeMs >= time;
  return fs.readdirSync(file).some((name) => hasChangedSince(path.join(file, name), time));
}

/** The first state of a copy, from which its patch is made. */
export class Snapshot {
  readonly baselineFile: string;
  readonly #git: SnapshotGit;

  constructor(
    private readonly original: Original,
    private readonly root: string,
    gitFolder: string,
  ) {
    this.baselineFile = path.join(gitFolder, "baseline.json");
    this.#git = new SnapshotGit(original.git, root, gitFolder);
  }

  /** Files that their own repository ignores are left out, unless it tracks them. */
  async take(): Promise<void> {
    const { root, repository } = this.original;
    initRepository(this.#git.folder);
    this.#git.setAttributes([]);
    const { files: listed, repositories } = await listContents(this.root);
    const isTracked = (name: string): boolean =>
      repository.trackedIn(path.resolve(root, findRepository(name, repositories))).has(path.join(root, name));
    const all = listed.filter((name) => !this.#isStandIn(name));
    const untracked = all.filter((name) => !isTracked(name));
    const ignored = await this.#filterIgnored(untracked, repositories);
    const files = all.filter((name) => !ignored.has(name));
    await this.#git.stage(files);
    const baseline: Baseline = { tree: await this.#git.ask(["write-tree"]), files, ignored: [...ignored], repositories };
    fs.writeFileSync(this.baselineFile, JSON.stringify(baseline));
  }

  async changes(redactor: Redactor, known: KnownWork): Promise<Changes> {
    const { tree, files, ignored, repositories }: Baseline = JSON.parse(fs.readFileSync(this.baselineFile, "utf8"));
    const { root, repository } = this.original;
    // Every file that was copied has an earlier change time than this.
    const takenAt = fs.statSync(this.baselineFile).mtimeMs;
    const now = new Set((await listContents(this.root)).files);
    const [wasCovered, wasIgnored] = [new Set(files), new Set(ignored)];
    const added = [...now].filter((name) => !wasCovered.has(name) && !wasIgnored.has(name) && !this.#isStandIn(name));
    const hidden = new Set(added.filter((name) => this.original.hidden.rules.hidesFile(path.join(root, name))));
    const unwanted = new Set([...hidden, ...(await this.#filterIgnored(added, repositories))]);
    const uncovered = new Set([...unwanted, ...ignored.filter((name) => now.has(name))]);
    const gone = files.filter((name) => !now.has(name));
    await this.#git.reset(tree);
    await this.#git.unstage(gone);
    await this.#git.stage([...files.filter((name) => now.has(name)), ...added.filter((name) => !unwanted.has(name))]);

    // An ignored or hidden file is work too if it was put there on purpose, unlike build output.
    const deliberate = [
      ...(known.written ?? []),
      ...[...hidden].filter((name) => hasStandIn(path.join(root, name))),
      ...(known.patch && uncovered.size ? await this.#listPatched(known.patch) : []),
      ...(unwanted.size ? await this.#listTracked(repositories) : []),
      ...(gone.length ? await this.#findMoved(tree, [...uncovered], unwanted, takenAt) : []),
    ];
    const work = unique(deliberate).filter((name) => uncovered.has(name));
    // The patch needs a file's earlier content, and the snapshot does not hold that of an ignored or hidden file.
    const lacksOriginal = (name: string): boolean => {
      const stats = tryLstat(path.join(root, name));
      return wasIgnored.has(name) ? !stats || stats.mtimeMs > takenAt : hidden.has(name) && stats !== undefined;
    };
    const included = work.filter((name) => !lacksOriginal(name));
    for (const name of included) uncovered.delete(name);
    await this.#git.stage(included);
    const replaced = included.filter((name) => wasIgnored.has(name));
    const earlier = replaced.length ? await this.#addOriginals(tree, replaced) : tree;
    const comparison = { git: this.#git, tree: earlier, prefix: getPatchPrefix(root), redactor };
    const exact = await buildPatch(comparison);
    const adapted = exact.patch ? await adaptPatch(comparison, exact, repository.at(findRepositoryRoot(root) ?? root)) : exact;
    const { omissions } = adapted;
    for (const name of work.filter((each) => uncovered.has(each))) {
      const reason = hidden.has(name) ? "would replace a hidden file" : "is ignored, and has changed in the root as well";
      omissions.push(`${name} ${reason}, so it is left out of the patch.`);
    }
    const hasIgnored = [...unwanted].some((name) => uncovered.has(name));
    const hasChanged = (name: string): boolean => hasChangedSince(path.join(this.root, name), takenAt);
    const findUnsavedWork = (): UnsavedWork[] => [
      ...(repositories.some((folder) => REFS.some((name) => hasChanged(folder + name))) ? ["commits" as const] : []),
      ...(hasIgnored || [...uncovered].some(hasChanged) ? ["ignored files" as const] : []),
    ];
    return { patch: exact.patch, adapted, omissions, hasIgnored, findUnsavedWork };
  }

  /** Applies a patch that `changes` has made, here or in another copy of the same root. */
  async apply(patch: string): Promise<void> {
    await this.#git.run(["apply", "--whitespace=nowarn", this.#stripOption], { input: patch });
  }

  #isStandIn(name: string): boolean {
    return isUnreadableStandIn(path.join(this.root, name));
  }

  #filterIgnored(names: string[], repositories: string[]): Promise<Set<string>> {
    const { root, repository } = this.original;
    const readRules = (folder: string): string => readOuterIgnoreRules(path.resolve(root, folder), repository);
    return this.#git.filterIgnored(names, repositories, readRules);
  }

  /** Returns the id of a tree that is `tree` with these files of the original added. */
  async #addOriginals(tree: string, names: string[]): Promise<string> {
    const env = await this.#git.openTree(tree, this.original.root);
    await this.#git.stage(names, env);
    return this.#git.ask(["write-tree"], { env });
  }

  get #stripOption(): string {
    return `-p${getPatchPrefix(this.original.root).split("/").length}`;
  }

  async #listPatched(patch: string): Promise<string[]> {
    // A patch in which a secret was redacted may not be readable.
    const counts = await this.#git.list(["apply", "--numstat", "-z", this.#stripOption], { input: patch, harmlessCode: 128 });
    return counts.map(dropCounts);
  }

  /** Lists what the copy's own repositories track now, as after `git add -f`. Of each, git reads only the index. */
  async #listTracked(repositories: string[]): Promise<string[]> {
    const names: string[][] = [];
    for (const folder of repositories) {
      const GIT_INDEX_FILE = path.join(this.root, folder, ".git/index");
      if (!tryLstat(GIT_INDEX_FILE)?.isFile()) continue;
      const listed = await this.#git.list(["ls-files", "-z"], { env: { GIT_INDEX_FILE }, harmlessCode: 128 });
      names.push(listed.map((name) => folder + name));
    }
    return names.flat();
  }

  /** Returns those of the `uncovered` files to which git thinks that a deleted file was moved. */
  async #findMoved(tree: string, uncovered: string[], added: Set<string>, takenAt: number): Promise<string[]> {
    const list = (filter: string, format: string): Promise<string[]> =>
      this.#git.list(["diff-index", "--cached", "-M", "-l0", `--diff-filter=${filter}`, format, "-z", tree]);
    const changed = uncovered.flatMap((name) => {
      const stats = tryLstat(path.join(this.root, name));
      // A file keeps its change time when its folder is moved.
      if (!stats || (!added.has(name) && stats.ctimeMs < takenAt)) return [];
      const isOld = stats.birthtimeMs < takenAt;
      // All empty files look alike, so only one that is older than the snapshot can have been moved.
      return stats.size || isOld ? [{ name, isOld }] : [];
    });
    const deleted = new Set(changed.length ? await list("D", "--name-only") : []);
    if (!deleted.size) return [];
    const basenames = new Set([...deleted].map((name) => path.basename(name)));
    const candidates = changed
      .filter(({ name, isOld }) => changed.length <= MAX_MOVE_CANDIDATES || isOld || basenames.has(path.basename(name)))
      .map(({ name }) => name);
    await this.#git.stage(candidates);
    // Each rename has three fields: its score, the old name and the new name.
    const renames = await list("R", "--name-status");
    await this.#git.unstage(candidates);
    return renames.filter((_, index) => index % 3 === 2 && deleted.has(renames[index - 1] as string));
  }
}

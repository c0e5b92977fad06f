import fs from "node:fs";
import path from "node:path";
import { orUndefined } from "../../util/errors.js";
import { isInsideAny, readFolder, realPath, realPaths, tryStat } from "../../util/files.js";
import type { Repository } from "../git/repository.js";
import { isCoveredBy, redirect, type SandboxSpec } from "../spec.js";
import { Activity } from "./activity.js";
import { fileIdentity, listFoldersAbove } from "./file-system.js";
import { HideRules } from "./hide-rules.js";
import { locatePlaceholder, PLACEHOLDER_SUFFIX } from "./placeholders.js";
import { isDependency, readWithoutCredentials } from "./secret-files.js";

/** Each watched folder costs a `stat` for every command. Beyond this many, those of installed dependencies are left out. */
const MANY_FOLDERS = 1000;
/** A folder's time is coarse: one that changed this recently may change again and keep it. */
const CLOCK_TICK_MS = 20;

/** Knows hidden files by name and by identity, since a command can rename the folder that holds one. */
export class HiddenFiles {
  /** Where the hidden files and folders are now. */
  readonly found = new Map<string, { identity: string; isFolder: boolean }>();
  /** The sockets that were there before any command ran, and are therefore the host's. */
  readonly sockets: string[] = [];
  /** The paths that have had a placeholder, of any sandbox or run. The scan meets them on its way. */
  readonly placeholders = new Set<string>();
  /** The files that are shown without their credentials, with the text that is shown. */
  readonly redacted = new Map<string, string>();
  readonly rules: HideRules;
  /** The scan tells these of each entry that it meets, so that other guards need no scan of their own. */
  readonly visitors: { visit(folder: string, name: string): void }[] = [];
  readonly #redactedIdentities = new Map<string, string>();
  readonly #identities = new Set<string>();
  readonly #known = new Set<string>();
  readonly #watched = new Map<string, number>();
  /** git may track these only because a command has added them, before a resume. */
  #hiddenEarlier = new Set<string>();
  #isScanned = false;
  #hasOtherNames = false;

  /** `caller` may know files whose names no longer match a pattern. */
  constructor(
    private readonly spec: SandboxSpec,
    private readonly repository: Repository,
    private readonly caller?: HiddenFiles,
    readonly activity: Activity = caller?.activity ?? new Activity(),
  ) {
    this.rules = new HideRules(spec, (file) => this.#isTracked(file), activity);
  }

  /** The text to show in place of a file whose credentials are hidden, also if a command has given it another name. */
  showWithoutCredentials(file: string): string | undefined {
    if (!this.#isScanned) this.refresh();
    this.#addRedacted(file);
    return this.redacted.get(file);
  }

  /** `file` is a real path, and need not exist. */
  has(file: string): boolean {
    if (!this.#isScanned) this.refresh();
    const stats = tryStat(file);
    if (stats?.isDirectory() ? this.rules.hidesFolder(file) : this.rules.hidesFile(file)) return true;
    if (!this.#identities.size) return false;
    const folders = listFoldersAbove([file], this.rules.trees).filter((folder) => isCoveredBy(file, folder, this.spec.root));
    return [stats, ...folders.map(tryStat)].some((each) => this.#identities.has(fileIdentity(each)));
  }

  /** Brings `found` up to date, looking only at what has changed. */
  refresh(): void {
    if (!this.#isScanned) this.#scanAll();
    for (const [file, { identity }] of [...this.found]) {
      if (fileIdentity(tryStat(file)) === identity) continue;
      this.found.delete(file);
      // Whatever has replaced the hidden file is hidden too, even where no watched folder would show the change.
      this.#add(file);
      this.#hasOtherNames = true;
    }
    for (const file of [...this.redacted.keys()]) {
      this.redacted.delete(file);
      this.#addRedacted(file);
      this.#hasOtherNames ||= !this.redacted.has(file);
    }
    // The change time is compared because, unlike the modification time, no command can set it back.
    for (const [folder, time] of [...this.#watched]) if (tryStat(folder)?.ctimeMs !== time) this.#scan([folder]);
    if (this.#hasOtherNames) for (const tree of this.rules.trees) this.#findByIdentity(tree);
    this.#hasOtherNames = false;
  }

  /** The files that the journal has yet to record as hidden. Those that are always hidden are known by their paths. */
  listUnrecorded(): { path: string; identity: string }[] {
    const found = [...this.found].map(([file, { identity }]) => ({ path: file, identity }));
    const redacted = [...this.redacted.keys()].map((file) => ({ path: file, identity: fileIdentity(tryStat(file)) }));
    const entries = [...found, ...redacted].filter((entry) => entry.identity && !this.activity.hidden.has(entry.identity));
    return entries.filter((entry) => !this.spec.alwaysHidden.includes(entry.path));
  }

  /** The hidden files that git tracks, which its history therefore shows. */
  tracked(): string[] {
    if (!this.found.size || !this.repository.folders()) return [];
    const folders = [...this.found].flatMap(([file, { isFolder }]) => (isFolder ? [file] : []));
    const tracked = [...this.repository.trackedNow()];
    return tracked.filter((file) => this.found.has(file) || folders.some((folder) => isCoveredBy(file, folder, this.spec.root)));
  }

  /** A copy of a root that is a part of a repository has no repository, so the original is asked too. */
  #isTracked(file: string): boolean {
    const { root, copiedFrom } = this.spec;
    if (this.#hiddenEarlier.has(file)) return false;
    return this.repository.tracks(file) || (!!copiedFrom && this.repository.tracks(redirect(file, [[root, copiedFrom]])));
  }

  #scanAll(): void {
    const { rules, caller } = this;
    // The added name lets a pattern for a folder match too.
    const earlier = [...this.activity.hidden].filter(([, file]) => !rules.isShown(path.join(file, "\u0001")));
    this.#hiddenEarlier = new Set(earlier.map(([, file]) => file));
    for (const file of this.spec.alwaysHidden) if (isInsideAny(file, rules.trees)) this.#add(file);
    for (const tree of rules.trees) if (tryStat(tree)?.isFile() && rules.hidesFile(tree)) this.#add(tree);
    this.#scan([...rules.trees]);
    this.#isScanned = true;
    const moved = earlier.flatMap(([identity, file]) => (fileIdentity(tryStat(file)) === identity ? [] : identity));
    const known = this.#identities.size + this.#redactedIdentities.size;
    for (const [identity, text] of caller ? caller.#redactedIdentities : []) this.#redactedIdentities.set(identity, text);
    for (const identity of caller ? caller.#identities : []) this.#identities.add(identity);
    for (const identity of moved) if (!this.#redactedIdentities.has(identity)) this.#identities.add(identity);
    this.#hasOtherNames ||= this.#identities.size + this.#redactedIdentities.size > known;
  }

  /** Reads these folders, and those below them that are new. */
  #scan(queue: string[]): void {
    for (const folder of queue) {
      const isNew = !this.#known.has(folder);
      this.#known.add(folder);
      const mayBeLeftOut = this.#watched.size >= MANY_FOLDERS || folder.includes("node_modules");
      const isWatched = this.#watched.has(folder) || !mayBeLeftOut || !isDependency(`${folder}/`, this.spec.root);
      const time = isWatched ? tryStat(folder)?.ctimeMs : undefined;
      const entries = orUndefined(() => fs.readdirSync(folder, { withFileTypes: true }));
      if (time !== undefined) this.#watched.set(folder, Date.now() - time < CLOCK_TICK_MS ? -1 : time);
      if (!entries) for (const set of [this.#known, this.#watched]) set.delete(folder);

      const prefix = path.join(folder, path.sep);
      for (const entry of entries ?? []) {
        for (const visitor of this.visitors) visitor.visit(folder, entry.name);
        if (entry.name === ".git") this.#addGitConfig(this.repository.at(folder));
        const child = prefix + entry.name;
        if (entry.isDirectory()) {
          if (entry.name === ".git" || this.#known.has(child)) continue;
          if (entry.name.endsWith(PLACEHOLDER_SUFFIX)) this.placeholders.add(locatePlaceholder(child));
          if (this.rules.hidesFolder(child)) this.#add(child);
          else queue.push(child);
        } else if (entry.isSocket()) {
          if (!this.#isScanned) this.sockets.push(child);
        } else if (this.rules.mayHide(folder, entry.name, isNew && entry.isFile())) {
          if (this.rules.hidesFile(child)) this.#add(child);
          else this.#addRedacted(child);
        }
      }
    }
  }

  /** A hidden link hides the file that it leads to. */
  #add(file: string): void {
    const real = realPath(file);
    const stats = real ? tryStat(real) : undefined;
    if (!real || !stats || this.found.has(real)) return;
    if (real !== file && (stats.isDirectory() || !isInsideAny(real, this.rules.trees))) return;
    this.found.set(real, { identity: fileIdentity(stats), isFolder: stats.isDirectory() });
    this.#identities.add(fileIdentity(stats));
    this.#hasOtherNames ||= stats.isFile() && stats.nlink > 1;
  }

  #addGitConfig(repository: Repository): void {
    for (const file of realPaths([...repository.listConfigFiles(), ...repository.listIncludes()])) {
      this.rules.gitConfigs.add(file);
      this.#addRedacted(file);
    }
  }

  #addRedacted(file: string): void {
    const real = realPath(file);
    // A mount would make a file appear that commands do not see at all.
    if (!real || !isInsideAny(real, [...this.rules.trees, this.repository.folders()?.common ?? this.spec.root])) return;
    const identity = fileIdentity(tryStat(real));
    const known = this.#redactedIdentities.get(identity);
    // A known file is read by its real name, so that a link cannot make it pass for another kind of file.
    const reread = (): string | undefined => readWithoutCredentials(real, this.rules.gitConfigs.has(real)) ?? known;
    const text = known === undefined ? this.rules.showWithoutCredentials(file) : reread();
    if (text === undefined) return;
    this.redacted.set(real, text);
    this.#redactedIdentities.set(identity, text);
  }

  #findByIdentity(folder: string): void {
    for (const entry of readFolder(folder)) {
      const child = path.join(folder, entry.name);
      if (entry.isSymbolicLink() || entry.name === ".git" || this.found.has(child)) continue;
      const identity = fileIdentity(tryStat(child));
      if (this.#identities.has(identity)) this.found.set(child, { identity, isFolder: entry.isDirectory() });
      else if (this.#redactedIdentities.has(identity)) this.#addRedacted(child);
      else if (entry.isDirectory()) this.#findByIdentity(child);
    }
  }
}

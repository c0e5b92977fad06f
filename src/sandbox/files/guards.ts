import { once } from "../../util/async.js";
import type { Environment } from "../../util/environment.js";
import { isInside } from "../../util/files.js";
import { type GitSetting, Repository } from "../git/repository.js";
import { type SandboxSpec, writablePaths } from "../spec.js";
import type { Activity } from "./activity.js";
import { AutoRunFiles, type OddFiles } from "./auto-run.js";
import { HiddenFiles } from "./hidden.js";
import { ProtectedFiles } from "./protected.js";
import { StoreLinks } from "./store-links.js";

/** What all sandboxes of a run share about its files. */
export interface RunFiles {
  env: Environment;
  activity?: Activity;
  oddFiles?: OddFiles;
  /** Gets the settings that may hold credentials, of each repository of the user's that is found inside the root. */
  onGitSettings?(settings: GitSetting[]): void;
}

/** The guards on the files of one sandbox. The file tools and isolation consult the same ones. */
export class FileGuards {
  readonly repository: Repository;
  readonly hidden: HiddenFiles;
  readonly protected: ProtectedFiles;
  readonly autoRun: AutoRunFiles;
  readonly storeLinks: StoreLinks;

  constructor(
    readonly spec: SandboxSpec,
    { env, activity, oddFiles, onGitSettings }: RunFiles,
    caller?: FileGuards,
  ) {
    this.repository = caller?.repository ?? new Repository(spec.root, env, writablePaths(spec));
    this.hidden = new HiddenFiles(spec, this.repository, caller?.hidden, activity);
    this.protected = new ProtectedFiles(spec);
    this.autoRun = new AutoRunFiles(spec, this.repository, this.listWritable, oddFiles);
    this.storeLinks = new StoreLinks(spec.root, writablePaths(spec), (file) => this.hidden.has(file));
    // A repository that a command has made must not choose what is redacted, as in a request for approval.
    const visit = (folder: string, name: string): void => {
      if (name === ".git" && folder !== spec.root && !this.hidden.activity.hasCreated(`${folder}/.git`))
        onGitSettings?.(this.repository.listSensitiveSettings([folder]));
    };
    this.hidden.visitors.push(this.autoRun, this.storeLinks, { visit });
  }

  /** The trees that commands can write: the spec's, and a repository that lies outside its root. */
  readonly listWritable = once((): string[] => {
    const common = this.repository.folders()?.common;
    return [...writablePaths(this.spec), ...(common && !this.spec.readOnly && !isInside(common, this.spec.root) ? [common] : [])];
  });
}

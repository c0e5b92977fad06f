import { once } from "../../util/async.js";
import type { Environment } from "../../util/environment.js";
import { isInside } from "../../util/paths.js";
import { Repository } from "../git/repository.js";
import { type SandboxSpec, writablePaths } from "../spec.js";
import type { Activity } from "./activity.js";
import { AutoRunFiles, type OddFiles } from "./auto-run.js";
import { HiddenFiles } from "./hidden.js";
import { ProtectedFiles } from "./protected.js";
import { StoreLinks } from "./store-links.js";

/** The guards on the files of one sandbox. The file tools and isolation consult the same ones. */
export class FileGuards {
  readonly repository: Repository;
  readonly hidden: HiddenFiles;
  readonly protected: ProtectedFiles;
  readonly autoRun: AutoRunFiles;
  readonly storeLinks: StoreLinks;

  constructor(
    readonly spec: SandboxSpec,
    { env, activity, oddFiles }: { env: Environment; activity?: Activity; oddFiles?: OddFiles },
    caller?: FileGuards,
  ) {
    this.repository = caller?.repository ?? new Repository(spec.root, env, writablePaths(spec));
    this.hidden = new HiddenFiles(spec, this.repository, caller?.hidden, activity);
    this.protected = new ProtectedFiles(spec);
    this.autoRun = new AutoRunFiles(spec, this.repository, this.listWritable, oddFiles);
    this.storeLinks = new StoreLinks(spec.root, writablePaths(spec), (file) => this.hidden.has(file));
    this.hidden.visitors.push(this.autoRun, this.storeLinks);
  }

  /** The trees that commands can write: the spec's, and a repository that lies outside its root. */
  readonly listWritable = once((): string[] => {
    const common = this.repository.folders()?.common;
    return [...writablePaths(this.spec), ...(common && !this.spec.readOnly && !isInside(common, this.spec.root) ? [common] : [])];
  });
}

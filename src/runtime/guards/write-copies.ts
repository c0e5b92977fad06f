import fs from "node:fs";
import path from "node:path";
import { redirect, type SandboxSpec } from "../../sandbox/spec.js";
import { TemporaryFolder } from "../../sandbox/temporary-folder.js";
import type { Environment } from "../../util/environment.js";
import { errorReason, UserError } from "../../util/errors.js";
import { isInside, isInsideAny, readFolder, realPaths, tryLstat } from "../../util/files.js";
import { unique } from "../../util/json.js";
import { FILE_ENDING } from "./declared-paths.js";

/** Copies that stand in for the writable paths outside the root, so that nothing which is written there lasts. */
export class WriteCopies {
  readonly #pairs: NonNullable<SandboxSpec["redirects"]> = [];
  #folder?: TemporaryFolder;
  #copiedAt = 0;

  constructor(
    private readonly env: Environment,
    private readonly locksFolder: string,
  ) {}

  /** Whether anything has been written to a copy. */
  hasChanged(): boolean {
    const isChanged = (file: string): boolean => {
      const stats = tryLstat(file);
      if (!stats || stats.ctimeMs > this.#copiedAt) return true;
      return stats.isDirectory() && readFolder(file).some(({ name }) => isChanged(path.join(file, name)));
    };
    return this.#pairs.some(([, copy]) => isChanged(copy));
  }

  /** Copies each path that has no copy yet, without what is always hidden in it. The copy of a missing path is empty. */
  #add(paths: string[], alwaysHidden: string[]): void {
    for (const original of [...paths].sort()) {
      if (redirect(original, this.#pairs) !== original) continue;
      this.#folder ??= new TemporaryFolder(this.env, "odd-write-", this.locksFolder);
      const copy = path.join(this.#folder.path, String(this.#pairs.length), path.basename(original));
      const filter = (file: string): boolean => {
        const stats = fs.lstatSync(file);
        return (stats.isFile() || stats.isDirectory() || stats.isSymbolicLink()) && !isInsideAny(file, alwaysHidden);
      };
      const options = { recursive: true, verbatimSymlinks: true, preserveTimestamps: true, mode: fs.constants.COPYFILE_FICLONE };
      try {
        fs.mkdirSync(path.dirname(copy));
        if (fs.existsSync(original)) fs.cpSync(original, copy, { ...options, filter });
        else if (FILE_ENDING.test(original)) fs.writeFileSync(copy, "");
        else fs.mkdirSync(copy);
      } catch (error) {
        const fix = "Take it out of sandbox.write, or pass --allow-effects to write to the path itself.";
        throw new UserError(`Cannot copy ${original}: ${errorReason(error)}.`, fix, error);
      }
      this.#pairs.push([original, copy]);
      this.#copiedAt = Date.now() + 1;
    }
  }

  /**
   * Gives the spec with copies in place of the originals. `located` are the agent's writable paths, the missing ones included.
   * Only the top agent's paths are copied, since a sub-agent gets no others.
   */
  apply(spec: SandboxSpec, located: string[], isTop: boolean): SandboxSpec {
    const holders = spec.write.filter((tree) => tree !== spec.root && isInside(spec.root, tree));
    const write = [
      ...spec.write.filter((tree) => !isTop || !holders.includes(tree)),
      ...located.filter((file) => !fs.existsSync(file)),
    ];
    const outside = write.filter((tree) => !isInside(tree, spec.root));
    if (isTop) this.#add(outside, spec.alwaysHidden);
    const redirects = [...this.#pairs];
    const replace = (trees: string[]): string[] =>
      unique([
        ...trees.map((tree) => redirect(tree, redirects)),
        ...redirects.flatMap(([original, copy]) => (trees.some((tree) => isInside(original, tree)) ? [copy] : [])),
      ]);
    return {
      ...spec,
      read: realPaths(replace([...spec.read, ...holders])),
      write: realPaths(replace(write)),
      links: [...spec.links, ...redirects],
      protect: spec.protect.map(({ patterns, trees }) => ({ patterns, trees: replace(trees) })),
      exceptions: spec.exceptions.map(({ patterns, paths }) => ({ patterns, paths: replace(paths) })),
      redirects,
      // Without isolation, commands would reach the originals.
      isolation: redirects.length && spec.isolation === "auto" ? "required" : spec.isolation,
    };
  }

  remove(): void {
    this.#folder?.remove();
  }
}

import fs from "node:fs";
import path from "node:path";
import { type Claim, claim } from "../core/claim.js";
import { attempt } from "../core/errors.js";
import { parseJson } from "../core/json.js";
import { isInsideAny } from "../core/paths.js";
import type { GitControl, Repository } from "./git.js";
import { identityOf, statOf } from "./hidden.js";
import { resolveLinks } from "./workspace.js";

/**
 * Only what exists can be mounted read-only, so the files through which git could be redirected are made, blank,
 * where they are missing. They go again with the last run that leans on them, which need not be the one that made them:
 * so they are listed in a file, which also outlasts a run that is killed.
 */
export class Placeholders {
  readonly #name: string;
  readonly #list: string;
  #claim?: Claim;

  constructor(
    private readonly repository: Repository,
    private readonly writable: string[],
    private readonly claimsFolder: string,
  ) {
    this.#name = `repository-${identityOf(statOf(repository.folders()?.common ?? "")).replace(/\W/g, "-")}`;
    this.#list = path.join(claimsFolder, `${this.#name}.placeholders`);
  }

  /** Gives the files that stand in for missing ones. */
  ensure(): string[] {
    if (!this.repository.folders()) return [];
    this.#claim ??= claim(this.claimsFolder, this.#name);
    for (const control of this.repository.controls()) attempt(() => this.#make(control));
    return this.#made().flatMap((control) => (control.blank === undefined ? [] : control.path));
  }

  remove(): void {
    this.#claim?.release();
    if (!this.#claim || this.#claim.rivals().length) return;
    for (const { path: file, blank } of this.#made().reverse()) {
      attempt(() => {
        if (blank === undefined) fs.rmdirSync(file);
        else if (fs.readFileSync(file, "utf8") === blank) fs.unlinkSync(file);
      });
    }
    fs.rmSync(this.#list, { force: true });
  }

  #make(control: GitControl): void {
    if (fs.existsSync(control.path) || !isInsideAny(resolveLinks(control.path), this.writable)) return;
    this.#make({ path: path.dirname(control.path) });
    if (control.blank === undefined) fs.mkdirSync(control.path);
    else fs.writeFileSync(control.path, control.blank, { flag: "wx" });
    fs.appendFileSync(this.#list, `${JSON.stringify(control)}\n`);
  }

  #made(): GitControl[] {
    const lines = attempt(() => fs.readFileSync(this.#list, "utf8").split("\n")) ?? [];
    return lines.flatMap((line) => (parseJson(line) as GitControl | undefined) ?? []);
  }
}

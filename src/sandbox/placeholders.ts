import fs from "node:fs";
import { type Claim, claim } from "../core/claim.js";
import { attempt } from "../core/errors.js";
import { isInsideAny } from "../core/paths.js";
import type { GitControl } from "./git.js";
import { identityOf, statOf } from "./hidden.js";
import { resolveLinks } from "./workspace.js";

/**
 * Only what exists can be mounted read-only, so the files through which git could be redirected are made, blank,
 * where they are missing. They go again with the last run that leans on them.
 */
export class Placeholders {
  readonly #made = new Set<GitControl>();
  #claim?: Claim;

  constructor(
    private readonly controls: GitControl[],
    private readonly writable: string[],
    private readonly root: string,
    private readonly claimsFolder: string,
  ) {}

  ensure(): void {
    if (!this.controls.length) return;
    this.#claim ??= claim(this.claimsFolder, `root-${identityOf(statOf(this.root)).replace(/\W/g, "-")}`);
    for (const control of this.controls) {
      const { path, blank } = control;
      if (fs.existsSync(path) || !isInsideAny(resolveLinks(path), this.writable)) continue;
      attempt(() => {
        if (blank === undefined) fs.mkdirSync(path, { recursive: true });
        else fs.writeFileSync(path, blank, { flag: "wx" });
        this.#made.add(control);
      });
    }
  }

  remove(): void {
    this.#claim?.release();
    if (!this.#claim || this.#claim.rivals().length) return;
    for (const control of this.controls) {
      // Git never writes a commondir of ".", so one that a killed run left is known for what it is.
      if (!this.#made.has(control) && control.blank !== ".") continue;
      attempt(() => {
        if (control.blank === undefined) fs.rmdirSync(control.path);
        else if (fs.readFileSync(control.path, "utf8") === control.blank) fs.unlinkSync(control.path);
      });
    }
  }
}

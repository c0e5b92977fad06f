import fs from "node:fs";
import path from "node:path";
import { orUndefined, UserError } from "../util/errors.js";
import { realPath } from "../util/files.js";
import { TemporaryFolder } from "./temporary-folder.js";

/** A sandbox's own files. They outlast a restart, and go when the run ends. */
export class Scratch extends TemporaryFolder {
  readonly home = this.#makeFolder("home");
  readonly tmp = this.#makeFolder("tmp");
  /** The supervisor's pipes, and the output that was too long to show. */
  readonly io = this.#makeFolder("io");
  readonly gitIgnore = path.join(this.path, "ignore");
  readonly proxySocket = path.join(this.path, "proxy.sock");
  /** The ignore file is kept open, since a mount follows the file, and a command could put a link in its place. */
  #gitIgnoreFd?: number;

  writeGitIgnore(text: string): void {
    this.#gitIgnoreFd ??= fs.openSync(this.gitIgnore, "wx");
    fs.ftruncateSync(this.#gitIgnoreFd, fs.writeSync(this.#gitIgnoreFd, text, 0));
  }

  /** Prepares for new mounts. The folders are mounted writable, so a link in the place of one would open whatever it leads to. */
  prepare(): void {
    const lost = [this.home, this.tmp, this.io].find((folder) => realPath(folder) !== folder);
    if (lost)
      throw new UserError(`The sandbox's own folder ${lost} was removed or replaced.`, "Resume the run to get a new one.");
    this.#closeGitIgnore();
    fs.rmSync(this.gitIgnore, { force: true });
  }

  makeFile(text: string): string {
    const file = path.join(fs.mkdtempSync(path.join(this.path, "text-")), "text");
    fs.writeFileSync(file, text);
    return file;
  }

  /** A folder with these names in it, none of which can be opened. It is one mount, where each file's mask would be another. */
  makeBlanks(names: string[]): string {
    const folder = fs.mkdtempSync(path.join(this.path, "blanks-"));
    for (const inner of new Set(names.map((name) => path.dirname(name))))
      fs.mkdirSync(path.join(folder, inner), { recursive: true });
    // During a merge, git may list one name as a file and as a folder.
    for (const name of names) orUndefined(() => fs.writeFileSync(path.join(folder, name), "", { mode: 0, flag: "wx" }));
    return folder;
  }

  override remove(): void {
    this.#closeGitIgnore();
    super.remove();
  }

  #closeGitIgnore(): void {
    if (this.#gitIgnoreFd !== undefined) fs.closeSync(this.#gitIgnoreFd);
    this.#gitIgnoreFd = undefined;
  }

  #makeFolder(name: string): string {
    fs.mkdirSync(path.join(this.path, name));
    return path.join(this.path, name);
  }
}

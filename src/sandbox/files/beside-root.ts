import fs from "node:fs";
import path from "node:path";
import { orUndefined } from "../../util/errors.js";
import { readFolder } from "../../util/files.js";
import { grantOwnerAccess, inFolder } from "./file-system.js";
import { listSome } from "./refusals.js";

/** Tools keep their caches and settings under these names. */
const TOOL_ENTRY = /^(\.|go$|hsperfdata_)/;

/**
 * The root's parent cannot be read-only where it is the sandbox's own /tmp or HOME. So a write beside the root succeeds, and
 * does not reach the user's folder. This class finds such writes, to tell the model and to keep them for the user.
 */
export class BesideRoot {
  readonly #seen = new Set<string>();
  readonly #written: string[] = [];

  /** `folder` is where the root's parent really is. */
  constructor(
    private readonly root: string,
    private readonly folder: string,
  ) {}

  /** Call it before each command. Unless the sandbox `isBusy` with a process, mounts and file tools made what is there now. */
  expect(command: string, isBusy: boolean): void {
    if (!isBusy) this.#takeNewNames();
    // A command that spells out a file in /tmp may write it much later, from the background.
    for (const name of this.#listNamedInTmp(command)) this.#seen.add(name);
  }

  /** Call it after each command. It returns what to tell the model. A command that names /tmp means to write there. */
  check(command: string): string[] {
    const parent = path.dirname(this.root);
    const names = this.#takeNewNames();
    if (!names.length || this.#listNamedInTmp(command).length) return [];
    this.#written.push(...names);
    const fix = "Move the work into the root. To write beside the root, add the path to sandbox.write in the agent file.";
    return [`${listSome(names)} in ${parent} did not reach the user's folder: commands have a ${parent} of their own. ${fix}`];
  }

  /** Moves what is still there into a new, private folder, and returns what to tell the user. Call it once no command is left. */
  keep(temporaryFolder: string): string | undefined {
    const move = (folder: string): string | undefined => {
      // A link is no work, and could lead the user to a file of their own.
      const entries = readFolder(folder).filter((entry) => entry.isFile() || entry.isDirectory());
      const names = entries.map(({ name }) => name).filter((name) => this.#written.includes(name));
      if (!names.length) return undefined;
      // A folder that cannot be written cannot be moved either.
      grantOwnerAccess(this.folder, "rwX");
      const kept = fs.mkdtempSync(path.join(temporaryFolder, "odd-kept-"));
      for (const name of names) fs.renameSync(path.join(folder, name), path.join(kept, name));
      return `A command wrote ${listSome(names)} beside the root, which sandbox.write does not allow. odd kept that in ${kept}.`;
    };
    return orUndefined(() => inFolder(this.folder, move));
  }

  #listNamedInTmp(command: string): string[] {
    const matches = path.dirname(this.root) === "/tmp" ? command.replaceAll(this.root, "").matchAll(/\/tmp\b\/?([\w.-]*)/g) : [];
    return [...matches].map(([, name = ""]) => name);
  }

  #takeNewNames(): string[] {
    const names = orUndefined(() => inFolder(this.folder, (folder) => fs.readdirSync(folder))) ?? [];
    const added = names.filter((name) => !TOOL_ENTRY.test(name) && !this.#seen.has(name));
    for (const name of added) this.#seen.add(name);
    return added;
  }
}

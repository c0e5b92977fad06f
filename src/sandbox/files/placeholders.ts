// Only what exists can be mounted read-only, so a protected path that is missing is made, blank, for as long as a run needs it.
// Removing one would also remove the mount of every other run. So each has a folder beside it in which its users leave a claim:
// there, and not in ODD_HOME, all runs that share the root find it.

import fs from "node:fs";
import path from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { errorCode, errorReason, isFullDisk, orUndefined, UserError } from "../../util/errors.js";
import { isInsideAny, realPath, resolveLinks, tryStat } from "../../util/files.js";
import { createAsFolder, createLock, LockedError, listLiveHolders, type ProcessLock } from "../../util/process-lock.js";

/** A path that must exist. Where it is missing, `blank` is a harmless content for it; a folder has none. */
export interface Placeholder {
  path: string;
  blank?: string;
}

/** Ends the name of the folder in which the users of a placeholder leave their claims. */
export const PLACEHOLDER_SUFFIX = ".odd-placeholder";
/** The modification time that tells a placeholder from an empty file of the user's. */
const PLACEHOLDER_TIME = new Date("2000-01-01T00:00:00Z");
const REMOVAL_TIMEOUT_MS = 5000;
/** Commands have odd's rights or fewer, so they cannot write there either. */
const NOT_WRITABLE = ["EACCES", "EPERM", "EROFS"];

const locateClaims = (file: string): string => path.join(path.dirname(file), `.${path.basename(file)}${PLACEHOLDER_SUFFIX}`);

export const locatePlaceholder = (claims: string): string =>
  path.join(path.dirname(claims), path.basename(claims).slice(1, -PLACEHOLDER_SUFFIX.length));

/** Whether this is a placeholder file that nobody has filled. It may be of another run, also of one that was killed. */
export const isBlankPlaceholder = (file: string): boolean =>
  fs.existsSync(locateClaims(file)) && tryStat(file)?.mtimeMs === PLACEHOLDER_TIME.getTime();

/** The claims outlast their placeholder. The file is checked again, since another run may have removed both in between. */
const isUsersOwn = (file: string): boolean => fs.existsSync(file) && !fs.existsSync(locateClaims(file)) && fs.existsSync(file);

/** Creates the file whole or not at all: with an empty `commondir`, as a full disk would leave it, git refuses the repository. */
function createFile(file: string, content: string, draft: string): void {
  fs.writeFileSync(draft, content);
  orUndefined(() => fs.utimesSync(draft, PLACEHOLDER_TIME, PLACEHOLDER_TIME));
  orUndefined(() => fs.linkSync(draft, file));
  // Not every file system has links. A link is tried first, since a rename could replace what another run has just mounted.
  if (fs.existsSync(file)) fs.unlinkSync(draft);
  else fs.renameSync(draft, file);
}

/** What the user has filled in the meantime stays. */
function removeIfUntouched({ path: file, blank = "" }: Placeholder): void {
  const stats = fs.lstatSync(file);
  if (stats.isDirectory()) fs.rmdirSync(file);
  else if (stats.mtimeMs === PLACEHOLDER_TIME.getTime() && stats.size === blank.length) fs.unlinkSync(file);
}

async function waitForRemoval(file: string): Promise<void> {
  for (const deadline = Date.now() + REMOVAL_TIMEOUT_MS; ; await sleep(10)) {
    const [remover] = listLiveHolders(locateClaims(file), "remove");
    if (!remover) return;
    if (Date.now() > deadline)
      throw new LockedError(remover, `Process ${remover.pid} is removing the placeholder ${file}.`, "Try again.");
  }
}

/** The placeholders that one sandbox uses. Each goes with its last user, which need not be the one that made it. */
export class Placeholders {
  /** Outer folders come first. */
  readonly #used = new Map<string, { placeholder: Placeholder; use: ProcessLock }>();

  constructor(private readonly writable: string[]) {}

  get paths(): string[] {
    return [...this.#used.keys()];
  }

  /** Commands must not change these. */
  get lockFolders(): string[] {
    return this.paths.map(locateClaims);
  }

  /** Rejects if a placeholder cannot be made, since commands could then make the real thing. */
  async ensure(wanted: readonly Placeholder[]): Promise<void> {
    for (const placeholder of wanted) {
      try {
        await this.#ensure({ ...placeholder, path: orUndefined(() => resolveLinks(placeholder.path)) ?? placeholder.path });
      } catch (error) {
        if (error instanceof UserError) throw error;
        if (NOT_WRITABLE.includes(errorCode(error) ?? "")) continue;
        const fix = isFullDisk(error) ? "Make room on that disk." : "Create it yourself.";
        throw new UserError(`Cannot make a placeholder to protect ${placeholder.path}: ${errorReason(error)}.`, fix, error);
      }
    }
  }

  release(): void {
    for (const [file, { placeholder, use }] of [...this.#used].reverse()) {
      const folder = locateClaims(file);
      if (realPath(folder) !== folder) continue;
      // A run that starts now either is seen as a user, or sees this claim and waits.
      const removal = path.join(folder, path.basename(use.file).replace(/^use/, "remove"));
      // A rename also works on a full disk.
      orUndefined(() => fs.renameSync(use.file, removal));
      if (!listLiveHolders(folder, "use").length) orUndefined(() => removeIfUntouched(placeholder));
      orUndefined(() => fs.rmSync(removal, { recursive: true }));
      orUndefined(() => fs.rmdirSync(folder));
    }
    this.#used.clear();
  }

  async #ensure(placeholder: Placeholder): Promise<void> {
    const { path: file } = placeholder;
    const parent = path.dirname(file);
    if (parent === file || !isInsideAny(parent, this.writable)) return;
    await this.#ensure({ path: parent });
    if (isUsersOwn(file) || !tryStat(parent)?.isDirectory()) return;

    const folder = locateClaims(file);
    if (resolveLinks(folder) !== folder) throw new UserError(`${folder} is a link, where odd keeps a folder.`, "Remove it.");
    let use = this.#used.get(file)?.use;
    if (!use || !fs.existsSync(use.file)) use = claimUse(folder);
    this.#used.set(file, { placeholder, use });
    await waitForRemoval(file);
    if (fs.existsSync(file)) return;
    if (placeholder.blank === undefined) fs.mkdirSync(file, { recursive: true });
    else createFile(file, placeholder.blank, path.join(use.file, "draft"));
  }
}

function claimUse(folder: string): ProcessLock {
  try {
    const use = createLock(folder, "use", createAsFolder);
    // Whoever can write beside the folder, under any user id, must be able to leave a claim in it.
    orUndefined(() => fs.chmodSync(folder, fs.statSync(path.dirname(folder)).mode));
    return use;
  } catch (error) {
    // Another run has removed the folder just after this one found it.
    if (errorCode(error) === "ENOENT" && fs.existsSync(path.dirname(folder))) return createLock(folder, "use", createAsFolder);
    orUndefined(() => fs.rmdirSync(folder));
    throw error;
  }
}

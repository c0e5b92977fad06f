import fs from "node:fs";
import path from "node:path";
import type { Environment } from "../util/environment.js";
import { errorReason, orUndefined, UserError } from "../util/errors.js";
import { tryReadText } from "../util/files.js";
import { createLock, listHolders, type ProcessLock, removeLockFile } from "../util/process-lock.js";
import { removeFolder } from "./files/file-system.js";

const CLAIM_NAME = "temporary-folder";
/** Only a whole line counts: a claim that a full disk cut short names a folder above the one that was meant. */
const WHOLE_CLAIM = /^(.*[\\/]odd-[^\\/]+)\n$/s;

/** Removes the temporary folders of processes that were killed. */
export function removeAbandonedFolders(locksFolder: string): void {
  for (const { file, liveness } of listHolders(locksFolder, CLAIM_NAME)) {
    if (liveness !== "dead") continue;
    const folder = WHOLE_CLAIM.exec(tryReadText(file) ?? "")?.[1];
    if (folder) removeFolder(folder);
    removeLockFile(file);
  }
}

/** A folder that only this user can enter. A claim holds its path, so that a later run can remove it after `kill -9`. */
export class TemporaryFolder {
  /** This path has no links in it. */
  readonly path: string;
  readonly #lock?: ProcessLock;

  constructor(env: Environment, prefix: `odd-${string}`, locksFolder: string) {
    removeAbandonedFolders(locksFolder);
    const parent = env.TMPDIR || env.TEMP || "/tmp";
    try {
      this.path = fs.realpathSync.native(fs.mkdtempSync(path.join(parent, prefix)));
    } catch (error) {
      const fix = "Set TMPDIR to a folder that you can write.";
      throw new UserError(`Cannot make a folder in ${parent}: ${errorReason(error)}.`, fix, error);
    }
    const record = (file: string): void => {
      fs.mkdirSync(path.dirname(file), { recursive: true, mode: 0o700 });
      fs.writeFileSync(file, `${this.path}\n`, { flag: "wx" });
    };
    this.#lock = orUndefined(() => createLock(locksFolder, CLAIM_NAME, record));
  }

  remove(): void {
    removeFolder(this.path);
    this.#lock?.release();
  }
}

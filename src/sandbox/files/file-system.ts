import { spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import { orUndefined } from "../../util/errors.js";
import { isInsideAny, tryStat } from "../../util/files.js";
import { MAX_SETTINGS_FILE_BYTES, readFileWithin } from "../../util/size-limits.js";

/** Identifies a file, whatever it is called. The time of birth tells it from a later file that got its inode. */
export const fileIdentity = (stats: fs.Stats | undefined): string =>
  stats ? `${stats.dev}:${stats.ino}:${stats.birthtimeMs}` : "";

/** Reads a small, regular file. A command may have left a pipe or a huge file in its place, which gives undefined. */
export const readSettingsFile = (file: string, maxBytes = MAX_SETTINGS_FILE_BYTES): string | undefined =>
  tryStat(file)?.isFile() ? orUndefined(() => readFileWithin(file, maxBytes).toString()) : undefined;

/** Gives back the rights that a command has taken away in a folder of odd's own. Links in it are not followed. */
export function grantOwnerAccess(folder: string, rights: "rX" | "rwX"): void {
  spawnSync("/bin/chmod", ["-R", `u+${rights}`, folder]);
}

/** Removes a folder, also where a command has left folders that cannot be written, as Go's module cache does. */
export function removeFolder(folder: string): void {
  const remove = (): true => {
    fs.rmSync(folder, { recursive: true, force: true, maxRetries: 2 });
    return true;
  };
  if (orUndefined(remove)) return;
  grantOwnerAccess(folder, "rwX");
  orUndefined(remove);
}

/** The folders above the files, as far as they lie in the trees. */
export function listFoldersAbove(files: string[], trees: string[]): string[] {
  const above = new Set(files.map((file) => path.dirname(file)));
  for (const folder of above) above.add(path.dirname(folder));
  return [...above].filter((folder) => folder !== "/" && isInsideAny(folder, trees)).sort();
}

// A process in the background could swap a folder for a link between the check of a path and its use.
const { O_DIRECTORY = 0, O_NOFOLLOW = 0 } = fs.constants;
/** Linux's flag to open a folder that may not be readable. Node has no name for it. */
const O_PATH = 0o10000000;
/** On Linux an open file can be asked where it is, and an open folder can stand in a path. */
const CAN_PIN = process.platform === "linux" && fs.existsSync("/proc/self/fd");

export function verifyLocation(fd: number, real: string): void {
  if (CAN_PIN && fs.readlinkSync(`/proc/self/fd/${fd}`) !== real)
    throw new Error("it was moved while it was being opened; try again");
}

/** Runs `use` with a path to the folder that no later swap can redirect. Missing folders are made. */
export function inFolder<T>(real: string, use: (folder: string) => T): T {
  if (!fs.existsSync(real)) inFolder(path.dirname(real), (parent) => fs.mkdirSync(path.join(parent, path.basename(real))));
  if (!CAN_PIN) return use(real);
  const fd = fs.openSync(real, O_PATH | O_DIRECTORY | O_NOFOLLOW);
  try {
    verifyLocation(fd, real);
    return use(`/proc/self/fd/${fd}`);
  } finally {
    fs.closeSync(fd);
  }
}

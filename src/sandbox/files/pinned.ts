// A process in the background could swap a folder for a link between the check of a path and its use.

import fs from "node:fs";
import path from "node:path";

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

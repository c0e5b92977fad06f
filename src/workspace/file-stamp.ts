// A stamp shows that a file has not changed, without reading the file. A command can set a file's size and modification time, but
// not its change time.

import fs from "node:fs";
import { pause } from "../util/async.js";
import { orUndefined } from "../util/errors.js";

const CLOCK_TICK_MS = 20;
/** Some file systems keep only whole seconds. */
const COARSE_CLOCK_TICK_MS = 2000;
/** These are ext4, XFS, Btrfs, F2FS, ZFS and overlayfs. On tmpfs, a write through `mmap` can leave the change time as it was. */
const RELIABLE_FILE_SYSTEMS = [0xef53, 0x58465342, 0x9123683e, 0xf2f52010, 0x2fc12fc1, 0x794c7630];

export type FileStamp = Pick<fs.Stats, "ino" | "ctimeMs">;

export const stampFile = ({ ino, ctimeMs }: fs.Stats): FileStamp => ({ ino, ctimeMs });

export const hasStamp = (stats: fs.Stats | undefined, stamp: FileStamp | undefined): boolean =>
  stats !== undefined && stamp !== undefined && stats.ctimeMs === stamp.ctimeMs && stats.ino === stamp.ino;

/** Returns undefined for a file that changed so recently that it could change again and keep its stamp. */
export function stampIfSettled(stats: fs.Stats): FileStamp | undefined {
  const tick = stats.ctimeMs % 1000 ? CLOCK_TICK_MS : COARSE_CLOCK_TICK_MS;
  return Date.now() - stats.ctimeMs > tick ? stampFile(stats) : undefined;
}

/** Whether every write to a file in this folder changes the file's stamp. */
export function hasReliableStamps(folder: string): boolean {
  return process.platform === "linux" && RELIABLE_FILE_SYSTEMS.includes(orUndefined(() => fs.statfsSync(folder).type) ?? 0);
}

/** Waits until a change would get a later time than all earlier changes. It touches `folder` to read the disk's clock. */
export async function waitForClockTick(folder: string): Promise<void> {
  const readClock = (): number => {
    fs.utimesSync(folder, new Date(), new Date());
    return fs.statSync(folder).ctimeMs;
  };
  for (const began = readClock(); readClock() === began; ) await pause(1);
}

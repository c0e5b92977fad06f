// Reads files without following a link or blocking on a pipe.
import fs from "node:fs";
import { verifyLocation } from "../../sandbox/files/file-system.js";
import { errorCode, orUndefined } from "../../util/errors.js";
import { tryLstat } from "../../util/files.js";
import { createHash } from "../../util/hash.js";
import type { Pacer } from "../pacer.js";

const { O_RDONLY, O_NONBLOCK = 0, O_NOFOLLOW = 0 } = fs.constants;
const UNREAD = "unread:";
const READ_ERRORS = ["EACCES", "EPERM", "ENOENT", "ELOOP"];
/** All reads share this buffer, so that saving a root leaves no garbage of the root's size. */
const chunk = Buffer.allocUnsafe(64 * 1024);

/** Takes the place of the hash for a file that is too large to read, or cannot be read. It changes whenever the file does. */
export const describeUnread = (stats: fs.Stats): string => `${UNREAD}${stats.ino}:${stats.ctimeMs}`;
export const isUnread = (content = ""): boolean => content.startsWith(UNREAD);

/** Yields a file's bytes or a link's target. The next chunk overwrites this one. */
export function* readChunks(file: string, stats: fs.Stats): Generator<Buffer> {
  if (stats.isSymbolicLink()) return yield fs.readlinkSync(file, "buffer");
  const fd = fs.openSync(file, O_RDONLY | O_NONBLOCK | O_NOFOLLOW);
  try {
    verifyLocation(fd, file);
    // The read stops at the size that the file had, since another process may be appending to it.
    for (let left = stats.size; left > 0; ) {
      const length = fs.readSync(fd, chunk, 0, Math.min(left, chunk.length), null);
      if (!length) return;
      left -= length;
      yield chunk.subarray(0, length);
    }
  } finally {
    fs.closeSync(fd);
  }
}

/** Returns undefined for a file that is missing, unreadable or larger than `maxBytes`. */
export function readContent(file: string, maxBytes: number): Buffer | undefined {
  const stats = tryLstat(file);
  if (!stats || stats.size > maxBytes) return undefined;
  return orUndefined(() => Buffer.concat(Array.from(readChunks(file, stats), (bytes) => Buffer.from(bytes))));
}

/** Returns the `content` of a file's state, and copies the file to the descriptor `copy` on the way. */
export async function hashContent(file: string, stats: fs.Stats, pacer: Pacer, copy?: number): Promise<string> {
  if (stats.isDirectory()) return "";
  const hash = createHash("sha256");
  try {
    for (const bytes of readChunks(file, stats)) {
      hash.update(bytes);
      if (copy !== undefined) fs.writeFileSync(copy, bytes);
      if (pacer.isDue) await pacer.yield();
    }
  } catch (error) {
    if (READ_ERRORS.includes(errorCode(error) ?? "")) return describeUnread(stats);
    throw error;
  }
  return hash.digest("hex");
}

import fs from "node:fs/promises";
import path from "node:path";
import { inParallel } from "../util/async.js";
import { isInside } from "../util/paths.js";

const COPY_CONCURRENCY = 8;

/** A link keeps its target, unless the target is inside the original. */
async function copyLink(link: string, from: string, to: string): Promise<void> {
  const written = await fs.readlink(link);
  const target = path.resolve(path.dirname(link), written);
  const moved = (file: string): string => path.join(to, path.relative(from, file));
  const real = await fs.realpath(link).catch(() => target);
  const isPortable = !path.isAbsolute(written) && !path.join(path.relative(from, link), "..", written).startsWith("..");
  const inside = [target, real].find((file) => isInside(file, from));
  await fs.symlink(isPortable ? written : inside ? moved(inside) : target, moved(link));
}

/** Copies files, links and folders, but no socket or device. Where the file system can share blocks, it does. */
export async function copyTree(
  from: string,
  to: string,
  isLeftOut: (file: string) => boolean,
  signal: AbortSignal,
): Promise<void> {
  const folders = [from];
  for (const folder of folders) {
    const destination = path.join(to, path.relative(from, folder));
    await fs.mkdir(destination, { recursive: true });
    await inParallel(await fs.readdir(folder, { withFileTypes: true }), COPY_CONCURRENCY, async (entry) => {
      signal.throwIfAborted();
      const file = path.join(folder, entry.name);
      const copy = path.join(destination, entry.name);
      if (isLeftOut(file)) return;
      if (entry.isDirectory()) folders.push(file);
      else if (entry.isSymbolicLink()) await copyLink(file, from, to);
      else if (entry.isFile()) {
        const [{ atime, mtime }] = await Promise.all([fs.stat(file), fs.copyFile(file, copy, fs.constants.COPYFILE_FICLONE)]);
        // Build tools depend on these times.
        await fs.utimes(copy, atime, mtime);
      }
    });
  }
}

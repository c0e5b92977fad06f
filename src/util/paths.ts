import path from "node:path";
import { fileURLToPath } from "node:url";

/** Whether `file` is `folder` or is below it. Both are absolute and normal. */
export function isInside(file: string, folder: string): boolean {
  return file === folder || file.startsWith(folder.endsWith(path.sep) ? folder : folder + path.sep);
}

export const isInsideAny = (file: string, folders: readonly string[]): boolean =>
  folders.some((folder) => isInside(file, folder));

/** Returns the path from `folder` to `file`, with forward slashes on every system. */
export function relativePath(folder: string, file: string): string {
  return path.relative(folder, file).replaceAll(path.sep, "/") || ".";
}

/** Returns the path of a file in odd's own package. This module and the bundles that hold it are all two folders deep. */
export function packageFile(name: string): string {
  return fileURLToPath(new URL(`../../${name}`, import.meta.url));
}

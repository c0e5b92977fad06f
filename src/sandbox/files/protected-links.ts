import fs from "node:fs";
import path from "node:path";
import { orUndefined } from "../../util/errors.js";
import { realPath, tryReadLink } from "../../util/files.js";
import { inFolder } from "./file-system.js";

const isWritable = (folder: string): boolean => (fs.statSync(folder).mode & 0o300) === 0o300;
/** Through a folder that was swapped for a link, odd would change files outside the sandbox. */
const isInPlace = (link: string): boolean => realPath(path.dirname(link)) === path.dirname(link);

/** The links that decide where these paths lead, each by its real place. */
export function linksOnTheWay(files: readonly string[]): string[] {
  const links = new Set<string>();
  const follow = (file: string): void => {
    const folder = path.dirname(file);
    if (folder === file || realPath(file) === file) return;
    follow(folder);
    const place = path.join(realPath(folder) ?? folder, path.basename(file));
    const target = links.has(place) ? undefined : tryReadLink(place);
    if (target === undefined) return;
    links.add(place);
    follow(path.resolve(path.dirname(place), target));
  };
  for (const file of files) follow(file);
  return [...links];
}

/** Gives an entry a name that no program looks for. Returns that name, or undefined if the entry could not be renamed. */
export function setAside(file: string): string | undefined {
  const suffix = `.set-aside-${Math.random().toString(36).slice(2, 8)}`;
  const rename = (folder: string): string => {
    const entry = path.join(folder, path.basename(file));
    // A command may have made the folder read-only, to keep its file in place.
    if (!isWritable(folder)) fs.chmodSync(folder, fs.statSync(folder).mode | 0o300);
    fs.renameSync(entry, entry + suffix);
    return file + suffix;
  };
  return orUndefined(() => inFolder(path.dirname(file), rename));
}

/**
 * A mount cannot protect a link, so this puts back those that have changed, and returns them. What stood in a link's place is
 * kept beside it, since it may be the user's.
 */
export function restoreLinks(targets: Map<string, string | undefined>): string[] {
  return [...targets].flatMap(([link, target]) => {
    if (!target || tryReadLink(link) === target || !isInPlace(link)) return [];
    setAside(link);
    orUndefined(() => fs.symlinkSync(target, link));
    return link;
  });
}

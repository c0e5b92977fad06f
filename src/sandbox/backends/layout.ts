import path from "node:path";
import { UserError } from "../../util/errors.js";
import { isInsideAny, realPath, realPaths, tryStat } from "../../util/files.js";
import { unique } from "../../util/json.js";
import { listFoldersAbove } from "../files/file-system.js";
import type { FileGuards } from "../files/guards.js";
import { isCoveredBy, shownPaths } from "../spec.js";

/** Each mask is a mount, and bubblewrap takes only so many arguments. */
const MAX_MASKS = 2000;
const MAX_MOUNTS = 2500;

/** A spec applied to the files that exist right now. Both kinds of isolation are written from this. */
export interface Layout {
  readable: string[];
  writable: string[];
  /** These lie inside what is writable, but must not be changed. */
  readOnlyMounts: string[];
  /** What `sandbox.protect` covers. The paths that commands could write are also in `readOnlyMounts`. */
  protected: string[];
  /** The files that other programs run without being asked. They are also in `readOnlyMounts`. */
  autoRun: string[];
  /** The folders whose files are hard links to a package store. They are also in `readOnlyMounts`. */
  storeLinks: string[];
  /** The folders above the read-only files and above protected links, which must not be renamed away. */
  pinned: string[];
  hiddenFiles: string[];
  hiddenFolders: string[];
  /** The files that are shown without their credentials, with the text that is shown. */
  redacted: [file: string, text: string][];
  /** The hidden files that git tracks. They must not look deleted to it, also in a hidden folder. */
  tracked: string[];
  /** The files that make up the config of the root's repository, with those that it includes. */
  gitControls: string[];
}

/** What commands may not change, beside what the guards know by themselves. */
interface FixedPaths {
  links: string[];
  protected: string[];
  lockFolders: string[];
}

/** A path that has become a link since the run began would lead somewhere that was never declared. */
const isIntact = (file: string): boolean => realPath(file) === file;

export function buildLayout(guards: FileGuards, fixed: FixedPaths): Layout {
  const { spec, hidden, repository } = guards;
  const trees = guards.listWritable().filter(isIntact);
  const controls = repository.controls().map((control) => control.path);
  const unchangeable = realPaths([...spec.alwaysProtected, ...controls, ...fixed.protected, ...fixed.lockFolders]);
  const anchored = unchangeable.filter((file) => isInsideAny(file, trees));
  const autoRun = guards.autoRun.accept().paths.filter((file) => isIntact(file) && !isInsideAny(file, unchangeable));
  const storeLinks = guards.storeLinks.list();
  const readOnlyMounts = [...anchored, ...autoRun, ...storeLinks.filter(isIntact)];
  const writable = trees.filter((tree) => !isInsideAny(tree, unchangeable));
  const readable = unique([...shownPaths(spec), repository.folders()?.common ?? spec.root]);

  const ownHooks = realPaths(repository.listHooks()).filter((file) => autoRun.includes(file));
  // odd keeps using ODD_HOME by its path, so no other folder may take its place.
  const ownFolders = spec.alwaysHidden.filter((file) => tryStat(file)?.isDirectory());
  const pinned = unique([
    ...listFoldersAbove([...anchored, ...ownHooks, ...fixed.links, ...ownFolders], writable),
    // A rename cannot cross a mount, so pinning every folder above the others would break `git mv` between packages.
    ...autoRun.map((file) => path.dirname(file)).filter((folder) => path.basename(folder).startsWith(".")),
  ]).filter((folder) => !writable.includes(folder) && !isInsideAny(folder, readOnlyMounts));

  const hiddenFiles = hidden.sockets.filter((socket) => tryStat(socket)?.isSocket());
  const hiddenFolders: string[] = [];
  for (const [file, { isFolder }] of hidden.found) (isFolder ? hiddenFolders : hiddenFiles).push(file);
  const masks = hiddenFiles.length + hiddenFolders.length;
  if (masks > MAX_MASKS) {
    const problem = `More than ${MAX_MASKS} files are hidden, which is more than can be masked one by one.`;
    throw new UserError(problem, 'Hide whole folders instead in sandbox.hide, as with "secrets/".');
  }
  if (fixed.protected.length && readOnlyMounts.length + pinned.length + masks > MAX_MOUNTS) {
    const problem = `sandbox.protect matches ${fixed.protected.length} files, which takes more than the maximum of ${MAX_MOUNTS} mounts.`;
    throw new UserError(problem, 'Protect whole folders instead, as with "docs/".');
  }
  const isShown = (file: string): boolean =>
    !hiddenFolders.some((folder) => file !== folder && isCoveredBy(file, folder, spec.root));
  return {
    readable: readable.filter((tree) => isIntact(tree) && !isInsideAny(tree, writable) && isShown(tree)),
    writable: writable.filter(isShown),
    readOnlyMounts: readOnlyMounts.filter(isShown),
    protected: fixed.protected,
    autoRun,
    storeLinks,
    pinned: pinned.filter((folder) => isIntact(folder) && isShown(folder)),
    hiddenFiles: hiddenFiles.filter(isShown),
    hiddenFolders: hiddenFolders.filter(isShown),
    redacted: [...hidden.redacted].filter(([file]) => isShown(file) && !hidden.found.has(file)),
    tracked: hidden.tracked(),
    gitControls: controls,
  };
}

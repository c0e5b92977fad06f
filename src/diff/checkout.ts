import path from "node:path";
import type { LoadContext } from "../config/files.js";
import { isInside } from "../util/paths.js";
import type { CommitFiles } from "./commit.js";
import { findRepositoryRoot } from "./git.js";
import { findLockChange } from "./locks.js";
import type { Checkout } from "./version.js";

/** Git's own folder is no part of a change, and may hold a token. */
const isInTree = (file: string, top: string): boolean =>
  isInside(file, top) && !path.relative(top, file).toLowerCase().split(path.sep).includes(".git");

export function createCheckoutForCommit(commit: CommitFiles, now: LoadContext): Checkout {
  return {
    holds: (file) => isInTree(file, commit.top) && !commit.isIgnored(file),
    explainUnknown: (file) =>
      commit.explainMissing(file) ?? (commit.isIgnored(file) ? findLockChange(file, commit, now.files) : undefined),
  };
}

/** For two files that are compared. They need not be in a repository, so their own folders count too. */
export function createCheckoutForFiles(agentFiles: string[], { cwd, home, files }: LoadContext): Checkout {
  const trees = [findRepositoryRoot(cwd) ?? cwd, ...agentFiles.map((file) => path.dirname(file))].map((folder) =>
    files.identify(folder),
  );
  const realHome = files.identify(home);
  const holdsIn = (tree: string, file: string): boolean =>
    isInTree(file, tree) && (!isInside(file, realHome) || isInside(tree, realHome));
  return { holds: (file) => trees.some((tree) => holdsIn(tree, file)), explainUnknown: () => undefined };
}

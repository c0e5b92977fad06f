import path from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { LoadContext } from "../config/files.js";
import { findRepositoryRoot, isInside, relativePath } from "../util/files.js";
import { isObject, parseJson } from "../util/json.js";
import type { CommitFiles } from "./commit.js";
import { type Checkout, readContent } from "./version.js";

/** Git's own folder is no part of a change, and may hold a token. */
const isInTree = (file: string, top: string): boolean =>
  isInside(file, top) && !path.relative(top, file).toLowerCase().split(path.sep).includes(".git");

// Git has no older version of an installed file. The lock file is the only sign that it has changed.
const NODE_LOCKS = ["package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock", "package.json"];
const OTHER_LOCKS = ["uv.lock", "poetry.lock", "Pipfile.lock", "requirements.txt", "Gemfile.lock", "composer.lock"];
const PACKAGE = /.*(?:^|\/)node_modules\/((?:@[^/]+\/)?[^/]+)/;

function findInJson(value: unknown, name: string): unknown[] {
  if (!isObject(value)) return [];
  return Object.entries(value).flatMap(([key, entry]) =>
    key === name || key.endsWith(`node_modules/${name}`) ? [entry] : findInJson(entry, name),
  );
}

/** Finds what a lock file says of one package. Those that are not JSON have a blank line between packages. */
function findEntries(text: string, name: string): unknown[] {
  const json = parseJson(text);
  return json ? findInJson(json, name) : text.split("\n\n").filter((block) => block.includes(name));
}

/** Says which lock file, in the folders above an installed file, has changed in a way that affects it. */
function findLockChange(file: string, then: CommitFiles, readOther: (lock: string) => string | undefined): string | undefined {
  const name = PACKAGE.exec(relativePath(then.top, file))?.[1];
  for (let folder = file; folder !== then.top && isInside(folder, then.top); ) {
    folder = path.dirname(folder);
    const lock = (name ? NODE_LOCKS : OTHER_LOCKS).find((each) => {
      const [before = "", after = ""] = [readContent(path.join(folder, each), then), readOther(path.join(folder, each))];
      return before !== after && !(name && isDeepStrictEqual(findEntries(before, name), findEntries(after, name)));
    });
    if (lock) return name ? `the version of ${name} in ${lock} changed` : `git ignores it, and ${lock} changed`;
  }
  return undefined;
}

export function createCheckoutForCommit(commit: CommitFiles, now: LoadContext): Checkout {
  const explainIgnored = (file: string): string | undefined => {
    if (!commit.isFromCheckout(file)) return findLockChange(file, commit, (lock) => readContent(lock, now.files));
    const change = findLockChange(file, commit, (lock) => readContent(commit.locateInCheckout(lock), now.files));
    return change && `--base-dir is not a checkout of the merge base: ${change} between them`;
  };
  return {
    holds: (file) => isInTree(file, commit.top) && (!commit.isIgnored(file) || commit.isFromCheckout(file)),
    explainUnknown: (file) => commit.explainMissing(file) ?? (commit.isIgnored(file) ? explainIgnored(file) : undefined),
  };
}

/** Two files that are compared need not be in a repository, so their own folders count too. */
export function createCheckoutForFiles(agentFiles: string[], { cwd, home, files }: LoadContext): Checkout {
  const folders = [findRepositoryRoot(cwd) ?? cwd, ...agentFiles.map((file) => path.dirname(file))];
  const trees = folders.map((folder) => files.identify(folder));
  const realHome = files.identify(home);
  const holdsIn = (tree: string, file: string): boolean =>
    isInTree(file, tree) && (!isInside(file, realHome) || isInside(tree, realHome));
  return { holds: (file) => trees.some((tree) => holdsIn(tree, file)), explainUnknown: () => undefined };
}

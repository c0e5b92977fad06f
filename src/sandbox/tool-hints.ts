// Hints for tools that work on the user's machine, and miss something of it in the sandbox.
import fs from "node:fs";
import path from "node:path";
import type { Environment } from "../util/environment.js";
import { findRepositoryRoot, isInside, isInsideAny, realPath, tryReadLink } from "../util/files.js";
import { listWords } from "./hints.js";
import { foldersOnPath } from "./programs.js";
import { isAlwaysHidden, type SandboxSpec } from "./spec.js";

const MAX_LINKS = 10;
const MAX_CANDIDATES = 50;
const NOT_FOUND = /No such file or directory|ENOENT|not found|bad interpreter/i;
const BORROWED_OBJECTS = /(?<=object directory ).+(?= does not exist; check)|(?<=unable to normalize alternate object path: ).+/;
const NEEDS_TOP = /not a git repository|Cannot find (module|package) '[^./]|failed to find a workspace root|parent POM/i;

const HINTS: [symptom: RegExp, hint: string][] = [
  [
    /(Author|Committer) identity unknown|unable to auto-detect email address|empty ident name/,
    "The user has no git identity. " +
      "Set GIT_AUTHOR_NAME, GIT_AUTHOR_EMAIL, GIT_COMMITTER_NAME and GIT_COMMITTER_EMAIL in sandbox.env in the agent file.",
  ],
  [
    /(clean|smudge) filter '?(?!lfs\b)[\w.-]+'? failed|external filter '(?!git-lfs).*' failed/,
    "A git filter needs its program on PATH or in sandbox.read. " +
      "If its command could hold a token, it must also be in the repository's own config.",
  ],
  [
    /git-lfs.*not found|'lfs' is not a git command/,
    "This repository needs git-lfs, which is not on PATH. " +
      "Do not commit without it. If it is installed, add its folder to sandbox.read, and to PATH in sandbox.env.",
  ],
  [
    /local issuer cert|self.signed.cert|certificate verif\w+ failed|UNABLE_TO_VERIFY_LEAF|unknown authority|UnknownIssuer/i,
    "If the server has a private certificate authority, " +
      "add its file to sandbox.read in the agent file, and name it in sandbox.env, as SSL_CERT_FILE or NODE_EXTRA_CA_CERTS.",
  ],
  [
    /PKIX path building failed/,
    "Java has its own trust store. " +
      "To use another, add it to sandbox.read, and JAVA_TOOL_OPTIONS=-Djavax.net.ssl.trustStore=FILE to sandbox.env.",
  ],
  [
    /rustup could not choose|could not create.*rustup|env: version .* not installed|No version is set for|mise ERROR|Volta error/,
    "The user's toolchains are read-only here, and their managers' settings are not shown. " +
      "To show a folder, add it to sandbox.read in the agent file, or to sandbox.write to install into it.",
  ],
  [
    /(in|using|for) offline mode|--offline was specified|ENOTCACHED|ERR_PNPM_NO_OFFLINE|network was disabled|GOPROXY=off/,
    "HOME is the run's own, so dependency caches start empty. " +
      "To share one, such as ~/.m2/repository, add it to sandbox.write in the agent file.",
  ],
];

interface SandboxView {
  spec: SandboxSpec;
  home: string;
  env: Environment;
  /** All that commands see of the machine. */
  visible: string[];
  /** The folders in it whose contents are not the machine's. */
  masked: string[];
}

/** Where a link leaves the sandbox. Nothing outside is looked at, so a hint cannot tell what exists there. */
function findLinkTarget(link: string, { visible, masked }: SandboxView): string | undefined {
  let current = link;
  for (let count = 0; count < MAX_LINKS; count++) {
    if (!isInsideAny(current, visible)) return count ? current : undefined;
    const folder = realPath(path.dirname(current));
    const target = folder && isInsideAny(folder, visible) && !isInsideAny(folder, masked) ? tryReadLink(current) : undefined;
    if (!folder || !target) return undefined;
    current = path.resolve(folder, target);
  }
  return undefined;
}

/** A virtual environment's interpreter is a link to one that is installed elsewhere. */
function explainBrokenLink(output: string, view: SandboxView): string | undefined {
  if (!NOT_FOUND.test(output) && !output.includes("No module named")) return undefined;
  const { spec, env } = view;
  const words = listWords(output, NOT_FOUND).slice(0, MAX_CANDIDATES);
  const inRoot = foldersOnPath({ ...env, ...spec.env }).filter((folder) => isInside(folder, spec.root));
  const named = words.flatMap((word) => (word.includes("/") ? [spec.root] : inRoot).map((from) => path.resolve(from, word)));
  // A script such as pip names the interpreter beside it. Without that one, the shell takes the next python on PATH.
  const scripts = named.filter((file) => isInside(file, spec.root) && fs.existsSync(file));
  const bins = [...scripts.map((file) => path.dirname(file)), ...(output.includes("No module named") ? inRoot : [])];
  for (const link of new Set([...named, ...bins.map((folder) => path.join(folder, "python"))])) {
    const target = findLinkTarget(link, view);
    if (!target) continue;
    const installation = /^(.+)\/bin\/[^/]+$/.exec(target)?.[1] ?? target;
    const problem = `${path.relative(spec.root, link)} is a link to ${target}, which is outside the sandbox.`;
    return `${problem} To allow it, add ${installation} to sandbox.read in the agent file.`;
  }
  return undefined;
}

function explainOuterRepository(output: string, { spec, home, visible }: SandboxView): string | undefined {
  const writesGit = /\.git\/.*Read-only file system/.test(output);
  const top = NEEDS_TOP.test(output) || writesGit ? findRepositoryRoot(spec.root) : undefined;
  // A repository of dotfiles is not the project's, nor is one around a copy of the root.
  if (!top || top === spec.root || isInside(home, top) || isAlwaysHidden(path.dirname(spec.root), spec)) return undefined;
  const situation = `The root is a folder of the repository ${top}`;
  if (writesGit) return `${situation}, which is read-only. To commit, make that sandbox.root in the agent file.`;
  if (isInsideAny(top, visible)) return undefined;
  return `${situation}, which is outside the sandbox. To show it, add it to sandbox.read in the agent file.`;
}

/** odd does not show the lender by itself, since a command can write the file that names it. */
function explainBorrowedObjects(output: string): string | undefined {
  const folder = BORROWED_OBJECTS.exec(output)?.[0];
  const fix = "To show it, add it to sandbox.read in the agent file.";
  return folder && `This clone borrows git's objects from ${folder}, which is outside the sandbox. ${fix}`;
}

/** Adds to the `general` hints. Those would suggest to make an outer repository writable, with its hooks. */
export function addToolHints(general: string[], output: string, view: SandboxView): string[] {
  const outer = explainOuterRepository(output, view);
  if (outer) return [outer];
  const hint =
    explainBorrowedObjects(output) ?? explainBrokenLink(output, view) ?? HINTS.find(([symptom]) => symptom.test(output))?.[1];
  return hint ? [hint, ...general] : general;
}

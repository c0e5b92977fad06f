import { spawn, spawnSync } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import type { Workspace } from "../../sandbox/files/workspace.js";
import { findRipgrep } from "../../sandbox/installation/ripgrep-package.js";
import { findFolderWith, findRepositoryRoot, isInside, relativePath } from "../../util/files.js";
import type { JsonObject } from "../../util/json.js";
import { locateOwnProgram } from "../../util/own-files.js";

const MAX_STDERR_LENGTH = 100_000;
const FLAGS = ["--no-config", "--no-messages", "--null", "--hidden", "--no-ignore-global", "--no-ignore-dot", "--glob=!.git"];
export const FILE_RECORD = /([^\0]*)\0/gy;

/** Where a search looks. `start` is a real path. */
export type Scope = { start: string; workspace: Workspace; signal: AbortSignal };

export const describeQuery = ({ pattern, glob, path }: JsonObject): string =>
  [pattern, glob, typeof path === "string" && `in ${path}`].filter((part) => typeof part === "string").join(" ");

/** Without a repository ripgrep looks upwards without end, so where it would find a .gitignore, it is given the root's. */
function ignoreFlags(root: string): string[] {
  if (findRepositoryRoot(root)) return [];
  if (!findFolderWith(".gitignore", path.dirname(root))) return ["--no-require-git"];
  const file = path.join(root, ".gitignore");
  return ["--no-require-git", "--no-ignore-parent", ...(fs.existsSync(file) ? ["--ignore-file", file] : [])];
}

/** Normalizes a glob: `src/` is everything in that folder, and `app/(shop)/*` names a folder, not a group. */
const normalizeGlob = (glob: string): string =>
  glob
    .replace(/^\.\//, "")
    .replace(/\/$/, "/**")
    .replace(/(?<![!?+*@\\])\(([^()|\\]*)\)/g, "\\($1\\)");

/** Returns a test of real paths. A glob without a slash matches at any depth, and any other from `start` or the root. */
export async function globTest(glob: string, { start, workspace }: Scope): Promise<(file: string) => boolean> {
  const { root } = workspace;
  const matches = (await import("picomatch")).default(normalizeGlob(glob), { dot: true, windows: false });
  if (!glob.includes("/")) return (file) => matches(path.basename(file));
  if (path.isAbsolute(glob)) return (file) => matches(workspace.toVisible(file)) || matches(`/${relativePath(root, file)}`);
  return (file) => matches(relativePath(start, file)) || (start !== root && matches(relativePath(root, file)));
}

/**
 * Spares ripgrep the files whose names cannot match, where the glob ends simply enough to mean the same to it.
 * As a `--glob` it would override .gitignore; as a type it does not.
 */
export function nameFlags(glob = ""): string[] {
  const name = /^(?!!)(?:.*\/)?([\w.*-]+(?:\{\w+(?:,\w+)+\})?)$/.exec(glob)?.[1];
  return name && !name.includes("**") ? [`--type-add=wanted:${name}`, "--type=wanted"] : [];
}

export function openScope(written: string, workspace: Workspace, signal: AbortSignal): Scope {
  const start = workspace.readable(written);
  const stats = fs.statSync(start, { throwIfNoEntry: false });
  if (stats?.isFile() || stats?.isDirectory()) return { start, workspace, signal };
  throw new Error(`There is no ${stats ? "regular " : ""}file or folder ${written}.${workspace.suggestNamesake(start)}`);
}

/** Both of ripgrep's engines report a bad pattern. This keeps the first report, without its advice about flags. */
function summarizeStderr(stderr: string): string {
  const [whole = "", firstEngine = whole] = stderr.split(/^~+$/m);
  return firstEngine.replace(/^rg: |\n\nConsider.*/gs, "").trim();
}

/** Runs ripgrep, and yields its records, each of which `record` matches. It follows no links. Leaving the loop ends it. */
export async function* ripgrep(args: string[], record: RegExp, { start, workspace: { root }, signal }: Scope) {
  const { program } = findRipgrep();
  if (!program) throw new Error("ripgrep is not installed. Reinstall odd with its optional dependencies.");
  const target = isInside(start, root) ? `./${path.relative(root, start)}` : start;
  const options = { cwd: root, env: {}, signal };
  const child = spawn(locateOwnProgram(program), [...FLAGS, ...ignoreFlags(root), ...args, "--", target], options);
  const closed = new Promise((resolve) => child.on("close", resolve));
  let stderr = "";
  child.on("error", (error) => (stderr ||= error.message));
  child.stderr.on("data", (chunk: Buffer) => (stderr = (stderr + chunk).slice(0, MAX_STDERR_LENGTH)));
  try {
    let rest = "";
    for await (const text of child.stdout.setEncoding("utf8")) {
      rest += text;
      const matches = [...rest.matchAll(record)];
      rest = rest.slice(matches.reduce((length, [whole]) => length + whole.length, 0));
      yield matches.map(([, file = "", ...fields]) => [path.resolve(root, file), ...fields]);
    }
    const code = await closed;
    signal.throwIfAborted();
    if (code !== 0 && code !== 1 && stderr) throw new Error(summarizeStderr(stderr));
  } finally {
    child.kill();
  }
}

/** Explains an empty result, if the glob names a file or a folder, and ripgrep has skipped all that it matches as ignored. */
export async function explainIgnoredGlob(glob: string, scope: Scope): Promise<string | undefined> {
  const findFile = async (flags: string[], test: (file: string) => boolean): Promise<string | undefined> => {
    for await (const records of ripgrep(["--files", ...flags], FILE_RECORD, scope))
      for (const [file = ""] of records) if (test(file) && !scope.workspace.isHidden(file)) return file;
  };
  const matches = await globTest(glob, scope);
  if (/^(\*\*\/)?[^/]*\*[^/]*$/.test(glob) || (await findFile(nameFlags(glob), matches))) return undefined;
  const skipped = await findFile(["--no-ignore", ...nameFlags(glob)], matches);
  if (!skipped) return undefined;
  // The hint names the outermost folder of which ripgrep sees nothing.
  let named = scope.start;
  for (const segment of path.relative(scope.start, skipped).split(path.sep)) {
    named = path.join(named, segment);
    if (!(await findFile([], (file) => isInside(file, named)))) break;
  }
  return `${scope.workspace.display(named)} is ignored, as by .gitignore, so it was skipped. To look there, give it as path.`;
}

/** Lists the root's files that are not ignored, for a key press that cannot wait for a promise. A large root is listed in part. */
export function listFilesSync(root: string): string[] {
  const { program } = findRipgrep();
  if (!program) return [];
  const options = { cwd: root, env: {}, encoding: "utf8", timeout: 1000, maxBuffer: 2 ** 25 } as const;
  const { stdout } = spawnSync(locateOwnProgram(program), [...FLAGS, ...ignoreFlags(root), "--files"], options);
  return stdout?.split("\0").slice(0, -1) ?? [];
}

import { isUtf8 } from "node:buffer";
import { execFile } from "node:child_process";
import { lstatSync, readdirSync } from "node:fs";
import fs from "node:fs/promises";
import path from "node:path";
import type { Redactor } from "../core/redact.js";
import { isBlankPlaceholder, locatePlaceholder, PLACEHOLDER_SUFFIX } from "../sandbox/files/placeholders.js";
import { errorCode, errorMessage } from "../util/errors.js";
import { detectFullDisk } from "./full-disk.js";
import { Pacer } from "./pacer.js";

const MAX_OUTPUT_MB = 128;
/** These override the folder's own .gitattributes, so that bytes are compared as they are. */
const RAW_ATTRIBUTES = "* -text -filter -ident !eol !working-tree-encoding";

interface Baseline {
  tree: string;
  files: string[];
  ignored: string[];
  repositories: string[];
}

export interface Changes {
  patch: string;
  /** Binary files that hold a secret, which cannot be redacted in a patch. */
  withheld: string[];
  /** Whether new files are left out because a .gitignore names them. */
  hasIgnored: boolean;
  /** Whether the patch lacks anything because of a secret. */
  isRedacted: boolean;
}

const joined = (names: string[]): string => names.map((name) => `${name}\0`).join("");

/**
 * Files and links from `root`, less placeholders, and the folders that hold a repository: the root first, and inner ones last.
 */
async function listContents(root: string): Promise<{ files: string[]; repositories: string[] }> {
  const files: string[] = [];
  const repositories = new Set([""]);
  const folders = [""];
  const pacer = new Pacer();
  for (const folder of folders) {
    if (pacer.isDue) await pacer.yield();
    for (const entry of readdirSync(path.join(root, folder), { withFileTypes: true })) {
      if (entry.name === ".git") repositories.add(folder);
      else if (entry.isDirectory()) folders.push(`${folder}${entry.name}/`);
      else if (entry.isFile() || entry.isSymbolicLink()) files.push(folder + entry.name);
    }
  }
  const claimed = folders.filter((folder) => folder.endsWith(`${PLACEHOLDER_SUFFIX}/`)).map(locatePlaceholder);
  const placeholders = new Set(claimed.filter((name) => isBlankPlaceholder(path.join(root, name))));
  return { files: files.filter((name) => !placeholders.has(name)), repositories: [...repositories] };
}

const findRepository = (name: string, repositories: string[]): string =>
  repositories.findLast((folder) => name.startsWith(folder)) ?? "";

/**
 * A folder's earlier state, for finding what changed. It is kept in odd's own repository, outside the folder, and git
 * is handed each file by name: so no config, hook or filter that the agent has left in the folder is ever read or run.
 */
export class Snapshot {
  readonly baselineFile: string;
  /** Where git writes. Changed files are kept apart from the baseline, so that they do not pile up in a reused snapshot. */
  #objects: string;

  /** `prefix` goes before each path in the patch. */
  constructor(
    private readonly program: string,
    private readonly root: string,
    private readonly gitFolder: string,
    private readonly prefix: string,
  ) {
    this.baselineFile = path.join(gitFolder, "baseline.json");
    this.#objects = path.join(gitFolder, "objects");
  }

  /** Files that their own repository ignores are left out, unless it tracks them. */
  async take(isTracked: (name: string, repository: string) => boolean): Promise<void> {
    for (const name of ["objects", "refs", "info"]) await fs.mkdir(path.join(this.gitFolder, name), { recursive: true });
    await fs.writeFile(path.join(this.gitFolder, "HEAD"), "ref: refs/heads/main\n");
    const { files: all, repositories } = await listContents(this.root);
    const untracked = all.filter((name) => !isTracked(name, findRepository(name, repositories)));
    const ignored = await this.#filterIgnored(untracked, repositories);
    const files = all.filter((name) => !ignored.has(name));
    await this.#stage(files);
    const tree = String(await this.#git(["write-tree"])).trim();
    const baseline: Baseline = { tree, files, ignored: [...ignored], repositories };
    await fs.writeFile(this.baselineFile, JSON.stringify(baseline));
  }

  async changes(isHidden: (name: string) => boolean, redactor: Redactor): Promise<Changes> {
    const { tree, files, ignored, repositories }: Baseline = JSON.parse(await fs.readFile(this.baselineFile, "utf8"));
    const now = new Set((await listContents(this.root)).files);
    const known = new Set([...files, ...ignored]);
    const added = [...now].filter((name) => !known.has(name) && !isHidden(name));
    const unwanted = await this.#filterIgnored(added, repositories);
    await this.#resetIndex(tree);
    const gone = files.filter((name) => !now.has(name));
    if (gone.length) await this.#git(["update-index", "--force-remove", "-z", "--stdin"], joined(gone));
    await this.#stage([...files.filter((name) => now.has(name)), ...added.filter((name) => !unwanted.has(name))]);

    let patch = await this.#diff(tree, []);
    // JSON holds only Unicode, so text in another encoding must be stored as binary.
    if (!isUtf8(patch)) {
      await this.#setAttributes("-diff");
      patch = await this.#diff(tree, []);
    }
    const withheld = patch.includes("\nGIT binary patch\n") ? await this.#findBinariesWithSecrets(tree, redactor) : [];
    if (withheld.length) patch = await this.#diff(tree, withheld);
    const redacted = redactor.text(String(patch));
    return {
      patch: redacted,
      withheld,
      hasIgnored: unwanted.size > 0,
      isRedacted: withheld.length > 0 || redacted !== String(patch),
    };
  }

  /** Applies a patch that `changes` has made, here or in another copy of the same root. */
  async apply(patch: string): Promise<void> {
    await this.#setAttributes("!diff");
    await this.#git(["apply", "--whitespace=nowarn", `-p${this.prefix.split("/").length}`], patch);
  }

  /**
   * Drops what an earlier call has staged, or a killed one has left. It also drops the times in the index: git compares only
   * whole seconds, and would miss a file that a command has changed and given its old size and time.
   */
  async #resetIndex(tree: string): Promise<void> {
    const objects = path.join(this.gitFolder, "new-objects");
    for (const name of ["index", "index.lock"]) await fs.rm(path.join(this.gitFolder, name), { force: true });
    await fs.rm(objects, { recursive: true, force: true });
    await fs.mkdir(path.join(objects, "info"), { recursive: true });
    await fs.writeFile(path.join(objects, "info/alternates"), "../objects\n");
    this.#objects = objects;
    await this.#git(["read-tree", tree]);
  }

  async #stage(files: string[]): Promise<void> {
    const isUndecoded = (name: string): boolean =>
      name.includes("\uFFFD") && !lstatSync(path.join(this.root, name), { throwIfNoEntry: false });
    const undecoded = files.find(isUndecoded);
    if (undecoded) throw new Error(`the name of ${undecoded} is not UTF-8`);
    await this.#setAttributes("!diff");
    await this.#git(["update-index", "--add", "--replace", "-z", "--stdin"], joined(files));
  }

  #setAttributes(diff: string): Promise<void> {
    return fs.writeFile(path.join(this.gitFolder, "info/attributes"), `${RAW_ATTRIBUTES} ${diff}\n`);
  }

  async #filterIgnored(names: string[], repositories: string[]): Promise<Set<string>> {
    const ignored = new Set<string>();
    for (const folder of repositories) {
      // Behind ./ a name that starts with a colon is only a name.
      const own = names.flatMap((name) =>
        findRepository(name, repositories) === folder ? `./${name.slice(folder.length)}` : [],
      );
      if (!own.length) continue;
      const args = ["-C", `./${folder}`, "--work-tree=.", "check-ignore", "--no-index", "-z", "--stdin"];
      // Exit code 1 says that none is ignored.
      const listed = await this.#git(args, joined(own), 1);
      for (const name of String(listed).match(/(?<=^\.\/|\0\.\/)[^\0]+/g) ?? []) ignored.add(folder + name);
    }
    return ignored;
  }

  #diff(tree: string, except: string[]): Promise<Buffer> {
    const excluded = except.map((name) => `:(exclude,literal)${name}`);
    const prefixes = [`--src-prefix=a/${this.prefix}`, `--dst-prefix=b/${this.prefix}`];
    return this.#git(["diff-index", "--cached", "--patch", "--binary", ...prefixes, tree, "--", ...excluded]);
  }

  async #findBinariesWithSecrets(tree: string, redactor: Redactor): Promise<string[]> {
    const counts = String(await this.#git(["diff-index", "--cached", "--numstat", "-z", tree]));
    const names: string[] = [];
    for (const name of counts.match(/(?<=(?:^|\0)-\t-\t)[^\0]+/g) ?? []) {
      const before = await this.#git(["cat-file", "blob", `${tree}:${name}`], "", 128);
      const after = await this.#git(["cat-file", "blob", `:0:${name}`], "", 128);
      const text = `${before}${after}`;
      if (redactor.text(text) !== text) names.push(name);
    }
    return names;
  }

  #git(args: string[], input = "", harmlessCode?: number): Promise<Buffer> {
    const env = {
      GIT_DIR: this.gitFolder,
      GIT_WORK_TREE: this.root,
      GIT_OBJECT_DIRECTORY: this.#objects,
      GIT_CONFIG_NOSYSTEM: "1",
      GIT_ATTR_NOSYSTEM: "1",
    };
    const options = { cwd: this.root, env, encoding: "buffer", maxBuffer: MAX_OUTPUT_MB * 2 ** 20 } as const;
    return new Promise((resolve, reject) => {
      const child = execFile(this.program, ["-c", "core.looseCompression=0", ...args], options, (error, stdout, stderr) => {
        if (!error || error.code === harmlessCode) return resolve(stdout);
        const isTooLarge = errorCode(error) === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER";
        const message = isTooLarge ? `they are over ${MAX_OUTPUT_MB} MB` : String(stderr).trim() || errorMessage(error);
        reject(Object.assign(new Error(message), { code: detectFullDisk(message, this.gitFolder) }));
      });
      child.stdin?.on("error", () => {}).end(input);
    });
  }
}

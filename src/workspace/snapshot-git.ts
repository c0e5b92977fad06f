import { execFile } from "node:child_process";
import fs from "node:fs";
import path from "node:path";
import type { Environment } from "../util/environment.js";
import { errorCode, errorMessage } from "../util/errors.js";
import { findRepositoryRoot, relativePath, tryLstat } from "../util/files.js";
import { MB } from "../util/size-limits.js";
import { hasFilledUp } from "./full-disk.js";

const SETTINGS = ["-c", "core.looseCompression=0", "-c", "core.fsmonitor=false"];
/** These override the folder's own .gitattributes, so that bytes are compared as they are. */
const RAW_ATTRIBUTES = "* -text -filter -ident !eol !working-tree-encoding !diff";

interface GitOptions {
  input?: string | Buffer;
  maxMB?: number;
  /** An exit code that is an answer, and not a failure. */
  harmlessCode?: number;
  env?: Environment;
  signal?: AbortSignal;
}

export const joinNames = (names: string[]): string => names.map((name) => `${name}\0`).join("");

/** Returns the name in a line of git's `--numstat`. */
export const dropCounts = (line: string): string => line.replace(/^\S+\t\S+\t/, "");

/** Returns a quoted pattern that matches this file. git does not read JSON's escapes for control characters. */
const quotePattern = (name: string): string =>
  JSON.stringify(`/${name.replace(/[\\*?[]/g, "\\$&").replace(/[^ -\uffff]/g, "?")}`);

/** Returns the path from the top of the repository to a root. `git apply` skips any name that does not start at the top. */
export function getPatchPrefix(root: string): string {
  const top = findRepositoryRoot(root) ?? root;
  return top === root ? "" : `${relativePath(top, root)}/`;
}

/** Returns the innermost of the `repositories` that holds a file. */
export const findRepository = (name: string, repositories: string[]): string =>
  repositories.findLast((folder) => name.startsWith(folder)) ?? "";

/** Creates an empty repository. git converts files in it as their own attributes say, until `setAttributes` is called. */
export function initRepository(folder: string, objectFormat = "sha1"): void {
  for (const name of ["objects", "refs", "info"]) fs.mkdirSync(path.join(folder, name), { recursive: true });
  fs.writeFileSync(path.join(folder, "HEAD"), "ref: refs/heads/main\n");
  const config = `[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = ${objectFormat}\n`;
  fs.writeFileSync(path.join(folder, "config"), config);
}

/**
 * Runs git on odd's own repository, which lies outside the folder that it describes. git is handed each file by name, so it never
 * reads or runs a config, hook or filter that an agent has left in the folder.
 */
export class SnapshotGit {
  /** After a `reset`, git writes here, so that changed files do not pile up in a reused snapshot. */
  #newObjects?: string;

  constructor(
    readonly program: string,
    readonly root: string,
    readonly folder: string,
  ) {}

  /**
   * Drops what an earlier call has staged, or a killed one has left. It also drops the times in the index: git compares only
   * whole seconds, and would miss a file that a command has changed and given its old size and time.
   */
  async reset(tree: string): Promise<void> {
    for (const name of ["index", "index.lock", "other-index.lock", "new-objects"])
      await fs.promises.rm(path.join(this.folder, name), { recursive: true, force: true });
    this.#newObjects = path.join(this.folder, "new-objects");
    fs.mkdirSync(path.join(this.#newObjects, "info"), { recursive: true });
    fs.writeFileSync(path.join(this.#newObjects, "info/alternates"), "../objects\n");
    this.setAttributes([]);
    await this.run(["read-tree", tree]);
  }

  async stage(names: string[], env?: Environment): Promise<void> {
    const undecoded = names.find((name) => name.includes("\uFFFD") && !tryLstat(path.join(this.root, name)));
    if (undecoded) throw new Error(`the name of ${undecoded} is not UTF-8`);
    if (names.length)
      await this.run(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], { input: joinNames(names), env });
  }

  async unstage(names: string[]): Promise<void> {
    if (names.length) await this.run(["update-index", "--force-remove", "-z", "--stdin"], { input: joinNames(names) });
  }

  /** Reads a tree into a second index, and returns the variables with which git works on that index and in `folder`. */
  async openTree(tree: string, folder: string): Promise<Environment> {
    const env = { GIT_INDEX_FILE: path.join(this.folder, "other-index"), GIT_WORK_TREE: folder };
    await this.run(["read-tree", tree], { env });
    return env;
  }

  /** Gives these files attributes. All other files have none. */
  setAttributes(files: [name: string, attributes: string][]): void {
    const lines = [RAW_ATTRIBUTES, ...files.map(([name, attributes]) => `${quotePattern(name)} ${attributes}`)];
    fs.writeFileSync(path.join(this.folder, "info/attributes"), `${lines.join("\n")}\n`);
  }

  /** Returns the names that their own repository ignores, by its `.gitignore` files or else by its outer rules. */
  async filterIgnored(names: string[], repositories: string[], readOuterRules: (folder: string) => string): Promise<Set<string>> {
    const ignored = new Set<string>();
    for (const folder of repositories) {
      const inside = names.filter((name) => findRepository(name, repositories) === folder);
      if (!inside.length) continue;
      // Behind ./ a name that starts with a colon is only a name.
      const own = inside.map((name) => `./${name.slice(folder.length)}`);
      fs.writeFileSync(path.join(this.folder, "info/exclude"), readOuterRules(folder));
      const args = ["-C", `./${folder}`, "--work-tree=.", "check-ignore", "--no-index", "-z", "--stdin"];
      // Exit code 1 says that no name is ignored.
      for (const name of await this.list(args, { input: joinNames(own), harmlessCode: 1 })) ignored.add(folder + name.slice(2));
    }
    return ignored;
  }

  /** Runs a command that has `-z`, and returns the fields that it prints. */
  async list(args: string[], options?: GitOptions): Promise<string[]> {
    const output = String(await this.run(args, options));
    return output.split("\0").slice(0, -1);
  }

  /** Runs a command that prints one value, such as the id of a tree. */
  async ask(args: string[], options?: GitOptions): Promise<string> {
    return String(await this.run(args, options)).trim();
  }

  run(args: string[], { input = "", maxMB = 128, harmlessCode, env: more, signal }: GitOptions = {}): Promise<Buffer> {
    const places = { GIT_DIR: this.folder, GIT_WORK_TREE: this.root, GIT_OBJECT_DIRECTORY: this.#newObjects };
    const env = { ...places, GIT_CONFIG_NOSYSTEM: "1", GIT_ATTR_NOSYSTEM: "1", ...more };
    const options = { cwd: env.GIT_WORK_TREE, env, signal, encoding: "buffer", maxBuffer: maxMB * MB } as const;
    return new Promise((resolve, reject) => {
      const child = execFile(this.program, [...SETTINGS, ...args], options, (error, stdout, stderr) => {
        if (!error || error.code === harmlessCode) return resolve(stdout);
        const isTooLarge = errorCode(error) === "ERR_CHILD_PROCESS_STDIO_MAXBUFFER";
        const message = isTooLarge ? `they are over ${maxMB} MB` : String(stderr).trim() || errorMessage(error);
        reject(Object.assign(new Error(message), { code: findErrorCode(message, this.folder) }));
      });
      child.stdin?.on("error", () => {}).end(input);
    });
  }
}

/** Git gives the cause of a failure only in words. This turns them into a code, by which callers decide. */
function findErrorCode(message: string, folder: string): string | undefined {
  if (/quota exceeded/i.test(message)) return "EDQUOT";
  if (hasFilledUp(folder) || /No space left on device|Out of diskspace/.test(message)) return "ENOSPC";
  // The system's own code would replace git's message, which names the file.
  return /permission denied/i.test(message) ? "GIT_EACCES" : undefined;
}

// Finds the other files of odd beside a run's agents, and what they name. A later `odd run` or `odd test` obeys all of those.
import path from "node:path";
import { parseDocument } from "yaml";
import { diskFiles } from "../../config/files.js";
import { listNamedPaths } from "../../config/named-paths.js";
import { findNamedScripts } from "../../config/named-scripts.js";
import { policySchema } from "../../generated/policy-schema.js";
import { agentSchema, evalSchema, testSchema } from "../../generated/schemas.js";
import type { OddFiles } from "../../sandbox/files/auto-run.js";
import { readSettingsFile } from "../../sandbox/files/file-system.js";
import { once } from "../../util/async.js";
import { orUndefined } from "../../util/errors.js";
import { isInside, readFolder, tryStat } from "../../util/files.js";

const YAML_FILE = /\.ya?ml$/i;
/** `odd validate` and `odd test` do not look into these folders either. */
const SKIPPED_FOLDER = /^(\..*|node_modules|fixtures|__recordings__)$/;
const FIRST_KEY = /^(?:\s*(?:#.*)?\n|---\n)*([\w-]+):\s/;
/** Many kinds of YAML file have these keys, so they alone do not make a file one of odd's. */
const COMMON_KEYS = ["name", "description", "version"];
const PATH_KEYS = ["extends", "file", "agent", "agents", "skills", "cases"];
const COMMAND_KEYS = ["command", "args", "api_key_command"];
/** These hold data, in which any key may occur. */
const DATA_KEYS = ["with", "inputs", "parameters", "output", "replies", "expect", "files", "sandbox"];

const listFormats = once(() =>
  [agentSchema, testSchema, evalSchema, policySchema].map((schema) => Object.keys(schema.properties ?? {})),
);

/** Returns the parsed text if all of its keys belong to one of odd's formats. */
function parseOddFile(text: string): object | undefined {
  const isIn = (keys: string[], key: string): boolean => keys.includes(key) || key.startsWith("x-") || key === "<<";
  // This spares the parser a lock file or a large table.
  const first = FIRST_KEY.exec(text.slice(0, 2000))?.[1];
  if (first && !isIn(listFormats().flat(), first)) return undefined;
  const value: unknown = orUndefined(() => parseDocument(text, { logLevel: "silent", merge: true }).toJS());
  if (!value || typeof value !== "object") return undefined;
  const keys = Object.keys(value);
  const fits = listFormats().some((format) => keys.every((key) => isIn(format, key)));
  return fits && keys.some((key) => !COMMON_KEYS.includes(key)) ? value : undefined;
}

/** The paths that a part of a file names. Those of commands count only if they are files, since most words are no paths. */
function listNamed(value: unknown, key: string, folder: string): string[] {
  if (DATA_KEYS.includes(key)) return [];
  if (value && typeof value === "object")
    return Object.entries(value).flatMap(([inner, item]) => listNamed(item, Array.isArray(value) ? key : inner, folder));
  if (typeof value !== "string") return [];
  if (PATH_KEYS.includes(key)) return /^(self$|npm:)/.test(value) ? [] : [path.resolve(folder, value)];
  const names = COMMAND_KEYS.includes(key)
    ? listNamedPaths(value, folder, diskFiles)
    : findNamedScripts(value).flatMap((script) => script.names);
  return names.map((name) => path.resolve(folder, name)).filter((file) => tryStat(file)?.isFile());
}

export class AgentFolders implements OddFiles {
  readonly #parsed = new Map<string, { version: string; value?: object }>();
  /** The list is fixed before the first change, since a file that a command writes could name any file of the user's. */
  readonly #named = once((): string[] => {
    const named = new Set(this.#listFiles());
    for (const file of named)
      for (const other of listNamed(this.#read(file), "", path.dirname(file))) if (!isInside(this.root, other)) named.add(other);
    return [...named];
  });

  constructor(
    readonly folders: string[],
    private readonly root: string,
  ) {}

  list(): string[] {
    return [...this.#named(), ...this.#listFiles()];
  }

  wouldInclude(file: string, text: string): boolean {
    const isSearched = (folder: string, inner = path.dirname(file)): boolean =>
      inner === folder || (isInside(inner, folder) && this.#isEntered(inner) && isSearched(folder, path.dirname(inner)));
    return YAML_FILE.test(file) && this.folders.some((folder) => isSearched(folder)) && parseOddFile(text) !== undefined;
  }

  /** A folder that holds the root is a whole project, so only its top is searched. */
  #isEntered(folder: string): boolean {
    return !SKIPPED_FOLDER.test(path.basename(folder)) && !isInside(this.root, path.dirname(folder));
  }

  #listFiles(): string[] {
    const search = (folder: string): string[] =>
      readFolder(folder).flatMap((entry) => {
        const child = path.join(folder, entry.name);
        if (entry.isDirectory()) return this.#isEntered(child) ? search(child) : [];
        return this.#read(child) ? [child] : [];
      });
    return this.folders.flatMap(search);
  }

  #read(file: string): object | undefined {
    const stats = YAML_FILE.test(file) ? tryStat(file) : undefined;
    if (!stats?.isFile()) return undefined;
    const version = `${stats.ino}:${stats.size}:${stats.ctimeMs}`;
    if (this.#parsed.get(file)?.version !== version)
      this.#parsed.set(file, { version, value: parseOddFile(readSettingsFile(file) ?? "") });
    return this.#parsed.get(file)?.value;
  }
}

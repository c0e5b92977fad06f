import os from "node:os";
import path from "node:path";
import type { Environment } from "../util/environment.js";
import { orUndefined } from "../util/errors.js";
import { isInsideAny, resolveLinks, tryStat } from "../util/files.js";
import { unique } from "../util/json.js";
import { linksOnTheWay } from "./files/protected-links.js";

export function foldersOnPath(env: Environment): string[] {
  const folders = (env.PATH ?? "/usr/local/bin:/usr/bin:/bin").split(path.delimiter);
  return unique(folders.filter((folder) => path.isAbsolute(folder)).map((folder) => path.resolve(folder)));
}

/** Whether an agent that can write `untrusted` could change the file, or a link that leads to it. */
export function isReplaceable(file: string, untrusted: readonly string[]): boolean {
  // With all of the machine writable there is no safer place to prefer.
  const trees = untrusted.filter((tree) => tree !== "/");
  return [orUndefined(() => resolveLinks(file)) ?? file, ...linksOnTheWay([file])].some((place) => isInsideAny(place, trees));
}

/** PATH for what runs outside the sandbox. Under `npm run`, the root's node_modules/.bin is first on the user's. */
export function trustedPath(env: Environment, untrusted: readonly string[]): string {
  const folders = foldersOnPath(env).filter((folder) => !isReplaceable(folder, untrusted));
  // An empty PATH would mean the current folder.
  return folders.join(path.delimiter) || os.devNull;
}

/** A program that odd itself runs: the first on PATH that an agent cannot replace. */
export function findProgram(name: string, env: Environment, untrusted: readonly string[]): string | undefined {
  const candidates = foldersOnPath(env).map((folder) => path.join(folder, process.platform === "win32" ? `${name}.exe` : name));
  return candidates.find((file) => tryStat(file)?.isFile() && !isReplaceable(file, untrusted));
}

const CLEAN = /^(PATH|HOME|USER|LANG|LANGUAGE|LC_\w+|TZ|TERM|TMPDIR|CI|GIT_(AUTHOR|COMMITTER)_(NAME|EMAIL))$/;

export function cleanEnvironment(env: Environment): Record<string, string> {
  return Object.fromEntries(Object.keys(env).flatMap((name) => (CLEAN.test(name) && env[name] ? [[name, env[name]]] : [])));
}

/** Nobody is there to page, edit or type a password. */
export const UNATTENDED = { PAGER: "cat", GIT_PAGER: "cat", EDITOR: "true", GIT_EDITOR: "true", GIT_TERMINAL_PROMPT: "0" };

import fs from "node:fs";
import path from "node:path";
import type { Environment } from "../core/environment.js";
import { attempt } from "../core/errors.js";
import { isInsideAny } from "../core/paths.js";
import { realPath } from "./policy.js";

export function foldersOnPath(env: Environment): string[] {
  const folders = (env.PATH ?? "/usr/local/bin:/usr/bin:/bin").split(path.delimiter);
  return [...new Set(folders.filter((folder) => path.isAbsolute(folder)).map((folder) => path.resolve(folder)))];
}

/**
 * A program that odd itself runs. Folders that an agent can write are passed by:
 * under `npm run`, the root's node_modules/.bin is first on PATH.
 */
export function findProgram(name: string, env: Environment, untrusted: readonly string[]): string | undefined {
  const candidates = foldersOnPath(env).map((folder) => path.join(folder, process.platform === "win32" ? `${name}.exe` : name));
  return candidates.find((file) => {
    const stats = attempt(() => fs.statSync(file, { throwIfNoEntry: false }));
    return (
      stats?.isFile() &&
      !isInsideAny(
        realPath(path.dirname(file)) ?? file,
        untrusted.filter((tree) => tree !== "/"),
      )
    );
  });
}

const CLEAN = /^(PATH|HOME|USER|LANG|LANGUAGE|LC_\w+|TZ|TERM|TMPDIR|CI)$/;

export function cleanEnvironment(env: Environment): Record<string, string> {
  return Object.fromEntries(Object.keys(env).flatMap((name) => (CLEAN.test(name) && env[name] ? [[name, env[name]]] : [])));
}

/** Nobody is there to page, edit or type a password. */
export const UNATTENDED = { PAGER: "cat", GIT_PAGER: "cat", EDITOR: "true", GIT_EDITOR: "true", GIT_TERMINAL_PROMPT: "0" };

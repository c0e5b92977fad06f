import fs from "node:fs";
import path from "node:path";
import type { Environment } from "../../util/environment.js";
import { attempt } from "../../util/errors.js";
import { isInside, isInsideAny } from "../../util/paths.js";
import { realPath } from "../policy.js";
import { foldersOnPath } from "../programs.js";

/** What programs need beside their `bin`. Not the whole parent: ~/.cargo also holds credentials. */
const BESIDE_BIN =
  /^(lib(32|64|exec)?|include|share|pkg|src|conf|jmods|ssl|boot|dist|release|VERSION|go\.env|pyvenv\.cfg|package\.json|\w+-conda-[\w-]+)$/;
/** What the shims of pyenv, rbenv, asdf and mise need beside them. */
const BESIDE_SHIMS = /^(bin|libexec|versions?|plugins|installs|\w+\.d)$/;

const readEntries = (folder: string): fs.Dirent[] => attempt(() => fs.readdirSync(folder, { withFileTypes: true })) ?? [];

function listCompanions(folder: string, home: string): string[] {
  const parent = path.dirname(folder);
  const name = path.basename(folder);
  if (parent === home) return [];
  // ~/.local/share holds keyrings and histories.
  if (parent === path.join(home, ".local")) return [path.join(parent, "lib")];
  const wanted = name === "shims" ? BESIDE_SHIMS : name === "bin" ? BESIDE_BIN : undefined;
  const beside = wanted
    ? readEntries(parent).flatMap((entry) => (wanted.test(entry.name) ? [path.join(parent, entry.name)] : []))
    : [];
  const rustup = path.basename(parent) === ".cargo" ? ["toolchains", "settings.toml"] : [];
  return [...beside, ...rustup.map((part) => path.join(home, ".rustup", part))];
}

/**
 * The folders on PATH and what they need, beyond those that are visible anyway.
 * One that holds the home or the root would show too much, and is left out.
 */
export function toolchains(env: Environment, home: string, root: string, isVisible: (file: string) => boolean): string[] {
  const found: string[] = [];
  const isCovered = (file: string): boolean => isVisible(file) || isInsideAny(file, found);
  const add = (file: string): boolean => {
    const real = isCovered(file) ? undefined : realPath(file);
    if (!real || isInside(home, real) || isInside(root, real) || (real !== file && isInside(real, root))) return false;
    return found.push(file) > 0;
  };
  const addBin = (folder: string): void => {
    if (!add(folder)) return;
    for (const companion of listCompanions(folder, home)) add(companion);
    // Installers such as pipx leave only links here.
    for (const entry of readEntries(folder)) {
      const target = entry.isSymbolicLink() ? realPath(path.join(folder, entry.name)) : undefined;
      if (!target || isCovered(target)) continue;
      if (path.basename(path.dirname(target)) === "bin") addBin(path.dirname(target));
      else add(/^.*?\/node_modules\/(@[^/]+\/)?[^/]+/.exec(target)?.[0] ?? target);
    }
  };
  for (const folder of [...foldersOnPath(env), path.dirname(process.execPath)]) addBin(folder);
  add(process.execPath);
  return found;
}

import fs from "node:fs";
import path from "node:path";
import { type Environment, pickVariables } from "../../util/environment.js";
import { isInside, isInsideAny, readFolder, readFolderNames, realPath } from "../../util/files.js";
import { linksOnTheWay } from "../files/protected-links.js";
import { foldersOnPath, isReplaceable } from "../programs.js";
import type { BackendOptions } from "./backend.js";

/** What programs need beside their `bin`. The whole parent is not shown, since ~/.cargo also holds credentials. */
const BESIDE_BIN =
  /^(lib(32|64|exec)?|include|share|pkg|src|conf|jmods|ssl|boot|dist|release|VERSION|go\.env|pyvenv\.cfg|package\.json|\w+-conda-[\w-]+)$/;
/** What the shims of pyenv, rbenv, asdf and mise need beside them. */
const BESIDE_SHIMS = /^(bin|libexec|versions?|plugins|installs|\w+\.d)$/;

/** Managers whose toolchains PATH does not lead to: the variable that moves their folder, its usual place, and what to show. */
const MANAGERS = [
  { variable: "RUSTUP_HOME", usual: ".rustup", parts: ["toolchains", "settings.toml"] },
  { variable: "VOLTA_HOME", usual: ".volta", parts: ["tools", "layout.v3", "layout.v4"] },
];
/** Each of these variables names a folder that has a `bin`. */
const INSTALLATIONS = ["JAVA_HOME", "GOROOT", "VIRTUAL_ENV", "CONDA_PREFIX"];
/** The usual names of a Python environment in the root, which a command may activate. */
const USUAL_ENVIRONMENTS = [".venv", "venv"];
const VERSION_MANAGER_VARIABLE =
  /^(RUSTUP_(HOME|TOOLCHAIN)|VOLTA_HOME|(PY|RB|NOD|GO|J)ENV_(ROOT|VERSION)|ASDF_DIR|(ASDF|MISE)_(DATA_DIR|\w+_VERSION))$/;

/** The user's variables that say where a toolchain is, or which version to use. */
export function pickToolchainVariables(env: Environment): Record<string, string> {
  return pickVariables(env, [...INSTALLATIONS, ...Object.keys(env).filter((name) => VERSION_MANAGER_VARIABLE.test(name))]);
}

/** Java takes the home from the user database, not from HOME. Maven splits its options at spaces. */
export function pointJavaToHome(home: string): Record<string, string> {
  return { GRADLE_USER_HOME: path.join(home, ".gradle"), ...(!/\s/.test(home) && { MAVEN_OPTS: `-Duser.home=${home}` }) };
}

/** Where uv and PDM keep the interpreters of the virtual environments that they make. */
function listPythonFolders(env: Environment, home: string): string[] {
  const data = env.XDG_DATA_HOME || path.join(home, ".local/share");
  return [env.UV_PYTHON_INSTALL_DIR || path.join(data, "uv/python"), path.join(data, "pdm/python")].filter(path.isAbsolute);
}

function listCompanions(folder: string, home: string): string[] {
  const parent = path.dirname(folder);
  const name = path.basename(folder);
  if (parent === home) return [];
  // ~/.local/share holds keyrings and histories.
  if (parent === path.join(home, ".local")) return [path.join(parent, "lib")];
  const listBeside = (wanted: RegExp): string[] =>
    readFolderNames(parent).flatMap((entry) => (wanted.test(entry) ? path.join(parent, entry) : []));
  // asdf and mise read the default versions from ~/.tool-versions.
  if (name === "shims") return [...listBeside(BESIDE_SHIMS), path.join(home, ".tool-versions")];
  return name === "bin" ? listBeside(BESIDE_BIN) : [];
}

interface Toolchains {
  paths: string[];
  /** Where the managers' folders are, since commands may have another HOME. */
  env: Record<string, string>;
  /** The links through which a program is reached, such as `3.12` to `3.12.9`, each with what it leads to. */
  links: [link: string, real: string][];
}

/**
 * The folders on PATH and what they need, beyond those that are visible anyway.
 * One that holds the home or the root would show too much, and one behind a link that an agent can write could be any folder.
 */
export function findToolchains({ env, home, spec, untrusted }: BackendOptions, isVisible: (file: string) => boolean): Toolchains {
  const found: Toolchains = { paths: [], env: {}, links: [] };
  const linkedPrograms: string[] = [];
  const isCovered = (file: string): boolean => isVisible(file) || isInsideAny(file, found.paths);
  const add = (file: string): boolean => {
    const real = isCovered(file) ? undefined : realPath(file);
    if (!real || isInside(home, real) || isInside(spec.root, real)) return false;
    if (real !== file && isReplaceable(file, untrusted)) return false;
    return found.paths.push(file) > 0;
  };
  const addBin = (folder: string): void => {
    if (!add(folder)) return;
    for (const companion of listCompanions(folder, home)) add(companion);
    // Installers such as pipx leave only links here.
    for (const entry of readFolder(folder)) {
      const link = path.join(folder, entry.name);
      const target = entry.isSymbolicLink() ? realPath(link) : undefined;
      if (target) linkedPrograms.push(link);
      if (!target || isCovered(target) || isReplaceable(link, untrusted)) continue;
      // An npm package needs its whole folder, also if its program lies in a `bin`.
      const npmPackage = /^.*?\/node_modules\/(@[^/]+\/)?[^/]+/.exec(target)?.[0];
      if (!npmPackage && path.basename(path.dirname(target)) === "bin") addBin(path.dirname(target));
      else add(npmPackage ?? target);
    }
  };
  const installations = Object.values(pickVariables(env, INSTALLATIONS)).filter((folder) => path.isAbsolute(folder));
  const bins = [...foldersOnPath(env), ...installations.map((folder) => path.join(folder, "bin"))];
  for (const folder of [...bins, path.dirname(process.execPath)]) addBin(folder);
  add(process.execPath);
  for (const folder of listPythonFolders(env, home)) add(folder);
  for (const { variable, usual, parts } of MANAGERS) {
    const folder = env[variable] || path.join(home, usual);
    if (!path.isAbsolute(folder) || !fs.existsSync(folder)) continue;
    for (const part of parts) add(path.join(folder, part));
    found.env[variable] = folder;
  }
  // With one link missing, the shell would silently take the next program of that name. These lead only to what is shown anyway.
  const environments = [...bins, ...USUAL_ENVIRONMENTS.map((name) => path.join(spec.copiedFrom ?? spec.root, name, "bin"))];
  for (const program of [...linkedPrograms, ...environments.map((folder) => path.join(folder, "python"))]) {
    const target = realPath(program);
    if (!target || !isCovered(target)) continue;
    for (const link of linksOnTheWay([program])) {
      const real = realPath(link);
      if (real && isInside(target, real) && !isCovered(link) && !isInsideAny(link, untrusted)) found.links.push([link, real]);
    }
  }
  return found;
}

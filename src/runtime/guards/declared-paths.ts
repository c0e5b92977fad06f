// Finds where an agent's root and its declared paths lead in one run, and which of odd's logins they would show.
import fs from "node:fs";
import path from "node:path";
import { type AgentDefinition, listAgentTree } from "../../config/agent-config.js";
import type { ReachedPaths } from "../../config/agent-policy.js";
import type { RunSettings } from "../../core/events.js";
import type { SandboxSpec } from "../../sandbox/spec.js";
import { type Environment, getConfigFolder, LOGINS_FOLDER } from "../../util/environment.js";
import { errorReason, orUndefined, UserError } from "../../util/errors.js";
import { isInside, isInsideAny, realPath, realPaths, resolveLinks, tryLstat } from "../../util/files.js";
import { unique } from "../../util/json.js";

/** The folder in which a run works. */
export const getWorkingRoot = (top: AgentDefinition, { copy, root }: RunSettings): string =>
  copy?.folder ?? root ?? top.config.sandbox.root;

const listSpellings = (file: string): string[] => [file, ...realPaths([file])];

/** Returns where a path is for a run that works on a copy. A path outside the original stays as it is. */
export function moveIntoCopy(file: string, { copy }: RunSettings): string {
  for (const spelling of listSpellings(file)) {
    const original = copy?.replaces.flatMap(listSpellings).find((folder) => isInside(spelling, folder));
    if (copy && original) return path.join(copy.folder, path.relative(original, spelling));
  }
  return file;
}

/** Where the paths of `sandbox.write` lead, the missing ones included. */
export const locateWritePaths = ({ config }: AgentDefinition, settings: RunSettings): string[] =>
  config.sandbox.write.flatMap((file) => orUndefined(() => resolveLinks(moveIntoCopy(file, settings))) ?? []);

/** A path with such an ending is meant as a file. */
export const FILE_ENDING = /[^/]\.(md|txt|jsonl?|ya?ml|toml|xml|html|[ct]sv|log|lock|db|sqlite3?)$|\/\.mcp\.json$/i;

/** Creates the missing paths of `sandbox.write`. Commands would otherwise write to the run's own HOME or /tmp, and lose it. */
export function createWritePaths(
  top: AgentDefinition,
  settings: RunSettings,
  requirePaths?: (reached: ReachedPaths) => void,
  isRootOnly = false,
): void {
  const root = realPath(getWorkingRoot(top, settings));
  if (!root) return;
  const granted = [...(top.config.sandbox.read_only ? [] : [root]), ...locateWritePaths(top, settings)];
  for (const written of listAgentTree(top).flatMap(({ config }) => config.sandbox.write)) {
    const file = moveIntoCopy(written, settings);
    const real = tryLstat(file) ? undefined : orUndefined(() => resolveLinks(file));
    // An agent may have left a link in the root, which must not lead odd to create something elsewhere.
    if (!real || !isInsideAny(real, granted) || (isInside(file, root) && !isInside(real, root))) continue;
    if (isRootOnly && !isInside(real, root)) continue;
    const isFile = FILE_ENDING.test(real);
    if (isFile && isInsideAny(path.dirname(real), granted)) continue;
    if (!isInside(real, root)) requirePaths?.({ read: [], write: [real] });
    try {
      fs.mkdirSync(isFile ? path.dirname(real) : real, { recursive: true });
      if (isFile) fs.appendFileSync(real, "");
    } catch (error) {
      const fix = "Create it yourself, or remove it from sandbox.write.";
      throw new UserError(`Cannot create ${written}: ${errorReason(error)}.`, fix, error);
    }
  }
}

const findLinks = (paths: string[]): SandboxSpec["links"] =>
  paths.map((file): [string, string] => [file, realPath(file) ?? file]).filter(([file, real]) => real !== file);

/** Resolves `sandbox.read` and `sandbox.write`. In a run on a copy, no writable path leads into the original. */
export function resolveDeclaredPaths(
  { config }: AgentDefinition,
  { copy }: RunSettings,
): Pick<SandboxSpec, "read" | "write" | "links"> {
  const { read, write } = config.sandbox;
  if (!copy) return { read: realPaths(read), write: realPaths(write), links: findLinks([...read, ...write]) };

  const originals = copy.replaces.flatMap(listSpellings);
  const move = (file: string): string => moveIntoCopy(file, { copy });
  const holdsOriginal = (file: string): boolean =>
    move(file) === file && originals.some((folder) => isInsideAny(folder, listSpellings(file)));
  // A test's setup or workspace can put a link into a copy, and that link must not open another place.
  const resolve = (declared: string[]): string[] => {
    const allowed = realPaths([copy.folder, ...declared.filter((file) => !isInsideAny(realPath(file) ?? file, originals))]);
    return realPaths(declared.map(move)).filter((real) => isInsideAny(real, allowed));
  };
  return {
    read: unique([...resolve(read), ...realPaths(write.filter(holdsOriginal))]),
    write: resolve(write.filter((file) => !holdsOriginal(file))),
    links: findLinks([...read, ...write].map(move)),
  };
}

/**
 * The folders to hide so that no agent can read a login: also the default one, where XDG_CONFIG_HOME names another.
 * `shown` are the folders that the agent may read. If one of them is inside odd's own, only the logins are hidden there.
 */
export function listLoginFolders(env: Environment, shown: readonly string[]): string[] {
  return unique([getConfigFolder(env), getConfigFolder({ HOME: env.HOME })]).flatMap((written) => {
    const folder = resolveLinks(written);
    const logins = path.join(folder, LOGINS_FOLDER);
    // Only a folder that exists can be covered by a mount, and a person may log in during the run.
    if (isInsideAny(logins, shown)) orUndefined(() => fs.mkdirSync(logins, { recursive: true, mode: 0o700 }));
    if (!fs.existsSync(folder)) return [];
    return shown.some((other) => isInside(other, folder)) ? [logins] : [written, logins];
  });
}

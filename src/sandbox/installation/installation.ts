// odd may be installed where an agent can write. A read-only mount would break `npm ci`, so its files are saved and put back.

import path from "node:path";
import { once } from "../../util/async.js";
import { isInside, isInsideAny, realPaths, relativePath, resolveLinks } from "../../util/files.js";
import { unique } from "../../util/json.js";
import { loaderState, packageFile, usePrivateCopy } from "../../util/own-files.js";
import { linksOnTheWay } from "../files/protected-links.js";
import { listSome } from "../files/refusals.js";
import { overlapsAny } from "../spec.js";
import { findRipgrep } from "./ripgrep-package.js";
import { type Restored, SavedFiles } from "./saved-files.js";

interface Exposure {
  root: string;
  /** All that the agent can write. */
  writable: string[];
  /** `sandbox.write`: changes there are wanted, and stay. */
  named: string[];
  /** A hidden folder for the programs of the private copy. */
  programsFolder: string;
}

/** The runs of this process that can write the installation. It is put back when the last of them stops. */
let shared: { saved: SavedFiles; exposures: Exposure[]; running: number } | undefined;

/** Where the next start of odd looks for what it loads or runs. A place may be a link, or be empty today. */
function listPlaces(): { places: string[]; code: string[] } {
  const folder = path.resolve(packageFile("."));
  const modules = /^.*?[\\/]node_modules(?=[\\/])/.exec(folder)?.[0];
  // In a clone, the rest of the folder is source, which the agent is there to change.
  const packages = [modules ? folder : path.join(folder, "dist"), ...findRipgrep().places];
  const entries = modules ? ["odd-agent", ".bin/odd", ".bin/node"].map((name) => path.join(modules, name)) : [];
  return { places: [...packages, ...entries], code: realPaths(packages) };
}

function saveInstallation(places: string[], code: string[]): SavedFiles {
  const inRealFolders = places.map((file) => path.join(resolveLinks(path.dirname(file)), path.basename(file)));
  return new SavedFiles(unique([...linksOnTheWay(places), ...code, ...inRealFolders]), loaderState.usesCache);
}

/** This also runs when the process exits with a run still open, as after a second Ctrl-C. */
function restore(): Restored {
  const { saved, exposures = [] } = shared ?? {};
  shared = undefined;
  process.off("exit", restore);
  const isWanted = (file: string): boolean =>
    exposures.some(({ writable, named }) => isInsideAny(file, writable) && !isInsideAny(file, named));
  return saved?.restore(isWanted) ?? { changed: [], failed: [] };
}

function describe({ changed, failed }: Restored, root: string): string[] {
  const outermost = changed.filter((file) => !changed.includes(path.dirname(file)));
  const names = listSome(outermost.map((file) => (isInside(file, root) ? relativePath(root, file) : file)));
  const keep = "To keep such changes, name the path in sandbox.write.";
  const warnings = names ? [`odd's own installation changed during the run, so odd put back ${names}. ${keep}`] : [];
  if (failed[0]) warnings.push(`Cannot put back ${failed[0]} in odd's own installation. Reinstall odd before you run it again.`);
  return warnings;
}

/** Call it before the agent's first step. Returns the function to call once its processes have ended, which gives warnings. */
export function guardInstallation(exposure: Exposure): () => string[] {
  const { places, code } = listPlaces();
  if (![...places, ...code].some((file) => overlapsAny(file, exposure.writable))) return () => [];

  if (!shared) process.once("exit", restore);
  shared ??= { saved: saveInstallation(places, code), exposures: [], running: 0 };
  const guard = shared;
  usePrivateCopy(guard.saved.contents(), exposure.programsFolder);
  guard.exposures.push(exposure);
  guard.running++;
  return once(() => (--guard.running ? [] : describe(restore(), exposure.root)));
}

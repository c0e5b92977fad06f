// The files that odd loads or starts after a run has begun. Where an agent can write them, they come from a private copy.
import fs from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { errorReason, UserError } from "./errors.js";
import type { LoaderState } from "./loader.js";
import { createAsFolder, createLock } from "./process-lock.js";

/** The loader passes this to each bundle. It is missing where the source runs unbundled, as in tests. */
declare const __loader: LoaderState | undefined;
export const loaderState: LoaderState = typeof __loader === "undefined" ? { privateCopy: new Map(), usesCache: false } : __loader;

/** The programs of the private copy that have been written to disk, by their installed path. */
const extracted = new Map<string, string>();
let programsFolder = "";

/** Returns the path of a file in odd's own package. This module and the bundles that hold it are all two folders deep. */
export function packageFile(name: string): string {
  return fileURLToPath(new URL(`../../${name}`, import.meta.url));
}

export const readOwnFile = (file: string): Buffer => loaderState.privateCopy.get(file) ?? fs.readFileSync(file);

/** The first copy stays for the life of the process. `folder` is hidden from agents. */
export function usePrivateCopy(files: Iterable<[string, Buffer]>, folder: string): void {
  programsFolder = folder;
  if (!loaderState.privateCopy.size) for (const [file, content] of files) loaderState.privateCopy.set(file, content);
}

/** The path from which to start one of odd's own programs. */
export function locateOwnProgram(file: string): string {
  if (!loaderState.privateCopy.size) return file;
  const content = loaderState.privateCopy.get(file);
  if (!content) throw new UserError(`${file} was missing when the run started.`, "Reinstall odd.");
  const known = extracted.get(file);
  if (known && fs.existsSync(known)) return known;
  try {
    fs.mkdirSync(programsFolder, { recursive: true, mode: 0o700 });
    // The folder is a lock entry, so that the next process removes it if this one is killed.
    const held = createLock(programsFolder, "program", createAsFolder);
    held.listOtherHolders();
    const folder = fs.realpathSync.native(held.file);
    process.once("exit", held.release);
    const copy = path.join(folder, path.basename(file));
    fs.writeFileSync(copy, content, { mode: 0o500, flag: "wx" });
    extracted.set(file, copy);
    return copy;
  } catch (error) {
    const fix = "Free some disk space, or set ODD_HOME to a folder that you can write.";
    throw new UserError(`Cannot copy ${path.basename(file)} to ${programsFolder}: ${errorReason(error)}.`, fix, error);
  }
}

export const locateSupervisor = (): string => locateOwnProgram(packageFile("dist/supervisor.cjs"));

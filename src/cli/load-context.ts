import os from "node:os";
import { currentFolder, diskFiles, type LoadContext } from "../config/files.js";
import { isTracked } from "../sandbox/git/tracked.js";

/** For the commands that only read definitions, and so need not load what a run does. */
export function createLoadContext(): LoadContext {
  return { cwd: currentFolder(), home: process.env.HOME || os.homedir(), files: diskFiles, isTracked };
}

import os from "node:os";
import { diskFiles, type Whereabouts } from "../config/files.js";

/** For the commands that only read definitions, and so need not load what a run does. */
export function here(): Whereabouts {
  return { cwd: process.cwd(), home: process.env.HOME || os.homedir(), files: diskFiles };
}

import os from "node:os";
import path from "node:path";
import type { Environment } from "./environment.js";

export const LOGINS_FOLDER = "logins";

/** odd's folder among the user's settings. A relative XDG_CONFIG_HOME is ignored, as its specification says. */
export function getConfigFolder({ XDG_CONFIG_HOME = "", HOME }: Environment): string {
  return path.join(path.isAbsolute(XDG_CONFIG_HOME) ? XDG_CONFIG_HOME : path.resolve(HOME || os.homedir(), ".config"), "odd");
}

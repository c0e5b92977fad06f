import path from "node:path";
import type { LoadContext } from "./files.js";

const ENV_FILE = /^\.env(?!\.example$)(\..*)?$/i;
const PROCESS_ENVIRONMENT = /^\/proc\/.*\/environ$/;

/** Whether a file holds variables that an agent must not see, by its own name or by where its links lead. */
export function isSecretFile(file: string, { cwd, files, envFile, isTracked }: LoadContext): boolean {
  const real = files.identify(file);
  const variablesFiles = (envFile ? [".env", envFile] : [".env"]).map((name) => files.identify(path.resolve(cwd, name)));
  if (variablesFiles.includes(real) || PROCESS_ENVIRONMENT.test(real)) return true;
  return [path.join(files.identify(path.dirname(file)), path.basename(file)), real].some((each) => {
    const name = path.basename(each).toLowerCase();
    return ENV_FILE.test(name) && (name === ".env" || !isTracked?.(each));
  });
}

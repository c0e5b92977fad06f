import path from "node:path";
import type { LoadContext } from "../files.js";

const ENV_FILE = /^\.env(?!\.example$)(\..*)?$/i;
const PROCESS_ENVIRONMENT = /^\/proc\/.*\/environ$/;

export function identifyVariablesFiles({ cwd, files, envFile }: LoadContext): string[] {
  return (envFile ? [".env", envFile] : [".env"]).map((name) => files.identify(path.resolve(cwd, name)));
}

/** Whether a file holds variables that an agent must not see, by its own name or by where its links lead. */
export function isSecretFile(file: string, where: LoadContext, variablesFiles = identifyVariablesFiles(where)): boolean {
  const { files, isTracked } = where;
  const real = files.identify(file);
  if (variablesFiles.includes(real) || PROCESS_ENVIRONMENT.test(real)) return true;
  return [file, real].some((each) => {
    const name = path.basename(each);
    if (!ENV_FILE.test(name)) return false;
    return name.toLowerCase() === ".env" || !isTracked?.(path.join(files.identify(path.dirname(each)), name));
  });
}

/** Environment variables. Only the command line and the library's entry read the process's own. */
export type Environment = Readonly<Record<string, string | undefined>>;

/** Those of the named variables that are set and not empty. */
export function pickVariables(env: Environment, names: readonly string[]): Record<string, string> {
  return Object.fromEntries(names.flatMap((name) => (env[name] ? [[name, env[name]]] : [])));
}

/** Environment variables. Only the command line and the library's entry read the process's own. */
export type Environment = Readonly<Record<string, string | undefined>>;

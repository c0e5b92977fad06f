import os from "node:os";
import path from "node:path";
import { asText } from "./json.js";

/** Environment variables. Only the command line and the library's entry read the process's own. */
export type Environment = Readonly<Record<string, string | undefined>>;

/** Picks the named variables that are set and not empty. */
export function pickVariables(env: Environment, names: readonly string[]): Record<string, string> {
  return Object.fromEntries(names.flatMap((name) => (env[name] ? [[name, env[name]]] : [])));
}

/** Linux takes no argument or variable that is longer than this. */
export const MAX_VARIABLE = 120_000;

export const toVariableName = (kind: "INPUT" | "ARG", name: string): string =>
  `ODD_${kind}_${name.toUpperCase().replace(/\W/g, "_")}`;

/** Turns inputs or arguments into the variables of a command. A value that a variable cannot hold is left out. */
export function toVariables(kind: "INPUT" | "ARG", values: object): Record<string, string> {
  const entries = Object.entries(values).map(([name, value]) => [toVariableName(kind, name), asText(value ?? "")] as const);
  return Object.fromEntries(entries.filter(([, text]) => Buffer.byteLength(text) <= MAX_VARIABLE && !text.includes("\0")));
}

/** Lists the variables that `toVariables` leaves out. */
export const listLostVariables = (kind: "INPUT" | "ARG", values: object): string[] =>
  Object.entries(values).flatMap(([name, value]) =>
    Object.keys(toVariables(kind, { value })).length ? [] : toVariableName(kind, name),
  );

export const LOGINS_FOLDER = "logins";

/** odd's folder among the user's settings. A relative XDG_CONFIG_HOME is ignored, as its specification says. */
export function getConfigFolder({ XDG_CONFIG_HOME = "", HOME }: Environment): string {
  return path.join(path.isAbsolute(XDG_CONFIG_HOME) ? XDG_CONFIG_HOME : path.resolve(HOME || os.homedir(), ".config"), "odd");
}

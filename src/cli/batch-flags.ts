// What `batch`, `worker` and `serve` read from their flags.
import path from "node:path";
import { currentFolder } from "../config/files.js";
import { readNumber } from "../config/schema/shape.js";
import type { Launch } from "../core/events.js";
import { type Host, hostOf } from "../runtime/context.js";
import { UserError } from "../util/errors.js";
import type { Arguments } from "./command-line.js";
import { launchOf } from "./run-flags.js";

const DEFAULT_CONCURRENCY = 4;

export function countOf(args: Arguments, flag: string): number | undefined {
  const text = args.text(flag);
  const number = text === undefined ? undefined : (readNumber(text) ?? 0);
  if (number === undefined || (Number.isSafeInteger(number) && number > 0)) return number;
  throw new UserError(`--${flag} cannot be "${text}".`, "Give a whole number, 1 or more.");
}

export const concurrencyOf = (args: Arguments): number => countOf(args, "concurrency") ?? DEFAULT_CONCURRENCY;

export function maxCostOf(args: Arguments): number | undefined {
  const text = args.text("max-cost");
  const number = text === undefined ? undefined : (readNumber(text.replace(/^\$/, "")) ?? 0);
  if (number === undefined || number > 0) return number;
  throw new UserError(`--max-cost cannot be "${text}".`, "Give an amount in USD above 0, such as 2.50.");
}

export function mapOf(args: Arguments): Record<string, string> {
  const pairs = args.all("map").map((pair) => {
    const [, name, column] = /^([^=]+)=(.+)$/.exec(pair) ?? [];
    if (!name || !column) throw new UserError(`--map ${pair} is not INPUT=COLUMN.`, 'Write it as in --map "task=Ticket text".');
    return [name, column];
  });
  return Object.fromEntries(pairs);
}

/** For runs with nobody there to ask. */
export function unattended(args: Arguments): { launch: Launch; host: Host } {
  const host = { ...hostOf(process.env, currentFolder()), approve: args.has("yes") || undefined };
  const { root, envFile, ...launch } = launchOf(args);
  return {
    launch: { ...launch, root: root && path.resolve(root), envFile: envFile && path.resolve(envFile) },
    host: { ...host, envFile },
  };
}

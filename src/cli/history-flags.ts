// What `runs`, `cost` and `prune` read from their flags.
import { RunStore } from "../journal/store.js";
import { isDuration, measureDuration } from "../util/duration.js";
import { UserError } from "../util/errors.js";
import type { Arguments } from "./command-line.js";
import { createLoadContext } from "./load-context.js";

export function openStore(): RunStore {
  const { cwd, home } = createLoadContext();
  return new RunStore(process.env, cwd, home);
}

/** The moment that lies the flag's duration before now. */
export function readTimeAgo(args: Arguments, flag: string): number | undefined {
  const text = args.text(flag);
  if (text === undefined) return undefined;
  if (isDuration(text)) return Date.now() - measureDuration(text);
  throw new UserError(`--${flag} cannot be "${text}".`, "Give a number with its unit, such as 90s, 30m, 12h or 7d.");
}

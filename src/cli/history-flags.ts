// What the commands for stored runs read from their arguments.
import fs from "node:fs";
import { currentFolder } from "../config/files.js";
import type { RunFilter } from "../history/list-runs.js";
import { findLastRun, findRun } from "../journal/find-run.js";
import { RunStore } from "../journal/store.js";
import { isDuration, measureDuration } from "../util/duration.js";
import type { Environment } from "../util/environment.js";
import { UserError } from "../util/errors.js";
import { tryStat } from "../util/files.js";
import { RUN_STATUSES } from "../views/html/site/listed-run.js";
import type { Arguments } from "./command-line.js";
import { createLoadContext } from "./context.js";

/** Only a server knows of runs that are queued. */
const STATUSES = RUN_STATUSES.filter((status) => status !== "queued");

export function openStore(env: Environment = process.env): RunStore {
  const { cwd, home } = createLoadContext();
  return new RunStore(env, cwd, home);
}

/** Opens the folders that `--home` names, or else ODD_HOME. */
export function openHomes(args: Arguments): RunStore[] {
  const stores = args.all("home").map((folder) => {
    if (!tryStat(folder)?.isDirectory())
      throw new UserError(`--home ${folder} is not a folder.`, "Name a copy of ODD_HOME, or of its folder `runs`.");
    const store = openStore({ ODD_HOME: folder });
    // An artifact of CI may hold only the journals.
    return fs.existsSync(store.runsFolder) ? store : Object.assign(store, { runsFolder: store.folder });
  });
  return stores.length ? stores : [openStore()];
}

export function readRunFilter(args: Arguments): RunFilter {
  return {
    since: readTimeAgo(args, "since"),
    agent: args.text("agent"),
    status: args.choice("status", STATUSES),
    tags: args.pairs("tag", "team=billing"),
  };
}

/** Finds the run that the command's first word names. */
export function locateRun(args: Arguments): [store: RunStore, id: string] {
  const [wanted = ""] = args.words;
  const store = openStore();
  const mayHaveMoved = args.text("agent") !== undefined || args.text("root") !== undefined;
  return [store, wanted === "last" ? findLastRun(store, currentFolder(), mayHaveMoved) : findRun(store, wanted)];
}

/** Returns the moment that lies the flag's duration before now. */
export function readTimeAgo(args: Arguments, flag: string): number | undefined {
  const fix = "Give a number with its unit, such as 90s, 30m, 12h or 7d.";
  return args.read(flag, (text) => (isDuration(text) ? Date.now() - measureDuration(text) : undefined), fix);
}

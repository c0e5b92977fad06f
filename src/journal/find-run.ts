import fs from "node:fs";
import { orUndefined, UserError } from "../util/errors.js";
import { findRepositoryRoot, isInside, resolveExisting } from "../util/files.js";
import { readLines } from "../util/read-lines.js";
import { listRuns } from "./run-index.js";
import type { RunStore } from "./store.js";

/** Returns the repository around `cwd`, or else `cwd` itself. */
export const findProject = (cwd: string): string => findRepositoryRoot(cwd) ?? cwd;

/** Reads the places of a run whose first event this odd does not understand, as when a newer one wrote it. */
function guessPlaces(journal: string): string[] {
  const fd = fs.openSync(journal, "r");
  try {
    const [first] = readLines(fd, 0, fs.fstatSync(fd).size);
    const { cwd, file, launch } = JSON.parse(first?.text ?? "");
    return [cwd, file, launch?.root].filter((place) => typeof place === "string");
  } finally {
    fs.closeSync(fd);
  }
}

/** Finds the latest run of the project around `cwd`. If there is none and the run `mayHaveMoved`, any project's will do. */
export function findLastRun(store: RunStore, cwd: string, mayHaveMoved: boolean): string {
  const ids = store.ids();
  const [latest] = ids;
  if (!latest) throw new UserError(`There is no run yet in ${store.runsFolder}.`, "`odd runs` lists the runs.");
  const project = findProject(resolveExisting(cwd));
  for (const run of listRuns(store, { ids })) {
    const places = run.places.length ? run.places : orUndefined(() => guessPlaces(store.journalPath(run.id)));
    // A journal that does not say where it belongs may be the one that is meant. An error about it is safer than an older run.
    if (!places?.length || places.some((place) => isInside(resolveExisting(place), project))) return run.id;
  }
  if (mayHaveMoved) return latest;
  throw new UserError(
    `\`last\` is the latest run of this project, and ${project} has none.`,
    `The latest run of any project is ${latest}. To use it, give that id in place of \`last\`.`,
  );
}

/** Finds the run that has this id, or the only one whose id starts or ends with this text. */
export function findRun(store: RunStore, wanted: string): string {
  if (store.has(wanted)) return wanted;
  const [id, other] = wanted ? store.ids().filter((each) => each.startsWith(wanted) || each.endsWith(wanted)) : [];
  if (other) throw new UserError(`More than one run matches "${wanted}".`, "Give more of the id; `odd runs` lists them.");
  if (id) return id;
  throw new UserError(`There is no run "${wanted}" in ${store.runsFolder}.`, "`odd runs` lists the runs.");
}

// Compares what is read for an agent beyond its sandbox's paths: by odd, by its servers, and through $ODD_FILE_DIR.
import path from "node:path";
import { listScriptConfigs, listSkills } from "../config/agent-config.js";
import type { Files } from "../config/files.js";
import { getScriptFolder, namesFileFolder } from "../config/named-scripts.js";
import { isInside, isInsideAny, relativePath } from "../util/files.js";
import { unique } from "../util/json.js";
import { difference, shown, type Verdict, widens } from "./change.js";
import { listCommands, listPaths } from "./programs.js";
import { type Checkout, type Comparison, shownPath, type Version } from "./version.js";

/** Finds where these paths, and the links below them, lead out of the checkout. */
function findOutside(paths: string[], files: Files, checkout: Checkout): string[] {
  // This set grows while it is iterated.
  const reached = new Set(paths.map((file) => files.identify(file)));
  for (const folder of reached) {
    const entries = checkout.holds(folder) && files.stat(folder)?.isFolder ? files.list(folder) : [];
    for (const entry of entries.map((name) => path.join(folder, name)).filter(checkout.holds)) reached.add(files.identify(entry));
  }
  return [...reached].filter((file) => !checkout.holds(file));
}

/** Judges the files and folders that are read on each side of a change. */
export function compareReads(oldPaths: string[], paths: string[], comparison: Comparison): Verdict[] {
  const { before, after, checkout } = comparison;
  const outside = findOutside(paths, after.files, checkout);
  const added = outside.length ? difference(outside, findOutside(oldPaths, before.files, checkout)) : [];
  return added
    .filter((file) => !added.some((folder) => folder !== file && isInside(file, folder)))
    .map((file) => widens(`reads ${shownPath(file, comparison)}, which is not part of the repository`));
}

/** Lists the scripts that name $ODD_FILE_DIR. `relative` starts at the agent, since two files may be in two checkouts. */
function listScriptFolders({ agent, files }: Version): { run: string; folder: string; relative: string }[] {
  const scripts = listScriptConfigs(agent.config).filter(namesFileFolder);
  return scripts.map((script) => {
    const folder = getScriptFolder(agent, script);
    return { run: shown(script.run), folder: files.identify(folder), relative: relativePath(path.dirname(agent.file), folder) };
  });
}

/** The same script in another file runs other programs, and shows another folder to commands. */
function compareScriptFolders(comparison: Comparison): Verdict[] {
  const [old, now] = [listScriptFolders(comparison.before), listScriptFolders(comparison.after)];
  const findElsewhere = (scripts: typeof old, others: typeof old): typeof old =>
    difference(scripts, others, (a, b) => a.folder === b.folder || a.relative === b.relative);
  // A script that comes or goes is judged as a command.
  const describeMoves = (verb: string, scripts: typeof old, others: typeof old): string[] =>
    scripts.flatMap((script) => {
      const same = others.filter(({ run }) => run === script.run);
      const hasMoved = same.length > 0 && findElsewhere([script], same).length > 0;
      return hasMoved ? `${verb} ${script.run} from ${shownPath(script.folder, comparison)}` : [];
    });
  const { root, read, write } = comparison.before.agent.config.sandbox;
  const readable = [root, ...read, ...write].map((tree) => comparison.before.files.identify(tree));
  const opened = findElsewhere(now, old)
    .filter(({ folder, relative }) => !isInsideAny(folder, readable) && relative.startsWith(".."))
    .map(({ folder }) => `commands may read ${shownPath(folder, comparison)}, as $ODD_FILE_DIR`);
  return unique([...describeMoves("no longer runs", old, now), ...describeMoves("runs", now, old), ...opened]).map(widens);
}

/** Gives one verdict for each reason why files cannot be compared, with the first file that it applies to. */
function findUnknown(paths: string[], comparison: Comparison): Verdict[] {
  const files = unique(paths.map((each) => comparison.after.files.identify(each)));
  const reasons = files.map(comparison.checkout.explainUnknown);
  return files.flatMap((file, index) => {
    const reason = reasons[index];
    return reason && reasons.indexOf(reason) === index ? widens(`cannot compare ${shownPath(file, comparison)}: ${reason}`) : [];
  });
}

export function compareAgentReads(comparison: Comparison): Verdict[] {
  const listUsed = (version: Version): { all: string[]; read: string[] } => {
    const sources = [...version.agent.sources, ...listSkills(version.agent).map(({ folder }) => folder)];
    const named = listPaths(listCommands(version), version);
    // A path that is written as one outside is part of its command, and is judged with it.
    return { all: [...sources, ...named], read: [...sources, ...named.filter(comparison.checkout.holds)] };
  };
  const [old, now] = [listUsed(comparison.before), listUsed(comparison.after)];
  const reads = compareReads(old.read, now.read, comparison);
  return [...reads, ...compareScriptFolders(comparison), ...findUnknown(now.all, comparison)];
}

// `odd eval` runs in CI with a key.
// An evaluation chooses what its agent reads, and its scripts are under none of the agent's rules.
import path from "node:path";
import { namesFileFolder } from "../../config/named-scripts.js";
import { type Evaluation, listAttachedFiles, listScoreFolders, type ScriptScore } from "../../config/suites/eval-file.js";
import { unique } from "../../util/json.js";
import { difference, shown, type Verdict, widens } from "../change.js";
import { type Command, comparePrograms, locateScript } from "../programs.js";
import { compareReads } from "../reads.js";
import { type Comparison, shownPath, type Version } from "../version.js";
import { areScriptsHarmless } from "./tests.js";

const listScripts = (evaluation: Evaluation | undefined): ScriptScore[] =>
  evaluation?.scores.filter((score) => score.kind === "run") ?? [];

function listReads(evaluation: Evaluation | undefined, home: string): string[] {
  if (!evaluation) return [];
  const { file, list } = evaluation.cases;
  const attached = listAttachedFiles(evaluation, home);
  return unique([file, ...attached, ...list.flatMap(({ workspace }) => workspace ?? []), ...listScoreFolders(evaluation)]);
}

/** Each script, with every folder in which it may find a program. */
function locateScripts(evaluation: Evaluation | undefined, version: Version): Command[] {
  if (!evaluation) return [];
  const roots = evaluation.cases.list.map(({ workspace }) => workspace ?? evaluation.agent.config.sandbox.root);
  return listScripts(evaluation).flatMap((score) => {
    const folders = unique([
      ...roots,
      ...score.folders.values(),
      ...(namesFileFolder(score) ? [path.dirname(evaluation.file)] : []),
    ]);
    return folders.flatMap((folder) => locateScript(score.run, version, folder));
  });
}

function compareScripts(old: Evaluation | undefined, now: Evaluation, comparison: Comparison): Verdict[] {
  const { before, after } = comparison;
  if (areScriptsHarmless(after)) return [];
  const known = before.agent.file === after.agent.file ? old : undefined;
  const describe = (evaluation: Evaluation | undefined) => listScripts(evaluation).map(({ run, env }) => ({ run, env }));
  const listFolders = (evaluation: Evaluation | undefined): string[] => (evaluation ? listScoreFolders(evaluation) : []);
  return [
    ...difference(describe(now), describe(known)).map(({ run }) =>
      widens(`runs ${shown(run)} in the agent's sandbox, without its rules`),
    ),
    ...difference(listFolders(now), listFolders(known)).map((folder) =>
      widens(`runs its scripts on the files of ${shownPath(folder, comparison)}`),
    ),
    ...comparePrograms(locateScripts(known, before), locateScripts(now, after), comparison),
  ];
}

/** `comparison` holds the evaluated agents. They and the judges are compared by themselves. */
export function compareEvaluations(
  old: Evaluation | undefined,
  now: Evaluation,
  comparison: Comparison,
  home: string,
): Verdict[] {
  return [
    ...compareReads(listReads(old, home), listReads(now, home), comparison).map((verdict) => ({ ...verdict, within: "cases" })),
    ...compareScripts(old, now, comparison).map((verdict) => ({ ...verdict, within: "scores" })),
  ];
}

// What attempts must not see: the cases and hidden files of every evaluation, and each git history that holds any.

import path from "node:path";
import { type AgentDefinition, listAgentTree, runsCommands } from "../config/agent-config.js";
import { isEvalFile } from "../config/discover.js";
import { Reader } from "../config/reader.js";
import { EVAL_FORMAT } from "../config/schema/formats.js";
import { findCaseFolder, readCases } from "../config/suites/eval-cases.js";
import { readTree } from "../config/yaml/tree.js";
import { findGit } from "../diff/commit.js";
import type { MachineContext } from "../runtime/context.js";
import { Repository } from "../sandbox/git/repository.js";
import { findRepositoryRoot, isInside, isInsideAny, realPath, realPaths } from "../util/files.js";
import { unique } from "../util/json.js";
import { listOutermost, walkFiles } from "./file-hashes.js";

/** Lists an evaluation's file, its cases and its `files` folders. It need not be valid, since it may not be the one that runs. */
async function listAnswers(file: string, machine: MachineContext): Promise<string[]> {
  const reader = new Reader(machine);
  const source = reader.open(file);
  const tree = source && readTree(source, EVAL_FORMAT.shape, "", reader.problems);
  const node = tree?.get("cases");
  if (!tree || !node) return [file];
  const cases = await readCases(node, undefined, reader);
  const folders = (tree.get("scores")?.entries ?? []).flatMap(([, score]) => {
    const files = score.get("files");
    // A folder that is the same for all cases is known even if the cases cannot be read.
    const list = cases?.list ?? [{ name: "", line: 0, data: {}, mustPass: false, usesAgentTask: false }];
    return files ? list.flatMap((each) => findCaseFolder(files, each, reader) ?? []) : [];
  });
  return [file, ...(typeof node.value === "string" ? [reader.resolveNodePath(node)] : []), ...folders];
}

/** Lists each link that leads out of one of these folders, with its target. A link in a target is followed too. */
export function listOutsideLinks(folders: string[], isFollowed: (target: string) => boolean): [link: string, target: string][] {
  const known = realPaths(folders);
  const links: [string, string][] = [];
  for (const folder of known)
    for (const [file, stats] of walkFiles(folder, () => false)) {
      const target = stats.isSymbolicLink() ? realPath(file) : undefined;
      if (!target || isInsideAny(target, known) || !isFollowed(target)) continue;
      links.push([file, target]);
      known.push(target);
    }
  return links;
}

/** Whether a commit or the index has one of these paths, or any evaluation. A repository that git cannot read may have. */
function holdsAnswers(top: string, answers: string[], { env }: MachineContext): boolean {
  const git = findGit(top, env);
  const own = answers.filter((file) => isInside(file, top)).map((file) => `:(literal)${path.relative(top, file)}`);
  const paths = ["--", ":(glob,icase)**/*.eval.y*ml", ...own];
  return [["ls-files"], ["rev-list", "--all", "--reflog", "--full-history", "-1"]].some((args) => {
    const { output, error } = git(top, ...args, ...paths);
    return output.length > 0 || error !== undefined;
  });
}

interface Exposure {
  /** The agent of each arm. */
  agents: AgentDefinition[];
  /** The folders that the arms work in, besides their own roots. */
  workspaces: string[];
  /** The evaluations that the command runs. Others are looked for in the current folder and wherever the agents can read. */
  evaluations: string[];
  /** More files that show the answers. */
  others: string[];
}

/** `histories` are the git folders to hide. If a root's history is hidden, its copies get a new history. */
export async function listHiddenPaths(
  { agents: tops, workspaces, evaluations, others }: Exposure,
  machine: MachineContext,
): Promise<{ files: string[]; histories: string[] }> {
  const agents = tops.flatMap((top) => listAgentTree(top));
  const roots = realPaths([...tops.map(({ config }) => config.sandbox.root), ...workspaces]);
  const declared = agents.flatMap(({ config: { sandbox } }) => [...sandbox.read, ...sandbox.write]);
  const trees = realPaths([
    ...roots,
    ...declared,
    ...agents.flatMap(({ file, scriptFolders }) => [path.dirname(file), ...scriptFolders]),
  ]);
  const searched = listOutermost([...trees, ...realPaths([machine.cwd])]);
  const skipped = realPaths([machine.store.folder]);
  const isSkipped = (file: string): boolean => path.basename(file) === "node_modules" || skipped.includes(file);
  const found = [...evaluations];
  for (const tree of searched) for (const [file] of walkFiles(tree, isSkipped)) if (isEvalFile(file)) found.push(file);

  const answers: string[] = [];
  for (const file of unique(found)) answers.push(...realPaths(await listAnswers(file, machine)));
  // A folder that one evaluation lays over its copies may hold the root of another.
  const needed = [...roots, ...realPaths(agents.map(({ file }) => file))];
  const isUnneeded = (file: string): boolean => !needed.some((each) => isInside(each, file));
  // A link to a program of the system or to an installed package leads to no answer.
  const isAnswer = (target: string): boolean =>
    isUnneeded(target) && isInsideAny(target, searched) && !target.split(path.sep).includes("node_modules");
  const folders = answers.filter(isUnneeded);
  const targets = listOutsideLinks(folders, isAnswer).map(([, target]) => target);
  const files = unique([...folders, ...targets, ...realPaths(others)]);
  // Git compresses its objects, so only a command can read them.
  if (!agents.some(({ config }) => runsCommands(config))) return { files, histories: [] };
  const histories = unique([...trees, ...files].flatMap((file) => findRepositoryRoot(file) ?? []))
    .filter((top) => isInsideAny(top, trees) && holdsAnswers(top, files, machine))
    .flatMap((top) => [path.join(top, ".git"), ...Object.values(new Repository(top, machine.env, []).folders() ?? {})]);
  return { files, histories: unique(histories) };
}

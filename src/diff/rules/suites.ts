// Tests and evaluations run in CI. They choose what their agent reads, and their scripts are under none of the agent's rules.
import path from "node:path";
import { isDeepStrictEqual } from "node:util";
import { type AgentDefinition, hasAccess } from "../../config/agent-config.js";
import type { AgentReader } from "../../config/load.js";
import { namesFileFolder } from "../../config/named-scripts.js";
import { listAttachedFiles, listScoreFolders, readEvaluation } from "../../config/suites/eval-file.js";
import { readSuite } from "../../config/suites/test-file.js";
import { isInside } from "../../util/files.js";
import { unique } from "../../util/json.js";
import { difference, shown, under, type Verdict, widens } from "../change.js";
import { type Command, comparePrograms, locateScript } from "../programs.js";
import { compareReads } from "../reads.js";
import { type Comparison, shownPath, type Version } from "../version.js";
import { listShellRules } from "./guards.js";

/** What a test file or an evaluation adds to its agent. */
interface Suite {
  agent: AgentDefinition;
  /** The keys under which a change to `reads` and to `scripts` is reported. */
  keys: { reads: string; scripts: string };
  reads: string[];
  /** `given` is what else decides what a script does, and `roots` are the folders in which it may find a program. */
  scripts: { run: string | string[]; given: unknown; roots: string[] }[];
  /** The folders whose files are laid over the root before the scripts run. */
  overlays: string[];
}

export async function readTestSuite(file: string, reader: AgentReader): Promise<Suite | undefined> {
  const suite = await readSuite(file, reader);
  if (!suite) return undefined;
  const scripts = suite.tests.flatMap(({ setup = [], expect, files = {}, workspace }) =>
    [...setup, ...(expect?.run ?? [])].map((run) => {
      const given = Object.entries(files).filter(([name]) => run.includes(name));
      // Without a workspace the root starts empty, and only the agent's folder holds files.
      return { run: run.trim(), given, roots: workspace ? [workspace] : [] };
    }),
  );
  const reads = suite.tests.flatMap(({ workspace }) => workspace ?? []);
  return { agent: suite.agent, keys: { reads: "tests.workspace", scripts: "tests" }, reads, scripts, overlays: [] };
}

export async function readEvalSuite(file: string, reader: AgentReader): Promise<Suite | undefined> {
  const evaluation = await readEvaluation(file, reader);
  if (!evaluation) return undefined;
  const { agent, cases, scores } = evaluation;
  const roots = unique(cases.list.map(({ workspace }) => workspace ?? agent.config.sandbox.root));
  const scripts = scores.flatMap((score) => {
    if (score.kind !== "run") return [];
    const own = [...score.folders.values(), ...(namesFileFolder(score) ? [path.dirname(file)] : [])];
    return { run: score.run, given: score.env, roots: unique([...roots, ...own]) };
  });
  const overlays = listScoreFolders(evaluation);
  const workspaces = cases.list.flatMap(({ workspace }) => workspace ?? []);
  const reads = unique([cases.file, ...listAttachedFiles(evaluation, reader.where.home), ...workspaces, ...overlays]);
  return { agent, keys: { reads: "cases", scripts: "scores" }, reads, scripts, overlays };
}

/** Whether a script can do no more than change the scratch root, or than the agent could with its shell. */
function areScriptsHarmless(version: Version): boolean {
  const { config } = version.agent;
  const { sandbox } = config;
  // Nothing is hidden from such a script, in these paths either.
  if ([...sandbox.read, ...sandbox.write].some((file) => !isInside(file, sandbox.root))) return false;
  const isConfined = sandbox.isolation === "required" && !sandbox.network && sandbox.env.every((entry) => entry.includes("="));
  return isConfined || (hasAccess(config, "command") && !listShellRules(version).length);
}

function compareScripts(old: Suite | undefined, now: Suite, comparison: Comparison): Verdict[] {
  // Under another agent, every script counts as new.
  const { scripts, overlays } = old?.agent.file === now.agent.file ? old : { scripts: [], overlays: [] };
  const added = difference(now.scripts, scripts, (a, b) => isDeepStrictEqual([a.run, a.given], [b.run, b.given]));
  const locate = (list: Suite["scripts"], version: Version): Command[] =>
    list.flatMap(({ run, roots }) => locateScript(run, version, roots));
  return [
    ...added.map(({ run }) => widens(`runs ${shown(run)} in the agent's sandbox, without its rules`)),
    ...difference(now.overlays, overlays).map((each) =>
      widens(`runs its scripts on the files of ${shownPath(each, comparison)}`),
    ),
    ...comparePrograms(locate(scripts, comparison.before), locate(now.scripts, comparison.after), comparison),
  ];
}

/** `comparison` holds the agents that the two versions name. Those, and any judges, are compared by themselves. */
export function compareSuites(old: Suite | undefined, now: Suite, comparison: Comparison): Verdict[] {
  const scripts = areScriptsHarmless(comparison.after) ? [] : compareScripts(old, now, comparison);
  return [...under(now.keys.reads, compareReads(old?.reads ?? [], now.reads, comparison)), ...under(now.keys.scripts, scripts)];
}

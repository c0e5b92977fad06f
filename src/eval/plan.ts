// Prepares all that an evaluation needs, so that a missing key or a bad case is found before any request.

import path from "node:path";
import { type AgentDefinition, listAgentTree, listAllSteps } from "../config/agent-config.js";
import { asksPerson } from "../config/steps.js";
import { type Evaluation, type JudgeScore, listScoreFolders } from "../config/suites/eval-file.js";
import { JobRunner, type JobRunnerOptions } from "../jobs/job-runner.js";
import { UserError } from "../util/errors.js";
import { isInside, isInsideAny, realPath, realPaths, relativePath } from "../util/files.js";
import { unique } from "../util/json.js";
import { type Arm, type ArmDefinition, BASE, CURRENT, openArm } from "./arms.js";
import { type Base, defineBaseArm, loadBaseAgent } from "./base.js";
import { confine, refuseWritingTools, requireNoEffects } from "./effects.js";
import { listHiddenPaths, listOutsideLinks } from "./hidden-paths.js";
import type { SavedAttempts } from "./saved-attempts.js";

interface PlanOptions extends Pick<JobRunnerOptions, "settings" | "runtime" | "warn"> {
  /** All the evaluations that the command runs. */
  evaluations: Evaluation[];
  base?: Base;
  models: string[];
  variants: ArmDefinition[];
  repeat?: number;
  /** Only this many cases are run, from the first. */
  limit?: number;
  maxCost?: number;
  allowsEffects: boolean;
  saved?: SavedAttempts;
  /** The file of `--html`. One from an earlier run shows the cases. */
  page?: string;
}

export interface Plan extends Pick<PlanOptions, "allowsEffects" | "saved"> {
  evaluation: Evaluation;
  /** `current` is the first. */
  arms: [Arm, ...Arm[]];
  judges: Map<JudgeScore, JobRunner>;
  caseCount: number;
  repeat: number;
}

/** Lists what this evaluation keeps from its attempts. Of an `--out` that holds the agent or a root, only odd's files are hidden. */
function listOwnPaths(evaluation: Evaluation, workspaces: string[], { saved, page }: PlanOptions): string[] {
  const { cases, agent } = evaluation;
  const needed = realPaths([agent.file, agent.config.sandbox.root, ...workspaces]);
  const own = [cases.file, ...listScoreFolders(evaluation), ...(page ? [page] : [])];
  if (!saved) return own;
  const out = path.dirname(saved.path);
  return needed.some((each) => isInside(each, out)) ? [...own, saved.path, `${saved.path}.lock`] : [...own, out];
}

/** A score's script cannot read a hidden target, so every attempt would fail it. Copying targets would bring any file into the sandbox. */
function refuseHiddenLinks(evaluation: Evaluation, hidden: string[], cwd: string): void {
  for (const folder of listScoreFolders(evaluation))
    for (const [link, target] of listOutsideLinks([folder], (file) => isInsideAny(file, hidden)))
      throw new UserError(
        `The link ${relativePath(cwd, link)} leads out of its score's files, so the script cannot read ${relativePath(cwd, target)}.`,
        "Put a copy in the link's place.",
      );
}

function listAddedArms({ agent }: Evaluation, { models, variants }: PlanOptions): ArmDefinition[] {
  const added = [...models.map((model) => ({ name: model, agent, model })), ...variants];
  const names = [CURRENT, BASE, ...added.map(({ name }) => name)];
  const taken = names.find((name, index) => names.indexOf(name) < index);
  if (!taken) return added;
  const fix = `Give each --model and --variant once, and none as ${CURRENT} or ${BASE}.`;
  throw new UserError(`Two arms would be named ${taken}.`, fix);
}

/** Warns of what would make the scores misleading. */
function warnOfBias({ agent, cases }: Evaluation, { variants, runtime, warn }: PlanOptions): void {
  for (const { config } of listAgentTree(agent))
    for (const { name } of listAllSteps(config).filter(asksPerson))
      warn(`Nobody is asked in an evaluation, so an attempt that reaches the step "${name}" of ${config.name} is unfinished.`);
  if (cases.list.every(({ workspace }) => workspace)) return;
  const describeRoot = ({ config: { sandbox } }: AgentDefinition): string =>
    relativePath(runtime.cwd, realPath(sandbox.root) ?? sandbox.root);
  for (const variant of variants) {
    const [own, current] = [variant.agent, agent].map(describeRoot);
    if (own !== current)
      warn(`${variant.name} has the root "${own}" and the agent has "${current}", so they see different files.`);
  }
}

export async function planEvaluation(evaluation: Evaluation, options: PlanOptions): Promise<Plan> {
  const { agent, scores, cases } = evaluation;
  const { root } = agent.config.sandbox;
  const { allowsEffects, base, runtime, warn, saved } = options;
  warnOfBias(evaluation, options);
  const added = listAddedArms(evaluation, options);
  const old = base && (await loadBaseAgent(evaluation, base, runtime));
  if (base && !old)
    warn(`${relativePath(runtime.cwd, agent.file)} is new since ${base.revision}, so there is no base to compare with.`);
  const workspaces = unique(cases.list.flatMap(({ workspace }) => workspace ?? []));
  const exposure = {
    agents: [agent, ...added.map((arm) => arm.agent), ...(old ? [old] : [])],
    workspaces: [...workspaces, ...(base?.files.checkout ? [base.files.checkout] : [])],
    evaluations: options.evaluations.map(({ file }) => file),
    others: listOwnPaths(evaluation, workspaces, options),
  };
  const { files, histories } = await listHiddenPaths(exposure, runtime);
  refuseHiddenLinks(evaluation, files, runtime.cwd);
  const hidden = [...files, ...histories];
  if (base && old) added.unshift(defineBaseArm(old, base, [root, ...workspaces], hidden));

  const settings = { ...options.settings, batch: evaluation.file };
  const provideTools = allowsEffects ? undefined : refuseWritingTools;
  const shared = { settings, runtime: { ...runtime, provideTools, hidden, sending: "never" as const }, warn };
  const hasScripts = scores.some(({ kind }) => kind === "run");
  const forArms = { ...shared, alwaysCopies: histories.length > 0 || hasScripts };
  const arms: Plan["arms"] = [await openArm({ name: CURRENT, agent }, evaluation, forArms)];
  for (const definition of added) arms.push(await openArm(definition, evaluation, forArms));
  const forJudges = { ...shared, settings: { ...settings, copy: { folder: root, replaces: [] } } };
  const judges = new Map<JudgeScore, JobRunner>();
  for (const score of scores)
    if (score.kind === "agent") judges.set(score, await JobRunner.open({ ...forJudges, agent: confine(score.judge) }));
  if (options.maxCost !== undefined)
    for (const runner of [...arms.map((arm) => arm.runner), ...judges.values()]) runner.requirePrices();
  if (!allowsEffects) await requireNoEffects(arms, [...judges.values()], hasScripts);
  const caseCount = Math.min(cases.list.length, options.limit ?? Infinity);
  return { evaluation, arms, judges, allowsEffects, saved, caseCount, repeat: options.repeat ?? evaluation.repeat };
}

export const countAttempts = ({ arms, caseCount, repeat }: Plan): number => arms.length * caseCount * repeat;

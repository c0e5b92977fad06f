// One attempt: an arm works on a case, and the result is scored.

import os from "node:os";
import path from "node:path";
import { isReallyDone } from "../batch/results.js";
import type { Row } from "../batch/rows.js";
import type { Case } from "../config/suites/eval-cases.js";
import { addCost } from "../core/cost.js";
import { type Outcome, type RunResult, RunStopped } from "../core/result.js";
import { getCost } from "../core/state.js";
import type { CostBudget } from "../jobs/job-queue.js";
import type { JobRunner } from "../jobs/job-runner.js";
import { WriteCopies } from "../runtime/guards/write-copies.js";
import { memoize } from "../util/async.js";
import { errorMessage } from "../util/errors.js";
import { hashJson } from "../util/hash.js";
import { asText } from "../util/json.js";
import { shorten } from "../util/plain-text.js";
import { getCopyRoot, removeCopy } from "../workspace/copier.js";
import type { Arm } from "./arms.js";
import { AttemptWatch, isOwnFailure } from "./attempt-watch.js";
import { hashFolder, NO_FILES, seesFiles, VisibleFiles } from "./file-hashes.js";
import type { Plan } from "./plan.js";
import type { SavedAttempt } from "./saved-attempts.js";
import { Scorer, type Subject } from "./scorer.js";

const MAX_ANSWER_LENGTH = 2000;

export interface PlannedAttempt {
  arm: Arm;
  /** The case's index. */
  index: number;
  /** Repeats count from 1. */
  repeat: number;
}

/** An attempt with neither `scores` nor `problem` was stopped by an interrupt or by `--max-cost`. */
export interface Attempt extends PlannedAttempt {
  runId: string;
  /** The start of the answer, or why the agent failed. */
  answer: string;
  cost: number | null;
  judgeCost: number | null;
  /** What this command has spent on the attempt. */
  spent: number | null;
  ms: number;
  scores?: Map<string, number>;
  /** Why the attempt is unfinished. */
  problem?: string;
  /** How the run of the agent or a judge ended, if that was no fault of the agent. */
  failure?: Outcome;
}

/** What one attempt works on, and where. */
interface Site extends PlannedAttempt, Pick<Subject, "case" | "writeCopies"> {
  runner: JobRunner;
  copy: string;
  agentsMd?: Map<string, string>;
}

const isFinished = ({ error }: RunResult): boolean => !error || isOwnFailure(error);

/** Describes a run of the agent or of a judge that says nothing about the agent. */
function describeStop({ status, error }: Outcome, message = error?.message): Pick<Attempt, "problem" | "failure"> {
  if (status === "interrupted") return {};
  return { failure: { status, error }, problem: error?.reason === "max-cost" ? undefined : message };
}

/** Runs the attempts of one plan. Their copies are made in `copiesFolder`, which the caller removes. */
export class AttemptRunner {
  readonly #scorer: Scorer;
  readonly #visibleFiles = new VisibleFiles();
  readonly #hashWorkspace = memoize((folder: string): string => {
    const { hidden = [], store } = this.plan.arms[0].runner.options.runtime;
    return hashFolder(folder, [...hidden, store.folder]);
  });
  #copies = 0;

  constructor(
    private readonly plan: Plan,
    private readonly budget: CostBudget,
    private readonly copiesFolder: string,
  ) {
    this.#scorer = new Scorer(plan, budget);
  }

  /** Rejects only if no attempt can start, or if one cannot be saved. */
  async run(planned: PlannedAttempt, signal: AbortSignal): Promise<Attempt> {
    const { arm, index } = planned;
    const each = this.plan.evaluation.cases.list[index] as Case;
    const replaces = [arm.agent.config.sandbox.root];
    const runner = each.workspace ? arm.runner.withRoot({ folder: each.workspace, replaces }) : arm.runner;
    const { env, store } = runner.options.runtime;
    const writeCopies = this.plan.allowsEffects ? undefined : new WriteCopies(env, store.locksFolder);
    const copy = path.join(this.copiesFolder, String(++this.#copies));
    const site = { ...planned, case: each, runner, copy, writeCopies, agentsMd: arm.agentsMd?.get(runner.root) };
    try {
      return { ...planned, ...(await this.#runAndScore(site, signal)) };
    } finally {
      writeCopies?.remove();
      // A spare copy of each case's own workspace would fill the disk.
      await (each.workspace ? removeCopy(copy) : runner.copier?.recycle(copy, path.join(this.copiesFolder, "spare")));
    }
  }

  async #runAndScore(site: Site, signal: AbortSignal): Promise<Omit<Attempt, keyof PlannedAttempt>> {
    const { evaluation, arms } = this.plan;
    const { runner } = site;
    const describeSubject = (result: RunResult): Subject => ({
      ...site,
      result,
      root: runner.copier ? getCopyRoot(site.copy) : runner.root,
      inputs: (arms[0].rows[site.index] as Row).inputs,
      // If the attempt can see files, a change to any of them repeats the attempt and its scores.
      hashFiles: () => (seesFiles(runner.prepared.top) ? undefined : this.#visibleFiles.hash(runner, true)),
    });
    const found = this.#findSaved(site);
    const needsFiles = found?.result.status === "done" && this.#scorer.needsFiles(describeSubject(found.result));
    const known = found && (!needsFiles || (await this.#restoreFiles(site, found, signal))) ? found : undefined;
    const { result, ms } = known ?? (await this.#runAgent(site, signal));

    const cost = getCost(result);
    const answer = shorten(result.error?.message ?? asText(result.output ?? result.text), MAX_ANSWER_LENGTH);
    const attempt = { runId: result.id, answer, cost, judgeCost: 0 as number | null, spent: known ? 0 : cost, ms };
    if (!isFinished(result)) return { ...attempt, ...describeStop(result) };
    if (result.error) return { ...attempt, scores: new Map(evaluation.scores.map(({ name }) => [name, 0])) };
    const onJudgeCost = (judgeCost: number | null, isSaved: boolean): void => {
      attempt.judgeCost = addCost(attempt.judgeCost, judgeCost);
      if (!isSaved) attempt.spent = addCost(attempt.spent, judgeCost);
    };
    try {
      const scores = await this.#scorer.score({ ...describeSubject(result), onJudgeCost }, signal);
      return { ...attempt, scores };
    } catch (error) {
      if (signal.aborted) return attempt;
      const problem = runner.prepared.redactor.text(errorMessage(error));
      return { ...attempt, ...(error instanceof RunStopped ? describeStop(error.outcome, problem) : { problem }) };
    }
  }

  /** Returns the keys under which the attempt may be saved, the newest first, and a hash of the files that it can see. */
  #identify({ arm, index, repeat, runner, agentsMd, case: { data, workspace } }: Site): { keys: string[]; files: string } {
    const { key, digest } = arm.rows[index] as Row;
    const folder = workspace && this.#hashWorkspace(workspace);
    const keys = arm.fingerprints.map((fingerprint) => hashJson([arm.name, fingerprint, key, digest, data, folder, repeat]));
    return { keys, files: this.#visibleFiles.hash(runner, seesFiles(runner.prepared.top), agentsMd) };
  }

  /** Returns the saved attempt, if the files that it could see are unchanged. */
  #findSaved(site: Site): SavedAttempt | undefined {
    const { saved } = this.plan;
    if (!saved) return undefined;
    const { keys, files } = this.#identify(site);
    const [current, ...older] = keys.map((key) => saved.get("attempt", key));
    const found = current ?? older.find(Boolean);
    if (!found || (found.result.status === "done" && !isReallyDone(found.result, site.runner.prepared.top))) return undefined;
    if (found.files) return found.files === files ? current : undefined;
    // An older odd saved this one. It counts unless its record shows a fault, and from now on only with today's files.
    if (site.agentsMd?.size || site.runner.isFallback(found.result.model)) return undefined;
    if (files !== NO_FILES) saved.add(keys[0] as string, { ...found, files });
    return found;
  }

  /** Saves the attempt before it is scored, so that a judge that fails does not lose it. */
  async #runAgent(site: Site, signal: AbortSignal): Promise<Pick<SavedAttempt, "result" | "ms">> {
    const { arm, runner, copy, agentsMd, writeCopies } = site;
    const watch = new AttemptWatch([os.tmpdir(), ...(runner.copier ? [copy] : [])]);
    const { onEvent, onHeld, getExcusedMs } = watch;
    const context = { getExcusedMs, agentsMdByFolder: agentsMd, writeCopies };
    const row = arm.rows[site.index] as Row;
    const ran = await runner.run({ ...row, budget: this.budget, copy, onEvent, onHeld, context }, signal);
    const result = isFinished(ran) ? { ...ran, ...watch.fault } : ran;
    const { ms } = watch;
    if (this.plan.saved && isFinished(result)) {
      const changes = await runner.copier?.collectChanges(copy).catch(() => null);
      const isPartial = changes === null || writeCopies?.hasChanged() || changes?.hasIgnored || changes?.omissions.length;
      const patch = isPartial ? null : (changes?.patch ?? "");
      const { keys, files } = this.#identify(site);
      const name = runner.prepared.redactor.text(site.case.name);
      this.plan.saved.add(keys[0] as string, { type: "attempt", arm: arm.name, case: name, result, ms, files, patch });
    }
    return { result, ms };
  }

  /** Makes the files as a saved attempt left them. Returns false if that cannot be done, and the attempt must run again. */
  async #restoreFiles({ runner, copy }: Site, { patch }: SavedAttempt, signal: AbortSignal): Promise<boolean> {
    const { copier, options } = runner;
    if (!copier) return true;
    if (patch !== null) {
      await copier.copyTo(copy, signal);
      const [applied] = await Promise.allSettled([patch && copier.applyPatch(copy, patch)]);
      if (applied.status === "fulfilled") return true;
    }
    options.warn("A script or judge needs the files of a saved attempt, and its patch cannot restore them, so it runs again.");
    return false;
  }
}

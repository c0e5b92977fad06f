// Gives an attempt all of its scores.
import fs from "node:fs";
import path from "node:path";
import { findNamedScripts } from "../config/named-scripts.js";
import type { Case } from "../config/suites/eval-cases.js";
import type { JudgeScore, Score, ScriptScore } from "../config/suites/eval-file.js";
import { type RunResult, RunStopped } from "../core/result.js";
import { getCost } from "../core/state.js";
import { readContent } from "../diff/version.js";
import { evaluate, type Scope } from "../expressions/evaluate.js";
import type { CostBudget } from "../jobs/job-queue.js";
import type { JobRunner } from "../jobs/job-runner.js";
import { resolveFileInputs } from "../runtime/attachments/file-inputs.js";
import { getAgentFolder } from "../runtime/guards/sandboxes.js";
import { memoize } from "../util/async.js";
import { errorMessage } from "../util/errors.js";
import { hashJson } from "../util/hash.js";
import { isObject, type JsonObject, mapStrings } from "../util/json.js";
import { formatCommand } from "../util/plain-text.js";
import { quote } from "../util/words.js";
import { buildAgentRequest } from "../workflow/agent-step.js";
import { fillScript } from "../workflow/script.js";
import { fingerprintAgent } from "./arms.js";
import { hashFolder, seesFiles } from "./file-hashes.js";
import type { Plan } from "./plan.js";
import type { SavedScore } from "./saved-attempts.js";
import { runScriptScore, type ScriptSite } from "./script-score.js";

/** An attempt whose status is `done`. */
export interface Subject extends Omit<ScriptSite, "current" | "folder" | "isLast"> {
  result: RunResult;
  /** Hashes the files that a score can see and the attempt could not. */
  hashFiles(): string | undefined;
  /** `isSaved` is true if an earlier command paid this cost. */
  onJudgeCost?(cost: number | null, isSaved: boolean): void;
}

/** A score that costs time or money, and so is saved. */
type SlowScore = ScriptScore | JudgeScore;
type Grade = Pick<SavedScore, "value" | "cost">;

/** Expressions are free, and may find the attempt unfinished. Judges come before scripts, which change files. */
const ORDER: Score["kind"][] = ["expression", "agent", "run"];

function requireScore(value: unknown): number {
  if (typeof value === "boolean" || (typeof value === "number" && value >= 0 && value <= 1)) return Number(value);
  throw new Error(`It is ${quote(value ?? null)}, and must be true, false or a number from 0 to 1.`);
}

const hashFilesOf = (score: SlowScore, { hashFiles }: Subject): string | undefined =>
  score.kind === "run" || seesFiles(score.judge) ? hashFiles() : undefined;

const trimTexts = <T>(value: T): T => mapStrings(value, (text) => text.trim());

/** A cell with a decimal comma counts as its number. Where the answer has that very text, it stays text, and so equals it. */
function readCaseValues({ data, numbers = {} }: Case, { text, output }: RunResult): JsonObject {
  const answer = JSON.stringify(trimTexts([text, output]));
  const kept = Object.entries(numbers).filter(([name]) => !answer.includes(JSON.stringify(trimTexts(data[name]))));
  return { ...data, ...Object.fromEntries(kept) };
}

/**
 * Evaluates a score's expressions, and returns its value if they settle it. If they fail, the name that was read last is at
 * fault. A bad answer scores 0, since leaving it out would raise the mean. A bad case is an error.
 */
function evaluateScore(score: Score, scope: Scope): number | undefined {
  let lastRead = "";
  const get = (target: Scope, name: string): unknown => {
    lastRead = name;
    // The answer is trimmed, so what it is compared with must be too.
    return score.kind === "expression" ? trimTexts(target[name]) : target[name];
  };
  const watched = new Proxy(scope, { get });
  try {
    if (score.kind === "expression") return requireScore(evaluate(score.expression, watched, true));
    if (score.kind === "run") fillScript(score, watched);
    else buildAgentRequest(score, score.judge, watched, {});
    return undefined;
  } catch (error) {
    if (["text", "output", "actions"].includes(lastRead)) return 0;
    throw error;
  }
}

export class Scorer {
  readonly #scores: Score[];
  readonly #current: JobRunner;
  /** The evaluation's folder. */
  readonly #folder: string;
  readonly #hashFolder = memoize(hashFolder);

  constructor(
    private readonly plan: Plan,
    private readonly budget: CostBudget,
  ) {
    this.#scores = plan.evaluation.scores.toSorted((a, b) => ORDER.indexOf(a.kind) - ORDER.indexOf(b.kind));
    this.#current = plan.arms[0].runner;
    this.#folder = fs.realpathSync.native(path.dirname(plan.evaluation.file));
  }

  /** Says whether scoring this saved attempt needs its files. */
  needsFiles(subject: Subject): boolean {
    return this.#scores.some((score) => score.kind !== "expression" && !this.#findSaved(score, subject));
  }

  /** Returns the values by name. Rejects if one cannot be given, with a `RunStopped` if a judge's run is the cause. */
  async score(subject: Subject, signal: AbortSignal): Promise<Map<string, number>> {
    const { text, output, actions = [], turns, cost } = subject.result;
    const scope = { case: subject.case.data, ...trimTexts({ text, output, actions }), turns, cost };
    const withNumbers = { ...scope, case: readCaseValues(subject.case, subject.result) };
    const values = new Map<string, number>();
    for (const score of this.#scores) {
      try {
        const settled = evaluateScore(score, score.kind === "expression" ? withNumbers : scope);
        values.set(score.name, settled ?? (await this.#obtain(score as SlowScore, subject, scope, signal)));
      } catch (error) {
        const message = `The score "${score.name}" failed. ${errorMessage(error)}`;
        throw error instanceof RunStopped ? Object.assign(error, { message }) : new Error(message);
      }
    }
    return values;
  }

  /** Returns the saved value, or else gets a new one and saves it. */
  async #obtain(score: SlowScore, subject: Subject, scope: Scope, signal: AbortSignal): Promise<number> {
    const known = this.#findSaved(score, subject);
    if (known) {
      subject.onJudgeCost?.(known.cost, true);
      return known.value;
    }
    const site = { ...subject, current: this.#current, folder: this.#folder, isLast: score === this.#scores.at(-1) };
    const given =
      score.kind === "run"
        ? { value: await runScriptScore(score, scope, site, signal), cost: 0 }
        : await this.#askJudge(score, subject, scope, signal);
    const line = { type: "score", name: score.name, ...given } as const;
    this.plan.saved?.add(this.#buildKey(score, subject), { ...line, files: hashFilesOf(score, subject) });
    return given.value;
  }

  /** A value that was saved without a hash of its files counts, and from then on only with today's files. */
  #findSaved(score: SlowScore, subject: Subject): SavedScore | undefined {
    const { saved } = this.plan;
    const found = saved?.get("score", this.#buildKey(score, subject));
    const files = found && hashFilesOf(score, subject);
    if (found && files && !found.files) saved?.add(this.#buildKey(score, subject), { ...found, files });
    return (found?.files ?? files) === files ? found : undefined;
  }

  async #askJudge(score: JudgeScore, subject: Subject, scope: Scope, signal: AbortSignal): Promise<Grade> {
    const { judges, evaluation } = this.plan;
    const runner = (judges.get(score) as JobRunner).withRoot({ folder: subject.root, replaces: [] });
    const { task, inputs: filled } = buildAgentRequest(score, score.judge, scope, {});
    // The path of a file starts at the folder of the cases, as in a cell.
    const where = { ...runner.options.runtime, cwd: path.dirname(evaluation.cases.file) };
    const inputs = resolveFileInputs(score.judge.config, filled, where);
    const result = await runner.run({ task, inputs, budget: this.budget }, signal);
    const cost = getCost(result);
    subject.onJudgeCost?.(cost, false);
    if (result.status !== "done") throw new RunStopped(result);
    return { value: requireScore(isObject(result.output) ? result.output.score : undefined), cost };
  }

  #buildKey(score: SlowScore, { case: each, result }: Subject): string {
    const files = score.kind === "run" ? score.folders.get(each) : undefined;
    return hashJson([result.id, this.#fingerprint(score), files && this.#hashFolder(files)]);
  }

  /** A saved value depends on this, besides the attempt and a script's `files`. */
  readonly #fingerprint = memoize((score: SlowScore): unknown => {
    const { prepared, options } = this.#current;
    if (score.kind === "agent")
      return [score.name, fingerprintAgent(score.judge, {}, prepared.variables)[0], score.task, score.inputs];
    const named = findNamedScripts(formatCommand(score.run)).flatMap(({ isBesideFile, names }) =>
      names.map((name) => path.join(isBesideFile ? this.#folder : getAgentFolder(options.agent), name)),
    );
    return [score.run, score.env, score.timeout, named.map((file) => readContent(file, options.runtime.files))];
  });
}

import { loadAgent } from "../../config/load.js";
import { DONE, failed, INTERRUPTED, type Outcome } from "../../core/result.js";
import { type BaseFlags, filesAtMergeBase } from "../../diff/commit.js";
import type { Attempt } from "../../eval/attempt.js";
import type { Base } from "../../eval/base.js";
import { countAttempts, type Plan, planEvaluation } from "../../eval/plan.js";
import { loadEvaluations } from "../../eval/read.js";
import { buildEvalJson, buildReport, type EvalReport } from "../../eval/report.js";
import { type PlanResults, runPlans } from "../../eval/run.js";
import { SavedAttempts } from "../../eval/saved-attempts.js";
import type { MachineContext } from "../../runtime/context.js";
import { TemporaryFolder } from "../../sandbox/temporary-folder.js";
import { sum } from "../../util/sum.js";
import { formatEvalMarkdown, formatEvalText } from "../../views/eval-report.js";
import { formatOutcomeError } from "../../views/terminal/outcome.js";
import { ProgressView } from "../../views/terminal/progress.js";
import type { Arguments } from "../command-line.js";
import { EXIT, note, reportError, stderr, stdout, warnOnce } from "../console.js";
import { Interrupts } from "../interrupts.js";
import { readUnattendedFlags } from "../run-flags.js";
import { writePage } from "../write-page.js";

/** Adds the temporary folders that it creates to `folders`. The caller must remove them. */
function openBase(flags: BaseFlags, { cwd, env, store }: MachineContext, folders: TemporaryFolder[]): Base {
  function createFolder(): string {
    const folder = new TemporaryFolder(env, "odd-base-", store.locksFolder);
    folders.push(folder);
    return folder.path;
  }
  return { revision: flags.revision ?? `${flags.folder}`, files: filesAtMergeBase(flags, cwd, env), createFolder };
}

function classifyAttempt({ scores, problem }: Attempt): Outcome {
  if (scores) return DONE;
  return problem === undefined ? INTERRUPTED : failed("provider", problem);
}

function printNextStep({ stop, error }: PlanResults, reports: EvalReport[], isSaved: boolean): void {
  if (error) reportError(error);
  if (stop) stderr.lines(stop.status === "limit" ? ["Stopped at --max-cost."] : formatOutcomeError(stop, stderr.paint));
  if (!reports.some(({ missing, arms }) => missing || arms.some(({ unfinished }) => unfinished))) return;
  if (isSaved) note("Run the same command again to do only what is missing.");
  else note("With --out FOLDER attempts are saved, and the same command then does only what is missing.");
}

export async function evalCommand(args: Arguments): Promise<number> {
  const format = args.choice("format", ["text", "json", "markdown"]);
  const { settings, runtime, concurrency } = readUnattendedFlags(args);
  const [revision, folder] = [args.text("base"), args.text("base-dir")];
  const out = args.text("out");
  const flags = {
    repeat: args.count("repeat"),
    limit: args.count("limit"),
    maxCost: args.dollars("max-cost"),
    allowsEffects: args.has("allow-effects"),
    page: args.read("html", (text) => (/\.html?$/i.test(text) ? text : undefined), "Give the page a name that ends in .html."),
  };
  const { evaluations, warnings } = await loadEvaluations(args.words, runtime);
  stderr.findings(warnings);
  const folders: TemporaryFolder[] = [];
  const base = (revision ?? folder) === undefined ? undefined : openBase({ revision, folder }, runtime, folders);
  const variants = await Promise.all(args.all("variant").map(async (name) => ({ name, agent: await loadAgent(name, runtime) })));
  const arms = { base, models: args.all("model"), variants, settings: { ...settings, model: undefined } };

  await stderr.openSurface();
  const saved = out === undefined ? undefined : new SavedAttempts(out);
  try {
    const options = { ...flags, ...arms, evaluations, runtime, concurrency, warn: warnOnce, saved };
    const plans: Plan[] = [];
    for (const evaluation of evaluations) plans.push(await planEvaluation(evaluation, options));
    const interrupts = new Interrupts();
    const view = new ProgressView(stderr.surface, stderr.paint, sum(plans.map(countAttempts)));
    const onAttempt = (attempt: Attempt, { evaluation }: Plan): void => {
      const name = `${attempt.arm.name}, case ${evaluation.cases.list[attempt.index]?.name}`;
      view.add(name, classifyAttempt(attempt), attempt.spent);
    };
    const ran = await view.follow(runPlans(plans, { ...options, onAttempt }, interrupts.signal), args.has("quiet"));
    if (!args.has("quiet")) stderr.lines([view.summary]);
    const reports = [...ran.attempts].map(([plan, attempts]) => buildReport(plan, attempts, runtime.cwd));
    const formatReport = format === "markdown" ? formatEvalMarkdown : formatEvalText;
    if (format === "json") stdout.json(buildEvalJson(reports), 2);
    else stdout.lines(reports.flatMap((report) => ["", ...formatReport(report, stdout.paint)]).slice(1));
    printNextStep(ran, reports, saved !== undefined);
    if (flags.page) writePage((await import("../../views/html/eval-page.js")).renderEvalPage(reports), flags.page);
    const verdict = reports.every(({ ok }) => ok) ? EXIT.done : EXIT.failed;
    return interrupts.exitCode ?? (ran.stop?.status === "limit" ? EXIT.limit : verdict);
  } finally {
    saved?.close();
    for (const folder of folders) folder.remove();
  }
}

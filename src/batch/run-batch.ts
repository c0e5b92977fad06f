import path from "node:path";
import { listAgentTree } from "../config/agent-config.js";
import { Variables } from "../config/variables.js";
import type { RunEvent } from "../core/events.js";
import { failed, type Outcome, type RunResult } from "../core/result.js";
import { buildResult } from "../core/state.js";
import { JobQueue } from "../jobs/job-queue.js";
import { type JobResult, JobRunner, type JobRunnerOptions } from "../jobs/job-runner.js";
import { newRunId } from "../journal/store.js";
import { LockedRun, StoredRun } from "../journal/stored-run.js";
import { WITH_OPTIONAL_MODELS } from "../runtime/actions/without-model.js";
import { createRedactor } from "../runtime/guards/secrets.js";
import type { OpenJournal } from "../runtime/open-run.js";
import { createJournal } from "../runtime/start.js";
import { once } from "../util/async.js";
import { errorMessage } from "../util/errors.js";
import { hashJson } from "../util/hash.js";
import { listFingerprints, listModelChoices } from "./fingerprint.js";
import { type Batch, isReallyDone, listResultFiles, ResultsFile } from "./results.js";
import { requireOwnTable, writeResultsTable } from "./results-table.js";
import type { Row } from "./rows.js";
import { hasReachedSending, mustContinue, refuseToContinue, runRow } from "./run-row.js";

interface BatchOptions extends Pick<JobRunnerOptions, "agent" | "settings">, Omit<Batch, "results" | "save"> {
  /** The results file. */
  out: string;
  /** The real path of a CSV file that is to show the results too. */
  table?: string;
  /** Drops the results so far. */
  restart: boolean;
  concurrency: number;
  /** Runs only this many rows, from the first. */
  limit?: number;
  /** With a URL, workers run the rows. Without one, this process does. */
  redisUrl?: string;
  /** Gets the events of the rows that run in this process. */
  onEvent?(event: RunEvent): void;
}

export interface BatchReport {
  /** Whether every selected row is done. */
  isDone: boolean;
  /** Whether the results file is in the order of the rows. */
  isSorted: boolean;
  /** How many results were moved to another file, because their rows are no longer in the batch. */
  movedResults: number;
  /** Why the batch stopped by itself before its last row. */
  stop?: Outcome;
  /** Errors that came after the batch had started. The results so far are kept. */
  errors: unknown[];
}

/** Opens the journal of a row's earlier run, if that has reached sending. Returns a result if the row cannot run at all. */
function reopenJournal(earlier: JobResult | undefined, { runtime }: Batch): OpenJournal | JobResult | undefined {
  if (!earlier?.actions?.length) return undefined;
  const { id } = earlier;
  try {
    const { writer, events: past } = LockedRun.open(runtime.store, id);
    if (hasReachedSending(past)) return { id, writer, past };
    writer.close();
    return undefined;
  } catch (error) {
    return mustContinue(earlier) ? refuseToContinue(id, earlier, errorMessage(error).split(/\.?\n|\.$/)[0] ?? "") : undefined;
  }
}

/** Runs the rows in this process, `concurrency` at a time. Returns the reason if it stopped by itself before the last row. */
async function runLocally(batch: Batch & BatchOptions, signal: AbortSignal): Promise<Outcome | undefined> {
  const { agent, settings, runtime, warn, rows, results, maxCost, table } = batch;
  const ownFiles = [...listResultFiles(batch.out), ...(table ? [table] : [])];
  const onlyContinues = rows.every((row) => results.find(row)?.actions?.length);
  const runner = await JobRunner.open({
    agent,
    settings: { ...settings, batch: ownFiles[0] },
    runtime: { ...runtime, ...(onlyContinues && WITH_OPTIONAL_MODELS) },
    warn,
    ownFiles,
  });
  if (maxCost !== undefined) runner.requirePrices();
  const queue = new JobQueue(batch.concurrency, maxCost);
  const runIn = async (copy: string, row: Row): Promise<JobResult> => {
    const earlier = results.find(row);
    const journal = reopenJournal(earlier, batch) ?? createJournal(runtime);
    if ("status" in journal) return journal;
    // Only the results say which journal is the row's, so they must name it before anything is sent.
    const nameJournal = once(() => results.add(row, StoredRun.read(runtime.store, journal.id).result));
    const onEvent = (event: RunEvent): void => {
      batch.onEvent?.(event);
      if (event.type === "action.started") nameJournal();
    };
    return runRow(runner, { ...row, journal, budget: queue, copy, onEvent, earlierPatch: earlier?.patch }, signal);
  };
  const runAndSave = async (row: Row, copies: string): Promise<JobResult> => {
    const copy = path.join(copies, String(row.number));
    const result = await runIn(copy, row);
    batch.save(row, result);
    await runner.copier?.recycle(copy, path.join(copies, "spare"));
    return result;
  };
  await runner.withCopies(results.name, (copies) => queue.runAll(rows, (row) => runAndSave(row, copies), signal));
  return queue.stop;
}

/** Whether a stored result spares its row another run. One with actions to send does so only under `--no-send`. */
function isFinished(result: RunResult | undefined, { agent, runtime }: BatchOptions): boolean {
  if (!result || !isReallyDone(result, agent)) return false;
  return runtime.sending === "held" || !result.actions?.some(({ status }) => status === "proposed");
}

/** One run of a batch: it runs the rows that are not yet done. It holds the lock on the results file until `close`. */
export class BatchRun {
  /** The rows within the limit. */
  readonly selected: Row[];
  /** The selected rows that are not done. */
  readonly remaining: Row[];

  private constructor(
    private readonly options: BatchOptions,
    private readonly results: ResultsFile,
  ) {
    this.selected = options.rows.slice(0, options.limit);
    this.remaining = this.selected.filter((row) => !isFinished(results.find(row), options));
  }

  static async open(options: BatchOptions): Promise<BatchRun> {
    const { agent, settings, runtime, out, table, restart, redisUrl } = options;
    if (table) await requireOwnTable(table, out);
    const configs = listAgentTree(agent).map(({ config }) => config);
    const variables = await Variables.load(runtime.env, runtime.cwd, settings.envFile);
    const choices = listModelChoices(agent, variables);
    // On a queue, the variables may be set only for the workers.
    const knowsChoices = redisUrl ? choices.some(Boolean) : choices.length > 0;
    runtime.store.prepare();
    const results = new ResultsFile({
      out,
      restart,
      fingerprints: listFingerprints(agent, settings),
      redactor: createRedactor(configs, variables),
      root: redisUrl ? undefined : settings.root,
      modelChoices: knowsChoices ? hashJson(choices) : undefined,
    });
    return new BatchRun(options, results);
  }

  /** Runs the remaining rows, then sorts the results and writes the table. Rejects only if the batch could not start. */
  async run(onResult: Batch["save"], signal: AbortSignal): Promise<BatchReport> {
    const { results, remaining, options } = this;
    const { rows, out, table, redisUrl } = options;
    const report: BatchReport = { isDone: false, isSorted: false, movedResults: 0, errors: [] };
    let hasStarted = false;
    let done = 0;
    const save: Batch["save"] = (row, result) => {
      hasStarted = true;
      results.add(row, result);
      if (result.status === "done") done++;
      onResult(row, result);
    };

    try {
      const batch = { ...options, rows: remaining.filter(({ problem }) => !problem), results, save };
      const onQueue = async (url: string) => (await import("./queue/submit.js")).runOnQueue(batch, url, signal);
      if (batch.rows.length) report.stop = await (redisUrl ? onQueue(redisUrl) : runLocally(batch, signal));
      // Invalid rows are saved last, so that a batch which cannot start writes nothing.
      for (const row of remaining)
        if (row.problem) save(row, buildResult(newRunId(), failed("config", results.options.redactor.text(row.problem))));
    } catch (error) {
      if (!hasStarted && !signal.aborted) throw error;
      report.errors.push(error);
    }

    try {
      report.movedResults = results.sort(rows);
      report.isSorted = true;
    } catch (error) {
      if (!remaining.length) throw error;
      // A full disk fails both steps with the same message.
      if (errorMessage(error) !== errorMessage(report.errors[0])) report.errors.push(error);
    }
    if (table) await writeResultsTable(table, () => results.read(rows), out).catch((error) => report.errors.push(error));
    return { ...report, isDone: done === remaining.length };
  }

  close(): void {
    this.results.close();
  }
}

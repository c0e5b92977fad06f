import type { Executor } from "../../batch/batch.js";
import { computeFingerprint } from "../../batch/fingerprint.js";
import { runLocally } from "../../batch/local.js";
import { listResultFiles, ResultsFile } from "../../batch/results.js";
import { type Row, readRows } from "../../batch/rows.js";
import { type AgentDefinition, listAgentTree } from "../../config/agent-config.js";
import { loadAgent } from "../../config/load.js";
import { Variables } from "../../config/variables.js";
import type { Outcome } from "../../core/result.js";
import { redactorFor } from "../../runtime/secrets.js";
import { realPaths } from "../../sandbox/policy.js";
import { errorMessage, UserError } from "../../util/errors.js";
import { oneLine } from "../../util/plain-text.js";
import { count, joinWords } from "../../util/words.js";
import { outcomeErrorLines } from "../../views/terminal/ending.js";
import { ProgressView, warnerOn } from "../../views/terminal/progress.js";
import { readColumnMap, readConcurrency, readCountFlag, readMaxCost, readUnattendedFlags } from "../batch-flags.js";
import type { Arguments } from "../command-line.js";
import { EXIT, stderr } from "../console.js";
import { type Display, displayOn } from "../display.js";
import { Interrupts } from "../interrupts.js";
import { reportError } from "../report-error.js";

const note = (text: string): void => stderr.lines([stderr.paint.dim(`note: ${oneLine(text)}`)]);

function readOutFlag(args: Arguments, agent: AgentDefinition, rowsFile: string): string {
  const out = args.text("out");
  const fix = "Name the file for the results, as in --out results.jsonl.";
  if (!out) throw new UserError("--out is missing.", fix);
  if (["-", "/dev/stdout"].includes(out)) throw new UserError("--out cannot be standard output, since it is read again.", fix);
  const read = realPaths([rowsFile, ...listAgentTree(agent).flatMap(({ sources }) => sources)]);
  if (!listResultFiles(out).some((file) => read.includes(file))) return out;
  throw new UserError(`--out ${out} would overwrite a file that the batch reads.`, "Give the results a file of their own.");
}

function noteWorkerFlags(args: Arguments): void {
  const given = [...["concurrency", "root", "isolation"].filter((flag) => args.text(flag)), ...(args.has("yes") ? ["yes"] : [])];
  const flags = given.map((flag) => `--${flag}`);
  if (flags.length) note(`With --redis, each worker has its own ${joinWords(flags, "and")}.`);
}

/** Does those of the chosen rows that are not done, and says how it went. Gives the exit code. */
async function runRemainingRows(
  args: Arguments,
  rows: Row[],
  results: ResultsFile,
  execute: Executor,
  display: Display,
): Promise<number> {
  const maxCost = readMaxCost(args);
  const chosen = rows.slice(0, readCountFlag(args, "limit"));
  const left = chosen.filter((row) => !results.isDone(row));
  const outdated = chosen.filter((row) => results.isOutdated(row)).map(({ number }) => number);
  if (outdated.length) {
    const which = `${count(outdated.length, "row")} changed after being done (the first is row ${outdated[0]})`;
    note(`${which}. A row is known by its id: to run one again, remove its line from the results.`);
  }

  const interrupts = new Interrupts();
  const view = new ProgressView(display.surface, stderr.paint, chosen.length, chosen.length - left.length);
  let hasRun = false;
  const save: Parameters<Executor>[0]["save"] = (row, result) => {
    hasRun = true;
    results.add(row, result);
    view.add(row.number, result);
  };
  if (!args.has("quiet")) view.start(display.isLive);
  let stop: Outcome | undefined;
  let failure: unknown;
  try {
    if (left.length)
      stop = await execute({ name: results.name, rows: left, maxCost, save }, interrupts.signal).finally(() => view.stop());
  } catch (error) {
    if (!hasRun && !interrupts.exitCode) throw error;
    failure = error;
    reportError(error);
  }
  view.stop();

  const out = args.text("out");
  let isSorted = false;
  try {
    const setAside = results.sort(rows);
    isSorted = true;
    if (setAside) note(`${count(setAside, "result")} of rows that are no longer in the file went to ${out}.earlier.`);
  } catch (error) {
    if (!left.length) throw error;
    if (errorMessage(error) !== errorMessage(failure)) reportError(error);
  }
  if (!args.has("quiet")) stderr.lines([`${view.summary} · ${out}`]);
  const isDone = view.tally.done === chosen.length;
  if (isDone && isSorted) return EXIT.done;
  if (stop) stderr.lines(outcomeErrorLines(stop, stderr.paint));
  const purpose = isDone ? "put the results in order" : "do the rows that are not done";
  note(`Run the same command again${args.has("restart") ? ", without --restart," : ""} to ${purpose}.`);
  return interrupts.exitCode ?? (stop?.status === "limit" ? EXIT.limit : EXIT.failed);
}

export async function batchCommand(args: Arguments): Promise<number> {
  const [file = "", rowsFile = ""] = args.words;
  const { settings, runtime } = readUnattendedFlags(args);
  const concurrency = readConcurrency(args);
  const agent = await loadAgent(file, runtime);
  const out = readOutFlag(args, agent, rowsFile);
  const { rows, notes } = await readRows(rowsFile, agent.config, { map: readColumnMap(args), inputs: settings.inputs ?? {} });
  for (const each of notes) note(each);

  const configs = listAgentTree(agent).map(({ config }) => config);
  const redactor = redactorFor(configs, await Variables.load(runtime.env, runtime.cwd, settings.envFile));
  const shared = { fingerprint: computeFingerprint(agent, settings), restart: args.has("restart"), redactor };
  const display = await displayOn(stderr);
  const warn = warnerOn(display.surface, stderr.paint);
  const url = args.text("redis");
  if (url) noteWorkerFlags(args);

  runtime.store.prepare();
  const results = new ResultsFile({ ...shared, out, root: url ? undefined : settings.root });
  try {
    const execute = url
      ? (await import("../../batch/queue/submit.js")).onQueue({
          ...shared,
          url,
          warn,
          getLastRunId: (row) => results.getLastRunId(row),
        })
      : runLocally({ agent, settings, runtime, warn, ownFiles: listResultFiles(out) }, concurrency);
    return await runRemainingRows(args, rows, results, execute, display);
  } finally {
    results.close();
  }
}

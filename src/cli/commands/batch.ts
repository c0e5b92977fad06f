import fs from "node:fs";
import path from "node:path";
import { holdsResults, listResultFiles } from "../../batch/results.js";
import { buildFileRows, type Row, readRows } from "../../batch/rows.js";
import { BatchRun } from "../../batch/run-batch.js";
import { type AgentConfig, listAgentTree } from "../../config/agent-config.js";
import { resolvePath } from "../../config/files.js";
import { loadAgent } from "../../config/load.js";
import { getCost } from "../../core/state.js";
import { errorReason, UserError } from "../../util/errors.js";
import { isInsideAny, realPath, realPaths } from "../../util/files.js";
import { count, joinWords } from "../../util/words.js";
import { formatHeldAction } from "../../views/terminal/actions.js";
import { formatOutcomeError } from "../../views/terminal/outcome.js";
import { ProgressView } from "../../views/terminal/progress.js";
import type { Arguments } from "../command-line.js";
import { EXIT, note, reportError, stderr, warnOnce } from "../console.js";
import { Interrupts } from "../interrupts.js";
import { readUnattendedFlags } from "../run-flags.js";

type RowOptions = Parameters<typeof readRows>[2];

const SPREADSHEET = /\.([ct]sv|xls[xm]?|ods)$/i;

/** `read` are the real paths of the files that the batch reads. */
function readOutFlag(args: Arguments, read: string[]): string {
  const fix = "Name the file for the results, as in --out results.jsonl.";
  const out = args.required("out", fix);
  if (["-", "/dev/stdout"].includes(out)) throw new UserError("--out cannot be standard output, since it is read again.", fix);
  if (listResultFiles(out).some((file) => read.includes(file)))
    throw new UserError(`--out ${out} would overwrite a file that the batch reads.`, "Give the results a file of their own.");
  if (!SPREADSHEET.test(out) || holdsResults(out)) return out;
  const stem = out.replace(SPREADSHEET, "");
  throw new UserError(`--out ${out} would be filled with JSON lines.`, `For a table, use --out ${stem}.jsonl --csv ${stem}.csv.`);
}

/** Returns the table's real path. A place that cannot be written is found before any row is paid for. */
function readTableFlag(args: Arguments, taken: string[]): string | undefined {
  const fix = "Give the table a file of its own, as in --csv results.csv.";
  const written = args.read("csv", (text) => (/^-$|\.(xls[xm]?|ods)$/i.test(text) ? undefined : text), fix);
  if (written === undefined) return undefined;
  const [table] = listResultFiles(written);
  if (taken.includes(table)) throw new UserError(`--csv ${written} would overwrite a file that the batch needs.`, fix);
  try {
    if (fs.statSync(table, { throwIfNoEntry: false })?.isFile() === false) throw new Error("it is not a plain file");
    fs.mkdirSync(path.dirname(table), { recursive: true });
    fs.accessSync(path.dirname(table), fs.constants.W_OK);
  } catch (error) {
    throw new UserError(`Cannot write the table ${written}: ${errorReason(error)}.`, fix);
  }
  return table;
}

/** Reads the rows file, or makes a row for each file of `--each`. The batch's `ownFiles` are never rows. */
async function loadRows(args: Arguments, config: AgentConfig, options: RowOptions, ownFiles: string[]): Promise<Row[]> {
  const [, rowsFile] = args.words;
  const [each] = Object.entries(args.pairs("each", '"scan=inbox/*.pdf"') ?? {});
  const fix = 'A glob may have choices, as in "scan=in/*.{pdf,png}".';
  if (args.all("each").length + Number(rowsFile !== undefined) !== 1)
    throw new UserError("Give either a file of rows, or one --each INPUT=GLOB.", fix);
  if (!each) {
    const { rows, notes } = await readRows(rowsFile ?? "", config, options);
    notes.forEach(note);
    return rows;
  }
  const [input, pattern] = each;
  const { cwd, home } = options.where;
  const expanded = pattern.startsWith("~") ? resolvePath(pattern, cwd, home) : pattern;
  const files = (await (await import("tinyglobby")).glob(expanded, { cwd, caseSensitiveMatch: false }))
    .filter((file) => !isInsideAny(realPath(file) ?? file, ownFiles))
    .sort(new Intl.Collator("en", { numeric: true }).compare);
  if (!files.length) throw new UserError(`No file matches ${pattern}.`, "The pattern starts at the current folder.");
  return buildFileRows(input, files, config, options);
}

function noteWorkerFlags(args: Arguments): void {
  const given = ["concurrency", "root", "isolation", "policy"].filter((flag) => args.text(flag)).map((flag) => `--${flag}`);
  if (args.has("yes")) given.push("--yes");
  if (given.length) note(`With --redis, each worker has its own ${joinWords(given, "and")}.`);
}

/** Returns the exit code. */
async function runWithProgress(batch: BatchRun, args: Arguments, out: string): Promise<number> {
  const { selected, remaining } = batch;
  const interrupts = new Interrupts();
  const isQuiet = args.has("quiet");
  const view = new ProgressView(stderr.surface, stderr.paint, selected.length, selected.length - remaining.length);
  const running = batch.run((row, result) => view.add(`row ${row.number}`, result, getCost(result)), interrupts.signal);
  const { errors, movedResults, isDone, isSorted, stop } = await view.follow(running, isQuiet);

  for (const error of errors) reportError(error);
  if (movedResults) note(`${count(movedResults, "result")} of rows that have changed or left the file went to ${out}.earlier.`);
  if (!isQuiet) stderr.lines([`${view.summary} · ${[out, ...args.all("csv").slice(-1)].join(" · ")}`]);
  if (!isQuiet && args.has("no-send")) note(`${out} lists the actions. To send them, run this again without --no-send.`);
  if (isDone && isSorted) return errors.length ? EXIT.failed : EXIT.done;
  if (stop) stderr.lines(formatOutcomeError(stop, stderr.paint));
  const purpose = isDone ? "put the results in order" : "do the rows that are not done";
  const advice = remaining.some(({ problem }) => problem) ? "Correct the invalid rows, and run" : "Run";
  note(`${advice} the same command again${args.has("restart") ? ", without --restart," : ""} to ${purpose}.`);
  return interrupts.exitCode ?? (stop?.status === "limit" ? EXIT.limit : EXIT.failed);
}

export async function batchCommand(args: Arguments): Promise<number> {
  const [file = "", ...rowsFiles] = args.words;
  const { settings, runtime, concurrency } = readUnattendedFlags(args);
  const agent = await loadAgent(file, runtime);
  const sources = listAgentTree(agent).flatMap((each) => each.sources);
  const read = realPaths([...rowsFiles, ...(runtime.policyFiles ?? []), ...sources]);
  const out = readOutFlag(args, read);
  const table = readTableFlag(args, [...read, ...listResultFiles(out)]);
  const map = args.pairs("map", '"task=Ticket text"', "INPUT=COLUMN") ?? {};
  const rowOptions = { map, inputs: settings.inputs ?? {}, where: runtime, skipsInvalid: args.has("skip-invalid") };
  const rows = await loadRows(args, agent.config, rowOptions, [...listResultFiles(out), ...(table ? [table] : [])]);

  const surface = await stderr.openSurface();
  const redisUrl = args.text("redis");
  if (redisUrl) noteWorkerFlags(args);
  const batch = await BatchRun.open({
    agent,
    settings,
    runtime,
    rows,
    out,
    table,
    concurrency,
    redisUrl,
    restart: args.has("restart"),
    maxCost: args.dollars("max-cost"),
    limit: args.count("limit"),
    warn: warnOnce,
    onEvent(event) {
      if (event.type === "action.prepared" && event.isHeld && !args.has("quiet"))
        surface.print(formatHeldAction(event, stderr.paint));
    },
  });
  return runWithProgress(batch, args, out).finally(() => batch.close());
}

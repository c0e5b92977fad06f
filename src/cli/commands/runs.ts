import path from "node:path";
import { filterHomes, groupBatches, type RunEntry } from "../../history/list-runs.js";
import type { RunSummary } from "../../journal/summary.js";
import { oneLine, shorten } from "../../util/plain-text.js";
import { summarizeDecisions, summarizeRequest } from "../../views/approvals.js";
import { formatCost } from "../../views/format.js";
import { table } from "../../views/terminal/table.js";
import type { Arguments } from "../command-line.js";
import { EXIT, formatJson, stderr, stdout } from "../console.js";
import { openHomes, readRunFilter } from "../history-flags.js";

const MAX_SHOWN = 50;
const COLUMNS = ["ID", "AGENT", "STATUS", "TURNS", "COST", "TASK", "APPROVALS", "REASON"];

/** Says why a run has failed, or what it waits for. */
function describeReason({ status, error, waitingFor: [first, ...others] }: RunSummary): string {
  if (status === "waiting" && first)
    return `waits for: ${summarizeRequest(first)}${others.length ? ` and ${others.length} more` : ""}`;
  return status === "failed" || status === "limit" ? shorten(oneLine(error?.message ?? ""), 120) : "";
}

/** The rows of a batch take one line, which counts them. */
function toCells({ run, rows }: RunEntry): string[] {
  const { id, agent, status, turns, cost, task, problem, decisions, batch, charges } = run;
  const name = shorten(oneLine(agent ?? ""), 24);
  if (rows > 1) return [id, name, "batch", "", "", `${rows} runs for ${oneLine(path.basename(batch ?? ""))}; this is the newest`];
  const figures = [String(turns), cost === null && (charges.length || problem) ? "?" : formatCost(cost ?? 0)];
  const remarks = [summarizeDecisions(decisions), describeReason(run)];
  return [id, name, status, ...figures, shorten(oneLine(problem ?? task), 50), ...remarks];
}

/** Prints the list run by run, and waits for a slow reader, so that it is never held as a whole. */
async function printJson(runs: Iterable<RunSummary>): Promise<number> {
  let isEmpty = true;
  for (const { places, charges, ...shown } of runs) {
    stdout.verbatim(`${isEmpty ? "[" : ","}${formatJson([shown], 2).slice(1, -2)}`);
    isEmpty = false;
    if (stdout.stream.writableNeedDrain) await stdout.flush();
  }
  stdout.verbatim(isEmpty ? "[]\n" : "\n]\n");
  return EXIT.done;
}

export async function runsCommand(args: Arguments): Promise<number> {
  const format = args.choice("format", ["text", "json"]);
  const filter = readRunFilter(args);
  const stores = openHomes(args);
  const runs = (function* () {
    for (const { run } of filterHomes(stores, filter)) yield run;
  })();
  if (format === "json") return printJson(runs);
  const { entries, hasMore } = groupBatches(runs, MAX_SHOWN);
  const rows = entries.map(toCells);
  const isShown = (column: number): boolean => column <= COLUMNS.indexOf("TASK") || rows.some((cells) => cells[column]);
  const [heading = "", ...lines] = table([COLUMNS, ...rows].map((cells) => cells.filter((_, column) => isShown(column))));
  const isFiltered = Object.values(filter).some((value) => value !== undefined);
  const folders = oneLine(stores.map(({ runsFolder }) => runsFolder).join(" or "));
  if (rows.length) stdout.lines([stdout.paint.dim(heading), ...lines]);
  else stderr.lines([isFiltered ? `No run in ${folders} matches.` : `There are no runs in ${folders} yet.`]);
  if (hasMore) stderr.lines([`These are the newest ${MAX_SHOWN}; --format json lists them all.`]);
  return EXIT.done;
}

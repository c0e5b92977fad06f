import { RunStore } from "../../journal/store.js";
import { type RunSummary, summarizeRun } from "../../journal/summary.js";
import { oneLine, shorten } from "../../util/plain-text.js";
import { summarizeDecisions } from "../../views/approvals.js";
import { formatCost } from "../../views/format.js";
import { table } from "../../views/terminal/table.js";
import type { Arguments } from "../command-line.js";
import { EXIT, stderr, stdout } from "../console.js";
import { createLoadContext } from "../load-context.js";

const MAX_SHOWN = 50;

function toCells({ id, agent, status, turns, cost, task, problem, decisions }: RunSummary): string[] {
  return [
    id,
    shorten(oneLine(agent ?? ""), 24),
    status,
    String(turns),
    cost === null ? "?" : formatCost(cost),
    shorten(oneLine(problem ?? task), 50),
    summarizeDecisions(decisions),
  ];
}

export async function runsCommand(args: Arguments): Promise<number> {
  const { cwd, home } = createLoadContext();
  const store = new RunStore(process.env, cwd, home);
  const ids = store.ids();
  if (args.choice("format", ["text", "json"]) === "json") {
    stdout.json(
      ids.map((id) => summarizeRun(store, id)),
      2,
    );
  } else if (ids.length) {
    const rows = ids.slice(0, MAX_SHOWN).map((id) => toCells(summarizeRun(store, id)));
    const [heading = "", ...lines] = table([
      ["ID", "AGENT", "STATUS", "TURNS", "COST", "TASK", rows.some((cells) => cells.at(-1)) ? "APPROVALS" : ""],
      ...rows,
    ]);
    stdout.lines([stdout.paint.dim(heading), ...lines]);
    if (ids.length > MAX_SHOWN) stderr.lines([`These are the newest of ${ids.length}; --format json lists them all.`]);
  } else {
    stderr.lines([`There are no runs in ${store.runsFolder} yet.`]);
  }
  return EXIT.done;
}

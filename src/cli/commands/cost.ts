import { addCharges } from "../../core/cost.js";
import { NO_USAGE, promptTokens } from "../../core/messages.js";
import { type CostRow, GROUPINGS, sumCosts } from "../../history/cost.js";
import { oneLine } from "../../util/plain-text.js";
import { formatAmount, formatTokens } from "../../views/format.js";
import { alignColumns } from "../../views/terminal/table.js";
import type { Arguments } from "../command-line.js";
import { EXIT, stderr, stdout } from "../console.js";
import { openStore, readTimeAgo } from "../history-flags.js";

function toCells({ key, runs, usage, cost }: Omit<CostRow, "runs"> & { runs?: number }): string[] {
  const tokens = [promptTokens(usage), usage.output].map(formatTokens);
  return [oneLine(key), String(runs ?? ""), ...tokens, formatAmount(cost)];
}

export async function costCommand(args: Arguments): Promise<number> {
  const format = args.choice("format", ["text", "json"]);
  const by = args.choice("by", GROUPINGS) ?? "agent";
  const store = openStore();
  const rows = sumCosts(store, by, readTimeAgo(args, "since") ?? 0, (id, problem) =>
    stderr.lines([stderr.paint.yellow(`warning: Skipped run ${oneLine(id)}: ${oneLine(problem.split("\n")[0] ?? "")}`)]),
  );
  if (format === "json") stdout.json(rows, 2);
  else if (rows.length) {
    const total = rows.reduce(addCharges, { cost: 0, usage: NO_USAGE });
    const cells = [
      [by.toUpperCase(), "RUNS", "TOKENS IN", "TOKENS OUT", "COST"],
      ...[...rows, { key: "Total", ...total }].map(toCells),
    ];
    const [heading = "", ...lines] = alignColumns(cells, ["left", "right", "right", "right", "right"]).map((row) =>
      row.join("  "),
    );
    stdout.lines([stdout.paint.dim(heading), ...lines]);
  } else stderr.lines([`No model call is recorded in ${store.runsFolder}${args.text("since") ? " for that time" : ""}.`]);
  return EXIT.done;
}

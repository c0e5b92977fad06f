import { addCharges } from "../../core/cost.js";
import { NO_USAGE, promptTokens } from "../../core/messages.js";
import { type CostRow, GROUPINGS, type Grouping, sumCosts } from "../../history/cost.js";
import { firstLine, oneLine } from "../../util/plain-text.js";
import { formatAmount, formatTokens } from "../../views/format.js";
import { table } from "../../views/terminal/table.js";
import type { Arguments } from "../command-line.js";
import { EXIT, stderr, stdout, warn } from "../console.js";
import { openHomes, readTimeAgo } from "../history-flags.js";

function toCells({ key, runs, usage, cost }: Omit<CostRow, "runs"> & { runs?: number }): string[] {
  const tokens = [promptTokens(usage), usage.output].map(formatTokens);
  return [oneLine(key) || "(none)", String(runs ?? ""), ...tokens, formatAmount(cost)];
}

export async function costCommand(args: Arguments): Promise<number> {
  const format = args.choice("format", ["text", "json"]);
  const tag = /^tag:(.+)$/is.exec(args.text("by") ?? "")?.[1];
  const by: Grouping = tag ? `tag:${tag}` : (args.choice("by", [...GROUPINGS, "tag:NAME"]) ?? "agent");
  const stores = openHomes(args);
  const folders = oneLine(stores.map(({ runsFolder }) => runsFolder).join(" or "));
  const rows = sumCosts(stores, by, readTimeAgo(args, "since") ?? 0, (id, problem) =>
    warn(`Skipped run ${id}: ${firstLine(problem)}`),
  );
  if (format === "json") stdout.json(rows, 2);
  else if (rows.length) {
    const total = rows.reduce(addCharges, { cost: 0, usage: NO_USAGE });
    const names = [oneLine(by).toUpperCase(), "RUNS", "TOKENS IN", "TOKENS OUT", "COST"];
    const cells = [...rows, { key: "Total", ...total }].map(toCells);
    const [heading = "", ...lines] = table([names, ...cells], ["left", "right", "right", "right", "right"]);
    stdout.lines([stdout.paint.dim(heading), ...lines]);
  } else stderr.lines([`No model call is recorded in ${folders}${args.text("since") ? " for that time" : ""}.`]);
  return EXIT.done;
}

import path from "node:path";
import type { Outcome } from "../core/result.js";
import { createJournal } from "../runtime/start.js";
import { inParallel } from "../util/async.js";
import { removeCopy } from "../workspace/copier.js";
import type { Executor } from "./batch.js";
import type { Row } from "./rows.js";
import { type CostBudget, OVER_BUDGET, RowRunner, type RowRunnerOptions, stopsTheBatch } from "./runner.js";

export function createBudget(maxCost = Infinity): CostBudget {
  let spent = 0;
  return {
    spend(cost) {
      spent += cost;
    },
    get isSpent() {
      return spent >= maxCost;
    },
  };
}

/** Runs the rows in this process, `concurrency` at a time. */
export function runLocally(options: RowRunnerOptions, concurrency: number): Executor {
  return async ({ name, rows, maxCost, save }, signal) => {
    const runner = await RowRunner.open(options);
    if (maxCost !== undefined) runner.requirePrices();
    const budget = createBudget(maxCost);
    const copies = path.join(runner.copiesFolder, name);
    let stop: Outcome | undefined;

    function* untilStopped(): Generator<Row> {
      for (const row of rows) {
        if (budget.isSpent) stop ??= OVER_BUDGET;
        if (stop || signal.aborted) return;
        yield row;
      }
    }

    // A batch that was killed has left its copies.
    await removeCopy(copies);
    try {
      await inParallel(untilStopped(), concurrency, async (row) => {
        const copy = path.join(copies, String(row.number));
        const result = await runner.run(
          {
            task: row.task,
            inputs: row.inputs,
            fileHashes: row.fileHashes,
            journal: createJournal(options.runtime),
            budget,
            copy,
          },
          signal,
        );
        save(row, result);
        if (stopsTheBatch(result)) stop ??= result;
        if (result.status === "limit" && budget.isSpent) stop ??= OVER_BUDGET;
        await runner.copier?.recycle(copy, path.join(copies, "spare"));
      });
    } finally {
      await removeCopy(copies);
    }
    return stop;
  };
}

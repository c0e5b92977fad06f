import path from "node:path";
import type { Outcome } from "../core/result.js";
import { newLedger } from "../runtime/start.js";
import { inParallel } from "../util/async.js";
import type { Executor } from "./batch.js";
import type { Row } from "./rows.js";
import { OVER_BUDGET, type Purse, Runner, type RunnerSetting, removeCopy, stopsTheBatch } from "./runner.js";

function purseOf(most = Infinity): Purse {
  let spent = 0;
  return {
    spend(cost) {
      spent += cost;
    },
    get isEmpty() {
      return spent >= most;
    },
  };
}

/** Runs the rows in this process, `concurrency` at a time. */
export function locally(setting: RunnerSetting, concurrency: number): Executor {
  return async ({ name, rows, maxCost, save }, signal) => {
    const runner = await Runner.open(setting);
    if (maxCost !== undefined) runner.requirePrices();
    const purse = purseOf(maxCost);
    const copies = path.join(runner.copiesFolder, name);
    let stop: Outcome | undefined;

    function* untilStopped(): Generator<Row> {
      for (const row of rows) {
        if (purse.isEmpty) stop ??= OVER_BUDGET;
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
          { task: row.task, inputs: row.inputs, ledger: newLedger(setting.host), purse, copy },
          signal,
        );
        save(row, result);
        if (stopsTheBatch(result)) stop ??= result;
        if (result.status === "limit" && purse.isEmpty) stop ??= OVER_BUDGET;
        if (runner.original) await removeCopy(copy);
      });
    } finally {
      await removeCopy(copies);
    }
    return stop;
  };
}

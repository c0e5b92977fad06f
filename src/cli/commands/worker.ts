import { runWorker } from "../../batch/queue/worker.js";
import { loadAgent } from "../../config/load.js";
import type { JobResult } from "../../jobs/job-runner.js";
import { oneLine, shorten } from "../../util/plain-text.js";
import { formatOutcomeError, formatUsageLine } from "../../views/terminal/outcome.js";
import type { Arguments } from "../command-line.js";
import { EXIT, reportError, stderr, warnOnce } from "../console.js";
import { Interrupts } from "../interrupts.js";
import { readUnattendedFlags } from "../run-flags.js";

function formatResult(result: JobResult): string {
  const { id, error } = result;
  if (error) return `${stderr.paint.red("✘")} ${id} ${shorten(oneLine(error.message), 200)}`;
  return `${stderr.paint.green("✔")} ${id} ${formatUsageLine(result)}`;
}

export async function workerCommand(args: Arguments): Promise<number> {
  const url = args.required("redis", "Name the server that holds the queue, as in --redis redis://localhost:6379.");
  const { settings, runtime, concurrency } = readUnattendedFlags(args);
  const agent = await loadAgent(args.words[0] ?? "", runtime);
  const printStatus = (line: string): void => stderr.lines(args.has("quiet") ? [] : [line]);
  const interrupts = new Interrupts();
  let hasRun = false;
  const name = oneLine(agent.config.name);
  const onReady = (address: string, fingerprint: string): void =>
    printStatus(`Waiting at ${address} for rows of ${name} (${fingerprint}), ${concurrency} at a time.`);
  const onResult = (result: JobResult): void => {
    hasRun = true;
    printStatus(formatResult(result));
  };
  const options = { agent, settings, runtime, url, concurrency, warn: warnOnce, onReady, onResult };
  const stop = await runWorker(options, interrupts.signal).catch((error) => {
    if (!hasRun && !interrupts.exitCode) throw error;
    reportError(error);
  });
  if (stop) stderr.lines(formatOutcomeError(stop, stderr.paint));
  return interrupts.exitCode ?? EXIT.failed;
}

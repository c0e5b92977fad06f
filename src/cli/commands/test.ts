import type { RunEvent } from "../../core/events.js";
import { runTest, type TestResult } from "../../testing/run-test.js";
import { readSuites, selectTests } from "../../testing/suites.js";
import { UserError } from "../../util/errors.js";
import { formatJunitReport } from "../../views/ci/junit.js";
import { TerminalView } from "../../views/terminal/view.js";
import { buildTestJson, formatTestResult, formatTestTotals, hasPassed } from "../../views/test-report.js";
import type { Arguments } from "../command-line.js";
import { EXIT, stderr, stdout, warnOnce } from "../console.js";
import { Interrupts } from "../interrupts.js";
import { createRuntime, readIsolation } from "../run-flags.js";

export async function testCommand(args: Arguments): Promise<number> {
  const format = args.choice("format", ["text", "junit", "json"]) ?? "text";
  const modes = (["record", "live"] as const).filter((flag) => args.has(flag));
  if (modes.length > 1) throw new UserError("--record and --live do not go together.", "--record runs live too.");
  const envFile = args.text("env-file");
  const options = { mode: modes[0], allowsEffects: args.has("allow-effects"), isolation: readIsolation(args), envFile };
  const surface = await stderr.openSurface();
  const view = new TerminalView(surface, stderr.paint, { replies: surface.isLive ? "stream" : "whole", showsRequests: true });
  const onEvent = (event: RunEvent): void => {
    if (event.type === "warning") warnOnce(event.message);
    else if (args.has("verbose")) view.onEvent(event);
  };
  const runtime = { ...createRuntime(args), tracing: undefined, onEvent };

  const { suites, warnings } = await readSuites(args.words, { ...runtime, envFile });
  stderr.findings(warnings);
  const tests = selectTests(suites, args.text("filter") ?? "");

  const interrupts = new Interrupts();
  const output = format === "text" ? stdout : stderr;
  const results: TestResult[] = [];
  try {
    for (const { suite, test } of tests) {
      const result = await runTest(suite, test, options, runtime, interrupts.signal).finally(() => view.flush());
      results.push(result);
      output.lines([...(args.has("verbose") ? [""] : []), ...formatTestResult(result, output.paint)]);
    }
  } catch (error) {
    if (interrupts.signal.aborted) return interrupts.exitCode ?? EXIT.failed;
    throw error;
  }

  output.lines(["", formatTestTotals(results)]);
  if (format === "junit") stdout.lines(formatJunitReport(results));
  if (format === "json") stdout.json(buildTestJson(results), 2);
  return results.every(hasPassed) ? EXIT.done : EXIT.failed;
}

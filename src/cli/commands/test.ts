import { InvalidFileError, isError } from "../../config/diagnostic.js";
import { discover, isTestFile } from "../../config/discover.js";
import { currentFolder } from "../../config/files.js";
import { AgentReader } from "../../config/load.js";
import { readSuite, type Suite } from "../../config/test-file.js";
import type { RunEvent } from "../../core/events.js";
import { createRuntimeContext, type RuntimeContext } from "../../runtime/context.js";
import { runTest, type TestOptions, type TestResult } from "../../testing/run-test.js";
import { formatDuration } from "../../util/duration.js";
import { UserError } from "../../util/errors.js";
import { relativePath } from "../../util/paths.js";
import { oneLine, plainText } from "../../util/plain-text.js";
import { junitReport } from "../../views/ci/junit.js";
import { TerminalView } from "../../views/terminal/view.js";
import type { Arguments } from "../command-line.js";
import { EXIT, type Output, stderr, stdout } from "../console.js";
import { displayOn } from "../display.js";
import { prettyFinding } from "../findings.js";
import { Interrupts } from "../interrupts.js";
import { readIsolation } from "../run-flags.js";

const SOURCES = { scripted: "scripted replies", replayed: "recorded replies", recorded: "live, and recorded", live: "live" };

async function readSuites(paths: string[], runtime: RuntimeContext): Promise<Suite[]> {
  const reader = new AgentReader(runtime);
  const suites: Suite[] = [];
  for (const file of discover(paths, runtime, "*.test.yaml files", isTestFile)) {
    if (!isTestFile(file))
      throw new UserError(
        `${relativePath(runtime.cwd, file)} is not a test file.`,
        "Name a *.test.yaml file, or a folder that holds some.",
      );
    const suite = await readSuite(file, reader);
    if (suite) suites.push(suite);
  }
  const findings = reader.problems.findings(runtime.cwd);
  if (findings.some(isError)) throw new InvalidFileError(findings.filter(isError));
  // What is wrong with a test file may let a test pass whatever happens.
  stderr.lines(findings.filter(({ file }) => isTestFile(file)).flatMap((finding) => prettyFinding(finding, stderr.paint)));
  return suites;
}

function readTestOptions(args: Arguments): TestOptions {
  if (args.has("record") && args.has("live"))
    throw new UserError("--record and --live do not go together.", "--record runs live too.");
  return {
    mode: args.has("record") ? "record" : args.has("live") ? "live" : undefined,
    isolation: readIsolation(args),
    envFile: args.text("env-file"),
  };
}

function resultLines({ file, name, source, failures, ms }: TestResult, { paint }: Output): string[] {
  const details = failures.flatMap((failure) =>
    plainText(failure)
      .split("\n")
      .map((line, index) => (index ? `      ${line}` : `    ${paint.red(line)}`)),
  );
  const mark = failures.length ? paint.red("✘") : paint.green("✔");
  return [
    `${mark} ${paint.dim(`${oneLine(file)} ›`)} ${oneLine(name)} ${paint.dim(`(${SOURCES[source]}, ${formatDuration(ms)})`)}`,
    ...details,
  ];
}

export async function testCommand(args: Arguments): Promise<number> {
  const format = args.choice("format", ["text", "junit", "json"]) ?? "text";
  const options = readTestOptions(args);
  const filter = args.text("filter") ?? "";
  const isVerbose = args.has("verbose");
  const display = await displayOn(stderr);
  const view = new TerminalView(display.surface, stderr.paint, {
    replies: display.isLive ? "stream" : "whole",
    showsRequests: true,
  });
  const warned = new Set<string>();
  const onEvent = (event: RunEvent): void => {
    if (event.type === "warning" ? !warned.has(event.message) : isVerbose) view.onEvent(event);
    if (event.type === "warning") warned.add(event.message);
  };
  const runtime: RuntimeContext = {
    ...createRuntimeContext(process.env, currentFolder()),
    onEvent,
    yes: args.has("yes"),
  };

  const tests = (await readSuites(args.words, { ...runtime, envFile: options.envFile })).flatMap((suite) =>
    suite.tests.map((test) => ({ suite, test })),
  );
  const chosen = tests.filter(({ test }) => test.name.toLowerCase().includes(filter.toLowerCase()));
  if (!chosen.length)
    throw new UserError(`No test has "${filter}" in its name.`, `There are: ${tests.map(({ test }) => test.name).join("; ")}`);

  const interrupts = new Interrupts();
  const report = format === "text" ? stdout : stderr;
  const results: TestResult[] = [];
  for (const { suite, test } of chosen) {
    try {
      results.push(await runTest(suite, test, options, runtime, interrupts.signal).finally(() => view.settle()));
    } catch (error) {
      if (interrupts.signal.aborted) return interrupts.exitCode ?? EXIT.failed;
      throw error;
    }
    report.lines([...(isVerbose ? [""] : []), ...resultLines(results.at(-1) as TestResult, report)]);
  }

  const failed = results.filter(({ failures }) => failures.length).length;
  report.lines(["", `${results.length - failed} passed, ${failed} failed`]);
  if (format === "junit") stdout.lines(junitReport(results));
  if (format === "json")
    stdout.json({ ok: !failed, tests: results.map((result) => ({ ok: !result.failures.length, ...result })) }, 2);
  return failed ? EXIT.failed : EXIT.done;
}

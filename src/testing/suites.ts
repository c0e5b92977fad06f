import { type Finding, InvalidFileError, isError } from "../config/diagnostic.js";
import { discover, isTestFile } from "../config/discover.js";
import type { LoadContext } from "../config/files.js";
import { AgentReader } from "../config/load.js";
import { readSuite, type Suite, type TestCase } from "../config/suites/test-file.js";
import { UserError } from "../util/errors.js";
import { relativePath } from "../util/files.js";

/** A kind of file that tries an agent: its tests, or an evaluation. */
interface TrialKind<Loaded> {
  noun: string;
  pattern: string;
  matches(file: string): boolean;
  read(file: string, reader: AgentReader): Promise<Loaded | undefined>;
}

/** Rejects if a file has an error. Its warnings are returned, since a mistake may make a test pass whatever happens. */
export async function loadTrialFiles<Loaded>(
  paths: string[],
  where: LoadContext,
  { noun, pattern, matches, read }: TrialKind<Loaded>,
): Promise<{ loaded: Loaded[]; warnings: Finding[] }> {
  const reader = new AgentReader(where);
  const loaded: Loaded[] = [];
  for (const file of discover(paths, where, `${pattern} files`, matches)) {
    const fix = `Name a ${pattern} file, or a folder that holds some.`;
    if (!matches(file)) throw new UserError(`${relativePath(where.cwd, file)} is not ${noun}.`, fix);
    const each = await read(file, reader);
    if (each) loaded.push(each);
  }
  const findings = reader.problems.findings(where.cwd);
  if (findings.some(isError)) throw new InvalidFileError(findings.filter(isError));
  return { loaded, warnings: findings.filter(({ file }) => matches(file)) };
}

export async function readSuites(paths: string[], where: LoadContext): Promise<{ suites: Suite[]; warnings: Finding[] }> {
  const kind = { noun: "a test file", pattern: "*.test.yaml", matches: isTestFile, read: readSuite };
  const { loaded, warnings } = await loadTrialFiles(paths, where, kind);
  return { suites: loaded, warnings };
}

/** The tests whose name contains `filter`, in any letter case. Throws if there are none. */
export function selectTests(suites: Suite[], filter: string): { suite: Suite; test: TestCase }[] {
  const tests = suites.flatMap((suite) => suite.tests.map((test) => ({ suite, test })));
  const selected = tests.filter(({ test }) => test.name.toLowerCase().includes(filter.toLowerCase()));
  if (!selected.length)
    throw new UserError(`No test has "${filter}" in its name.`, `There are: ${tests.map(({ test }) => test.name).join("; ")}`);
  return selected;
}
